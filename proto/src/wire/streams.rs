//! A whole stream as one protobuf message, whose field 1 repeats.
//!
//! That is how a tap, a replay and the codec see a streamed request or reply, so they treat it like any other.

use bytes::Bytes;
use tonic::Status;

use super::{pack, unpack, v6};
use crate::grpc::{MAX_MESSAGE, Receiver};

/// A stream that never ends must not take all memory.
const MAX_STREAM: usize = 4 * MAX_MESSAGE;

#[derive(prost::Message)]
pub(crate) struct InvokeEvents {
    #[prost(message, repeated, tag = "1")]
    pub events: Vec<v6::invoke_action::Event>,
}

#[derive(prost::Message)]
pub(crate) struct ListEvents {
    #[prost(message, repeated, tag = "1")]
    pub events: Vec<v6::list_resource::Event>,
}

#[derive(prost::Message)]
pub(crate) struct ReadChunks {
    #[prost(message, repeated, tag = "1")]
    pub chunks: Vec<v6::read_state_bytes::ResponseChunk>,
}

#[derive(prost::Message)]
pub(crate) struct WriteChunks {
    #[prost(message, repeated, tag = "1")]
    pub chunks: Vec<v6::write_state_bytes::RequestChunk>,
}

/// Any stream, with its messages left as bytes.
#[derive(prost::Message)]
struct Parts {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    parts: Vec<Bytes>,
}

/// The messages of a stream.
pub(crate) fn split(whole: &[u8]) -> Result<Vec<Bytes>, Status> {
    Ok(unpack::<Parts>(whole).map_err(Status::internal)?.parts)
}

/// A stream so far.
#[derive(Default)]
pub(crate) struct Joined(Vec<u8>);

impl Joined {
    pub fn push(&mut self, message: Bytes) -> Result<(), Status> {
        if self.0.len() + message.len() > MAX_STREAM {
            return Err(Status::resource_exhausted("the stream is over the limit of 1 GiB"));
        }
        self.0.extend_from_slice(&pack(&Parts { parts: vec![message] }));
        Ok(())
    }

    pub fn finish(self) -> Bytes {
        self.0.into()
    }

    /// Reads a stream to its end.
    pub async fn receive(messages: &mut Receiver) -> Result<Bytes, Status> {
        let mut whole = Self::default();
        while let Some(message) = messages.next().await? {
            whole.push(message)?;
        }
        Ok(whole.finish())
    }
}
