//! Which process has validated each connection's provider configuration, and the answers of a slow provider.
//!
//! An engine asks twice in each plan, and aws takes seconds each time. So within one step the first answer stands.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tfacc_proto::Bytes;
use tfacc_proto::host::Call as Wire;

use super::shared_answers::SLOW;
use crate::support::lock;

#[derive(Default)]
pub(super) struct Validations(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the request's message.
    answers: HashMap<Bytes, Bytes>,
    /// The latest of each connection.
    latest: HashMap<u64, Validation>,
    always_asks: bool,
}

#[derive(Clone)]
pub(super) struct Validation {
    pub request: Bytes,
    /// The id of the process that answered. None if the answer was a repeated one.
    pub process: Option<usize>,
}

impl Validations {
    /// Notes an answer without errors, which `process` `took` so long to give.
    pub fn note(&self, wire: &Wire, answer: &Bytes, process: usize, took: Duration) {
        let mut state = lock(&self.0);
        let request = wire.bytes.clone();
        if took >= SLOW && !state.always_asks {
            state.answers.insert(request.clone(), answer.clone());
        }
        state.latest.insert(wire.connection, Validation { request, process: Some(process) });
    }

    /// The answer that stands in for the provider's, if this step or `another_case` has one.
    pub fn repeat(&self, wire: &Wire, another_case: impl FnOnce() -> Option<Bytes>) -> Option<Bytes> {
        let mut state = lock(&self.0);
        if state.always_asks {
            return None;
        }
        let answer = state.answers.get(&wire.bytes).cloned().or_else(another_case)?;
        state.answers.insert(wire.bytes.clone(), answer.clone());
        state.latest.insert(wire.connection, Validation { request: wire.bytes.clone(), process: None });
        Some(answer)
    }

    pub fn latest_of(&self, connection: u64) -> Option<Validation> {
        lock(&self.0).latest.get(&connection).cloned()
    }

    /// Call it when an answer may have changed, as when a file that the configuration names may have.
    pub fn forget(&self) {
        let mut state = lock(&self.0);
        state.answers.clear();
        state.latest.clear();
    }

    /// Repeats no answer from now on, since the provider may depend on the call.
    pub fn always_ask(&self) {
        let mut state = lock(&self.0);
        state.always_asks = true;
        state.answers.clear();
    }
}
