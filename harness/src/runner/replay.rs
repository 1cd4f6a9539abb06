//! A worker runs its test again from the top, so it must be told what earlier calls returned.

use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::worker::link;

thread_local! {
    static RECORDED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Runs `make` in the test's own process only. The case's process is given the result.
///
/// Use it for whatever must outlive the case or be the same for all of it, such as a mock server's address or
/// a temporary directory. What `make` starts has to stay alive after it returns.
///
/// ```
/// # fn start_mock_api() -> String { String::new() }
/// let url: String = tfacc::once(start_mock_api);
/// ```
///
/// # Panics
/// If the value does not survive being written as JSON and read back.
#[track_caller]
pub fn once<T: Serialize + DeserializeOwned>(make: impl FnOnce() -> T) -> T {
    if let Some(replayed) = next() {
        return replayed;
    }
    // Calls within `make` never happen in the worker.
    let (value, _) = apart(make);
    record(&value);
    value
}

/// In a worker, the result of the next call that its supervisor has already made.
#[track_caller]
pub(super) fn next<T: DeserializeOwned>() -> Option<T> {
    let text = link::next_replayed()?;
    Some(serde_json::from_str(text).expect("a test must take the same course each time that it runs"))
}

#[track_caller]
pub(super) fn record(value: &impl Serialize) {
    let text = serde_json::to_string(value).expect("the value of `once` must be one that JSON can hold");
    RECORDED.with_borrow_mut(|recorded| recorded.push(text));
}

pub(super) fn recorded() -> Vec<String> {
    RECORDED.with_borrow(Clone::clone)
}

/// Runs `work`, and returns what it recorded in place of keeping it.
pub(super) fn apart<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let before = RECORDED.with_borrow(Vec::len);
    let value = work();
    (value, RECORDED.with_borrow_mut(|recorded| recorded.split_off(before)))
}
