//! One operation of the engine, from reading its inputs to its result.

pub(crate) mod event;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tfacc_hcl::Expr;
use tfacc_value::{Diagnostic, Diagnostics, Value};
use tokio::sync::{Semaphore, watch};

use crate::address::{InstanceAddress, Mode, ResourceAddress};
pub(crate) use crate::commands::load::{Inputs, Schemas};
use crate::config::variables;
use crate::graph::{Graph, Node};
use crate::operation::event::{Event, Hook};
use crate::plan::options::{Options, PlanMode};
use crate::plan::{Action, Plan};
use crate::provider::Session;
use crate::provider::plugins::Plugins;
use crate::state::{Object, State, Writer};
use crate::support::{Fallible, fail, lock, unless};
use crate::walk::{Phase, Site, Walk};

pub(crate) struct Operation {
    pub root: PathBuf,
    pub session: Session,
    pub parallelism: usize,
    /// One for each resource instance that is being worked on.
    pub permits: Semaphore,
    hook: Option<Hook>,
    stops: watch::Receiver<u64>,
    diagnostics: Mutex<Diagnostics>,
}

impl Operation {
    pub fn new(
        root: PathBuf,
        plugins: Plugins,
        hook: Option<Hook>,
        parallelism: usize,
        stops: watch::Receiver<u64>,
    ) -> Self {
        Self {
            root,
            session: Session::new(plugins),
            parallelism,
            permits: Semaphore::new(parallelism),
            hook,
            stops,
            diagnostics: Mutex::default(),
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stops.has_changed().unwrap_or(true)
    }

    pub async fn stop_requested(&self) {
        let _ = self.stops.clone().changed().await;
    }

    pub fn tell(&self, event: Event) {
        self.hook.iter().for_each(|hook| hook(event));
    }

    pub fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        lock(&self.diagnostics).extend(diagnostics);
    }

    /// Reports the warnings, and fails with the errors.
    pub fn accept(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Fallible {
        let (errors, warnings): (Vec<_>, Vec<_>) = diagnostics.into_iter().partition(Diagnostic::is_error);
        self.report(warnings);
        unless(errors)
    }

    /// Everything that was reported. What several walks or instances found alike is there once.
    pub fn into_diagnostics(self) -> Diagnostics {
        let (mut diagnostics, mut seen) =
            (self.diagnostics.into_inner().unwrap_or_else(PoisonError::into_inner), HashSet::new());
        diagnostics.retain(|found| {
            let place = found.span.as_ref().map(|span| (span.file().to_owned(), span.range()));
            seen.insert((
                found.severity,
                found.summary.clone(),
                found.detail.clone(),
                found.address.clone(),
                place,
            ))
        });
        diagnostics
    }

    pub async fn validate(&self) -> Fallible {
        self.validate_inputs(&self.load(&mut State::default(), None).await?).await
    }

    pub async fn validate_inputs(&self, inputs: &Inputs) -> Fallible {
        let roots = inputs.graph.select(|node| !matches!(node, Node::Provider(_)));
        Walk::new(self, inputs, Phase::Validate, State::default()).run(&inputs.graph, roots).await
    }

    pub async fn apply(&self, plan: Plan) -> Fallible<State> {
        let stored = State::read(&self.root)?;
        if (&stored.lineage, stored.serial) != (&plan.prior.lineage, plan.prior.serial) {
            return fail("Saved plan is stale", "The state has changed since the plan was made.");
        }
        let mut state = plan.prior.clone();
        state
            .outputs
            .retain(|name, _| plan.outputs.get(name).is_none_or(|change| change.action != Action::Delete));
        if plan.mode == PlanMode::RefreshOnly {
            let unknown = plan.outputs.iter().filter(|(_, change)| !change.after.is_wholly_known());
            state
                .outputs
                .extend(unknown.map(|(name, change)| (name.clone(), change.after.unknown_as_null())));
            state.checks = plan.checks;
            return Writer::new(&self.root).write(&mut state).map(|()| state);
        }

        let graph = Graph::applying(&plan)?;
        let whole = plan.mode == PlanMode::Normal && plan.inputs.targets.is_empty();
        let mut roots = graph.select(|node| match node {
            Node::Apply(address) | Node::Destroy(address, _) => {
                plan.mode == PlanMode::Destroy || plan.inputs.is_targeted(address)
            }
            Node::Resource(id, resource) if !whole && plan.mode == PlanMode::Normal => {
                plan.inputs.is_aimed_at(&ResourceAddress {
                    module: plan.inputs.config.modules[*id].path.clone(),
                    name: resource.name.clone(),
                })
            }
            Node::Output(0, _) => whole,
            Node::Output(_, output) => whole && !output.preconditions.is_empty(),
            Node::Variable(_, variable) => whole && !variable.validations.is_empty(),
            Node::Resource(_, resource) => whole && resource.name.mode == Mode::Ephemeral,
            Node::Check(..) => whole,
            _ => false,
        });
        if plan.mode == PlanMode::Normal && !whole {
            roots.extend(graph.outputs_within(&roots));
        }
        let walk = Walk::applying(self, &plan, &graph, state);
        walk.check_saving()?;
        let result = walk.run(&graph, roots).await;
        walk.settle_checks(&plan.checks);
        self.report([result, walk.save()].into_iter().filter_map(Result::err).flatten());
        if !plan.inputs.targets.is_empty() {
            self.report([Diagnostic::warning(
                "Applied changes may be incomplete",
                "The plan was limited to its targets.",
            )]);
        }
        Ok(self.decoded(walk.take_results().state).await)
    }

    /// A walk that computes variables, locals and outputs from the state, and changes nothing.
    async fn look<'a>(
        &'a self,
        inputs: &'a Inputs,
        state: State,
        roots: impl FnOnce(&mut Graph) -> Vec<usize>,
    ) -> (Walk<'a>, Fallible) {
        let mut graph = inputs.graph.clone();
        graph.freeze_resources();
        let (roots, walk) = (roots(&mut graph), Walk::new(self, inputs, Phase::Evaluate, state));
        let result = walk.run_open(&graph, roots).await;
        (walk, result)
    }

    pub async fn evaluate(&self, expression: String, options: Options) -> Fallible<Value> {
        let (expr, mut state) = (Expr::parse("<expression>", &expression)?, State::read(&self.root)?);
        let inputs = self.load(&mut state, Some(&options)).await?;
        let (walk, result) = self.look(&inputs, state, named_values).await;
        let value = async { walk.evaluate(&result.map(|()| Site::root())?, &expr).await }.await;
        walk.close().await.and(value)
    }

    pub async fn import(&self, address: String, id: String, options: Options) -> Fallible<State> {
        let (address, mut state) = (InstanceAddress::parse(&address)?, State::read(&self.root)?);
        let inputs = self.load(&mut state, Some(&options)).await?;
        variables::require_all(inputs.config.root(), &inputs.variables)?;
        let Some((module, resource)) =
            inputs.config.resource(&address.resource).filter(|_| address.mode() == Mode::Managed)
        else {
            let summary = format!("resource address \"{address}\" does not exist in the configuration.");
            return fail(summary, "Before importing an object, declare a managed resource for it.");
        };
        if state.get(&address, &None).is_some() {
            return fail(
                "Resource already managed by Terraform",
                format!("The state already has an object for {address}."),
            );
        }
        let provider = inputs.config.resolve_provider(module, &resource.provider);
        let roots = |graph: &mut Graph| {
            let mut roots = graph.select(|node| matches!(node, Node::Variable(0, _)));
            roots.push(graph.provider(&provider));
            roots
        };
        let (walk, result) = self.look(&inputs, state, roots).await;
        let imported = async { walk.import_by_id(&result.map(|()| address)?, &id).await }.await;
        let closed = walk.close().await;
        let state = imported.map(|()| walk.take_results().state)?;
        // As in Terraform, the outputs follow the new object, and an error in any value undoes the import.
        let (walk, result) = self.look(&inputs, state, named_values).await;
        let closed = closed.and(walk.close().await);
        let mut state = result.map(|()| walk.take_results().state)?;
        Writer::new(&self.root).write(&mut state).and(closed)?;
        Ok(self.decoded(state).await)
    }

    pub fn taint(&self, address: &str) -> Fallible {
        let (address, mut state) = (InstanceAddress::parse(address)?, State::read(&self.root)?);
        let stored = state.resources.get_mut(&address.resource).filter(|_| address.mode() == Mode::Managed);
        let Some(object) = stored.and_then(|stored| stored.objects.get_mut(&(address.key.clone(), None)))
        else {
            return fail(
                "No such resource instance",
                format!("The state has no managed resource instance at {address}."),
            );
        };
        Arc::make_mut(object).tainted = true;
        Writer::new(&self.root).write(&mut state)
    }

    pub async fn state(&self) -> Fallible<State> {
        Ok(self.decoded(State::read(&self.root)?).await)
    }

    /// `state` with the value of each object, as far as its provider gives a schema.
    async fn decoded(&self, mut state: State) -> State {
        let mut failed = HashSet::new();
        for (address, stored) in &mut state.resources {
            let source = &stored.provider.source;
            if failed.contains(source) || stored.objects.values().all(|object| object.value.is_some()) {
                continue;
            }
            let catalog = self.session.catalog(source).await.map_err(|_| failed.insert(source.clone()));
            let Some(kind) =
                catalog.ok().and_then(|catalog| catalog.kind(address.name.mode, &address.name.kind))
            else {
                continue;
            };
            for object in stored.objects.values_mut() {
                *object = Arc::new(Object { value: object.decode(&kind), ..(**object).clone() });
            }
        }
        state
    }
}

fn named_values(graph: &mut Graph) -> Vec<usize> {
    graph.select(|node| {
        matches!(node, Node::Variable(..) | Node::Local(..) | Node::Output(..) | Node::Module(_))
    })
}
