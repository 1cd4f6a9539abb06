//! The order of work: which step waits for which.

mod declarations;

use std::collections::HashMap;
use std::sync::Arc;

use tfacc_value::Diagnostic;

use crate::address::{InstanceAddress, Key, ProviderAddress, ResourceAddress};
use crate::config::{Check, Config, Local, ModuleId, Output, Resource, Variable};
use crate::state::Deposed;
use crate::support::Fallible;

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
    Provider(ProviderAddress),
    /// Plans the end of all that the state holds under this address of the configuration.
    Orphans(ResourceAddress),
    /// Creates, updates or reads one instance.
    Apply(InstanceAddress),
    Destroy(InstanceAddress, Deposed),
    /// Does nothing. Many nodes wait for many others through it, with few edges.
    Join,
}

/// What a resource's place among the others means for it.
#[derive(Debug, Default)]
pub(crate) struct Relations {
    /// All the resources that it depends on, directly or not.
    pub dependencies: Arc<[ResourceAddress]>,
    /// For a data source, the resources whose pending changes put its reading off.
    pub waits_for: Vec<ResourceAddress>,
    /// Set on the resource itself, or on one that depends on it.
    pub create_before_destroy: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// What each node waits for. A key narrows a resource to one instance.
    pub needs: Vec<Vec<(NodeId, Key)>>,
    providers: HashMap<ProviderAddress, NodeId>,
    pub resources: HashMap<ResourceAddress, (NodeId, Arc<Relations>)>,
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
            self.ready.extend((self.waiting_for[follower] == 0).then_some(follower));
        }
    }
}

impl Graph {
    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.needs.push(Vec::new());
        self.nodes.len() - 1
    }

    pub fn connect(&mut self, node: NodeId, needed: NodeId) {
        self.needs[node].push((needed, Key::None));
    }

    pub fn provider(&mut self, address: &ProviderAddress) -> NodeId {
        self.providers.get(address).copied().unwrap_or_else(|| {
            let node = self.add(Node::Provider(address.clone()));
            self.providers.insert(address.clone(), node);
            node
        })
    }

    pub fn select(&self, chosen: impl Fn(&Node) -> bool) -> Vec<NodeId> {
        (0..self.nodes.len()).filter(|&id| chosen(&self.nodes[id])).collect()
    }

    /// Makes resources and data sources wait for nothing, for a walk that takes their values from the state.
    pub fn freeze_resources(&mut self) {
        for (_, (node, _)) in
            self.resources.iter().filter(|(address, _)| address.name.mode != crate::address::Mode::Ephemeral)
        {
            self.needs[*node].clear();
            self.nodes[*node] = Node::Join;
        }
    }

    /// `roots`, and all that they wait for.
    pub fn closure(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let (mut seen, mut found) = (std::collections::HashSet::new(), Vec::new());
        let mut next: Vec<_> = roots.into_iter().collect();
        while let Some(node) = next.pop() {
            if seen.insert(node) {
                found.push(node);
                next.extend(self.needs[node].iter().map(|(needed, _)| needed));
            }
        }
        found.sort_unstable();
        found
    }

    /// The root's outputs that use resources, and only those that `roots` include.
    pub fn outputs_within(&self, roots: &[NodeId]) -> Vec<NodeId> {
        let (included, mut outputs) =
            (self.closure(roots.iter().copied()), self.select(|node| matches!(node, Node::Output(0, _))));
        outputs.retain(|output| {
            let mut resources = self.closure([*output]);
            resources.retain(|node| matches!(self.nodes[*node], Node::Resource(..) | Node::Apply(_)));
            !resources.is_empty() && resources.iter().all(|node| included.binary_search(node).is_ok())
        });
        outputs
    }

    pub fn schedule(&self, roots: impl IntoIterator<Item = NodeId>) -> Schedule {
        let count = self.nodes.len();
        let mut schedule =
            Schedule { ready: Vec::new(), waiting_for: vec![0; count], followers: vec![Vec::new(); count] };
        for node in self.closure(roots) {
            schedule.waiting_for[node] = self.needs[node].len();
            schedule.ready.extend(self.needs[node].is_empty().then_some(node));
            self.needs[node].iter().for_each(|(needed, _)| schedule.followers[*needed].push(node));
        }
        schedule.ready.reverse();
        schedule
    }

    /// Every node, each after those that it waits for.
    pub fn order(&self, config: &Config) -> Fallible<Vec<NodeId>> {
        let (mut schedule, mut order) = (self.schedule(0..self.nodes.len()), Vec::new());
        while let Some(node) = schedule.ready.pop() {
            order.push(node);
            schedule.finish(node);
        }
        let stuck = |node: &NodeId| schedule.waiting_for[*node] > 0;
        let (mut next, mut trail, mut visited) =
            ((0..self.nodes.len()).find(stuck), Vec::new(), HashMap::new());
        while let Some(node) = next {
            if let Some(start) = visited.insert(node, trail.len()) {
                let mut names: Vec<_> =
                    trail[start..].iter().filter_map(|node| self.describe(*node, config)).collect();
                names.sort();
                names.dedup();
                return Err(Diagnostic::error(
                    format!("Cycle: {}", names.join(", ")),
                    "Each of these waits for another of them.",
                )
                .into());
            }
            trail.push(node);
            next = self.needs[node].iter().map(|(needed, _)| *needed).find(stuck);
        }
        Ok(order)
    }

    fn describe(&self, node: NodeId, config: &Config) -> Option<String> {
        let within = |module: &ModuleId, word: &str, name: &dyn std::fmt::Display| {
            config.modules[*module].path.qualify(format_args!("{word}{name}"))
        };
        Some(match &self.nodes[node] {
            Node::Module(module) => config.modules[*module].path.to_string(),
            Node::Variable(module, variable) => within(module, "var.", &variable.name),
            Node::Local(module, local) => within(module, "local.", &local.name),
            Node::Output(module, output) => within(module, "output.", &output.name),
            Node::Check(module, check) => within(module, "check.", &check.name),
            Node::Resource(module, resource) => within(module, "", &resource.name),
            Node::Provider(address) => address.to_string(),
            Node::Orphans(address) => address.to_string(),
            Node::Apply(address) => address.to_string(),
            Node::Destroy(address, _) => format!("{address} (destroy)"),
            Node::Join => return None,
        })
    }
}
