//! The serving end of one connection.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Request, Response};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tonic::Status;
use tonic::metadata::MetadataMap;

use super::{Body, Receiver, Stream, WINDOW, broken, frame, send_paced};
use crate::BoxFuture;

/// Answers the calls of a connection.
pub trait Service: Send + Sync + 'static {
    /// Answers one call. Each runs in a task of its own, which is never aborted while the connection is served.
    fn call(self: Arc<Self>, call: Incoming) -> BoxFuture<'static, ()>;
}

/// A call from a client.
#[non_exhaustive]
pub struct Incoming {
    /// `/package.Service/Method`.
    pub path: String,
    /// The client's messages.
    pub requests: Receiver,
    /// The way back.
    pub responder: Responder,
    pub(crate) metadata: MetadataMap,
}

/// Serves `stream` until the client has gone and every call has returned. Dropping the future aborts the calls.
pub async fn serve(stream: Stream, service: Arc<dyn Service>) {
    let mut calls = JoinSet::new();
    accept_calls(stream, &mut calls, |request, respond| {
        service.clone().call(Incoming::new(request, respond))
    })
    .await;
    while calls.join_next().await.is_some() {}
}

/// Spawns `answer` into `calls` for each request, until the connection ends.
pub(crate) async fn accept_calls(
    stream: Stream,
    calls: &mut JoinSet<()>,
    mut answer: impl FnMut(Request<RecvStream>, SendResponse<Bytes>) -> BoxFuture<'static, ()>,
) {
    let mut builder = h2::server::Builder::new();
    builder.initial_window_size(WINDOW).initial_connection_window_size(4 * WINDOW);
    let Ok(mut connection) = builder.handshake(stream).await else { return };
    while let Some(Ok((request, respond))) = connection.accept().await {
        while calls.try_join_next().is_some() {}
        let answering = answer(request, respond);
        leakcheck::begun_here(|| calls.spawn(answering));
    }
}

impl Incoming {
    pub(crate) fn new(request: Request<RecvStream>, respond: SendResponse<Bytes>) -> Self {
        let (head, body) = request.into_parts();
        Self {
            path: head.uri.path().to_owned(),
            requests: Receiver::of_request(body),
            responder: Responder::new(respond),
            metadata: MetadataMap::from_headers(head.headers),
        }
    }

    /// The address of the resource that the call is about, if the host has said.
    pub(crate) fn address(&self) -> Option<String> {
        let bytes = self.metadata.get_bin(super::RESOURCE_ADDRESS)?.to_bytes().ok()?;
        String::from_utf8(bytes.into()).ok()
    }
}

/// The server's side of a call. Dropping it unfinished cancels the call.
pub struct Responder {
    head: SendResponse<Bytes>,
    body: Option<SendStream<Bytes>>,
}

fn grpc_response() -> Response<()> {
    let mut response = Response::new(());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    response
}

impl Responder {
    pub(crate) fn new(head: SendResponse<Bytes>) -> Self {
        Self { head, body: None }
    }

    /// Begins the response with another server's headers.
    pub(crate) fn begin(&mut self, response: Response<()>, body: Body) -> Result<(), Status> {
        self.body = Some(self.head.send_response(response, body == Body::Empty).map_err(broken)?);
        Ok(())
    }

    pub(crate) fn body(&mut self) -> Result<&mut SendStream<Bytes>, Status> {
        let body = match self.body.take() {
            Some(body) => body,
            None => self.head.send_response(grpc_response(), false).map_err(broken)?,
        };
        Ok(self.body.insert(body))
    }

    /// Sends one message of a stream.
    pub async fn send(&mut self, message: &[u8]) -> Result<(), Status> {
        send_paced(self.body()?, frame(message)?).await
    }

    /// Sends each of `messages` as it comes, until they end. It fails as soon as the client has gone.
    pub(crate) async fn send_all(&mut self, mut messages: mpsc::Receiver<Bytes>) -> Result<(), Status> {
        loop {
            let message = tokio::select! {
                biased;
                message = messages.recv() => message,
                () = self.gone() => return Err(Status::cancelled("the peer cancelled the call")),
            };
            let Some(message) = message else { return Ok(()) };
            self.send(&message).await?;
        }
    }

    /// Sends the only message, or a failure, and ends the call.
    pub fn answer(mut self, answer: Result<Bytes, Status>) {
        let sent = answer.and_then(|message| {
            let framed = frame(&message)?;
            self.body()?.send_data(framed, false).map_err(broken)
        });
        self.finish(sent);
    }

    /// Ends the call. A client that has gone is no error.
    pub fn finish(mut self, outcome: Result<(), Status>) {
        let mut trailers = HeaderMap::new();
        if let Err(status) = outcome {
            let _ = status.add_header(&mut trailers);
        } else {
            trailers.insert(Status::GRPC_STATUS, HeaderValue::from_static("0"));
        }
        if let Some(body) = &mut self.body {
            let _ = body.send_trailers(trailers);
        } else {
            let mut response = grpc_response();
            response.headers_mut().extend(trailers);
            let _ = self.head.send_response(response, true);
        }
    }

    fn poll_gone(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match &mut self.body {
            Some(body) => body.poll_reset(cx).map(drop),
            None => self.head.poll_reset(cx).map(drop),
        }
    }

    /// Waits until the client cancels the call or hangs up.
    pub async fn gone(&mut self) {
        poll_fn(|cx| self.poll_gone(cx)).await;
    }
}
