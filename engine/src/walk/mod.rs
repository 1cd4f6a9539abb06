//! One pass over a graph. Each function here puts together the parts that one kind of walk needs.
//!
//! `context` holds what all parts share, `eval` evaluates the configuration, and `calls` talks to providers.
//! The phases `validate`, `plan` and `apply` use those three, and never each other.

mod apply;
mod calls;
mod context;
mod eval;
mod plan;
mod schedule;
mod validate;

use tfacc_hcl::Expr;
use tfacc_value::Value;

use self::apply::Applier;
use self::calls::Providers;
use self::context::{Context, Phase};
pub(crate) use self::context::{Planning, Results};
use self::eval::{Evaluator, Site};
use self::plan::Planner;
pub(crate) use self::plan::{PlanRequest, already_managed, without_configuration};
use self::schedule::{Walk, Work};
use crate::address::InstanceAddress;
use crate::graph::{Graph, NodeId};
use crate::operation::Operation;
use crate::plan::{Inputs, Plan, PlanMode};
use crate::state::State;
use crate::support::{Fallible, all_succeeded};

/// The nodes that a walk visits: `roots`, and all that they wait for.
pub(crate) struct Route<'a> {
    pub graph: &'a Graph,
    pub roots: Vec<NodeId>,
}

pub(crate) async fn validate(operation: &Operation, inputs: &Inputs, route: Route<'_>) -> Fallible {
    let context = Context::new(operation, inputs, Phase::Validate, State::default());
    let evaluator = Evaluator::new(&context);
    let providers = Providers::new(&evaluator);
    Walk::new(&providers, Work::Validate).run_and_close(route).await
}

pub(crate) async fn plan(
    operation: &Operation,
    inputs: &Inputs,
    state: State,
    request: PlanRequest<'_>,
    route: Route<'_>,
) -> Fallible<Results> {
    let context = Context::new(operation, inputs, Phase::Plan(request.planning), state);
    let evaluator = Evaluator::new(&context);
    let providers = Providers::new(&evaluator);
    let planner = Planner::new(&providers, request);
    Walk::new(&providers, Work::Plan(&planner)).run_and_close(route).await?;
    planner.check_against_instances()?;
    Ok(context.ledger.take_results())
}

/// Gives the state that the apply left. Errors after the first change are reported, since that state counts.
pub(crate) async fn apply(
    operation: &Operation,
    plan: &Plan,
    state: State,
    route: Route<'_>,
) -> Fallible<State> {
    let phase = Phase::Apply { destroying: plan.mode == PlanMode::Destroy };
    let context = Context::new(operation, &plan.inputs, phase, state);
    let evaluator = Evaluator::new(&context);
    let providers = Providers::new(&evaluator);
    let applier = Applier::new(&providers, plan, route.graph);
    context.ledger.rehearse_save()?;
    let applied = Walk::new(&providers, Work::Apply(&applier)).run_and_close(route).await;
    context.ledger.store_check_results(&plan.checks);
    let saved = context.ledger.save();
    operation.report_failure(all_succeeded([applied, saved]));
    Ok(context.ledger.take_results().state)
}

/// The value of `expr` in the root module, with resources as the state has them.
pub(crate) async fn evaluate(
    operation: &Operation,
    inputs: &Inputs,
    state: State,
    route: Route<'_>,
    expr: &Expr,
) -> Fallible<Value> {
    let context = Context::new(operation, inputs, Phase::Evaluate, state);
    let evaluator = Evaluator::new(&context);
    let providers = Providers::new(&evaluator);
    let walk = Walk::new(&providers, Work::Evaluate);
    let value = match walk.run(route).await {
        Ok(()) => evaluator.evaluate(&Site::root(), expr).await,
        Err(errors) => Err(errors),
    };
    walk.close().await.and(value)
}

/// A state that is worth saving even if an ephemeral resource could not be closed afterwards.
pub(crate) struct Updated {
    pub state: State,
    pub closed: Fallible,
}

/// Adds the object `id` to the state. `route` must configure its provider.
pub(crate) async fn import(
    operation: &Operation,
    inputs: &Inputs,
    state: State,
    route: Route<'_>,
    address: &InstanceAddress,
    id: &str,
) -> Fallible<Updated> {
    let context = Context::new(operation, inputs, Phase::Evaluate, state);
    let evaluator = Evaluator::new(&context);
    let providers = Providers::new(&evaluator);
    let walk = Walk::new(&providers, Work::Evaluate);
    let imported = match walk.run(route).await {
        Ok(()) => plan::import_by_id(&providers, address, id).await,
        Err(errors) => Err(errors),
    };
    let closed = walk.close().await;
    imported?;
    Ok(Updated { state: context.ledger.take_results().state, closed })
}

/// Computes the state's outputs anew from its objects.
pub(crate) async fn update_outputs(
    operation: &Operation,
    inputs: &Inputs,
    state: State,
    route: Route<'_>,
) -> Fallible<Updated> {
    let context = Context::new(operation, inputs, Phase::Evaluate, state);
    let evaluator = Evaluator::new(&context);
    let providers = Providers::new(&evaluator);
    let walk = Walk::new(&providers, Work::Evaluate);
    let evaluated = walk.run(route).await;
    let closed = walk.close().await;
    evaluated?;
    Ok(Updated { state: context.ledger.take_results().state, closed })
}
