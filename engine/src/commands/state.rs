//! The commands that work on the state without a plan.

use crate::address::{InstanceAddress, Mode};
use crate::config::variables;
use crate::graph::{Graph, Node};
use crate::operation::Operation;
use crate::plan::Inputs;
use crate::plan::options::Options;
use crate::state::{Object, State, Writer};
use crate::support::{Fallible, fail};
use crate::walk::{Phase, Site, Walk};
use std::collections::HashSet;
use std::sync::Arc;
use tfacc_hcl::Expr;
use tfacc_value::Value;

impl Operation {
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
    pub(super) async fn decoded(&self, mut state: State) -> State {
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
