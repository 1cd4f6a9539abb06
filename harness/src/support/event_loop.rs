//! Drives the engine's runtime from synchronous code, so that users' hooks never run inside a runtime.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::Poll;

use leakcheck::Runtime;

type Acceptor = Pin<Box<dyn Future<Output = ()>>>;

pub(crate) struct EventLoop {
    pub runtime: Runtime,
    /// Accept loops are polled beside the work and are no tasks, so a clean census counts zero.
    acceptors: RefCell<Vec<Acceptor>>,
}

impl EventLoop {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self { runtime: Runtime::current_thread()?, acceptors: RefCell::default() })
    }

    pub fn keep_accepting(&self, acceptor: impl Future<Output = ()> + 'static) {
        self.acceptors.borrow_mut().push(Box::pin(acceptor));
    }

    /// For work that has a deadline of its own.
    pub fn run(&self, work: impl Future<Output = ()>) {
        self.until(work, std::future::pending::<()>());
    }

    /// Polls `work` until it ends, or else until `wake` does. Pass a pinned reference to go on with it later.
    pub fn until<T>(&self, work: impl Future<Output = T>, wake: impl Future) -> Option<T> {
        let accepting = std::future::poll_fn(|context| {
            self.acceptors.borrow_mut().retain_mut(|acceptor| acceptor.as_mut().poll(context).is_pending());
            Poll::<()>::Pending
        });
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                outcome = work => Some(outcome),
                // After the work, which may have added an acceptor that it now waits for.
                () = accepting => None,
                _ = wake => None,
            }
        })
    }
}
