//! A worker runs its test again from the top, so it must be told what earlier calls returned.

use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::os::local_socket::is_socket;
use crate::worker::link;

thread_local! {
    static RECORDED: RefCell<Vec<Recorded>> = const { RefCell::new(Vec::new()) };
}

/// What a call of `once` or of `Case::run` returned.
#[derive(Clone)]
pub(super) struct Recorded {
    pub json: String,
    /// Whether the call may have left something in this process's memory that a check wants to look into.
    pub may_be_a_mock: bool,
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
/// Hooks and checks run in the case's process, where a variable that holds the mock holds a second one, which nothing
/// calls. So reach the mock by its address, or make it a [`fixture`](crate::fixture).
/// If `make` captures a variable or returns a local address, each of the
/// case's checks runs in both processes, and fails if they disagree.
///
/// # Panics
/// If the value does not survive being written as JSON and read back.
#[track_caller]
pub fn once<T: Serialize + DeserializeOwned>(make: impl FnOnce() -> T) -> T {
    if let Some(replayed) = next() {
        return replayed;
    }
    let captures = size_of_val(&make) > 0;
    // Calls within `make` never happen in the worker.
    let (value, _) = apart(make);
    let may_be_a_mock = captures || serde_json::to_value(&value).is_ok_and(|json| holds_local_address(&json));
    keep(Recorded { json: to_json(&value), may_be_a_mock });
    value
}

/// Whether any part of `json` could tell a provider where this process listens.
fn holds_local_address(json: &Value) -> bool {
    const THIS_MACHINE: [&str; 5] = ["localhost", "127.", "0.0.0.0", "::1", "[::]"];
    let is_port = |number: u64| (1024..=65535).contains(&number);
    match json {
        Value::Null | Value::Bool(_) => false,
        Value::Number(number) => number.as_u64().is_some_and(is_port),
        Value::String(text) => {
            THIS_MACHINE.iter().any(|host| text.contains(host))
                || text.trim_start_matches(':').parse().is_ok_and(is_port)
                || is_socket(text.trim_start_matches("unix:").as_ref())
        }
        Value::Array(items) => items.iter().any(holds_local_address),
        Value::Object(members) => members.values().any(holds_local_address),
    }
}

/// In a worker, the result of the next call that its supervisor has already made.
#[track_caller]
pub(super) fn next<T: DeserializeOwned>() -> Option<T> {
    let text = link::next_replayed()?;
    Some(serde_json::from_str(text).expect("a test must take the same course each time that it runs"))
}

/// Keeps the report of a case, for the workers of the test's later cases.
pub(super) fn record_report(report: &crate::report::Report) {
    keep(Recorded { json: to_json(report), may_be_a_mock: false });
}

#[track_caller]
fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the value of `once` must be one that JSON can hold")
}

fn keep(call: Recorded) {
    RECORDED.with_borrow_mut(|recorded| recorded.push(call));
}

pub(super) fn recorded() -> Vec<Recorded> {
    RECORDED.with_borrow(Clone::clone)
}

/// Runs `work`, and returns what it recorded in place of keeping it.
pub(super) fn apart<T>(work: impl FnOnce() -> T) -> (T, Vec<Recorded>) {
    let before = RECORDED.with_borrow(Vec::len);
    let value = work();
    (value, RECORDED.with_borrow_mut(|recorded| recorded.split_off(before)))
}
