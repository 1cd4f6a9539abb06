//! What every part of a walk shares.

mod budget;
mod ledger;
mod phase;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tfacc_proto::message::ClientCapabilities;
use tfacc_value::Diagnostics;

use self::budget::Budget;
pub(super) use self::budget::too_many_instances;
use self::ledger::Ledger;
pub(crate) use self::ledger::Results;
pub(super) use self::phase::Phase;
pub(crate) use self::phase::Planning;
use crate::config::Config;
use crate::operation::Operation;
use crate::plan::Inputs;
use crate::state::State;
use crate::support::{Fallible, fail_if_any};

pub(super) struct Context<'a> {
    pub operation: &'a Operation,
    pub inputs: &'a Inputs,
    pub config: &'a Config,
    pub phase: Phase,
    pub ledger: Ledger,
    pub budget: Budget,
}

impl<'a> Context<'a> {
    pub fn new(operation: &'a Operation, inputs: &'a Inputs, phase: Phase, state: State) -> Self {
        let previous = if phase.is_plan() { state.clone() } else { State::default() };
        let writer = phase.is_apply().then(|| operation.storage.writer());
        let ledger = Ledger::new(Results { state, previous, ..Results::default() }, writer);
        Self { operation, inputs, config: &inputs.config, phase, ledger, budget: Budget::default() }
    }

    /// Whether this walk may put changes off.
    pub fn may_defer(&self) -> bool {
        self.inputs.allows_deferral && self.phase.is_plan()
    }

    /// Terraform tells providers that they may defer in every apply, though nothing can be put off by then.
    pub fn client_capabilities(&self) -> ClientCapabilities {
        let mut capabilities = ClientCapabilities::default();
        capabilities.deferral_allowed = self.may_defer() || self.phase.is_apply();
        capabilities
    }

    /// Once a limit has caused an error, all further work would fail with the same one.
    pub fn may_start_another(&self, running: usize, errors: &Diagnostics) -> bool {
        running < self.operation.parallelism && (errors.is_empty() || !self.budget.is_spent())
    }

    /// Runs `job` for every item, as many at once as the operation allows, and gathers the errors.
    pub async fn run_each<T, F>(&self, items: Vec<T>, job: impl Fn(T) -> F) -> Fallible
    where
        F: Future<Output = Fallible>,
    {
        let mut items = items.into_iter();
        let mut running = FuturesUnordered::new();
        let mut errors = Diagnostics::new();
        loop {
            while self.may_start_another(running.len(), &errors)
                && let Some(item) = items.next()
            {
                let work = Box::pin(job(item));
                running.push(async move {
                    let _permit = self.operation.permits.acquire().await;
                    self.operation.fail_if_stopping()?;
                    work.await
                });
            }
            match running.next().await {
                Some(Ok(())) => {}
                Some(Err(found)) => errors.extend(found),
                None => return fail_if_any(errors),
            }
        }
    }
}
