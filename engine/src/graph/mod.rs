//! The order of work: which step waits for which.

pub(crate) mod declarations;
mod relations;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

pub(crate) use self::relations::Relations;
use crate::address::{InstanceAddress, Key, Mode, ProviderAddress, ResourceAddress};
use crate::config::{Check, Config, Local, ModuleId, Output, ROOT, Resource, Variable};
use crate::state::Deposed;
use crate::support::{Fallible, fail};

pub(crate) type NodeId = usize;

/// A declaration's node stands for all its instances, in all instances of its module.
#[derive(Clone, Debug)]
pub(crate) enum Node {
    /// Decides which instances a module has.
    Module(ModuleId),
    Variable(ModuleId, Arc<Variable>),
    Local(ModuleId, Arc<Local>),
    Output(ModuleId, Arc<Output>),
    Check(ModuleId, Arc<Check>),
    Resource(ModuleId, Arc<Resource>),
    /// Plans the actions that the resource's changes invoke.
    Triggers(ModuleId, Arc<Resource>),
    Provider(ProviderAddress),
    /// Plans the end of all that the state holds under this address of the configuration.
    Orphans(ResourceAddress),
    /// Creates, updates or reads one instance.
    Apply(InstanceAddress),
    Destroy(InstanceAddress, Deposed),
    /// Invokes an action, which is at this position among the plan's invocations.
    Invoke(InstanceAddress, usize),
    /// Does nothing. Many nodes wait for many others through it, with few edges.
    Join,
}

impl Node {
    fn is_resource(&self) -> bool {
        matches!(self, Self::Resource(..))
    }

    fn asks_for_create_before_destroy(&self) -> bool {
        matches!(self, Self::Resource(_, resource) if resource.create_before_destroy)
    }

    /// Whether the node is a `check` block, or the data source inside one.
    fn belongs_to_check(&self) -> bool {
        match self {
            Self::Resource(_, resource) => resource.check.is_some(),
            _ => matches!(self, Self::Check(..)),
        }
    }

    /// The node's name in an error. A join has none.
    fn describe(&self, config: &Config) -> Option<String> {
        let qualified = |module: &ModuleId, prefix: &str, name: &dyn Display| {
            config.modules[*module].path.qualify(format_args!("{prefix}{name}"))
        };
        Some(match self {
            Self::Module(module) => config.modules[*module].path.to_string(),
            Self::Variable(module, variable) => qualified(module, "var.", &variable.name),
            Self::Local(module, local) => qualified(module, "local.", &local.name),
            Self::Output(module, output) => qualified(module, "output.", &output.name),
            Self::Check(module, check) => qualified(module, "check.", &check.name),
            Self::Resource(module, resource) | Self::Triggers(module, resource) => {
                qualified(module, "", &resource.name)
            }
            Self::Provider(address) => address.to_string(),
            Self::Orphans(address) => address.to_string(),
            Self::Apply(address) | Self::Invoke(address, _) => address.to_string(),
            Self::Destroy(address, _) => format!("{address} (destroy)"),
            Self::Join => return None,
        })
    }
}

/// What a node waits for.
#[derive(Clone, Debug)]
pub(crate) struct Need {
    pub node: NodeId,
    /// A key narrows a resource to one instance.
    pub key: Key,
}

impl Need {
    fn whole(node: NodeId) -> Self {
        Self { node, key: Key::None }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// By node.
    pub needs: Vec<Vec<Need>>,
    /// The node of each declared resource.
    pub resources: HashMap<ResourceAddress, NodeId>,
    /// By the node of a resource that has `action_trigger` blocks.
    pub triggers: HashMap<NodeId, TriggerNodes>,
    providers: HashMap<ProviderAddress, NodeId>,
    relations: HashMap<NodeId, Arc<Relations>>,
}

#[derive(Clone, Debug)]
pub(crate) struct TriggerNodes {
    pub planning: NodeId,
    /// For each block, a join that waits for what its condition refers to.
    pub conditions: Vec<NodeId>,
}

/// The nodes to run, as the counts and lists that a walk needs.
pub(crate) struct Schedule {
    pub ready: Vec<NodeId>,
    waiting_for: Vec<usize>,
    followers: Vec<Vec<NodeId>>,
}

impl Schedule {
    /// Notes that a node has succeeded, which may make others ready.
    pub fn finish(&mut self, node: NodeId) {
        for &follower in self.followers[node].iter().rev() {
            self.waiting_for[follower] -= 1;
            if self.waiting_for[follower] == 0 {
                self.ready.push(follower);
            }
        }
    }
}

impl Graph {
    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.needs.push(Vec::new());
        self.nodes.len() - 1
    }

    /// Makes `node` wait for `needed`.
    pub fn connect(&mut self, node: NodeId, needed: NodeId) {
        self.needs[node].push(Need::whole(needed));
    }

    /// The node of a provider configuration, which is added if there is none.
    pub fn provider(&mut self, address: &ProviderAddress) -> NodeId {
        if let Some(&node) = self.providers.get(address) {
            return node;
        }
        let node = self.add(Node::Provider(address.clone()));
        self.providers.insert(address.clone(), node);
        node
    }

    /// The node that declares a resource of any module instance.
    pub fn declaration_of(&self, resource: &ResourceAddress) -> Option<NodeId> {
        self.resources.get(&resource.in_config()).copied()
    }

    pub fn relations_of(&self, resource: &ResourceAddress) -> Option<&Arc<Relations>> {
        self.relations.get(&self.declaration_of(resource)?)
    }

    pub fn select(&self, chosen: impl Fn(&Node) -> bool) -> Vec<NodeId> {
        (0..self.nodes.len()).filter(|&id| chosen(&self.nodes[id])).collect()
    }

    /// The roots of a walk over everything. A provider takes part only if something needs it.
    pub fn all_but_providers(&self) -> Vec<NodeId> {
        self.select(|node| !matches!(node, Node::Provider(_)))
    }

    /// A copy in which resources and data sources do nothing and wait for nothing, for a walk that takes their
    /// values from the state.
    pub fn with_frozen_resources(&self) -> Self {
        let mut frozen = self.clone();
        for (address, &node) in &self.resources {
            if address.name.mode != Mode::Ephemeral {
                frozen.needs[node].clear();
                frozen.nodes[node] = Node::Join;
            }
        }
        for triggers in self.triggers.values() {
            frozen.needs[triggers.planning].clear();
            frozen.nodes[triggers.planning] = Node::Join;
        }
        frozen
    }

    /// Gives a frozen node the work and the needs that it has in `original`.
    pub fn thaw(&mut self, original: &Self, node: NodeId) {
        self.nodes[node] = original.nodes[node].clone();
        self.needs[node] = original.needs[node].clone();
    }

    /// The nodes that plan the actions of `roots`, and of the resources that those wait for.
    pub fn triggers_within(&self, roots: &[NodeId]) -> Vec<NodeId> {
        let included = self.closure(roots.iter().copied());
        included.iter().filter_map(|node| Some(self.triggers.get(node)?.planning)).collect()
    }

    fn needed_by(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.needs[node].iter().map(|need| need.node)
    }

    /// `roots` and all that they wait for, in ascending order.
    fn closure(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let mut seen = HashSet::new();
        let mut next: Vec<_> = roots.into_iter().collect();
        while let Some(node) = next.pop() {
            if seen.insert(node) {
                next.extend(self.needed_by(node));
            }
        }
        let mut found: Vec<_> = seen.into_iter().collect();
        found.sort_unstable();
        found
    }

    /// The root's outputs that use resources, and only those that `roots` include.
    pub fn outputs_within(&self, roots: &[NodeId]) -> Vec<NodeId> {
        let included = self.closure(roots.iter().copied());
        let mut outputs = self.select(|node| matches!(node, Node::Output(ROOT, _)));
        outputs.retain(|output| {
            let mut resources = self.closure([*output]);
            resources.retain(|node| matches!(self.nodes[*node], Node::Resource(..) | Node::Apply(_)));
            !resources.is_empty() && resources.iter().all(|node| included.binary_search(node).is_ok())
        });
        outputs
    }

    /// In the graph of an apply, the instances that a resource with `create_before_destroy` waits for through its
    /// references. A plan goes by whole resources, but Terraform stores the flag by this finer rule.
    pub fn instances_created_first(&self) -> HashSet<InstanceAddress> {
        let mut next = self.select(Node::asks_for_create_before_destroy);
        let mut seen = HashSet::new();
        let mut found = HashSet::new();
        while let Some(node) = next.pop() {
            if !seen.insert(node) {
                continue;
            }
            if let Node::Apply(address) = &self.nodes[node] {
                found.insert(address.clone());
            } else {
                next.extend(self.needed_by(node));
            }
        }
        found
    }

    pub fn schedule(&self, roots: impl IntoIterator<Item = NodeId>) -> Schedule {
        let count = self.nodes.len();
        let mut schedule =
            Schedule { ready: Vec::new(), waiting_for: vec![0; count], followers: vec![Vec::new(); count] };
        for node in self.closure(roots) {
            schedule.waiting_for[node] = self.needs[node].len();
            if self.needs[node].is_empty() {
                schedule.ready.push(node);
            }
            for needed in self.needed_by(node) {
                schedule.followers[needed].push(node);
            }
        }
        schedule.ready.reverse();
        schedule
    }

    /// Every node, each after those that it waits for. Fails if there is a cycle.
    pub fn order(&self, config: &Config) -> Fallible<Vec<NodeId>> {
        let mut schedule = self.schedule(0..self.nodes.len());
        let mut order = Vec::new();
        while let Some(node) = schedule.ready.pop() {
            order.push(node);
            schedule.finish(node);
        }
        let Some(cycle) = self.find_cycle(&schedule) else { return Ok(order) };
        let mut names: Vec<_> = cycle.iter().filter_map(|node| self.nodes[*node].describe(config)).collect();
        names.sort();
        names.dedup();
        fail(format!("Cycle: {}", names.join(", ")), "")
    }

    /// Follows the nodes that a finished schedule has left waiting, until one comes up again.
    fn find_cycle(&self, finished: &Schedule) -> Option<Vec<NodeId>> {
        let is_stuck = |node: &NodeId| finished.waiting_for[*node] > 0;
        let mut node = (0..self.nodes.len()).find(is_stuck)?;
        let mut trail = Vec::new();
        let mut positions = HashMap::new();
        loop {
            if let Some(start) = positions.insert(node, trail.len()) {
                return Some(trail.split_off(start));
            }
            trail.push(node);
            node = self.needed_by(node).find(is_stuck)?;
        }
    }
}
