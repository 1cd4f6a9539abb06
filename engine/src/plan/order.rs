//! The graph of an apply: a node for each change, among the nodes of the configuration.
//!
//! An object is destroyed before what it depended on is destroyed or changed. `create_before_destroy` turns
//! the edges between its destruction and any creation or update round.

use std::collections::{HashMap, HashSet};

use crate::address::{InstanceAddress, Key, Mode, ProviderAddress, ResourceAddress};
use crate::graph::{Graph, Node, NodeId};
use crate::plan::options::PlanMode;
use crate::plan::{Action, Change, Plan};
use crate::state::Deposed;
use crate::support::Fallible;

/// The joins around the changes to one resource in one module instance.
#[derive(Clone, Copy)]
struct Joins<'a> {
    provider: &'a ProviderAddress,
    before_change: NodeId,
    after_change: NodeId,
    before_destroy: NodeId,
    /// After the destructions that come first, and before those that `create_before_destroy` puts last.
    after_early_destroy: NodeId,
    before_late_destroy: NodeId,
}

struct Builder<'a> {
    graph: Graph,
    plan: &'a Plan,
    joins: HashMap<&'a ResourceAddress, Joins<'a>>,
    by_config: HashMap<ResourceAddress, Vec<Joins<'a>>>,
    /// The nodes that give a declared resource's instances their values, by key.
    applied: HashMap<NodeId, HashMap<Key, Vec<NodeId>>>,
    across_providers: bool,
}

impl Graph {
    /// The instances that a resource with `create_before_destroy` waits for through its references. A plan goes by
    /// whole resources, but Terraform stores the flag by this finer rule.
    pub fn eager_instances(&self) -> HashSet<InstanceAddress> {
        let mut next =
            self.select(|node| matches!(node, Node::Resource(_, resource) if resource.create_before_destroy));
        let (mut seen, mut found) = (HashSet::new(), HashSet::new());
        while let Some(node) = next.pop() {
            match &self.nodes[node] {
                _ if !seen.insert(node) => {}
                Node::Apply(address) => _ = found.insert(address.clone()),
                _ => next.extend(self.needs[node].iter().map(|(needed, _)| needed)),
            }
        }
        found
    }

    pub fn applying(plan: &Plan) -> Fallible<Self> {
        let build = |across_providers| {
            let (graph, joins, by_config, applied) =
                (plan.inputs.graph.clone(), HashMap::new(), HashMap::new(), HashMap::new());
            let graph = Builder { graph, plan, joins, by_config, applied, across_providers }.build();
            graph.order(&plan.inputs.config).map(|_| graph)
        };
        // A provider that is configured from another's resource can close a cycle of destructions. Terraform
        // then gives up the order between the two providers.
        build(true).or_else(|_| build(false))
    }
}

impl<'a> Builder<'a> {
    fn build(mut self) -> Graph {
        let (plan, declared) = (self.plan, self.graph.nodes.len());
        if plan.mode == PlanMode::Destroy {
            self.graph.freeze_resources();
        }
        for ((address, _), change) in plan.changes.iter().filter(|(_, change)| change.action != Action::NoOp)
        {
            if !self.joins.contains_key(&address.resource) {
                let [before_change, after_change, before_destroy, after_early_destroy, before_late_destroy] =
                    [(); 5].map(|()| self.graph.add(Node::Join));
                let joins = Joins {
                    provider: &change.provider,
                    before_change,
                    after_change,
                    before_destroy,
                    after_early_destroy,
                    before_late_destroy,
                };
                self.joins.insert(&address.resource, joins);
                self.by_config.entry(address.resource.in_config()).or_default().push(joins);
            }
        }
        plan.changes.iter().for_each(|((address, deposed), change)| self.add(address, deposed, change));
        self.redirect(declared);
        self.checks_last();
        self.graph
    }

    /// The joins of what an object depended on when it was last stored, or for a new one, of what its block does.
    /// For a deposed object, Terraform goes by the current one.
    fn depended_on(&self, address: &InstanceAddress, provider: &ProviderAddress) -> Vec<Joins<'a>> {
        let declared = || {
            self.graph
                .resources
                .get(&address.resource.in_config())
                .map(|(_, relations)| &relations.dependencies)
        };
        let stored = self.plan.prior.get(address, &None).filter(|_| address.mode() == Mode::Managed);
        let dependencies = stored
            .map(|object| &object.dependencies)
            .or_else(declared)
            .into_iter()
            .flat_map(|all| all.iter());
        let (own, mut found) = (address.resource.in_config(), Vec::new());
        for dependency in dependencies.filter(|dependency| **dependency != own) {
            if dependency.module == own.module {
                found.extend(self.joins.get(&ResourceAddress {
                    module: address.resource.module.clone(),
                    name: dependency.name.clone(),
                }));
            } else {
                found.extend(self.by_config.get(dependency).into_iter().flatten());
            }
        }
        found.retain(|joins: &Joins| self.across_providers || joins.provider == provider);
        found
    }

    fn add(&mut self, address: &InstanceAddress, deposed: &Deposed, change: &Change) {
        let conditional = || {
            self.plan
                .inputs
                .config
                .resource(&address.resource)
                .is_some_and(|(_, resource)| resource.conditions().next().is_some())
        };
        match change.action {
            Action::NoOp if deposed.is_some() || change.after.is_null() || !conditional() => {}
            Action::NoOp => _ = self.add_apply(address),
            Action::Delete | Action::Forget => {
                let late = deposed.is_some()
                    || self
                        .plan
                        .prior
                        .get(address, deposed)
                        .is_some_and(|object| object.create_before_destroy);
                self.add_destroy(address, deposed, change, late);
            }
            // A check's data source comes after every change, so no change can wait for it.
            Action::Read
                if self
                    .plan
                    .inputs
                    .config
                    .resource(&address.resource)
                    .is_some_and(|(_, data)| data.check.is_some()) =>
            {
                _ = self.add_apply(address)
            }
            Action::Create | Action::Update | Action::Read => _ = self.add_change(address, change),
            Action::DeleteThenCreate => {
                let (create, destroy) =
                    (self.add_change(address, change), self.add_destroy(address, deposed, change, false));
                self.graph.connect(create, destroy);
            }
            Action::CreateThenDelete => {
                let (create, destroy) =
                    (self.add_change(address, change), self.add_destroy(address, deposed, change, true));
                self.graph.connect(destroy, create);
            }
        }
    }

    fn add_apply(&mut self, address: &InstanceAddress) -> NodeId {
        let node = self.graph.add(Node::Apply(address.clone()));
        if let Some(&(declaration, _)) = self.graph.resources.get(&address.resource.in_config()) {
            self.graph.connect(node, declaration);
            self.applied.entry(declaration).or_default().entry(address.key.clone()).or_default().push(node);
        }
        node
    }

    fn add_change(&mut self, address: &InstanceAddress, change: &Change) -> NodeId {
        let (node, own) = (self.add_apply(address), self.joins[&address.resource]);
        self.graph.connect(node, own.before_change);
        self.graph.connect(own.after_change, node);
        for other in self.depended_on(address, &change.provider) {
            self.graph.connect(node, other.after_early_destroy);
            self.graph.connect(other.before_late_destroy, node);
        }
        node
    }

    fn add_destroy(
        &mut self,
        address: &InstanceAddress,
        deposed: &Deposed,
        change: &Change,
        late: bool,
    ) -> NodeId {
        let (node, own) =
            (self.graph.add(Node::Destroy(address.clone(), deposed.clone())), self.joins[&address.resource]);
        if address.mode() == Mode::Data || change.action == Action::Forget {
            return node;
        }
        let provider = self.graph.provider(&change.provider);
        self.graph.connect(node, provider);
        self.graph.connect(node, own.before_destroy);
        if late {
            self.graph.connect(node, own.before_late_destroy)
        } else {
            self.graph.connect(own.after_early_destroy, node)
        }
        if deposed.is_some() {
            let current = self
                .graph
                .resources
                .get(&address.resource.in_config())
                .and_then(|(declared, _)| self.applied.get(declared)?.get(&address.key));
            let current = current
                .into_iter()
                .flatten()
                .filter(|&&other| matches!(&self.graph.nodes[other], Node::Apply(other) if other == address));
            current
                .copied()
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|current| self.graph.connect(node, current));
        }
        for other in self.depended_on(address, &change.provider) {
            self.graph.connect(other.before_destroy, node);
            if late {
                self.graph.connect(node, other.after_change)
            } else {
                self.graph.connect(other.before_change, node)
            }
        }
        node
    }

    /// What waited for a resource's declaration now waits for its instances too.
    fn redirect(&mut self, declared: usize) {
        let mut all = HashMap::new();
        for (declaration, instances) in &self.applied {
            let join = self.graph.add(Node::Join);
            instances.values().flatten().for_each(|node| self.graph.connect(join, *node));
            all.insert(*declaration, [join]);
        }
        for node in 0..declared {
            for (needed, key) in self.graph.needs[node].clone() {
                let Some(instances) = self.applied.get(&needed) else { continue };
                let one = instances.get(&key).filter(|_| key != Key::None);
                one.map_or(&all[&needed][..], Vec::as_slice)
                    .iter()
                    .for_each(|instance| self.graph.connect(node, *instance));
            }
        }
    }

    /// A check's own data source is read after every change.
    fn checks_last(&mut self) {
        let managed = self.graph.select(|node| matches!(node, Node::Apply(address) | Node::Destroy(address, _) if address.mode() == Mode::Managed));
        let join = self.graph.add(Node::Join);
        managed.into_iter().for_each(|node| self.graph.connect(join, node));
        for node in self.graph.select(|node| matches!(node, Node::Resource(_, data) if data.check.is_some()))
        {
            self.graph.connect(node, join);
        }
    }
}
