//! Scheduling and dispatch. Nodes run side by side as futures inside the walk's own, so none can outlive it.

use futures_util::stream::{FuturesUnordered, StreamExt};
use tfacc_proto::BoxFuture;
use tfacc_value::Diagnostics;

use super::Route;
use super::apply::Applier;
use super::calls::{Leases, Providers, actions};
use super::context::Context;
use super::eval::{Evaluator, Site, conditions, expand, named};
use super::plan::{Planner, plan_triggers};
use super::validate;
use crate::address::Mode;
use crate::config::{ModuleId, ROOT, Resource};
use crate::graph::Node;
use crate::support::{Fallible, all_succeeded, fail_if_any};

/// Who is given the resources.
#[derive(Clone, Copy)]
pub(super) enum Work<'a> {
    Validate,
    Plan(&'a Planner<'a>),
    Apply(&'a Applier<'a>),
    /// Nobody: they stay as the state has them.
    Evaluate,
}

pub(super) struct Walk<'a> {
    context: &'a Context<'a>,
    evaluator: &'a Evaluator<'a>,
    providers: &'a Providers<'a>,
    leases: Leases<'a>,
    work: Work<'a>,
}

impl<'a> Walk<'a> {
    pub fn new(providers: &'a Providers<'a>, work: Work<'a>) -> Self {
        let evaluator = providers.evaluator;
        Self { context: evaluator.context, evaluator, providers, leases: Leases::new(providers), work }
    }

    pub async fn run_and_close(self, route: Route<'_>) -> Fallible {
        let visited = self.run(route).await;
        let closed = self.close().await;
        all_succeeded([visited, closed])
    }

    /// Visits the nodes. Meanwhile it renews leases, and writes the state when a write has been put off.
    pub async fn run(&self, route: Route<'_>) -> Fallible {
        tokio::select! {
            biased;
            result = self.visit_all(route) => result,
            never = self.leases.keep_renewing() => match never {},
            never = self.context.ledger.keep_saving(self.context.operation) => match never {},
        }
    }

    /// Closes the ephemeral resources and the configured providers.
    pub async fn close(self) -> Fallible {
        let closed = self.leases.close_all().await;
        self.providers.release_all().await;
        closed
    }

    /// What waits for a failed node is skipped. The rest goes on.
    async fn visit_all(&self, Route { graph, roots }: Route<'_>) -> Fallible {
        let operation = self.context.operation;
        let mut schedule = graph.schedule(roots);
        let mut running = FuturesUnordered::new();
        let mut errors = Diagnostics::new();
        loop {
            while !operation.is_stopping()
                && self.context.may_start_another(running.len(), &errors)
                && let Some(id) = schedule.ready.pop()
            {
                running.push(async move { (id, self.visit(&graph.nodes[id]).await) });
            }
            match running.next().await {
                Some((id, Ok(()))) => {
                    conditions::mark_reached(self.context, &graph.nodes[id]);
                    schedule.finish(id);
                }
                Some((_, Err(found))) => errors.extend(found),
                None => break,
            }
            // Built-in resources never wait, and would otherwise keep the thread from timers and from `stop`.
            tokio::task::coop::consume_budget().await;
        }
        all_succeeded([fail_if_any(errors), operation.fail_if_stopping()])
    }

    fn visit<'b>(&'b self, node: &'b Node) -> BoxFuture<'b, Fallible> {
        let evaluator = self.evaluator;
        match (node, self.work) {
            (Node::Join, _) => Box::pin(async { Ok(()) }),
            (Node::Module(ROOT), Work::Validate) => Box::pin(async {
                expand::module(evaluator, ROOT).await?;
                validate::whole(self.context.inputs)
            }),
            (Node::Module(id), _) => Box::pin(expand::module(evaluator, *id)),
            (Node::Variable(id, variable), _) => {
                self.in_each_instance_of(*id, move |site| named::variable(evaluator, site, variable))
            }
            (Node::Local(id, local), _) => {
                self.in_each_instance_of(*id, move |site| named::local(evaluator, site, local))
            }
            (Node::Output(id, output), _) => {
                let planned = match self.work {
                    Work::Apply(applier) if *id == ROOT => applier.settled_output(&output.name),
                    _ => None,
                };
                self.in_each_instance_of(*id, move |site| named::output(evaluator, site, output, planned))
            }
            (Node::Check(id, check), _) => {
                self.in_each_instance_of(*id, move |site| conditions::check_block(evaluator, site, check))
            }
            (Node::Provider(address), _) => Box::pin(self.providers.configure(address)),
            (Node::Resource(id, resource), _) => self.visit_resource(*id, resource),
            (Node::Triggers(id, resource), Work::Plan(_)) => {
                Box::pin(plan_triggers(self.providers, *id, resource))
            }
            (Node::Triggers(..), _) => Box::pin(async { Ok(()) }),
            (Node::Invoke(_, position), Work::Apply(applier)) => Box::pin(applier.invoke(*position)),
            (Node::Orphans(address), Work::Plan(planner)) => Box::pin(planner.plan_orphans(address)),
            (Node::Apply(address), Work::Apply(applier)) => Box::pin(applier.apply(address)),
            (Node::Destroy(address, deposed), Work::Apply(applier)) => {
                Box::pin(applier.destroy(address, deposed))
            }
            (Node::Orphans(_) | Node::Apply(_) | Node::Destroy(..) | Node::Invoke(..), _) => {
                unreachable!("only a plan's graph has orphans, and only an apply's has changes")
            }
        }
    }

    fn visit_resource<'b>(&'b self, module: ModuleId, resource: &'b Resource) -> BoxFuture<'b, Fallible> {
        match self.work {
            Work::Validate => self
                .in_each_instance_of(module, move |site| validate::resource(self.providers, site, resource)),
            _ if resource.name.mode == Mode::Ephemeral => Box::pin(self.leases.open_all(module, resource)),
            Work::Plan(planner) => Box::pin(planner.plan_resource(module, resource)),
            Work::Apply(_) if resource.name.mode == Mode::Action => {
                Box::pin(async move { actions::declare(self.providers, module, resource).await.map(drop) })
            }
            // In an apply, each change has a node of its own.
            Work::Apply(_) | Work::Evaluate => {
                Box::pin(async move { expand::resource(self.evaluator, module, resource).await.map(drop) })
            }
        }
    }

    fn in_each_instance_of<'b, F>(
        &'b self,
        module: ModuleId,
        job: impl Fn(Site) -> F + Send + Sync + 'b,
    ) -> BoxFuture<'b, Fallible>
    where
        F: Future<Output = Fallible> + Send + 'b,
    {
        let sites = self.evaluator.expansions.sites(module).to_vec();
        Box::pin(self.context.run_each(sites, job))
    }
}
