//! The two directions of one call.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::client::ResponseFuture;
use h2::{Reason, RecvStream, SendStream};
use http::{HeaderMap, StatusCode};
use http_body::Frame;
use tonic::codec::{BufferSettings, DecodeBuf, Decoder};
use tonic::{Code, Status, Streaming};

use super::MAX_MESSAGE;

/// Whether anything comes after the headers of a request or a response.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Body {
    Follows,
    Empty,
}

impl Body {
    pub fn of(stream: &RecvStream) -> Self {
        if stream.is_end_stream() { Self::Empty } else { Self::Follows }
    }
}

/// The status of a call whose HTTP/2 stream has failed.
pub(crate) fn broken(error: h2::Error) -> Status {
    match error.reason() {
        Some(Reason::CANCEL) => Status::cancelled("the peer cancelled the call"),
        _ => Status::unavailable(format!("the connection was lost: {error}")),
    }
}

/// The status that headers or trailers carry.
fn status_in(headers: &HeaderMap) -> Option<Status> {
    // tonic panics on details that are not base64, and we have no use for them.
    let mut headers = headers.clone();
    headers.remove(Status::GRPC_STATUS_DETAILS);
    Status::from_header_map(&headers)
}

/// Puts gRPC's five-byte prefix before a message.
pub(crate) fn frame(message: &[u8]) -> Result<Bytes, Status> {
    let size = message.len();
    if size > MAX_MESSAGE {
        return Err(Status::resource_exhausted(format!(
            "a message of {size} bytes is over the limit of 256 MiB"
        )));
    }
    let mut framed = BytesMut::with_capacity(size + 5);
    framed.put_u8(0);
    framed.put_u32(size as u32);
    framed.put_slice(message);
    Ok(framed.freeze())
}

/// Sends no faster than the peer reads, so that an endless stream needs bounded memory.
pub(crate) async fn send_paced(stream: &mut SendStream<Bytes>, mut data: Bytes) -> Result<(), Status> {
    while !data.is_empty() {
        stream.reserve_capacity(data.len());
        while stream.capacity() == 0 {
            let granted = poll_fn(|cx| stream.poll_capacity(cx)).await;
            granted.ok_or_else(|| Status::unavailable("the peer has closed the stream"))?.map_err(broken)?;
        }
        let part = data.split_to(stream.capacity().min(data.len()));
        stream.send_data(part, false).map_err(broken)?;
    }
    Ok(())
}

/// The client's side of a request stream. Dropping it ends the stream.
pub struct Sender(pub(super) SendStream<Bytes>);

impl Sender {
    /// Sends one message.
    pub async fn send(&mut self, message: &[u8]) -> Result<(), Status> {
        send_paced(&mut self.0, frame(message)?).await
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        let _ = self.0.send_data(Bytes::new(), true);
    }
}

/// The messages that come from the peer.
pub struct Receiver(Phase);

enum Phase {
    Waiting(ResponseFuture),
    Reading(Box<Streaming<Bytes>>),
    Ended,
}

impl Receiver {
    pub(super) fn of_request(stream: RecvStream) -> Self {
        let body = Frames { stream, owes_status: false };
        Self(Phase::Reading(Box::new(Streaming::new_request(Raw, body, None, Some(MAX_MESSAGE)))))
    }

    pub(super) fn of_response(response: ResponseFuture) -> Self {
        Self(Phase::Waiting(response))
    }

    /// The next message, or `None` once the peer has ended the stream without an error. It is cancel-safe.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        if let Phase::Waiting(response) = &mut self.0 {
            let response = response.await;
            self.0 = Phase::Ended;
            let (head, stream) = response.map_err(broken)?.into_parts();
            match status_in(&head.headers) {
                Some(status) if status.code() == Code::Ok => {}
                Some(status) => return Err(status),
                None if head.status != StatusCode::OK => {
                    return Err(Status::unknown(format!("the answer is HTTP {}, not gRPC", head.status)));
                }
                None => {
                    let body = Frames { stream, owes_status: true };
                    let messages = Streaming::new_response(Raw, body, head.status, None, Some(MAX_MESSAGE));
                    self.0 = Phase::Reading(Box::new(messages));
                }
            }
        }
        match &mut self.0 {
            Phase::Reading(messages) => messages.message().await,
            _ => Ok(None),
        }
    }

    /// The one message of a side that does not stream.
    pub async fn only(&mut self) -> Result<Bytes, Status> {
        let message = self.next().await?.ok_or_else(|| Status::internal("the peer sent no message"))?;
        match self.next().await? {
            None => Ok(message),
            Some(_) => Err(Status::internal("the peer sent more than one message")),
        }
    }
}

/// Leaves each message as bytes.
struct Raw;

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, source: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(source.copy_to_bytes(source.remaining())))
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(1024, 32 << 10)
    }
}

/// One side of a call, as tonic reads it.
struct Frames {
    stream: RecvStream,
    /// Whether trailers with a status must still come.
    owes_status: bool,
}

impl http_body::Body for Frames {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        if let Some(data) = ready!(self.stream.poll_data(cx)) {
            let data = data.map_err(broken)?;
            let _ = self.stream.flow_control().release_capacity(data.len());
            return Poll::Ready(Some(Ok(Frame::data(data))));
        }
        if !self.owes_status {
            return Poll::Ready(None);
        }
        let trailers = ready!(self.stream.poll_trailers(cx)).map_err(broken)?;
        self.owes_status = false;
        let mut trailers = trailers.unwrap_or_default();
        if !trailers.contains_key(Status::GRPC_STATUS) {
            return Poll::Ready(Some(Err(Status::internal("the answer ended without a status"))));
        }
        trailers.remove(Status::GRPC_STATUS_DETAILS);
        Poll::Ready(Some(Ok(Frame::trailers(trailers))))
    }
}
