//! Typed calls to a provider.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use leakcheck::{Kind, Label};
use tfacc_value::{Diagnostic, Diagnostics, Error};
use tokio::sync::OnceCell;
use tonic::metadata::{MetadataMap, MetadataValue};

use super::tap::{Call, next_id};
use super::{Endpoint, Reply};
use crate::grpc::{Channel, Code};
use crate::message::*;
use crate::wire::schema::{read_identities, read_schemas};
use crate::wire::{self, older, unpack, v6};
use crate::{Broker, Protocol, Rpc, Schemas};

/// One connection to a provider, and so one instance of an SDK provider. Clones share it.
#[derive(Clone)]
pub struct Connection {
    shared: Arc<Shared>,
    address: Option<Arc<str>>,
}

struct Shared {
    id: u64,
    endpoint: Endpoint,
    channel: Channel,
    broker: OnceCell<Broker>,
}

impl Connection {
    /// Connects. The connection is an `rpc-client` of the caller's line until it is closed or dropped.
    #[track_caller]
    pub fn open(endpoint: &Endpoint) -> impl Future<Output = Result<Self, Diagnostic>> + use<> {
        let (label, endpoint) = (Label::new(Kind::RpcClient, "provider client"), endpoint.clone());
        async move {
            let (channel, broker) = endpoint.connect(label).await?;
            let shared = Shared { id: next_id(), endpoint, channel, broker: OnceCell::new_with(broker) };
            Ok(Self { shared: Arc::new(shared), address: None })
        }
    }

    /// Ends the connection for every clone. When it returns, its socket is closed and its tasks have ended.
    pub async fn close(&self) {
        self.shared.channel.close().await;
    }

    /// A clone whose calls say which resource they are about, for taps, errors and leak reports.
    #[must_use]
    #[doc(hidden)]
    pub fn about(&self, address: impl AsRef<str>) -> Self {
        Self { shared: self.shared.clone(), address: Some(address.as_ref().into()) }
    }

    /// What it is connected to.
    #[doc(hidden)]
    pub fn endpoint(&self) -> &Endpoint {
        &self.shared.endpoint
    }

    /// The broker, for further connections to and from the plugin.
    #[doc(hidden)]
    pub async fn broker(&self) -> io::Result<Broker> {
        self.shared.broker.get_or_try_init(|| Broker::open(&self.shared.channel)).await.cloned()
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
        };
        let reply = self.send_checked(Rpc::GetProviderSchema, Bytes::new()).await?;
        let wire = match self.endpoint().protocol() {
            Protocol::V5 => unpack(&reply).map_err(Error::new).and_then(older::from_5::schemas),
            Protocol::V6 => unpack(&reply).map_err(Error::new),
        };
        let mut schemas = wire.and_then(read_schemas).map_err(invalid)?;
        if !schemas.diagnostics.has_errors() {
            match self.send(Rpc::GetResourceIdentitySchemas, Bytes::new()).await {
                Ok(reply) => (unpack(&reply).map_err(Error::new))
                    .and_then(|wire| read_identities(wire, &mut schemas))
                    .map_err(invalid)?,
                Err(status) if status.code() == Code::Unimplemented => {}
                Err(status) => {
                    let call = self.describe(Rpc::GetResourceIdentitySchemas);
                    schemas.diagnostics.push(self.endpoint().failure(&call, status).await);
                }
            }
        }
        if schemas.diagnostics.has_errors() { Err(schemas.diagnostics) } else { Ok(Arc::new(schemas)) }
    }

    /// Asks the whole provider process to cancel its calls in flight. It returns at once.
    #[doc(hidden)]
    pub async fn stop(&self) -> Result<(), Diagnostic> {
        let reply = self.send_checked(Rpc::StopProvider, Bytes::new()).await?;
        read_stop(self.endpoint(), &reply)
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
        let Shared { id, endpoint, channel, .. } = &*self.shared;
        let mut metadata = MetadataMap::new();
        if let Some(address) = self.address.as_deref() {
            // A server refuses a call whose headers are too long, and a `for_each` key can be any length.
            let address = &address.as_bytes()[..address.floor_char_boundary(1024)];
            metadata.insert_bin(wire::ADDRESS, MetadataValue::from_bytes(address));
        }
        let path = rpc.path(endpoint.protocol());
        let sending = async { channel.ask(path, metadata.into_headers(), &message).await?.only().await };
        let Some(tap) = endpoint.tap() else { return sending.await };
        let address = self.address.as_deref().map(str::to_owned);
        Call::new(*id, rpc, endpoint.protocol(), address, message.clone()).tapped(tap, sending).await
    }

    async fn send_checked(&self, rpc: Rpc, message: Bytes) -> Result<Bytes, Diagnostic> {
        match self.send(rpc, message).await {
            Ok(reply) => Ok(reply),
            Err(status) => Err(self.endpoint().failure(&self.describe(rpc), status).await),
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
        let (mut answer, fault) = Codec::new(&schemas, rpc, name).decode_leniently::<A>(&reply);
        if let Some(error) = fault {
            answer.fail(self.endpoint().malformed(&format!("the {}", self.describe(rpc)), &error));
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
