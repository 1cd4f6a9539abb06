//! Making a plan: what comes before and after its walks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tfacc_value::Diagnostic;

use super::moves::move_objects;
use super::store::Access;
use super::validate::validate_inputs;
use super::{generated, load};
use crate::address::{Mode, ResourceAddress};
use crate::config::variables;
use crate::graph::{Graph, Node, NodeId};
use crate::operation::Operation;
use crate::plan::{Action, Changes, Inputs, Options, Origins, OutputChange, Plan, PlanMode, order};
use crate::state::State;
use crate::state::checks::Checks;
use crate::support::{Fallible, fail};
use crate::walk::{self, PlanRequest, Planning, Results, Route};

pub(super) async fn plan(operation: &Operation, options: Options) -> Fallible<Plan> {
    check_options(&options)?;
    generated::refuse_existing_file(operation, &options)?;
    let config = load::configuration(operation)?;
    let mut state = load::state(operation, &config, Access::Plan).await?;
    let inputs = Arc::new(load::inputs(operation, config, &mut state, Some(&options)).await?);
    let planned = plan_with(operation, inputs.clone(), state, &options).await;
    if let Some(file) = &options.generated_file {
        operation.report_failure(generated::write_imported(operation, file, &inputs));
    }
    planned
}

async fn plan_with(
    operation: &Operation,
    inputs: Arc<Inputs>,
    mut state: State,
    options: &Options,
) -> Fallible<Plan> {
    let mode = if inputs.invoke.is_some() { PlanMode::RefreshOnly } else { options.mode };
    let refresh = !options.skip_refresh;
    variables::require_all(inputs.config.root(), &inputs.variables)?;
    validate_inputs(operation, &inputs).await?;
    if let Some(action) =
        inputs.invoke.as_ref().filter(|action| inputs.config.resource(&action.resource).is_none())
    {
        return fail(format!("action {action} does not exist in the configuration"), "");
    }
    if !inputs.targets.is_empty() {
        let detail = "You are creating a plan with the -target option, which means that the result of this \
                      plan may not represent all of the changes requested by the current \
                      configuration.\n\nThe -target option is not for routine use, and is provided only \
                      for exceptional situations such as recovering from errors or mistakes, or when \
                      Terraform specifically suggests to use it as part of an error message.";
        operation.report([Diagnostic::warning("Resource targeting is in effect", detail)]);
    }
    let mut moved = move_objects(operation, &inputs, &mut state).await?;
    operation.session.recycle_unconfigured().await;

    // An `import` block does not say which configuration of a provider a stored object belongs to.
    if mode == PlanMode::Destroy
        && let Some(address) = state.resources.keys().find(|address| inputs.config.awaits_generation(address))
    {
        return walk::without_configuration(address);
    }
    if mode == PlanMode::Destroy && refresh && !state.resources.is_empty() {
        let planning = Planning { mode: PlanMode::Normal, refresh, before_destroy: true };
        state = plan_once(operation, &inputs, planning, state, &moved).await?.state;
        // For Terraform, moves and drift belong to that first plan, and the destroy shows neither.
        moved.clear();
    }
    let stored_outputs = state.outputs.clone();
    let planning = Planning { mode, refresh: refresh && mode != PlanMode::Destroy, before_destroy: false };
    let Results {
        state: mut prior,
        previous,
        changes,
        mut outputs,
        checks,
        mut invocations,
        deferred,
        inner_outputs,
        ..
    } = plan_once(operation, &inputs, planning, state, &moved).await?;

    invocations.sort_by(|a, b| (&a.trigger, &a.action).cmp(&(&b.trigger, &b.action)));
    if inputs.targets.is_empty() && inputs.invoke.is_none() {
        for (name, before) in stored_outputs.iter().chain(&prior.outputs) {
            if mode == PlanMode::Destroy || !inputs.config.root().outputs.contains_key(name) {
                outputs.insert(name.clone(), OutputChange::deleting(before));
            }
        }
    }
    warn_of_forgotten(operation, &changes);
    prior.checks = Checks::default();
    let plan = Plan {
        inputs,
        mode,
        previous,
        prior,
        changes,
        outputs,
        inner_outputs,
        invocations,
        deferred,
        moved,
        checks,
    };
    // Only destructions and actions can add a cycle to the configuration's graph.
    if !plan.invocations.is_empty() || plan.changes.values().any(|change| change.action.destroys()) {
        order::graph(&plan)?;
    }
    Ok(plan)
}

fn check_options(options: &Options) -> Fallible {
    let changes_more =
        options.mode == PlanMode::Destroy || !options.targets.is_empty() || !options.replace.is_empty();
    if options.invoke.is_some() && changes_more {
        return fail(
            "Incompatible plan options",
            "A plan that invokes an action cannot destroy, target or replace.",
        );
    }
    let does_nothing = options.mode == PlanMode::RefreshOnly && options.skip_refresh;
    let cannot_replace = options.mode != PlanMode::Normal && !options.replace.is_empty();
    if does_nothing || cannot_replace {
        let detail = "A refresh-only plan cannot skip the refresh, and only a normal plan can replace.";
        return fail("Incompatible plan options", detail);
    }
    Ok(())
}

fn warn_of_forgotten(operation: &Operation, changes: &Changes) {
    let forgotten = changes.iter().filter(|(_, change)| change.action == Action::Forget);
    let list: String = forgotten.map(|((address, _), _)| format!("\n - {address}")).collect();
    if !list.is_empty() {
        let detail = format!(
            "If you apply this plan, Terraform will discard its tracking information for the following \
             objects, but it will not delete them:{list}\n\nAfter applying this plan, Terraform will no \
             longer manage these objects. You will need to import them into Terraform to manage them \
             again."
        );
        operation
            .report([Diagnostic::warning("Some objects will no longer be managed by Terraform", detail)]);
    }
}

async fn plan_once(
    operation: &Operation,
    inputs: &Inputs,
    planning: Planning,
    state: State,
    moved: &Origins,
) -> Fallible<Results> {
    let destroying = planning.mode == PlanMode::Destroy;
    let mut graph = if destroying { inputs.graph.with_frozen_resources() } else { inputs.graph.clone() };
    let orphans = add_orphans(&mut graph, inputs, &state, planning.mode);
    let Selection { roots, partly_planned } = if destroying {
        Selection::to_destroy(inputs, &orphans, &state)
    } else {
        Selection::to_change(inputs, &orphans, &graph)
    };
    let request = PlanRequest { planning, partly_planned: &partly_planned, moved };
    walk::plan(operation, inputs, state, request, Route { graph: &graph, roots }).await
}

/// The nodes that plan the end of stored resources, by address in the configuration.
type Orphans = BTreeMap<ResourceAddress, NodeId>;

/// Adds a node for each stored resource that is not declared, and in a destroy for all.
fn add_orphans(graph: &mut Graph, inputs: &Inputs, state: &State, mode: PlanMode) -> Orphans {
    let mut orphans = Orphans::new();
    for (address, stored) in &state.resources {
        let declared_provider = inputs.config.provider_of(address);
        if declared_provider.is_some() && mode != PlanMode::Destroy {
            continue;
        }
        let entry = orphans.entry(address.in_config());
        let node = *entry.or_insert_with_key(|in_config| graph.add(Node::Orphans(in_config.clone())));
        if address.name.mode == Mode::Managed {
            let provider = graph.provider(declared_provider.as_ref().unwrap_or(&stored.provider));
            graph.connect(node, provider);
        }
    }
    orphans
}

/// What a plan covers.
#[derive(Default)]
struct Selection {
    roots: Vec<NodeId>,
    /// The resources of which only the targeted instances count.
    partly_planned: BTreeSet<ResourceAddress>,
}

impl Selection {
    fn to_change(inputs: &Inputs, orphans: &Orphans, graph: &Graph) -> Self {
        if let Some(action) = &inputs.invoke {
            return Self { roots: Vec::from_iter(graph.declaration_of(&action.resource)), ..Self::default() };
        }
        if inputs.targets.is_empty() {
            return Self { roots: graph.all_but_providers(), ..Self::default() };
        }
        let mut selection = Self::targets_among(inputs, graph.resources.iter().chain(orphans));
        selection.roots.extend(graph.triggers_within(&selection.roots));
        selection.roots.extend(graph.outputs_within(&selection.roots));
        selection
    }

    /// A destroy also takes what depends on its targets.
    fn to_destroy(inputs: &Inputs, orphans: &Orphans, state: &State) -> Self {
        if inputs.targets.is_empty() {
            return Self { roots: orphans.values().copied().collect(), ..Self::default() };
        }
        let mut selection = Self::targets_among(inputs, orphans);
        for entry in state.entries() {
            if entry.object.dependencies.iter().any(|dependency| inputs.has_target_in(dependency)) {
                let dependent = entry.address.resource.in_config();
                selection.roots.extend(orphans.get(&dependent));
                selection.partly_planned.remove(&dependent);
            }
        }
        selection
    }

    fn targets_among<'a>(
        inputs: &Inputs,
        resources: impl IntoIterator<Item = (&'a ResourceAddress, &'a NodeId)>,
    ) -> Self {
        let mut selection = Self::default();
        for (address, node) in resources {
            if inputs.has_target_in(address) {
                selection.roots.push(*node);
                selection.partly_planned.insert(address.clone());
            }
        }
        selection
    }
}
