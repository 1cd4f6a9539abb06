//! What a walk has found and done so far.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::address::{InstanceAddress, Mode, ModulePath, Name, ProviderAddress, ResourceAddress};
use crate::graph::Relations;
use crate::operation::Operation;
use crate::plan::{Action, Change, Changes, Deferral, DeferredChanges, Invocation, OutputChange, Query};
use crate::state::checks::Checks;
use crate::state::{Deposed, Object, State, Writer};
use crate::support::{Fallible, lock};

#[derive(Default)]
pub(crate) struct Results {
    pub state: State,
    /// In a plan, the state without the effects of refreshing.
    pub previous: State,
    pub changes: Changes,
    pub outputs: BTreeMap<Name, OutputChange>,
    pub inner_outputs: Vec<(ModulePath, Name)>,
    pub checks: Checks,
    pub invocations: Vec<Invocation>,
    pub deferred: DeferredChanges,
    pub query: Query,
}

pub(crate) struct Ledger {
    results: Mutex<Results>,
    changing: Mutex<Changing>,
    /// Only an apply writes the state as it goes.
    writer: Option<Writer>,
}

/// An index of the planned changes.
#[derive(Default)]
struct Changing {
    /// The managed resources with any change, by their address in the configuration.
    resources: HashMap<ResourceAddress, HashSet<ResourceAddress>>,
    /// The resources with an instance that is to be updated or replaced.
    modified: HashSet<ResourceAddress>,
    /// The resources of the configuration with an instance that is put off.
    deferred: HashSet<ResourceAddress>,
}

impl Ledger {
    pub fn new(results: Results, writer: Option<Writer>) -> Self {
        Self { results: Mutex::new(results), changing: Mutex::default(), writer }
    }

    /// The guard must not be held across a wait.
    pub fn results(&self) -> MutexGuard<'_, Results> {
        lock(&self.results)
    }

    pub fn take_results(mut self) -> Results {
        // Without this, dropping the ledger could save the emptied state.
        self.writer = None;
        std::mem::take(&mut self.results())
    }

    pub fn object(&self, address: &InstanceAddress, deposed: &Deposed) -> Option<Arc<Object>> {
        self.results().state.get(address, deposed).cloned()
    }

    /// The provider that a resource was stored with.
    pub fn provider_of(&self, resource: &ResourceAddress) -> Option<ProviderAddress> {
        self.results().state.resources.get(resource).map(|stored| stored.provider.clone())
    }

    /// Changes the state. If the walk writes the state file, it does so now or soon.
    pub fn change_state(&self, change: impl FnOnce(&mut State)) -> Fallible {
        let state = &mut self.results().state;
        change(state);
        match &self.writer {
            Some(writer) => writer.write_soon(state),
            None => Ok(()),
        }
    }

    pub fn record_change(&self, address: &InstanceAddress, deposed: &Deposed, change: Change) {
        let resource = &address.resource;
        if change.action != Action::NoOp && address.mode() == Mode::Managed {
            lock(&self.changing).resources.entry(resource.in_config()).or_default().insert(resource.clone());
        }
        if change.action.is_update_or_replace() {
            lock(&self.changing).modified.insert(resource.clone());
        }
        self.results().changes.insert((address.clone(), deposed.clone()), Arc::new(change));
    }

    pub fn record_deferral(&self, address: &InstanceAddress, deferral: Deferral, change: Change) {
        self.note_deferred(address);
        self.results().deferred.insert(address.clone(), (deferral, change));
    }

    /// Puts off what depends on `address`.
    pub fn note_deferred(&self, address: &InstanceAddress) {
        lock(&self.changing).deferred.insert(address.resource.in_config());
    }

    /// Whether a resource that `relations` lead to is put off.
    pub fn has_deferred_among(&self, relations: &Relations) -> bool {
        let deferred = &lock(&self.changing).deferred;
        !deferred.is_empty() && relations.dependencies().iter().any(|resource| deferred.contains(resource))
    }

    /// Whether `awaited`, a resource of the configuration, is about to change. If it is declared in the module
    /// of which `waiter` is an instance, only that instance counts.
    pub fn is_changing(&self, awaited: &ResourceAddress, waiter: &ModulePath) -> bool {
        let changing = lock(&self.changing);
        let Some(resources) = changing.resources.get(awaited) else { return false };
        awaited.module != waiter.without_keys()
            || resources.contains(&ResourceAddress { module: waiter.clone(), name: awaited.name.clone() })
    }

    pub fn is_updated_or_replaced(&self, resource: &ResourceAddress) -> bool {
        lock(&self.changing).modified.contains(resource)
    }

    /// Puts the results of this walk's conditions into the state, and for the others those of the plan.
    pub fn store_check_results(&self, planned: &Checks) {
        let results = &mut *self.results();
        results.checks.fill_from(planned);
        results.state.checks = results.checks.clone();
    }

    /// A state that cannot be saved must show before anything is created.
    pub fn rehearse_save(&self) -> Fallible {
        match &self.writer {
            Some(writer) => writer.rehearse(&self.results().state),
            None => Ok(()),
        }
    }

    /// Writes the state file now.
    pub fn save(&self) -> Fallible {
        match &self.writer {
            Some(writer) => writer.write(&mut self.results().state),
            None => Ok(()),
        }
    }

    /// Makes each write that was put off, when it is due.
    pub async fn keep_saving(&self, operation: &Operation) -> Infallible {
        let Some(writer) = &self.writer else { return std::future::pending().await };
        loop {
            writer.wait_until_due().await;
            operation.report_failure(self.save());
        }
    }
}

impl Drop for Ledger {
    /// An operation that is dropped midway still stores what it has done.
    fn drop(&mut self) {
        if self.writer.as_ref().is_some_and(Writer::has_unwritten_changes) {
            let _ = self.save();
        }
    }
}
