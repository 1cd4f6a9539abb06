//! Keeps instances alive after their connections have ended, so that a census can see what they own.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use leakcheck::{Kind, Label};
use tokio::runtime::Handle;

use super::server::Instance;
use crate::lock;

/// What a leak report calls the task in which an instance closes.
pub const CLOSE_HOOK: &str = "close hook";

const MOMENT: Duration = Duration::from_micros(300);

/// The instances of one server that wait to be closed. Until [`begin`](Self::begin), none waits.
#[derive(Default)]
pub struct Holding {
    begun: AtomicBool,
    releases: AtomicU64,
    held: Mutex<Vec<Held>>,
    closing: Mutex<usize>,
    closed: Condvar,
}

struct Held {
    instance: Arc<dyn Instance>,
    runtime: Handle,
}

/// The time between two releases.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Period(u64);

impl Holding {
    /// From now on, an instance is closed by the first release after its last call.
    pub fn begin(&self) {
        self.begun.store(true, Ordering::SeqCst);
    }

    /// Closes the instances that are held. Returns whether every close hook has returned within `limit`.
    pub fn release(self: &Arc<Self>, limit: Duration) -> bool {
        for held in self.take_all() {
            *lock(&self.closing) += 1;
            let closing = Closing(Arc::clone(self));
            let task = async move {
                close(held.instance).await;
                drop(closing);
            };
            leakcheck::begun_here(|| held.runtime.spawn(task));
        }
        // Most hooks return in less time than it takes to sleep and be woken.
        let began = Instant::now();
        while *lock(&self.closing) > 0 && began.elapsed() < limit.min(MOMENT) {
            std::thread::yield_now();
        }
        let waited = self.closed.wait_timeout_while(lock(&self.closing), limit, |count| *count > 0);
        let (count, _) = waited.unwrap_or_else(PoisonError::into_inner);
        *count == 0
    }

    pub(super) fn period(&self) -> Period {
        Period(self.releases.load(Ordering::SeqCst))
    }

    /// Takes an instance whose connection has ended. It closes now if a release has come since its last call.
    pub(super) async fn hold_or_close(&self, instance: Arc<dyn Instance>, last_call: Period) {
        if self.begun.load(Ordering::SeqCst) && instance.close().is_some() {
            let mut held = lock(&self.held);
            if self.period() == last_call {
                held.push(Held { instance, runtime: Handle::current() });
                return;
            }
        }
        close(instance).await;
    }

    pub(super) async fn close_all(&self) {
        for held in self.take_all() {
            let _ = held.runtime.spawn(close(held.instance)).await;
        }
    }

    fn take_all(&self) -> Vec<Held> {
        let mut held = lock(&self.held);
        self.releases.fetch_add(1, Ordering::SeqCst);
        std::mem::take(&mut held)
    }
}

async fn close(instance: Arc<dyn Instance>) {
    if let Some(closing) = instance.close() {
        let labelled = async { Label::new(Kind::Task, CLOSE_HOOK).wrap(closing).await };
        leakcheck::during("Close", "", labelled).await;
    }
}

/// Counts one close hook as running until it is dropped, which a panic does too.
struct Closing(Arc<Holding>);

impl Drop for Closing {
    fn drop(&mut self) {
        *lock(&self.0.closing) -= 1;
        self.0.closed.notify_all();
    }
}
