//! Making a plan: what comes before and after its walks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tfacc_value::Diagnostic;

use crate::address::{InstanceAddress, Mode, ResourceAddress};
use crate::config::variables;
use crate::graph::{Graph, Node, NodeId};
use crate::operation::Operation;
use crate::plan::Inputs;
use crate::plan::options::{Options, PlanMode};
use crate::plan::{Action, OutputChange, Plan};
use crate::state::State;
use crate::support::{Fallible, fail, nothing};
use crate::walk::{Phase, Planning, Results, Walk};

pub(super) type Moved = BTreeMap<InstanceAddress, InstanceAddress>;

impl Operation {
    pub async fn plan(&self, options: Options) -> Fallible<Plan> {
        let (mode, refresh) = (options.mode, !options.skip_refresh);
        if (mode == PlanMode::RefreshOnly && !refresh)
            || (mode != PlanMode::Normal && !options.replace.is_empty())
        {
            return fail(
                "Incompatible plan options",
                "A refresh-only plan cannot skip the refresh, and only a normal plan can replace.",
            );
        }
        let mut state = State::read(&self.root)?;
        let inputs = Arc::new(self.load(&mut state, Some(&options)).await?);
        variables::require_all(inputs.config.root(), &inputs.variables)?;
        self.validate_inputs(&inputs).await?;
        if !inputs.targets.is_empty() {
            self.report([Diagnostic::warning(
                "Resource targeting is in effect",
                "The plan may leave out changes that the configuration asks for.",
            )]);
        }
        let mut moved = self.move_objects(&inputs, &mut state).await?;
        self.session.recycle_unconfigured().await;
        let stored_outputs = state.outputs.clone();
        if mode == PlanMode::Destroy && refresh && !state.resources.is_empty() {
            let planning = Planning { mode: PlanMode::Normal, refresh, before_destroy: true };
            state = self.walk_plan(&inputs, planning, state, &moved).await?.state;
            // For Terraform, moves and drift belong to that first plan, and the destroy shows neither.
            moved.clear();
        }
        let planning =
            Planning { mode, refresh: refresh && mode != PlanMode::Destroy, before_destroy: false };
        let mut results = self.walk_plan(&inputs, planning, state, &moved).await?;
        let gone = |name: &_| {
            inputs.targets.is_empty()
                && (mode == PlanMode::Destroy || !inputs.config.root().outputs.contains_key(name))
        };
        for (name, before) in
            stored_outputs.iter().chain(&results.state.outputs).filter(|(name, _)| gone(*name))
        {
            results.outputs.insert(
                name.clone(),
                OutputChange { action: Action::Delete, before: before.clone(), after: nothing() },
            );
        }

        let forgotten: Vec<_> = results
            .changes
            .iter()
            .filter(|(_, change)| change.action == Action::Forget)
            .map(|((address, _), _)| address.to_string())
            .collect();
        if !forgotten.is_empty() {
            let detail = format!(
                "These will be left as they are, and dropped from the state: {}.",
                forgotten.join(", ")
            );
            self.report([Diagnostic::warning("Some objects will no longer be managed by Terraform", detail)]);
        }
        results.state.checks = Default::default();
        let Results { state: prior, previous, changes, outputs, checks } = results;
        let plan = Plan { inputs, mode, previous, prior, changes, outputs, moved, checks };
        // Only destructions can add a cycle to the configuration's graph.
        if plan.changes.values().any(|change| change.action == Action::Delete || change.action.is_replace()) {
            Graph::applying(&plan)?;
        }
        Ok(plan)
    }

    async fn walk_plan(
        &self,
        inputs: &Inputs,
        planning: Planning,
        state: State,
        moved: &Moved,
    ) -> Fallible<Results> {
        let mut graph = inputs.graph.clone();
        let destroying = planning.mode == PlanMode::Destroy;
        if destroying {
            graph.freeze_resources();
        }
        let mut orphans = BTreeMap::new();
        for (address, stored) in &state.resources {
            let declared = inputs.config.resource(address);
            if destroying || declared.is_none() {
                let node = *orphans
                    .entry(address.in_config())
                    .or_insert_with_key(|address| graph.add(Node::Orphans(address.clone())));
                let provider = declared.map_or_else(
                    || stored.provider.clone(),
                    |(id, resource)| inputs.config.resolve_provider(id, &resource.provider),
                );
                if address.name.mode == Mode::Managed {
                    let provider = graph.provider(&provider);
                    graph.connect(node, provider);
                }
            }
        }
        let (roots, aimed) = match (inputs.targets.is_empty(), destroying) {
            (true, true) => (orphans.into_values().collect(), BTreeSet::new()),
            (true, false) => (graph.select(|node| !matches!(node, Node::Provider(_))), BTreeSet::new()),
            (false, _) => targeted(inputs, &graph, &orphans, destroying.then_some(&state)),
        };
        let walk = Walk::new(self, inputs, Phase::Plan(planning), state).aimed_at(aimed).after_moves(moved);
        walk.run(&graph, roots).await?;
        if !destroying {
            walk.check_refactoring()?;
        }
        Ok(walk.take_results())
    }
}

/// The nodes of a targeted plan, and the resources of which only the targeted instances count. A destroy also
/// takes what depends on its targets in `destroyed`.
fn targeted(
    inputs: &Inputs,
    graph: &Graph,
    orphans: &BTreeMap<ResourceAddress, NodeId>,
    destroyed: Option<&State>,
) -> (Vec<NodeId>, BTreeSet<ResourceAddress>) {
    let is_target = |address: &ResourceAddress| inputs.is_aimed_at(address);
    let declared =
        graph.resources.iter().filter(|_| destroyed.is_none()).map(|(address, (node, _))| (address, node));
    let (mut aimed, mut roots): (BTreeSet<_>, Vec<_>) = declared
        .chain(orphans)
        .filter(|(address, _)| is_target(address))
        .map(|(address, node)| (address.clone(), *node))
        .unzip();
    if let Some(state) = destroyed {
        let dependents =
            state.objects().filter(|(_, _, object, _)| object.dependencies.iter().any(is_target));
        for dependent in dependents.map(|(address, ..)| address.resource.in_config()) {
            roots.extend(orphans.get(&dependent));
            aimed.remove(&dependent);
        }
        return (roots, aimed);
    }
    roots.extend(graph.outputs_within(&roots));
    (roots, aimed)
}
