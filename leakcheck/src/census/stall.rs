//! Notices a poll that holds its thread for long.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::watch::Watch;
use crate::marks::lock;
use crate::os;

const TOO_LONG: Duration = Duration::from_millis(250);
/// Where the wait for a processor cannot be subtracted, load alone can make a poll slow.
const TOO_LONG_UNCORRECTED: Duration = Duration::from_secs(2);
/// Asking the kernel costs more than most polls do. An old answer only makes a poll seem shorter.
const ANSWER_LASTS: Duration = Duration::from_millis(20);

thread_local! {
    static QUEUED: Cell<Option<(Instant, Option<Duration>)>> = const { Cell::new(None) };
}

/// Runs one poll of `call`, and records a warning if it slept or computed for too long.
pub(crate) fn timed<T>(call: &str, poll: impl FnOnce() -> T) -> T {
    let queued_before = match QUEUED.get() {
        Some((asked, queued)) if asked.elapsed() < ANSWER_LASTS => queued,
        _ => {
            let queued = os::time_queued();
            QUEUED.set(Some((Instant::now(), queued)));
            queued
        }
    };
    let began = Instant::now();
    let result = poll();
    let took = began.elapsed();
    if took >= TOO_LONG {
        let (blocked, limit) = match queued_before.zip(os::time_queued()) {
            Some((before, after)) => (took.saturating_sub(after.saturating_sub(before)), TOO_LONG),
            None => (took, TOO_LONG_UNCORRECTED),
        };
        if blocked >= limit {
            Watch::current().iter().for_each(|watch| lock(&watch.incidents).stalled(call, blocked));
        }
    }
    result
}
