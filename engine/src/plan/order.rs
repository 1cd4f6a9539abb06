//! The graph of an apply: a node for each change, among the nodes of the configuration.
//!
//! An object is destroyed before what it depended on is destroyed or changed. `create_before_destroy` turns
//! the edges between its destruction and any creation or update round.

use std::collections::HashMap;

use super::{Action, Change, Plan, PlanMode, invocation_order};
use crate::address::{InstanceAddress, Key, Mode, ProviderAddress, ResourceAddress};
use crate::graph::{Graph, Node, NodeId};
use crate::state::{CURRENT, Deposed};
use crate::support::Fallible;

pub(crate) fn graph(plan: &Plan) -> Fallible<Graph> {
    // A provider that is configured from another's resource can close a cycle of destructions. Terraform
    // then gives up the order between the two providers.
    build(plan, Reach::AcrossProviders).or_else(|_| build(plan, Reach::WithinProvider))
}

/// Which dependencies order the destructions.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    AcrossProviders,
    WithinProvider,
}

/// When an object is destroyed, relative to the creations and updates around it.
#[derive(Clone, Copy)]
enum Timing {
    Early,
    /// As `create_before_destroy` asks.
    Late,
}

/// The joins around the changes to one resource in one module instance.
#[derive(Clone, Copy)]
struct Joins<'a> {
    provider: &'a ProviderAddress,
    before_change: NodeId,
    after_change: NodeId,
    before_destroy: NodeId,
    after_early_destroy: NodeId,
    before_late_destroy: NodeId,
}

struct Builder<'a> {
    graph: Graph,
    plan: &'a Plan,
    reach: Reach,
    joins: HashMap<&'a ResourceAddress, Joins<'a>>,
    /// The same joins, by the resource's address in the configuration.
    joins_in_config: HashMap<ResourceAddress, Vec<Joins<'a>>>,
    /// For the node of each declared resource, the nodes that give its instances their values, by key.
    applied: HashMap<NodeId, HashMap<Key, Vec<NodeId>>>,
}

fn build(plan: &Plan, reach: Reach) -> Fallible<Graph> {
    let declared = &plan.inputs.graph;
    let mut builder = Builder {
        graph: if plan.mode != PlanMode::Normal {
            declared.with_frozen_resources()
        } else {
            declared.clone()
        },
        plan,
        reach,
        joins: HashMap::new(),
        joins_in_config: HashMap::new(),
        applied: HashMap::new(),
    };
    for ((address, _), change) in &plan.changes {
        if change.action != Action::NoOp {
            builder.add_joins(&address.resource, &change.provider);
        }
    }
    for ((address, deposed), change) in &plan.changes {
        builder.add(address, deposed, change);
    }
    builder.wait_for_instances();
    builder.put_checks_last();
    invocation_order::add_all(&mut builder.graph, plan);
    builder.graph.order(&plan.inputs.config)?;
    Ok(builder.graph)
}

impl<'a> Builder<'a> {
    fn add_joins(&mut self, resource: &'a ResourceAddress, provider: &'a ProviderAddress) {
        if self.joins.contains_key(resource) {
            return;
        }
        let joins = Joins {
            provider,
            before_change: self.graph.add(Node::Join),
            after_change: self.graph.add(Node::Join),
            before_destroy: self.graph.add(Node::Join),
            after_early_destroy: self.graph.add(Node::Join),
            before_late_destroy: self.graph.add(Node::Join),
        };
        self.joins.insert(resource, joins);
        self.joins_in_config.entry(resource.in_config()).or_default().push(joins);
    }

    /// What an object depended on when it was last stored, or for a new one, what its block does.
    /// For a deposed object, Terraform goes by the current one.
    fn dependencies(&self, address: &InstanceAddress) -> &[ResourceAddress] {
        match self.plan.prior.get(address, CURRENT) {
            Some(object) if address.mode() == Mode::Managed => &object.dependencies,
            _ => self.graph.relations_of(&address.resource).map_or(&[], |relations| relations.dependencies()),
        }
    }

    fn joins_of_dependencies(&self, address: &InstanceAddress, provider: &ProviderAddress) -> Vec<Joins<'a>> {
        let own = address.resource.in_config();
        let mut found: Vec<Joins> = Vec::new();
        for dependency in self.dependencies(address).iter().filter(|dependency| **dependency != own) {
            if dependency.module == own.module {
                let sibling = ResourceAddress {
                    module: address.resource.module.clone(),
                    name: dependency.name.clone(),
                };
                found.extend(self.joins.get(&sibling));
            } else if let Some(all) = self.joins_in_config.get(dependency) {
                found.extend(all);
            }
        }
        if self.reach == Reach::WithinProvider {
            found.retain(|joins| joins.provider == provider);
        }
        found
    }

    fn add(&mut self, address: &InstanceAddress, deposed: &Deposed, change: &Change) {
        let block = self.plan.inputs.config.resource(&address.resource).map(|(_, block)| block);
        match change.action {
            // An instance that stays as it is needs a node only to test its conditions.
            Action::NoOp => {
                if deposed.is_none()
                    && !change.after.is_null()
                    && block.is_some_and(|block| block.has_conditions())
                {
                    self.add_apply(address);
                }
            }
            Action::Delete | Action::Forget => {
                let stored = self.plan.prior.get(address, deposed);
                let is_late = deposed.is_some() || stored.is_some_and(|object| object.create_before_destroy);
                self.add_destroy(
                    address,
                    deposed,
                    change,
                    if is_late { Timing::Late } else { Timing::Early },
                );
            }
            // A check's data source comes after every change, so no change can wait for it.
            Action::Read if block.is_some_and(|block| block.check.is_some()) => {
                self.add_apply(address);
            }
            Action::Create | Action::Update | Action::Read => {
                self.add_change(address, change);
            }
            Action::DeleteThenCreate => {
                let create = self.add_change(address, change);
                let destroy = self.add_destroy(address, deposed, change, Timing::Early);
                self.graph.connect(create, destroy);
            }
            Action::CreateThenDelete => {
                let create = self.add_change(address, change);
                let destroy = self.add_destroy(address, deposed, change, Timing::Late);
                self.graph.connect(destroy, create);
            }
        }
    }

    fn add_apply(&mut self, address: &InstanceAddress) -> NodeId {
        let node = self.graph.add(Node::Apply(address.clone()));
        if let Some(declaration) = self.graph.declaration_of(&address.resource) {
            self.graph.connect(node, declaration);
            self.applied.entry(declaration).or_default().entry(address.key.clone()).or_default().push(node);
        }
        node
    }

    /// The node that has been added to apply an instance, if any.
    fn apply_node(&self, address: &InstanceAddress) -> Option<NodeId> {
        let declaration = self.graph.declaration_of(&address.resource)?;
        let with_same_key = self.applied.get(&declaration)?.get(&address.key)?;
        let applies_it =
            |node: &NodeId| matches!(&self.graph.nodes[*node], Node::Apply(other) if other == address);
        with_same_key.iter().copied().find(applies_it)
    }

    fn add_change(&mut self, address: &InstanceAddress, change: &Change) -> NodeId {
        let node = self.add_apply(address);
        let own = self.joins[&address.resource];
        self.graph.connect(node, own.before_change);
        self.graph.connect(own.after_change, node);
        for dependency in self.joins_of_dependencies(address, &change.provider) {
            self.graph.connect(node, dependency.after_early_destroy);
            self.graph.connect(dependency.before_late_destroy, node);
        }
        node
    }

    fn add_destroy(
        &mut self,
        address: &InstanceAddress,
        deposed: &Deposed,
        change: &Change,
        timing: Timing,
    ) -> NodeId {
        let node = self.graph.add(Node::Destroy(address.clone(), deposed.clone()));
        if address.mode() == Mode::Data || change.action == Action::Forget {
            return node;
        }
        let own = self.joins[&address.resource];
        let provider = self.graph.provider(&change.provider);
        self.graph.connect(node, provider);
        self.graph.connect(node, own.before_destroy);
        match timing {
            Timing::Early => self.graph.connect(own.after_early_destroy, node),
            Timing::Late => self.graph.connect(node, own.before_late_destroy),
        }
        if deposed.is_some()
            && let Some(current) = self.apply_node(address)
        {
            self.graph.connect(node, current);
        }
        for dependency in self.joins_of_dependencies(address, &change.provider) {
            self.graph.connect(dependency.before_destroy, node);
            match timing {
                Timing::Early => self.graph.connect(dependency.before_change, node),
                Timing::Late => self.graph.connect(node, dependency.after_change),
            }
        }
        node
    }

    /// Makes what waits for a resource's declaration wait for its instances too.
    fn wait_for_instances(&mut self) {
        let mut after_all_instances = HashMap::new();
        for (declaration, instances) in &self.applied {
            let join = self.graph.add(Node::Join);
            for instance in instances.values().flatten() {
                self.graph.connect(join, *instance);
            }
            after_all_instances.insert(*declaration, join);
        }
        let declared_count = self.plan.inputs.graph.nodes.len();
        for node in 0..declared_count {
            for need in self.graph.needs[node].clone() {
                let Some(instances) = self.applied.get(&need.node) else { continue };
                match instances.get(&need.key) {
                    Some(with_key) if need.key != Key::None => {
                        for instance in with_key {
                            self.graph.connect(node, *instance);
                        }
                    }
                    _ => self.graph.connect(node, after_all_instances[&need.node]),
                }
            }
        }
    }

    /// A check's own data source is read after every change.
    fn put_checks_last(&mut self) {
        let changes = self.graph.select(|node| match node {
            Node::Apply(address) | Node::Destroy(address, _) => address.mode() == Mode::Managed,
            _ => false,
        });
        let after_changes = self.graph.add(Node::Join);
        for change in changes {
            self.graph.connect(after_changes, change);
        }
        for data in self.graph.select(|node| matches!(node, Node::Resource(_, data) if data.check.is_some()))
        {
            self.graph.connect(data, after_changes);
        }
    }
}
