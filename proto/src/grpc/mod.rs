//! gRPC with messages left as bytes, over any stream.
//!
//! tonic decodes messages and statuses. The HTTP/2 connections are driven here rather than by tonic's
//! transport, so that every task has an owner who can end it and wait for it.

mod channel;
mod server;
mod socket;
mod stream;

pub use channel::Channel;
pub use server::{Incoming, Responder, Service, serve};
pub use socket::{Address, Listener, SocketDir, Stream};
pub use stream::{Receiver, Sender};
pub use tonic::{Code, Status};

pub(crate) use server::accept_calls;
pub(crate) use stream::{broken, frame, send_paced};

/// The largest message that either side accepts: what Go providers allow.
pub const MAX_MESSAGE: usize = 256 << 20;

/// The HTTP/2 flow-control window. Large states then cross without waiting for window updates.
const WINDOW: u32 = 16 << 20;
