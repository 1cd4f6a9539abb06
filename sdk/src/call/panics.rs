//! Turns a handler's panic into an error that says where it happened.

use std::any::Any;
use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::task::Poll;

use tfacc_proto::BoxFuture;

use crate::model::error::{Error, Result};

thread_local! {
    static LOCATION: Cell<Option<String>> = const { Cell::new(None) };
}

/// Only a hook learns a panic's location. The earlier hook still runs, so backtraces are printed as usual.
pub(crate) fn note_locations() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let _ = LOCATION.try_with(|location| location.set(info.location().map(ToString::to_string)));
            earlier(info);
        }));
    });
}

fn describe(payload: Box<dyn Any + Send>) -> Error {
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    let place = LOCATION.take().map(|location| format!(" at {location}")).unwrap_or_default();
    let text = text.unwrap_or("(the payload is not text)");
    Error::new("The provider panicked").detail(format!("It panicked{place}: {text}"))
}

pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(describe)
}

pub(crate) async fn caught<T>(mut work: BoxFuture<'_, T>) -> Result<T> {
    let poll = poll_fn(|cx| match catch(|| work.as_mut().poll(cx)) {
        Ok(poll) => poll.map(Ok),
        Err(error) => Poll::Ready(Err(error)),
    });
    leakcheck::catching(poll).await
}
