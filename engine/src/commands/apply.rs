//! Carrying a plan out.

use tfacc_value::Diagnostic;

use super::load;
use super::state::decoded;
use super::store::Access;
use crate::address::Mode;
use crate::config::ROOT;
use crate::graph::{Graph, Node, NodeId};
use crate::operation::Operation;
use crate::plan::{Action, Plan, PlanMode, order};
use crate::state::State;
use crate::support::{Fallible, fail};
use crate::walk::{self, Route};

pub(super) async fn apply(operation: &Operation, plan: Plan) -> Fallible<State> {
    let stored = load::state(operation, &plan.inputs.config, Access::Change).await?;
    if stored.lineage != plan.prior.lineage || stored.serial != plan.prior.serial {
        return fail(
            "Saved plan is stale",
            "The given plan file can no longer be applied because the state was changed by another \
             operation after the plan was created.",
        );
    }
    let mut state = plan.prior.clone();
    state
        .outputs
        .retain(|name, _| plan.outputs.get(name).is_none_or(|change| change.action != Action::Delete));
    if plan.mode == PlanMode::RefreshOnly && plan.invocations.is_empty() {
        return store_refreshed(operation, plan, state);
    }

    let graph = order::graph(&plan)?;
    let route = Route { graph: &graph, roots: roots(&plan, &graph) };
    let state = walk::apply(operation, &plan, state, route).await?;
    if !plan.inputs.targets.is_empty() {
        let detail = "The plan was created with the -target option in effect, so some changes requested in \
                      the configuration may have been ignored and the output values may not be fully \
                      updated. Run the following command to verify that no other changes are pending:\n    \
                      terraform plan\n\nNote that the -target option is not suitable for routine use, and \
                      is provided only for exceptional situations such as recovering from errors or \
                      mistakes, or when Terraform specifically suggests to use it as part of an error \
                      message.";
        operation.report([Diagnostic::warning("Applied changes may be incomplete", detail)]);
    }
    Ok(decoded(operation, state).await)
}

fn store_refreshed(operation: &Operation, plan: Plan, mut state: State) -> Fallible<State> {
    for (name, change) in plan.outputs {
        if !change.after.is_wholly_known() {
            state.outputs.insert(name, change.after.unknown_as_null());
        }
    }
    state.checks = plan.checks;
    operation.storage.writer().write(&mut state)?;
    Ok(state)
}

fn roots(plan: &Plan, graph: &Graph) -> Vec<NodeId> {
    let inputs = &plan.inputs;
    if plan.mode == PlanMode::Destroy {
        return graph.select(|node| matches!(node, Node::Apply(_) | Node::Destroy(..)));
    }
    if inputs.invoke.is_some() {
        return graph.select(|node| matches!(node, Node::Invoke(..)));
    }
    if inputs.targets.is_empty() {
        return graph.select(has_effect);
    }
    let mut roots = graph.select(|node| match node {
        Node::Apply(address) | Node::Destroy(address, _) => inputs.is_targeted(address),
        Node::Invoke(..) => true,
        Node::Resource(module, resource) => {
            inputs.has_target_in(&inputs.config.address_of(*module, resource))
        }
        _ => false,
    });
    roots.extend(graph.outputs_within(&roots));
    roots
}

/// Whether an apply visits the node even if no other waits for it.
fn has_effect(node: &Node) -> bool {
    match node {
        Node::Apply(_) | Node::Destroy(..) | Node::Invoke(..) | Node::Check(..) | Node::Output(ROOT, _) => {
            true
        }
        Node::Output(_, output) => !output.preconditions.is_empty(),
        Node::Variable(_, variable) => !variable.validations.is_empty(),
        Node::Resource(_, resource) => resource.name.mode == Mode::Ephemeral,
        _ => false,
    }
}
