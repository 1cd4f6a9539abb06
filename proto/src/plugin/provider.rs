//! A provider at the level of the wire.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tfacc_value::{Diagnostic, Error, Json, Value};
use tokio::sync::mpsc;

use super::Context;
use super::server::{Instance, Kind, run_call};
use crate::grpc::{Incoming, Status};
use crate::message::*;
use crate::rpc::Streams;
use crate::wire::schema::{write_functions, write_identities, write_schemas};
use crate::wire::value::write_diagnostics;
use crate::wire::{older, pack, v5};
use crate::{BoxFuture, Protocol, Rpc, Schemas};

fn unsupported<A: Answer>(context: &Context) -> A {
    A::failed([Diagnostic::error("Unsupported operation", format!("This provider has no {}.", context.rpc))])
}

fn read_as_stored(request: &UpgradeRequest, schemas: &Schemas) -> UpgradeResponse {
    let ty = Codec::new(schemas, Rpc::UpgradeResourceState, &request.type_name).ty();
    match ty.and_then(|ty| Value::from_stored_json(&Json::from_slice(&request.raw_state.json)?, &ty)) {
        Ok(upgraded_state) => UpgradeResponse { upgraded_state, ..Default::default() },
        Err(error) => Answer::failed([Diagnostic::error("Cannot read the stored state", error.to_string())]),
    }
}

/// What each method does unless the provider has its own.
macro_rules! by_default {
    (UpgradeResourceState $request:ident $cx:ident) => {
        read_as_stored(&$request, &$cx.schemas)
    };
    (ReadResource $request:ident $cx:ident) => {
        ReadResponse {
            new_state: $request.current_state,
            private: $request.private,
            new_identity: $request.current_identity,
            ..Default::default()
        }
    };
    (PlanResourceChange $request:ident $cx:ident) => {
        PlanResponse {
            planned_state: $request.proposed_new_state,
            planned_private: $request.prior_private,
            planned_identity: $request.prior_identity,
            ..Default::default()
        }
    };
    (ApplyResourceChange $request:ident $cx:ident) => {
        ApplyResponse {
            new_state: $request.planned_state,
            private: $request.planned_private,
            new_identity: $request.planned_identity,
            ..Default::default()
        }
    };
    (UpgradeResourceIdentity $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (ImportResourceState $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (MoveResourceState $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (ReadDataSource $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (OpenEphemeralResource $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (CallFunction $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (InvokeAction $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (ListResource $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (GenerateResourceConfig $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (ReadStateBytes $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (WriteStateBytes $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (GetStates $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (DeleteState $request:ident $cx:ident) => {
        unsupported($cx)
    };
    (ConfigureStateStore $request:ident $cx:ident) => {
        ConfigureStoreResponse { capabilities: $request.capabilities, ..Default::default() }
    };
    ($rpc:ident $request:ident $cx:ident) => {
        Default::default()
    };
}

macro_rules! provider {
    ($($(#[$doc:meta])* $rpc:ident $method:ident($request:ident) -> $response:ident;)*) => {
        /// One instance of a provider, serving one connection. Nothing checks or corrects its answers.
        ///
        /// Implement the methods as `async fn`. By default everything is valid, stored state is read as it is,
        /// and read, plan and apply give back what they were given. The other methods fail.
        pub trait Provider: Send + Sync + 'static {
            $($(#[$doc])*
            #[allow(unused_variables)]
            fn $method(&self, request: $request, context: &Context) -> impl Future<Output = $response> + Send {
                async move { by_default!($rpc request context) }
            })*

            /// Runs once, after the connection has ended and its calls have returned.
            fn close(&self) -> impl Future<Output = ()> + Send {
                async {}
            }

            /// Answers with raw bytes or a gRPC failure in place of the method, as a broken provider might.
            fn intercept(&self, _rpc: Rpc, _request: &[u8]) -> Option<Result<Bytes, Status>> {
                None
            }
        }

        impl<P: Provider> AnyProvider for P {
            fn answer<'a>(&'a self, request: Request, context: &'a Context) -> BoxFuture<'a, Response> {
                match request {
                    $(Request::$rpc(request) => {
                        Box::pin(async move { Response::$rpc(self.$method(request, context).await) })
                    })*
                }
            }

            fn close(&self) -> BoxFuture<'_, ()> {
                Box::pin(Provider::close(self))
            }

            fn intercept(&self, rpc: Rpc, request: &[u8]) -> Option<Result<Bytes, Status>> {
                Provider::intercept(self, rpc, request)
            }
        }
    };
}

exchanges!(provider);

/// A [`Provider`] behind `dyn`.
pub(super) trait AnyProvider: Send + Sync {
    fn answer<'a>(&'a self, request: Request, context: &'a Context) -> BoxFuture<'a, Response>;
    fn close(&self) -> BoxFuture<'_, ()>;
    fn intercept(&self, rpc: Rpc, request: &[u8]) -> Option<Result<Bytes, Status>>;
}

pub(super) type Factory = Arc<dyn Fn() -> Box<dyn AnyProvider> + Send + Sync>;

impl Kind for Factory {
    fn instance(&self) -> Arc<dyn Instance> {
        Arc::new(Served { make: self.clone(), provider: OnceLock::new() })
    }

    fn is_stop(&self, path: &str) -> bool {
        matches!(Rpc::at(path), Some((Rpc::StopProvider, _)))
    }
}

struct Served {
    make: Factory,
    /// Made at the first call that needs it, so that a liveness probe or a Stop makes none.
    provider: OnceLock<Box<dyn AnyProvider>>,
}

impl Instance for Served {
    fn call(self: Arc<Self>, incoming: Incoming, mut context: Context) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let Incoming { path, mut requests, mut responder, .. } = incoming;
            let Some((rpc, protocol)) = Rpc::at(&path) else {
                return responder.finish(Err(Status::unimplemented(format!("this provider has no {path}"))));
            };
            let request = match rpc.receive_request(&mut requests).await {
                Ok(request) => request,
                Err(status) => return responder.finish(Err(status)),
            };
            context.rpc = rpc.name();
            let name = rpc.name_in(&request).unwrap_or_default();
            let stream = (rpc.streams() == Streams::Reply).then(|| mpsc::channel(16));
            context.stream = stream.as_ref().map(|(sender, _)| sender.downgrade());
            let answering = Box::pin(self.answer(rpc, protocol, &name, &request, &context));
            let Some((sender, messages)) = stream else {
                let reply = run_call(&context, &name, responder.gone(), answering).await;
                return responder.answer(reply);
            };
            let running = async {
                let _open = sender;
                let rest = run_call(&context, &name, std::future::pending(), answering).await?;
                context.send(&rest).await;
                Ok(())
            };
            let forwarding = async {
                if responder.send_all(messages).await.is_err() {
                    context.cancel();
                }
            };
            let (outcome, ()) = tokio::join!(running, forwarding);
            responder.finish(outcome);
        })
    }

    fn close(&self) -> Option<BoxFuture<'_, ()>> {
        self.provider.get().map(|provider| provider.close())
    }
}

impl Served {
    async fn answer(
        &self,
        rpc: Rpc,
        protocol: Protocol,
        name: &str,
        request: &[u8],
        context: &Context,
    ) -> Result<Bytes, Status> {
        let schemas = &*context.schemas;
        let provider = self.provider.get_or_init(&*self.make);
        if let Some(reply) = provider.intercept(rpc, request) {
            return reply;
        }
        let codec = || Codec::new(schemas, rpc, name);
        let fail = |summary: &str, error: Error| {
            let response = Response::failure(rpc, Diagnostic::error(summary, format!("{rpc}: {error}")));
            let reply = response.and_then(|response| response.encode(codec()).ok());
            reply.ok_or_else(|| Status::invalid_argument(error.to_string()))
        };
        match Request::decode(rpc, request, codec()) {
            Ok(Some(request)) => {
                let reply = provider.answer(request, context).await.encode(codec());
                reply.or_else(|error| fail("Provider produced a value that does not fit its schema", error))
            }
            Ok(None) => Ok(declaration(schemas, rpc, protocol)),
            Err(error) => fail("Invalid request to the provider", error),
        }
    }
}

/// The reply to one of the rpcs that ask what the provider declares.
fn declaration(schemas: &Schemas, rpc: Rpc, protocol: Protocol) -> Bytes {
    match (rpc, protocol) {
        (Rpc::GetFunctions, _) => pack(&write_functions(schemas)),
        (Rpc::GetResourceIdentitySchemas, _) => pack(&write_identities(schemas)),
        (_, Protocol::V6) => pack(&write_schemas(schemas)),
        (_, Protocol::V5) => pack(&schemas_in_version_5(schemas)),
    }
}

fn schemas_in_version_5(schemas: &Schemas) -> v5::get_provider_schema::Response {
    older::to_5::schemas(write_schemas(schemas)).unwrap_or_else(|error| {
        let error = Diagnostic::error("Schema needs protocol 6", error.to_string());
        v5::get_provider_schema::Response { diagnostics: write_diagnostics(&[error]), ..Default::default() }
    })
}
