//! gRPC with messages left as bytes, over any stream.
//!
//! Messages are prost's, and tonic splits streams into messages and reads statuses and metadata. Connections are
//! driven on `h2` directly. tonic's transport detaches the tasks of its connections and calls, so closing a
//! client could not wait for them, and a census taken just afterwards would find them. Its server also drops a
//! handler whose client has hung up, and with it the news of what a create has made.

mod channel;
#[cfg(windows)]
mod loopback_listener;
mod server;
mod socket;
mod stream;
#[cfg(unix)]
mod unix_listener;

pub use channel::Channel;
#[cfg(windows)]
pub use loopback_listener::Listener;
pub use server::{Incoming, Responder, Service, serve};
pub use socket::{Address, Stream};
pub use stream::{Receiver, Sender};
pub use tonic::{Code, Status};
#[cfg(unix)]
pub use unix_listener::{Listener, SocketDir};

pub(crate) use server::accept_calls;
pub(crate) use stream::{Body, broken, frame, send_paced};

/// The largest message that either side accepts: what Go providers allow.
pub const MAX_MESSAGE: usize = 256 << 20;

/// The HTTP/2 flow-control window. Large states then cross without waiting for window updates.
const WINDOW: u32 = 16 << 20;

/// The metadata that carries a resource's address. Terraform sends none.
pub(crate) const RESOURCE_ADDRESS: &str = "tfacc-address-bin";
