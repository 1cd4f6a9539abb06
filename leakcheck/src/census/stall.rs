//! Notices a poll that holds its thread for long.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::watch::Watch;
use crate::marks::lock;
use crate::{names, os};

const TOO_LONG: Duration = Duration::from_millis(250);
/// On a busy machine, or where the wait for a processor cannot be measured, load alone can make a poll slow.
const TOO_LONG_UNDER_LOAD: Duration = Duration::from_secs(2);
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
            let queued = time_queued();
            QUEUED.set(Some((Instant::now(), queued)));
            queued
        }
    };
    let began = Instant::now();
    let result = poll();
    let took = began.elapsed();
    if took >= TOO_LONG {
        let queued = queued_before.zip(time_queued()).map(|(before, after)| after.saturating_sub(before));
        if let Some(blocked) = blocked(took, queued) {
            for watch in Watch::current() {
                lock(&watch.incidents).stalled(call, blocked);
            }
        }
    }
    result
}

/// It opens a file within the user's call, which would otherwise be given a stack trace.
fn time_queued() -> Option<Duration> {
    names::untraced(os::time_queued)
}

/// How long a poll blocked, if that is too long. Where its thread waited for a processor, so did whatever it
/// slept on, such as a child that was starting, so the limit rises with that wait.
fn blocked(took: Duration, queued: Option<Duration>) -> Option<Duration> {
    let limit = match queued {
        Some(queued) => TOO_LONG_UNDER_LOAD.min(TOO_LONG + 4 * queued),
        None => TOO_LONG_UNDER_LOAD,
    };
    let blocked = took.saturating_sub(queued.unwrap_or_default());
    (blocked >= limit).then_some(blocked)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    fn blocked(took: u64, queued: Option<u64>) -> Option<u128> {
        super::blocked(Duration::from_millis(took), queued.map(Duration::from_millis))
            .map(|blocked| blocked.as_millis())
    }

    #[test]
    fn load_excuses_a_short_sleep_but_not_a_long_one() {
        assert_eq!(blocked(321, Some(1)), Some(320));
        assert_eq!(blocked(421, Some(100)), None);
        assert_eq!(blocked(321, None), None);
        assert_eq!(blocked(7000, Some(5000)), Some(2000));
    }
}
