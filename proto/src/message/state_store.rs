//! The messages about state stores, which only protocol 6 has. A state's id is the name of its workspace.

use tfacc_value::{Diagnostic, Diagnostics, Value};

use super::{Codec, Message};
use crate::wire::streams::{ReadChunks, WriteChunks};
use crate::wire::v6;
use crate::wire::value::{read_diagnostics, write_diagnostics};

/// The most bytes of a state that one message carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChunkSize(pub usize);

impl Default for ChunkSize {
    /// What Terraform proposes.
    fn default() -> Self {
        Self(8 << 20)
    }
}

impl ChunkSize {
    pub(super) fn to_wire(self) -> i64 {
        length(self.0)
    }

    pub(super) fn from_wire(size: Option<i64>) -> Self {
        Self(size.and_then(|size| size.try_into().ok()).unwrap_or(0))
    }

    /// Each chunk with its range, whose end is inclusive. An empty state is one empty chunk.
    fn cut(self, bytes: &[u8]) -> Vec<(Vec<u8>, Option<v6::StateByteRange>)> {
        let size = if self.0 == 0 { Self::default().0 } else { self.0 };
        let mut chunks = Vec::new();
        for (index, chunk) in bytes.chunks(size).enumerate() {
            let start = length(index * size);
            let range = v6::StateByteRange { start, end: start + length(chunk.len()) - 1 };
            chunks.push((chunk.to_vec(), Some(range)));
        }
        if chunks.is_empty() {
            chunks.push((Vec::new(), Some(v6::StateByteRange::default())));
        }
        chunks
    }
}

fn length(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

messages! {
    /// Gives a state store its configuration.
    ConfigureStoreRequest as configure_state_store::Request {
        /// The type's name.
        type_name: String,
        /// The configuration.
        config: Value,
        /// The size that the host proposes.
        capabilities: ChunkSize,
    }

    /// A configured state store.
    ConfigureStoreResponse as configure_state_store::Response {
        /// The size that both sides are to use.
        capabilities: ChunkSize,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Reads or deletes a state.
    StateRequest as read_state_bytes::Request {
        /// The type's name.
        type_name: String,
        /// Which state.
        state_id: String,
    }

    /// Locks a state.
    LockRequest as lock_state::Request {
        /// The type's name.
        type_name: String,
        /// Which state.
        state_id: String,
        /// What the host is about to do, such as `OperationTypeApply`.
        operation: String,
    }

    /// A lock.
    LockResponse as lock_state::Response {
        /// What unlocks it; empty if the store has no locks.
        lock_id: String,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Unlocks a state.
    UnlockRequest as unlock_state::Request {
        /// The type's name.
        type_name: String,
        /// Which state.
        state_id: String,
        /// What the lock has answered.
        lock_id: String,
    }

    /// Asks which states there are.
    StatesRequest as get_states::Request {
        /// The type's name.
        type_name: String,
    }

    /// The states of a store.
    StatesResponse as get_states::Response {
        /// Their ids.
        state_ids: Vec<String>,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }
}

/// A state, put together from its chunks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadStateResponse {
    /// The state file; empty if there is none.
    pub bytes: Vec<u8>,
    /// How to cut it up.
    pub chunk_size: ChunkSize,
    /// Errors and warnings.
    pub diagnostics: Diagnostics,
}

impl Message for ReadStateResponse {
    type Wire = ReadChunks;

    fn write(&self, _: &mut Codec<'_>) -> ReadChunks {
        let total_length = length(self.bytes.len());
        let mut diagnostics = write_diagnostics(&self.diagnostics);
        let mut chunks = Vec::new();
        for (bytes, range) in self.chunk_size.cut(&self.bytes) {
            let diagnostics = std::mem::take(&mut diagnostics);
            chunks.push(v6::read_state_bytes::ResponseChunk { bytes, total_length, range, diagnostics });
        }
        ReadChunks { chunks }
    }

    fn read(wire: ReadChunks, _: &mut Codec<'_>) -> Self {
        let announced = wire.chunks.first().map_or(0, |chunk| chunk.total_length);
        let mut response = Self::default();
        for chunk in wire.chunks {
            response.bytes.extend(chunk.bytes);
            response.diagnostics.extend(read_diagnostics(chunk.diagnostics));
        }
        if !response.diagnostics.has_errors() && announced != length(response.bytes.len()) {
            let detail = format!("The store announced {announced} bytes, and sent {}.", response.bytes.len());
            response.diagnostics.push(Diagnostic::error("Incomplete state", detail));
        }
        response
    }
}

/// Stores a state.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WriteStateRequest {
    /// The type's name.
    pub type_name: String,
    /// Which state.
    pub state_id: String,
    /// The state file.
    pub bytes: Vec<u8>,
    /// How to cut it up.
    pub chunk_size: ChunkSize,
}

impl Message for WriteStateRequest {
    type Wire = WriteChunks;

    fn write(&self, _: &mut Codec<'_>) -> WriteChunks {
        let total_length = length(self.bytes.len());
        let mut meta =
            Some(v6::RequestChunkMeta { type_name: self.type_name.clone(), state_id: self.state_id.clone() });
        let mut chunks = Vec::new();
        for (bytes, range) in self.chunk_size.cut(&self.bytes) {
            chunks.push(v6::write_state_bytes::RequestChunk {
                meta: meta.take(),
                bytes,
                total_length,
                range,
            });
        }
        WriteChunks { chunks }
    }

    fn read(wire: WriteChunks, codec: &mut Codec<'_>) -> Self {
        let announced = wire.chunks.first().map_or(0, |chunk| chunk.total_length);
        let meta = wire.chunks.first().and_then(|chunk| chunk.meta.clone()).unwrap_or_default();
        let bytes: Vec<u8> = wire.chunks.into_iter().flat_map(|chunk| chunk.bytes).collect();
        if announced != length(bytes.len()) {
            codec.refuse(format_args!("the host announced {announced} bytes, and sent {}", bytes.len()));
        }
        Self { type_name: meta.type_name, state_id: meta.state_id, bytes, chunk_size: ChunkSize::default() }
    }
}
