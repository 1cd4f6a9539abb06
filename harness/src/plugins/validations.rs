//! The answers of a provider that is slow to validate its own configuration.
//!
//! An engine asks twice in each plan, and aws takes seconds each time. So within one step the first answer stands.
//! A provider that answers quickly gets every call, as it does from Terraform.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tfacc_proto::host::Call as Wire;
use tfacc_proto::{Bytes, Rpc};

use crate::support::lock;

const SLOW: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Validations(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the request's message.
    answers: HashMap<Bytes, Bytes>,
    /// The requests that did not reach the provider, by their connection.
    withheld: HashMap<u64, Bytes>,
    is_switched_off: bool,
}

impl Validations {
    /// Notes an answer without errors, which the provider `took` so long to give.
    pub fn note(&self, wire: &Wire, answer: &Bytes, took: Duration) {
        let mut state = lock(&self.0);
        if took >= SLOW && !state.is_switched_off {
            state.answers.insert(wire.bytes.clone(), answer.clone());
        }
    }

    /// The answer that stands in for the provider's, if there is one.
    pub fn repeat(&self, wire: &Wire) -> Option<Bytes> {
        if wire.rpc != Rpc::ValidateProviderConfig {
            return None;
        }
        let mut state = lock(&self.0);
        let answer = state.answers.get(&wire.bytes)?.clone();
        state.withheld.insert(wire.connection, wire.bytes.clone());
        Some(answer)
    }

    /// Call it when an answer may have changed, as when a file that the configuration names may have.
    pub fn forget(&self) {
        let mut state = lock(&self.0);
        state.answers.clear();
        state.withheld.clear();
    }

    /// Returns the request that was withheld from a connection whose Configure has failed.
    ///
    /// The provider may depend on that call, so none is withheld from then on.
    pub fn blame(&self, connection: u64) -> Option<Bytes> {
        let mut state = lock(&self.0);
        let request = state.withheld.remove(&connection)?;
        state.is_switched_off = true;
        state.answers.clear();
        Some(request)
    }
}
