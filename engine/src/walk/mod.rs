//! One pass over a graph. Nodes run side by side as futures inside the walk's own, so none can outlive it.

mod apply;
mod calls;
mod eval;
mod plan;
mod validate;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::stream::{FuturesUnordered, StreamExt};
use tfacc_hcl::Environment;
use tfacc_proto::BoxFuture;
use tfacc_value::{Diagnostic, Diagnostics};
use tokio::sync::Notify;

use crate::address::{InstanceAddress, Mode, ModulePath, Name, ProviderAddress, ResourceAddress};
use crate::config::Config;
use crate::graph::{Graph, Node, NodeId};
use crate::operation::Operation;
use crate::plan::Inputs;
use crate::plan::options::PlanMode;
use crate::plan::{Action, Changes, OutputChange, Plan};
use crate::provider::Provider;
use crate::state::checks::Checks;
use crate::state::{State, Writer};
use crate::support::{Fallible, lock};
use crate::walk::calls::ephemeral::Leases;
use crate::walk::eval::expand::Instances;
pub(crate) use crate::walk::eval::scope::Site;
use crate::walk::eval::values::{Computed, Values};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    /// Every variable and resource is unknown, and every block has one instance.
    Validate,
    Plan(Planning),
    Apply {
        destroying: bool,
    },
    /// Resources are as the state has them.
    Evaluate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Planning {
    pub mode: PlanMode,
    pub refresh: bool,
    /// The plan serves only to refresh the state for a destroy, which conditions must not prevent.
    pub before_destroy: bool,
}

#[derive(Default)]
pub(crate) struct Results {
    pub state: State,
    /// The state without the effects of refreshing.
    pub previous: State,
    pub changes: Changes,
    pub outputs: BTreeMap<Name, OutputChange>,
    pub checks: Checks,
}

/// What the nodes of a walk share. It is never locked across a wait.
#[derive(Default)]
struct Shared {
    results: Results,
    values: Values,
    computed: Computed,
    /// The instances of each module.
    modules: Vec<Arc<[Site]>>,
    expansions: HashMap<ResourceAddress, Arc<Instances>>,
    instance_count: usize,
    providers: HashMap<ProviderAddress, Provider>,
    /// The resources with a planned change, by their address in the configuration.
    pending: HashMap<ResourceAddress, HashSet<ResourceAddress>>,
    /// The resources with an instance that is to be updated or replaced.
    updated: HashSet<ResourceAddress>,
    /// Where `create_before_destroy` has put the objects that it replaces.
    deposed: HashMap<InstanceAddress, Name>,
    /// Why the data source of a check could not be read.
    unread: HashMap<(ModulePath, Name), String>,
    writer: Option<Writer>,
}

pub(crate) struct Walk<'a> {
    operation: &'a Operation,
    inputs: &'a Inputs,
    config: &'a Config,
    phase: Phase,
    /// By module, since each names its providers' functions in its own way.
    environments: Vec<Arc<Environment>>,
    /// The resources in the state at the start, by their address in the configuration.
    stored: HashMap<ResourceAddress, Vec<ResourceAddress>>,
    /// The resources of which only the targeted instances are planned.
    aimed: BTreeSet<ResourceAddress>,
    moved: Option<&'a BTreeMap<InstanceAddress, InstanceAddress>>,
    /// In an apply, the instances that a resource with `create_before_destroy` waits for.
    eager: HashSet<InstanceAddress>,
    shared: Mutex<Shared>,
    leases: Leases,
    write_put_off: Notify,
}

impl<'a> Walk<'a> {
    pub fn new(operation: &'a Operation, inputs: &'a Inputs, phase: Phase, state: State) -> Self {
        let mut stored = HashMap::<_, Vec<_>>::new();
        state
            .resources
            .keys()
            .for_each(|address| stored.entry(address.in_config()).or_default().push(address.clone()));
        let previous = if matches!(phase, Phase::Plan(_)) { state.clone() } else { State::default() };
        let modules = vec![Arc::default(); inputs.config.modules.len()];
        let walk = Self {
            environments: eval::scope::environments(operation, inputs, phase),
            config: &inputs.config,
            operation,
            inputs,
            phase,
            stored,
            aimed: BTreeSet::new(),
            moved: None,
            eager: HashSet::new(),
            shared: Mutex::new(Shared {
                results: Results { state, previous, ..Results::default() },
                modules,
                ..Shared::default()
            }),
            leases: Leases::default(),
            write_put_off: Notify::new(),
        };
        walk.declare_checks();
        if walk.is_passive() || matches!(phase, Phase::Apply { .. }) {
            walk.take_values_from_state();
        }
        walk
    }

    pub fn applying(operation: &'a Operation, plan: &'a Plan, graph: &Graph, state: State) -> Self {
        let destroying = plan.mode == PlanMode::Destroy;
        let mut walk = Self::new(operation, &plan.inputs, Phase::Apply { destroying }, state);
        walk.eager = graph.eager_instances();
        let mut shared = walk.shared();
        for ((address, _), change) in
            plan.changes.iter().filter(|((_, deposed), _)| deposed.is_none() && !destroying)
        {
            let staying =
                !matches!(change.action, Action::Delete | Action::Forget) && !change.after.is_null();
            shared.values.set_instance(address, staying.then(|| change.after.clone()));
        }
        shared.results.changes = plan.changes.clone();
        shared.writer = Some(Writer::new(&operation.root));
        drop(shared);
        walk
    }

    pub fn aimed_at(mut self, resources: BTreeSet<ResourceAddress>) -> Self {
        self.aimed = resources;
        self
    }

    pub fn after_moves(mut self, moved: &'a BTreeMap<InstanceAddress, InstanceAddress>) -> Self {
        self.moved = Some(moved);
        self
    }

    pub fn take_results(&self) -> Results {
        let mut shared = self.shared();
        shared.writer = None;
        std::mem::take(&mut shared.results)
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        lock(&self.shared)
    }

    /// Whether the walk leaves the configuration's resources alone, and needs values only for providers.
    fn is_passive(&self) -> bool {
        matches!(
            self.phase,
            Phase::Evaluate
                | Phase::Apply { destroying: true }
                | Phase::Plan(Planning { mode: PlanMode::Destroy, .. })
        )
    }

    /// Whether all further work would fail with the same error.
    fn is_past_a_limit(&self) -> bool {
        let shared = self.shared();
        shared.computed.check().is_err() || shared.instance_count > crate::support::limits::MAX_INSTANCES
    }

    fn is_refresh_only(&self) -> bool {
        matches!(self.phase, Phase::Plan(Planning { mode: PlanMode::RefreshOnly, .. }))
    }

    /// Runs `roots` and what they need, then closes what was opened.
    pub async fn run(&self, graph: &Graph, roots: Vec<NodeId>) -> Fallible {
        let results = [self.run_open(graph, roots).await, self.close().await];
        crate::support::unless(results.into_iter().filter_map(Result::err).flatten())
    }

    /// Runs `roots` and what they need. What waits for a failed node is skipped; the rest goes on.
    pub async fn run_open(&self, graph: &Graph, roots: Vec<NodeId>) -> Fallible {
        let nodes = async {
            let (mut schedule, mut running, mut errors) =
                (graph.schedule(roots), FuturesUnordered::new(), Diagnostics::new());
            loop {
                while running.len() < self.operation.parallelism
                    && !self.operation.is_stopping()
                    && (errors.is_empty() || !self.is_past_a_limit())
                    && let Some(id) = schedule.ready.pop()
                {
                    running.push(async move { (id, self.visit(&graph.nodes[id]).await) });
                }
                match running.next().await {
                    Some((id, Ok(()))) => {
                        if let Some(checked) = self.checked(&graph.nodes[id]).filter(|_| !self.is_passive()) {
                            self.shared().results.checks.declare(&checked, true);
                        }
                        schedule.finish(id);
                    }
                    Some((_, Err(found))) => errors.extend(found),
                    None => break,
                }
                // Built-in resources never wait, and would otherwise keep the thread from timers and from `stop`.
                tokio::task::coop::consume_budget().await;
            }
            errors.extend(self.operation.is_stopping().then(halted));
            crate::support::unless(errors)
        };
        tokio::select! {
            biased;
            result = nodes => result,
            never = self.renew_leases() => never,
            never = self.write_when_due() => never,
        }
    }

    /// Closes the ephemeral resources and the configured providers.
    pub async fn close(&self) -> Fallible {
        let result = self.close_leases().await;
        let providers = std::mem::take(&mut self.shared().providers);
        for provider in providers.into_values().filter(|_| self.phase != Phase::Validate) {
            self.operation.session.release(provider).await;
        }
        result
    }

    fn visit<'b>(&'b self, node: &'b Node) -> BoxFuture<'b, Fallible> {
        match node {
            Node::Join => Box::pin(async { Ok(()) }),
            Node::Module(id) => Box::pin(self.expand_module(*id)),
            Node::Variable(id, variable) => {
                self.in_each_module(*id, move |site| self.variable(site, variable))
            }
            Node::Local(id, local) => self.in_each_module(*id, move |site| self.local(site, local)),
            Node::Output(id, output) => self.in_each_module(*id, move |site| self.output(site, output)),
            Node::Check(id, check) => self.in_each_module(*id, move |site| self.check(site, check)),
            Node::Provider(address) => Box::pin(self.configure(address)),
            Node::Resource(id, resource) => match self.phase {
                Phase::Validate => {
                    self.in_each_module(*id, move |site| self.validate_resource(site, resource))
                }
                _ if resource.name.mode == Mode::Ephemeral => Box::pin(self.open_all(*id, resource)),
                Phase::Plan(planning) => Box::pin(self.plan_resource(*id, resource, planning)),
                _ => Box::pin(async move { self.expand_resource(*id, resource).await.map(drop) }),
            },
            Node::Orphans(address) => Box::pin(self.plan_orphans(address)),
            Node::Apply(address) => Box::pin(self.apply(address)),
            Node::Destroy(address, deposed) => Box::pin(self.destroy(address, deposed)),
        }
    }

    fn in_each_module<'b, F>(
        &'b self,
        module: usize,
        job: impl Fn(Site) -> F + Send + Sync + 'b,
    ) -> BoxFuture<'b, Fallible>
    where
        F: Future<Output = Fallible> + Send + 'b,
    {
        let sites = self.sites(module).to_vec();
        Box::pin(self.each(sites, job))
    }

    /// Runs `job` for every item, as many at once as the operation allows, and gathers the errors.
    async fn each<T, F: Future<Output = Fallible>>(&self, items: Vec<T>, job: impl Fn(T) -> F) -> Fallible {
        let (mut items, mut running, mut errors) =
            (items.into_iter(), FuturesUnordered::new(), Diagnostics::new());
        loop {
            while running.len() < self.operation.parallelism
                && (errors.is_empty() || !self.is_past_a_limit())
                && let Some(item) = items.next()
            {
                let work = Box::pin(job(item));
                running.push(async move {
                    let _permit = self.operation.permits.acquire().await;
                    if self.operation.is_stopping() { Err(halted().into()) } else { work.await }
                });
            }
            let Some(result) = running.next().await else { return crate::support::unless(errors) };
            errors.extend(result.err().into_iter().flatten());
        }
    }

    /// A state that cannot be saved must show before anything is created.
    pub fn check_saving(&self) -> Fallible {
        let Shared { writer, results, .. } = &*self.shared();
        writer.as_ref().map_or(Ok(()), |writer| writer.rehearse(&results.state))
    }

    /// Writes the state file now.
    pub fn save(&self) -> Fallible {
        let Shared { writer, results, .. } = &mut *self.shared();
        writer.as_mut().map_or(Ok(()), |writer| writer.write(&mut results.state))
    }

    /// Writes the state file, now or soon, if this walk writes one.
    fn state_changed(&self) -> Fallible {
        let Shared { writer: Some(writer), results, .. } = &mut *self.shared() else { return Ok(()) };
        let was_due = writer.due().is_some();
        writer.changed(&mut results.state)?;
        if !was_due && writer.due().is_some() {
            self.write_put_off.notify_one();
        }
        Ok(())
    }

    fn write_due(&self) -> Option<std::time::Instant> {
        self.shared().writer.as_ref().and_then(Writer::due)
    }

    async fn write_when_due(&self) -> Fallible {
        loop {
            match self.write_due() {
                Some(due) if due > std::time::Instant::now() => tokio::time::sleep_until(due.into()).await,
                Some(_) => self.operation.report(self.save().err().into_iter().flatten()),
                None => self.write_put_off.notified().await,
            }
        }
    }

    /// Puts the results of this walk's conditions into the state, and for the others those of the plan.
    pub fn settle_checks(&self, planned: &Checks) {
        let results = &mut self.shared().results;
        results.checks.fill_from(planned);
        results.state.checks = results.checks.clone();
    }
}

impl Drop for Walk<'_> {
    /// An operation that is dropped midway still stores what it has done.
    fn drop(&mut self) {
        if self.write_due().is_some() {
            let _ = self.save();
        }
    }
}

fn halted() -> Diagnostic {
    Diagnostic::error("execution halted", "The operation was asked to stop.")
}
