//! A gRPC proxy, to put a tap between a real CLI and a provider.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::{Request, Response};
use leakcheck::{Kind, Label};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Endpoint;
use super::link::Link;
use super::tap::Call;
use crate::grpc::{Body, Incoming, Listener, Responder, Status, Stream, accept_calls, broken, send_paced};
use crate::rpc::Streams;
use crate::{Protocol, Rpc, wire};

impl Endpoint {
    /// Passes every rpc that arrives at `listener` on to this endpoint, the provider's own through its tap.
    ///
    /// Each client gets a connection of its own, made at its first call. While the plugin cannot be reached,
    /// calls fail with `UNAVAILABLE`. The tasks run on `runtime`, and none is left once the clients have gone.
    /// It returns only if the listener fails; dropping it ends every connection.
    #[doc(hidden)]
    pub async fn proxy(&self, listener: &Listener, runtime: &Handle) -> io::Error {
        let mut clients = JoinSet::new();
        let serve = |stream| {
            while clients.try_join_next().is_some() {}
            let relay = Relay { link: Link::new(self.clone(), Label::new(Kind::RpcClient, "gRPC client")) };
            clients.spawn(Label::new(Kind::Task, "proxied connection").wrap(Arc::new(relay).run(stream)));
        };
        listener.accept_all(runtime, serve).await
    }
}

/// Passes on the calls of one client.
struct Relay {
    link: Link,
}

impl Relay {
    async fn run(self: Arc<Self>, stream: Stream) {
        let mut calls = JoinSet::new();
        accept_calls(stream, &mut calls, |request, respond| Box::pin(self.clone().pass(request, respond)))
            .await;
        calls.shutdown().await;
        self.link.close().await;
    }

    async fn pass(self: Arc<Self>, request: Request<RecvStream>, respond: SendResponse<Bytes>) {
        if let Some((rpc, protocol)) = Rpc::at(request.uri().path()) {
            return self.pass_message(rpc, protocol, Incoming::new(request, respond)).await;
        }
        let mut responder = Responder::new(respond);
        if let Err(status) = self.pass_frames(request, &mut responder).await {
            responder.finish(Err(status));
        }
    }

    /// Passes on a provider call as a whole message, which a tap can see.
    async fn pass_message(&self, rpc: Rpc, protocol: Protocol, incoming: Incoming) {
        let address = incoming.address();
        let Incoming { mut requests, mut responder, metadata, .. } = incoming;
        let relay = async |onward| {
            let call =
                Call::new(self.link.id, rpc, protocol, address, rpc.receive_request(&mut requests).await?);
            self.link.call(&call, metadata.into_headers(), onward).await.reply
        };
        if rpc.streams() == Streams::Reply {
            let (onward, messages) = mpsc::channel(16);
            // What came before a failure still reaches the client.
            let relaying = async { Ok(relay(Some(onward)).await) };
            if let Ok((reply, ())) = tokio::try_join!(relaying, responder.send_all(messages)) {
                responder.finish(reply.map(drop));
            }
            return;
        }
        tokio::select! {
            reply = relay(None) => responder.answer(reply),
            () = responder.gone() => {}
        }
    }

    /// Passes on any other rpc frame by frame, since it may stream.
    async fn pass_frames(
        &self,
        request: Request<RecvStream>,
        responder: &mut Responder,
    ) -> Result<(), Status> {
        let plugin = self.link.route(None).await?;
        // Every socket to a child copies its output to our log. A second subscriber would take lines from that.
        if request.uri().path() == wire::STDIO && plugin.process().is_some() {
            return Err(Status::unimplemented("the proxy keeps the plugin's output"));
        }
        let dialled = self.link.reach(&plugin).await?;
        let (head, mut frames) = request.into_parts();
        let mut rest = Body::of(&frames);
        let (response, mut onward) = dialled.channel.begin(Request::from_parts(head, ()), rest).await?;
        let upward = async {
            while rest == Body::Follows {
                rest = forward(next_frame(&mut frames).await, &mut onward).await.unwrap_or(Body::Empty);
            }
            // Whatever ended the request, the response says how the call ends.
            std::future::pending().await
        };
        let downward = async {
            let (head, mut frames) = tokio::select! {
                response = response => response.map_err(broken)?.into_parts(),
                () = responder.gone() => return Ok(()),
            };
            let mut rest = Body::of(&frames);
            responder.begin(Response::from_parts(head, ()), rest)?;
            while rest == Body::Follows {
                rest = tokio::select! {
                    frame = next_frame(&mut frames) => forward(frame, responder.body()?).await?,
                    () = responder.gone() => return Ok(()),
                };
            }
            Ok(())
        };
        tokio::select! {
            outcome = downward => outcome,
            outcome = upward => outcome,
        }
    }
}

enum Frame {
    Data(Bytes),
    End(Option<http::HeaderMap>),
}

async fn next_frame(from: &mut RecvStream) -> Result<Frame, h2::Error> {
    let Some(data) = from.data().await.transpose()? else { return Ok(Frame::End(from.trailers().await?)) };
    from.flow_control().release_capacity(data.len())?;
    Ok(Frame::Data(data))
}

/// Sends one frame on, and says whether more follow.
async fn forward(frame: Result<Frame, h2::Error>, to: &mut SendStream<Bytes>) -> Result<Body, Status> {
    match frame.map_err(broken)? {
        Frame::Data(data) => {
            send_paced(to, data).await?;
            return Ok(Body::Follows);
        }
        Frame::End(Some(trailers)) => to.send_trailers(trailers).map_err(broken)?,
        Frame::End(None) => to.send_data(Bytes::new(), true).map_err(broken)?,
    }
    Ok(Body::Empty)
}
