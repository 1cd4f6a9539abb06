//! Carrying a plan out.

use crate::address::{Mode, ResourceAddress};
use crate::graph::{Graph, Node};
use crate::operation::Operation;
use crate::plan::options::PlanMode;
use crate::plan::{Action, Plan};
use crate::state::{State, Writer};
use crate::support::{Fallible, fail};
use crate::walk::Walk;
use tfacc_value::Diagnostic;

impl Operation {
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
}
