//! Waiting, always with a deadline.

use std::time::{Duration, Instant};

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
