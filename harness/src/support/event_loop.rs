//! Drives the engine's runtime from synchronous code, so that users' hooks never run inside a runtime.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::Poll;

use leakcheck::Runtime;

type Companion = Pin<Box<dyn Future<Output = ()>>>;

pub(crate) struct EventLoop {
    pub runtime: Runtime,
    /// Accept loops and their like. They are no tasks, so a clean census counts zero.
    companions: RefCell<Vec<Companion>>,
}

impl EventLoop {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self { runtime: Runtime::current_thread()?, companions: RefCell::default() })
    }

    /// Polls `companion` whenever there is other work, until it ends.
    pub fn run_beside(&self, companion: impl Future<Output = ()> + 'static) {
        self.companions.borrow_mut().push(Box::pin(companion));
    }

    /// For work that has a deadline of its own.
    pub fn run(&self, work: impl Future<Output = ()>) {
        self.until(work, std::future::pending::<()>());
    }

    /// Polls `work` until it ends, or else until `wake` does. Pass a pinned reference to go on with it later.
    pub fn until<T>(&self, work: impl Future<Output = T>, wake: impl Future) -> Option<T> {
        let companions = std::future::poll_fn(|context| {
            self.companions
                .borrow_mut()
                .retain_mut(|companion| companion.as_mut().poll(context).is_pending());
            Poll::<()>::Pending
        });
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                outcome = work => Some(outcome),
                // After the work, which may have added an accept loop that it now waits for.
                () = companions => None,
                _ = wake => None,
            }
        })
    }
}
