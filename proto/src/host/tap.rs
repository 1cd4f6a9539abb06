//! Watching and altering a provider's calls.

use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use tfacc_value::Error;

use crate::grpc::Status;
use crate::message::{Codec, Request, Response};
use crate::{BoxFuture, Protocol, Rpc, Schemas};

/// A provider's answer as it crosses the wire: a protobuf message, or a gRPC failure.
///
/// A stream is one message too, whose field 1 holds each of its messages.
pub type Reply = Result<Bytes, Status>;

/// Sees every provider call made through an [`Endpoint`](super::Endpoint), by a connection or by a proxy.
///
/// Each call gets `before`, and then exactly one of `after` and `abandoned`. Calls overlap.
pub trait Tap: Send + Sync + 'static {
    /// Runs before the call is sent. A reply given here stands in for the provider's, which is then not asked.
    fn before<'a>(&'a self, _call: &'a Call) -> BoxFuture<'a, Option<Reply>> {
        Box::pin(async { None })
    }

    /// Runs before the caller sees `reply`, and may change it. A proxy has by then passed on a streamed reply.
    fn after<'a>(&'a self, _call: &'a Call, _reply: &'a mut Reply) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// The caller gave up, or hung up, before there was a reply.
    fn abandoned(&self, _call: &Call) {}
}

/// One call, as a [`Tap`] sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// Unique in this process, and rising.
    pub id: u64,
    /// The same for the calls of one connection, and so of one provider instance.
    pub connection: u64,
    /// Which rpc.
    pub rpc: Rpc,
    /// The version in which it is made.
    pub protocol: Protocol,
    /// The resource type, data source or function that the request names.
    pub type_name: Option<String>,
    /// The resource's address, if the caller gave one. A real CLI never does.
    pub address: Option<String>,
    /// The request's protobuf message.
    pub bytes: Bytes,
}

pub(super) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Call {
    pub(super) fn new(
        connection: u64,
        rpc: Rpc,
        protocol: Protocol,
        address: Option<String>,
        bytes: Bytes,
    ) -> Self {
        Self { id: next_id(), connection, rpc, protocol, type_name: rpc.name_in(&bytes), address, bytes }
    }

    fn codec<'a>(&'a self, schemas: &'a Schemas) -> Codec<'a> {
        Codec::new(schemas, self.rpc, self.type_name.as_deref().unwrap_or_default())
    }

    /// Decodes the request. The rpcs that fetch schemas, and Stop, give `None`.
    pub fn request(&self, schemas: &Schemas) -> Result<Option<Request>, Error> {
        Request::decode(self.rpc, &self.bytes, self.codec(schemas))
    }

    /// Decodes this call's reply. The rpcs that fetch schemas, and Stop, give `None`.
    pub fn response(&self, reply: &[u8], schemas: &Schemas) -> Result<Option<Response>, Error> {
        Response::decode(self.rpc, reply, self.codec(schemas))
    }

    /// Encodes a reply to this call.
    pub fn reply(&self, response: &Response, schemas: &Schemas) -> Result<Bytes, Error> {
        response.encode(self.codec(schemas))
    }

    /// Makes the call by `send`, between the hooks of `tap`.
    pub(super) async fn tapped(&self, tap: &dyn Tap, send: impl Future<Output = Reply>) -> Reply {
        let mut unanswered = Unanswered(Some((tap, self)));
        let mut reply = match tap.before(self).await {
            Some(reply) => reply,
            None => send.await,
        };
        unanswered.0 = None;
        tap.after(self, &mut reply).await;
        reply
    }
}

/// Tells the tap if the call is dropped before its reply.
struct Unanswered<'a>(Option<(&'a dyn Tap, &'a Call)>);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some((tap, call)) = self.0 {
            tap.abandoned(call);
        }
    }
}
