//! Typed calls to a provider.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use leakcheck::{Kind, Label};
use tfacc_value::{Diagnostic, Diagnostics, Error};
use tokio::sync::mpsc;
use tonic::metadata::{MetadataMap, MetadataValue};

use super::link::{Link, Sent};
use super::tap::Call;
use super::transfer::Onward;
use super::{Endpoint, Reply};
use crate::grpc::{Code, RESOURCE_ADDRESS};
use crate::message::*;
use crate::rpc::Streams;
use crate::wire::schema::read_identities;
use crate::wire::v6::invoke_action::{Event, event};
use crate::wire::{schemas_reply, unpack, v6};
use crate::{Broker, Rpc, Schemas};

/// One connection to a provider, and so one instance of an SDK provider. Clones share it.
#[derive(Clone)]
pub struct Connection {
    link: Arc<Link>,
    address: Option<Arc<str>>,
    /// Set in a clone that is made for one call with a streamed reply.
    onward: Option<Onward>,
}

/// A message, and the plugin that answered with it.
struct Received {
    plugin: Endpoint,
    bytes: Bytes,
}

impl Connection {
    /// Connects. The connection is an `rpc-client` of the caller's line until it is closed or dropped.
    #[track_caller]
    pub fn open(endpoint: &Endpoint) -> impl Future<Output = Result<Self, Diagnostic>> + use<> {
        let link = Link::new(endpoint.clone(), Label::new(Kind::RpcClient, "provider client"));
        async move {
            // A routed connection has no process until its first call.
            if link.endpoint.router().is_none()
                && let Err(status) = link.reach(&link.endpoint).await
            {
                return Err(link.endpoint.failure("connection", status).await);
            }
            Ok(Self { link: Arc::new(link), address: None, onward: None })
        }
    }

    /// Ends the connection for every clone. When it returns, its socket is closed and its tasks have ended.
    pub async fn close(&self) {
        self.link.close().await;
    }

    /// A clone whose calls say which resource they are about, for taps, errors and leak reports.
    #[must_use]
    #[doc(hidden)]
    pub fn about(&self, address: impl AsRef<str>) -> Self {
        Self { link: self.link.clone(), address: Some(address.as_ref().into()), onward: None }
    }

    /// What a tap and a router know this connection by.
    #[doc(hidden)]
    pub fn id(&self) -> u64 {
        self.link.id
    }

    /// What it is connected to.
    #[doc(hidden)]
    pub fn endpoint(&self) -> &Endpoint {
        &self.link.endpoint
    }

    /// The broker, for further connections to and from the plugin.
    #[doc(hidden)]
    pub async fn broker(&self) -> io::Result<Broker> {
        let plugin = self.link.route(None).await.map_err(io::Error::other)?;
        let dialled = self.link.reach(&plugin).await.map_err(io::Error::other)?;
        dialled.broker.get_or_try_init(|| plugin.open_broker(&dialled.channel)).await.cloned()
    }

    /// The provider's schemas, with identities and functions. They are fetched once for each [`Endpoint`].
    #[doc(hidden)]
    pub async fn schemas(&self) -> Result<Arc<Schemas>, Diagnostics> {
        self.endpoint().schemas.get_or_try_init(|| Box::pin(self.fetch_schemas())).await.cloned()
    }

    async fn fetch_schemas(&self) -> Result<Arc<Schemas>, Diagnostics> {
        let invalid = |error: Error| {
            let detail = format!("The plugin {} has an invalid schema: {error}", self.endpoint().name());
            Diagnostic::error("Failed to load plugin schemas", detail)
                .with_cause(tfacc_value::Cause::InvalidSchema)
        };
        let reply = self.send_checked(Rpc::GetProviderSchema, Bytes::new()).await?.bytes;
        let mut schemas = schemas_reply::read(&reply, self.endpoint().protocol()).map_err(invalid)?;
        if !schemas.diagnostics.has_errors() {
            let sent = self.call(Rpc::GetResourceIdentitySchemas, Bytes::new()).await;
            match sent.reply {
                Ok(reply) => {
                    let wire = unpack(&reply).map_err(Error::new).map_err(invalid)?;
                    read_identities(wire, &mut schemas).map_err(invalid)?;
                }
                Err(status) if status.code() == Code::Unimplemented => {}
                Err(status) => {
                    let call = self.describe(Rpc::GetResourceIdentitySchemas);
                    schemas.diagnostics.push(sent.plugin.failure(&call, status).await);
                }
            }
        }
        if schemas.diagnostics.has_errors() { Err(schemas.diagnostics) } else { Ok(Arc::new(schemas)) }
    }

    /// Asks the whole provider process to cancel its calls in flight. It returns at once.
    #[doc(hidden)]
    pub async fn stop(&self) -> Result<(), Diagnostic> {
        let reply = self.send_checked(Rpc::StopProvider, Bytes::new()).await?;
        read_stop(&reply.plugin, &reply.bytes)
    }

    /// Runs an action, and passes each progress message to `progress` as it comes.
    #[doc(hidden)]
    pub async fn invoke_action_with(
        &self,
        request: ActionRequest,
        mut progress: impl FnMut(&str) + Send,
    ) -> InvokeResponse {
        let (onward, mut events) = mpsc::channel(16);
        let watched = Self { onward: Some(onward), ..self.clone() };
        let invoking = async move { watched.invoke_action(request).await };
        let watching = async {
            while let Some(event) = events.recv().await {
                if let Ok(Event { r#type: Some(event::Type::Progress(said)) }) = unpack(&event) {
                    progress(&said.message);
                }
            }
        };
        tokio::join!(invoking, watching).0
    }

    fn describe(&self, rpc: Rpc) -> String {
        match &self.address {
            Some(address) => format!("{rpc} call for {address}"),
            None => format!("{rpc} call"),
        }
    }

    /// Makes a call with a protobuf message of the caller's own.
    #[doc(hidden)]
    pub async fn send(&self, rpc: Rpc, message: Bytes) -> Reply {
        self.call(rpc, message).await.reply
    }

    /// Configures the provider with the very message that an earlier connection sent.
    #[doc(hidden)]
    pub async fn configure_with(&self, message: Bytes) -> Result<(), Diagnostics> {
        let schemas = self.schemas().await?;
        let reply = self.send_checked(Rpc::ConfigureProvider, message).await?;
        let (answer, _) =
            Codec::new(&schemas, Rpc::ConfigureProvider, "").decode_leniently::<Verdict>(&reply.bytes);
        if answer.diagnostics.has_errors() { Err(answer.diagnostics) } else { Ok(()) }
    }

    async fn call(&self, rpc: Rpc, message: Bytes) -> Sent {
        let mut metadata = MetadataMap::new();
        if let Some(address) = self.address.as_deref() {
            // A server refuses a call whose headers are too long, and a `for_each` key can be any length.
            let address = &address.as_bytes()[..address.floor_char_boundary(1024)];
            metadata.insert_bin(RESOURCE_ADDRESS, MetadataValue::from_bytes(address));
        }
        let onward = self.onward.clone().filter(|_| rpc.streams() == Streams::Reply);
        let address = self.address.as_deref().map(str::to_owned);
        let call = Call::new(self.link.id, rpc, self.endpoint().protocol(), address, message);
        self.link.call(&call, metadata.into_headers(), onward).await
    }

    async fn send_checked(&self, rpc: Rpc, message: Bytes) -> Result<Received, Diagnostic> {
        let Sent { plugin, reply } = self.call(rpc, message).await;
        match reply {
            Ok(bytes) => Ok(Received { plugin, bytes }),
            Err(status) => Err(plugin.failure(&self.describe(rpc), status).await),
        }
    }

    async fn exchange<A: Answer>(
        &self,
        rpc: Rpc,
        name: &str,
        request: &impl Message,
    ) -> Result<A, Diagnostics> {
        let schemas = self.schemas().await?;
        let message = Codec::new(&schemas, rpc, name).encode(request);
        let message = message.map_err(|error| self.endpoint().unsendable(&self.describe(rpc), &error))?;
        let reply = Box::pin(self.send_checked(rpc, message)).await?;
        let (mut answer, fault) = Codec::new(&schemas, rpc, name).decode_leniently::<A>(&reply.bytes);
        if let Some(error) = fault {
            answer.fail(reply.plugin.malformed(&format!("the {}", self.describe(rpc)), &error));
        }
        Ok(answer)
    }
}

pub(super) fn read_stop(endpoint: &Endpoint, reply: &[u8]) -> Result<(), Diagnostic> {
    match unpack::<v6::stop_provider::Response>(reply) {
        Ok(response) if response.error.is_empty() => Ok(()),
        Ok(response) => {
            Err(Diagnostic::error(format!("The plugin {} did not stop", endpoint.name()), response.error))
        }
        Err(error) => Err(endpoint.malformed("the Stop call", &Error::new(error))),
    }
}

/// The type or function that a request is about.
macro_rules! name_in {
    (ValidateProviderConfig $request:ident) => {
        ""
    };
    (ConfigureProvider $request:ident) => {
        ""
    };
    (CallFunction $request:ident) => {
        &$request.name
    };
    (PlanAction $request:ident) => {
        &$request.action_type
    };
    (InvokeAction $request:ident) => {
        &$request.action_type
    };
    (MoveResourceState $request:ident) => {
        &$request.target_type_name
    };
    ($rpc:ident $request:ident) => {
        &$request.type_name
    };
}

/// A call never fails as such: a lost connection or a malformed answer is an error among the response's
/// diagnostics. Values must have the types that the schemas give.
macro_rules! calls {
    ($($(#[$doc:meta])* $rpc:ident $method:ident($request:ident) -> $response:ident;)*) => {
        impl Connection {
            $($(#[$doc])*
            #[doc(hidden)]
            pub async fn $method(&self, request: $request) -> $response {
                self.exchange(Rpc::$rpc, name_in!($rpc request), &request).await.unwrap_or_else(Answer::failed)
            })*
        }
    };
}

exchanges!(calls);
