//! Names for what has no label. Nothing here decides whether something survives.
//!
//! Tokio aligns each task and each I/O registration to 128 bytes, and little else is. `allocator` keeps the stack of
//! every such allocation, and reads the header of a task to learn whether it still runs. `holdings` keeps the stacks
//! of descriptors, threads and processes.

#[cfg(feature = "names")]
mod allocator;
#[cfg(feature = "names")]
mod holdings;
#[cfg(not(feature = "names"))]
mod off;
#[cfg(feature = "names")]
mod origin;
#[cfg(feature = "names")]
mod symbols;
#[cfg(feature = "names")]
mod traces;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

#[cfg(not(feature = "names"))]
pub(crate) use off::{
    beginning_of, blocking_tasks, inherited_scope, next_serial, rayon_pool, registration, skip_next_thread,
    start, tasks, untraced,
};
#[cfg(feature = "names")]
pub(crate) use {
    allocator::{forget, inherited_scope, next_serial, record, untraced, wrapper_records},
    holdings::{beginning_of, skip_next_thread},
    traces::{blocking_tasks, rayon_pool, registration, start, tasks},
};

use crate::report::tally::PoolPart;
use crate::scope::Scope;

/// A task or socket whose beginning was seen.
#[derive(Debug)]
pub(crate) struct Traced {
    /// The [`task_number`] of an async task.
    pub task: u64,
    pub running: bool,
    pub scope: Scope,
    pub place: Arc<Place>,
}

/// Something that the operating system lists, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Holding {
    Descriptor(i32),
    Thread(u32),
    Process(u32),
}

/// When and where a [`Holding`] began.
#[derive(Debug)]
pub(crate) struct Beginning {
    pub during: Arc<str>,
    pub place: Arc<Place>,
}

/// Where in the source something began.
#[derive(Debug, Default)]
pub(crate) struct Place {
    /// The nearest line of the user's code, through the parent tasks; failing that, of a library.
    pub site: Option<String>,
    pub by_user: bool,
    /// The user's lines that led to the site.
    pub callers: Vec<String>,
    /// The package that did the spawning, unless the user called tokio directly.
    pub library: Option<String>,
    /// The kind of client whose code lies between the site and tokio.
    pub client: Option<&'static str>,
    /// A hash of that code's frames.
    pub maker: u64,
    /// What it does for a pool of hyper's connections.
    pub pool_part: Option<PoolPart>,
}

/// The threads that a library keeps for the whole process.
#[derive(Debug)]
pub(crate) struct ThreadPool {
    pub threads: usize,
    /// The use that started it.
    pub start: Traced,
}

/// The number inside a task's id, which tokio reveals only by printing or hashing it.
pub(crate) fn task_number(id: tokio::task::Id) -> u64 {
    struct Capture(u64);
    impl Hasher for Capture {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = bytes.try_into().map_or(self.0, u64::from_ne_bytes);
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }
    let mut capture = Capture(0);
    id.hash(&mut capture);
    capture.finish()
}
