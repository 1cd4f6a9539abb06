//! Small helpers.

pub(crate) mod environment;
pub(crate) mod event_loop;
pub(crate) mod files;
pub(crate) mod hook_runtime;
pub(crate) mod text;
pub(crate) mod wait;

use std::any::Any;
use std::cell::Cell;
use std::error::Error;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

/// No lock in this crate guards anything that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a line to standard error, past libtest's capture, and does not mind if nobody reads it.
pub(crate) fn say(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Parsing and evaluation recurse, up to their stated limits.
pub(crate) const STACK: usize = 256 << 20;

pub(crate) fn on_a_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Runs a user's code, and turns its error or its panic into text.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> std::result::Result<T, String> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.map_err(|error| with_causes(&*error)),
        Err(payload) => Err(format!("it panicked: {}", panic_message(&*payload))),
    }
}

/// Like [`guarded`], for a library that answers with a panic. Neither its message nor a backtrace is printed.
pub(crate) fn guarded_quietly<T>(work: impl FnOnce() -> Result<T>) -> std::result::Result<T, String> {
    thread_local! {
        static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    }
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_QUIET.get() {
                earlier(info);
            }
        }));
    });
    IS_QUIET.set(true);
    let outcome = guarded(work);
    IS_QUIET.set(false);
    outcome
}

fn with_causes(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {}", with_causes(cause)),
        None => error.to_string(),
    }
}

fn panic_message(payload: &dyn Any) -> &str {
    if let Some(text) = payload.downcast_ref::<String>() {
        return text;
    }
    payload.downcast_ref::<&str>().unwrap_or(&"with no message")
}

/// What a hook or a check returns. An error fails the step, and so does a panic.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(crate) type Callback<In, Out = ()> = Arc<dyn Fn(&In) -> Result<Out> + Send + Sync>;
