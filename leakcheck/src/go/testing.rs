//! All that this crate knows of Go's package `testing`.

use super::goroutine::Goroutine;
use super::memory::{Memory, words};

/// A test's outermost frames hold the address of its `T` within this many bytes.
const OUTERMOST_BYTES: usize = 128;
/// Enough of a `T` to hold its name in any Go.
const TEST_BYTES: usize = 512;
const LONGEST_NAME: u64 = 4096;
/// Runs a test, and is given its `T` first. Every `T` that runs holds this text, ahead of its name.
pub(super) const RUNNER: &str = "testing.tRunner";
/// A `time.Time` that has a monotonic reading begins with this bit.
const MONOTONIC: u64 = 1 << 63;

pub(super) fn begins_tests(function: &str) -> bool {
    function == "testing.(*T).Run"
}

/// Whether the goroutine of a test waits for its turn, or for a subtest.
pub(super) fn is_paused(test: &Goroutine) -> bool {
    let mut outside_runtime = test.frames.iter().filter(|frame| !frame.function.starts_with("runtime."));
    outside_runtime.next().is_some_and(|frame| frame.function.starts_with("testing."))
}

/// The whole name of the test that runs in this goroutine, such as `TestThing/empty`.
pub(super) fn name_of(memory: &impl Memory, test: &Goroutine) -> Option<String> {
    let outermost = memory.bytes(test.stack_top.checked_sub(OUTERMOST_BYTES as u64)?, OUTERMOST_BYTES)?;
    words(&outermost).into_iter().rev().find_map(|address| name_in(memory, address))
}

/// The fields of a `T` differ from one Go to the next. Its name is always the text just before its start time.
fn name_in(memory: &impl Memory, address: u64) -> Option<String> {
    let fields = words(&memory.bytes(address, TEST_BYTES)?);
    let text = |address: u64, length: u64| {
        let is_plausible = (1..=LONGEST_NAME).contains(&length);
        String::from_utf8(is_plausible.then(|| memory.bytes(address, length as usize))??).ok()
    };
    let is_runner = |&[address, length]: &[u64; 2]| {
        length == RUNNER.len() as u64 && text(address, length).as_deref() == Some(RUNNER)
    };
    let runner = fields.array_windows().position(is_runner)?;
    let mut before_a_time = fields[runner + 2..].array_windows().filter(|[_, _, next]| next & MONOTONIC != 0);
    before_a_time.find_map(|&[address, length, _]| text(address, length))
}
