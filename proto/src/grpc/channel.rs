//! The calling end of one connection.

use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use h2::SendStream;
use h2::client::{ResponseFuture, SendRequest};
use http::header::{CONTENT_TYPE, TE};
use http::uri::{Authority, Scheme};
use http::{HeaderMap, HeaderValue, Method, Request, Uri};
use leakcheck::{Guard, Kind, Label};
use tokio::task::JoinHandle;
use tonic::Status;

use super::{Address, Body, Receiver, Sender, Stream, WINDOW, broken, frame};
use crate::lock;

/// A gRPC client: one socket and one task, held under an `rpc-client` label at the line that opened it.
///
/// Clones share the connection. It ends with [`close`](Self::close), or when the last clone is dropped.
#[derive(Clone)]
pub struct Channel(Arc<Open>);

struct Open {
    requests: SendRequest<Bytes>,
    label: Label,
    held: Mutex<Option<Held>>,
}

/// What closing the channel gives up.
struct Held {
    tasks: Vec<JoinHandle<()>>,
    guard: Guard,
}

impl Held {
    fn abort_tasks(&self) {
        for task in &self.tasks {
            task.abort();
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.abort_tasks();
    }
}

impl Channel {
    /// Connects to `address`.
    #[track_caller]
    pub fn dial(address: &Address) -> impl Future<Output = io::Result<Self>> {
        Self::open(Label::new(Kind::RpcClient, "gRPC client"), address.dial())
    }

    /// Speaks gRPC over a stream that is already connected.
    #[track_caller]
    pub fn over(stream: Stream) -> impl Future<Output = io::Result<Self>> {
        Self::open(Label::new(Kind::RpcClient, "gRPC client"), async { Ok(stream) })
    }

    pub(crate) async fn open(
        label: Label,
        dial: impl Future<Output = io::Result<Stream>>,
    ) -> io::Result<Self> {
        leakcheck::library_source(concat!(env!("CARGO_MANIFEST_DIR"), "/src"));
        let guard = label.clone().guard();
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW).initial_connection_window_size(4 * WINDOW).enable_push(false);
        let stream = guard.own(dial).await?;
        let (requests, connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
        let held = Mutex::new(Some(Held { tasks: Vec::new(), guard }));
        let channel = Self(Arc::new(Open { requests, label, held }));
        channel.attach(async { drop(connection.await) }).await;
        Ok(channel)
    }

    /// Runs `work` until the channel ends. It must not hold the channel.
    pub(crate) async fn attach(&self, work: impl Future<Output = ()> + Send + 'static) {
        let spawning = async {
            if let Some(held) = &mut *lock(&self.0.held) {
                held.tasks.push(leakcheck::begun_here(|| self.0.label.clone().spawn(work)));
            }
        };
        let owned = lock(&self.0.held).as_ref().map(|held| held.guard.own(spawning));
        if let Some(owned) = owned {
            owned.await;
        }
    }

    /// Ends the connection for every clone. When it returns, its socket is closed and its tasks have ended.
    pub async fn close(&self) {
        let Some(mut held) = lock(&self.0.held).take() else { return };
        held.abort_tasks();
        for task in &mut held.tasks {
            let _ = task.await;
        }
    }

    /// Sends one message to `/package.Service/Method`, and receives one.
    pub async fn unary(&self, path: &str, message: &[u8]) -> Result<Bytes, Status> {
        self.ask(path, HeaderMap::new(), message).await?.only().await
    }

    /// Sends one message, and receives a stream.
    pub async fn subscribe(&self, path: &str, message: &[u8]) -> Result<Receiver, Status> {
        self.ask(path, HeaderMap::new(), message).await
    }

    /// Opens a stream in both directions.
    pub async fn stream(&self, path: &str) -> Result<(Sender, Receiver), Status> {
        self.stream_with(path, HeaderMap::new()).await
    }

    pub(crate) async fn stream_with(
        &self,
        path: &str,
        metadata: HeaderMap,
    ) -> Result<(Sender, Receiver), Status> {
        let (response, body) = self.begin(request(path, metadata)?, Body::Follows).await?;
        Ok((Sender(body), Receiver::of_response(response)))
    }

    pub(crate) async fn ask(
        &self,
        path: &str,
        metadata: HeaderMap,
        message: &[u8],
    ) -> Result<Receiver, Status> {
        let message = frame(message)?;
        let (response, mut body) = self.begin(request(path, metadata)?, Body::Follows).await?;
        // If the server has already refused the call, its answer says why better than this error would.
        let _ = body.send_data(message, true);
        Ok(Receiver::of_response(response))
    }

    pub(crate) async fn begin(
        &self,
        request: Request<()>,
        body: Body,
    ) -> Result<(ResponseFuture, SendStream<Bytes>), Status> {
        let mut requests = self.0.requests.clone().ready().await.map_err(broken)?;
        requests.send_request(request, body == Body::Empty).map_err(broken)
    }
}

fn request(path: &str, metadata: HeaderMap) -> Result<Request<()>, Status> {
    let uri = Uri::builder().scheme(Scheme::HTTP).authority(Authority::from_static("localhost"));
    let uri = uri.path_and_query(path).build();
    let mut request = Request::new(());
    *request.uri_mut() =
        uri.map_err(|error| Status::invalid_argument(format!("the rpc {path:?}: {error}")))?;
    *request.method_mut() = Method::POST;
    *request.headers_mut() = metadata;
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    request.headers_mut().insert(TE, HeaderValue::from_static("trailers"));
    Ok(request)
}
