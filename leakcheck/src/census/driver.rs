//! Lets the tasks of a current-thread runtime end while a census waits for them.

use std::thread;

use tokio::sync::oneshot;

use super::runtime::Runtime;
use crate::os;

/// The runtime's own setting cannot be read, and untouched stack costs nothing.
const STACK_SIZE: usize = 64 << 20;

/// Runs the runtime until it is dropped. It has its own thread, since a task may block for ever.
#[derive(Debug)]
pub(super) struct Driver {
    _running: oneshot::Sender<()>,
}

impl Driver {
    pub fn start(runtime: &Runtime) -> Option<Self> {
        let (running, dropped) = oneshot::channel();
        let runtime = runtime.clone();
        let thread = thread::Builder::new().name(runtime.watch.tag.clone()).stack_size(STACK_SIZE);
        let drive = move || {
            os::stop_counting_thread();
            let _ = runtime.block_on(dropped);
            drop(runtime);
            os::release_thread_id();
        };
        thread.spawn(drive).ok().map(|_| Self { _running: running })
    }
}
