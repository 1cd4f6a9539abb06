//! Small helpers.

pub(crate) mod environment;
pub(crate) mod event_loop;
pub(crate) mod files;
pub(crate) mod text;
pub(crate) mod wait;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock in this crate guards anything that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a line to standard error, past libtest's capture, and does not mind if nobody reads it.
pub(crate) fn say(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Runs a user's code, and turns its error or its panic into text.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> std::result::Result<T, String> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.map_err(|error| {
            let causes = std::iter::successors(error.source(), |cause| cause.source());
            causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
        }),
        Err(payload) => {
            let message = payload
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(payload.downcast_ref::<&str>().copied());
            Err(format!("it panicked: {}", message.unwrap_or("with no message")))
        }
    }
}

/// What a hook or a check returns. An error fails the step, and so does a panic.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(crate) type Callback<In, Out = ()> = Arc<dyn Fn(&In) -> Result<Out> + Send + Sync>;
