//! Waiting, always with a deadline.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

/// Far enough off to mean never, and near enough that no clock overflows.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        Self(Instant::now() + limit.min(LONGEST))
    }

    pub fn left(self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }

    pub fn passed(self) -> bool {
        self.left().is_zero()
    }

    pub async fn reached(self) {
        tokio::time::sleep_until(self.0.into()).await;
    }
}

/// Pauses that grow, for asking again about something that gives no notice.
pub(crate) fn pauses() -> impl Iterator<Item = Duration> {
    let longest = Duration::from_millis(100);
    std::iter::successors(Some(Duration::from_millis(1)), move |pause| Some(longest.min(*pause * 2)))
}

pub(crate) fn poll_until<T>(deadline: Deadline, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    for pause in pauses() {
        match attempt() {
            None if !deadline.passed() => std::thread::sleep(pause.min(deadline.left())),
            outcome => return outcome,
        }
    }
    None
}

thread_local! {
    static CUTOFF: RefCell<Option<Cutoff>> = const { RefCell::new(None) };
}

/// When work should give up. It reaches a hook through its thread, since a hook's signature has no room for it.
pub(crate) struct Cutoff {
    pub deadline: Deadline,
    pub interrupt: Option<CancellationToken>,
}

impl Cutoff {
    /// Makes it this thread's while `hook` runs.
    pub fn during<T>(self, hook: impl FnOnce() -> T) -> T {
        CUTOFF.set(Some(self));
        let outcome = hook();
        CUTOFF.set(None);
        outcome
    }

    /// Whether this thread has one that has been reached.
    pub fn is_due() -> bool {
        CUTOFF.with_borrow(|cutoff| cutoff.as_ref().is_some_and(Self::is_reached))
    }

    pub fn is_reached(&self) -> bool {
        self.deadline.passed() || self.interrupt.as_ref().is_some_and(CancellationToken::is_cancelled)
    }

    /// Ends when [`is_reached`](Self::is_reached) holds.
    pub async fn reached(self) {
        let interrupt = self.interrupt.unwrap_or_default();
        interrupt.run_until_cancelled(self.deadline.reached()).await;
    }
}
