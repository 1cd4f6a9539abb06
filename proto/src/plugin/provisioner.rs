//! A provisioner at the level of the wire.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use tfacc_value::{Diagnostic, Diagnostics, Type, Value};
use tokio::sync::{mpsc, oneshot};

use super::Context;
use super::server::{Instance, Kind, run_call};
use crate::BoxFuture;
use crate::grpc::{Incoming, Responder, Status};
use crate::rpc::provisioner::{PROVISION, SCHEMA, STOP, VALIDATE};
use crate::wire::schema::write_schema;
use crate::wire::value::{read_value, write_diagnostics};
use crate::wire::{older, pack, unpack, v5};

/// A provisioner. One value serves every connection.
pub trait Provisioner: Send + Sync + 'static {
    /// Checks a configuration, which may hold unknowns.
    fn validate<'a>(&'a self, config: Value, context: &'a Context) -> BoxFuture<'a, Diagnostics>;

    /// Runs. `connection` holds the arguments of the `connection` block that are set.
    fn provision<'a>(
        &'a self,
        config: Value,
        connection: BTreeMap<String, String>,
        output: Output,
        context: &'a Context,
    ) -> BoxFuture<'a, Diagnostics>;
}

/// Where a provisioner's output goes. The host shows each line as it comes.
#[derive(Clone)]
pub struct Output(mpsc::Sender<String>);

impl Output {
    /// Sends one line, waiting while the host is behind. Lines sent after the run has ended are dropped.
    pub async fn line(&self, line: impl Into<String>) {
        let _ = self.0.send(line.into()).await;
    }
}

pub(super) struct Served(pub Box<dyn Provisioner>);

impl Kind for Arc<Served> {
    fn instance(&self) -> Arc<dyn Instance> {
        self.clone()
    }

    fn is_stop(&self, path: &str) -> bool {
        path == STOP
    }
}

impl Instance for Served {
    fn call(self: Arc<Self>, incoming: Incoming, mut context: Context) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let Incoming { path, mut requests, mut responder, .. } = incoming;
            let answering = async {
                match path.as_str() {
                    SCHEMA => requests.only().await.map(|_| schema(&context)),
                    VALIDATE => {
                        context.rpc = "ValidateProvisionerConfig";
                        self.validate(&requests.only().await?, &mut responder, &context).await
                    }
                    PROVISION => {
                        context.rpc = "ProvisionResource";
                        self.provision(&requests.only().await?, &mut responder, &context).await
                    }
                    _ => Err(Status::unimplemented(format!("this provisioner has no {path}"))),
                }
            };
            let reply = answering.await;
            responder.answer(reply);
        })
    }

    fn close(&self) -> Option<BoxFuture<'_, ()>> {
        None
    }
}

fn invalid(error: impl ToString) -> Status {
    Status::invalid_argument(error.to_string())
}

fn schema(context: &Context) -> Bytes {
    let mut diagnostics = context.schemas.diagnostics.clone();
    let provisioner = match older::to_5::schema(write_schema(&context.schemas.provider)) {
        Ok(schema) => Some(schema),
        Err(error) => {
            diagnostics.push(Diagnostic::error("Schema needs protocol 6", error.to_string()));
            None
        }
    };
    pack(&v5::get_provisioner_schema::Response { provisioner, diagnostics: write_diagnostics(&diagnostics) })
}

impl Served {
    async fn validate(
        &self,
        request: &[u8],
        responder: &mut Responder,
        context: &Context,
    ) -> Result<Bytes, Status> {
        let request: v5::validate_provisioner_config::Request = unpack(request).map_err(invalid)?;
        let config =
            read_value(request.config, &context.schemas.provider.block.implied_type()).map_err(invalid)?;
        let diagnostics = run_call(context, "", responder.gone(), self.0.validate(config, context)).await;
        Ok(pack(&v5::validate_provisioner_config::Response { diagnostics: write_diagnostics(&diagnostics) }))
    }

    async fn provision(
        &self,
        request: &[u8],
        responder: &mut Responder,
        context: &Context,
    ) -> Result<Bytes, Status> {
        let request: v5::provision_resource::Request = unpack(request).map_err(invalid)?;
        let config =
            read_value(request.config, &context.schemas.provider.block.implied_type()).map_err(invalid)?;
        let connection = read_value(request.connection, &Type::map(Type::String)).map_err(invalid)?;
        let connection = connection.entries().into_iter().flatten();
        let connection =
            connection.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect();

        let (sender, mut lines) = mpsc::channel(64);
        let (ended, mut has_ended) = oneshot::channel();
        let running = async {
            let provisioning = self.0.provision(config, connection, Output(sender.clone()), context);
            let diagnostics = run_call(context, "", std::future::pending(), provisioning).await;
            let _ = ended.send(());
            diagnostics
        };
        let forwarding = async move {
            loop {
                tokio::select! {
                    line = lines.recv() => {
                        let Some(output) = line else { return };
                        let line = v5::provision_resource::Response { output, diagnostics: Vec::new() };
                        let _ = responder.send(&pack(&line)).await;
                    }
                    // Closing lets the lines already sent through, whoever still holds an `Output`.
                    _ = &mut has_ended, if !lines.is_closed() => lines.close(),
                    () = responder.gone() => return context.cancel(),
                }
            }
        };
        let (diagnostics, ()) = tokio::join!(running, forwarding);
        let diagnostics = write_diagnostics(&diagnostics);
        Ok(pack(&v5::provision_resource::Response { output: String::new(), diagnostics }))
    }
}
