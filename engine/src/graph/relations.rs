//! What a resource's place among the others means for it.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use super::NodeId;
use crate::address::ResourceAddress;

/// The edges of a configuration's graph, as they were before any walk changed its copy.
#[derive(Debug, Default)]
pub(super) struct Ancestry {
    /// By node.
    pub needs: Vec<Vec<NodeId>>,
    /// By node: for a resource, its address in the configuration, also as text.
    pub resources: Vec<Option<(String, ResourceAddress)>>,
}

impl Ancestry {
    /// `nodes`, and all that they wait for.
    pub fn closure(&self, mut nodes: Vec<NodeId>) -> HashSet<NodeId> {
        let mut seen = HashSet::new();
        while let Some(node) = nodes.pop() {
            if seen.insert(node) {
                nodes.extend(&self.needs[node]);
            }
        }
        seen
    }

    /// The resources among `nodes`, in the order in which a state lists dependencies.
    pub fn addresses(&self, nodes: HashSet<NodeId>) -> Vec<ResourceAddress> {
        let mut found: Vec<_> = nodes.into_iter().filter_map(|node| self.resources[node].as_ref()).collect();
        found.sort_by_key(|(text, _)| text);
        found.into_iter().map(|(_, address)| address.clone()).collect()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Relations {
    /// For a data source, the resources whose pending changes put its reading off.
    pub waits_for: Vec<ResourceAddress>,
    /// Set on the resource itself, or on one that depends on it.
    pub create_before_destroy: bool,
    pub(super) ancestry: Arc<Ancestry>,
    /// What the resource waits for directly.
    pub(super) needs: Vec<NodeId>,
    pub(super) dependencies: OnceLock<Arc<[ResourceAddress]>>,
}

impl Relations {
    /// All the resources that it depends on, directly or not. A chain has quadratically many in all, so
    /// they are found only when an object is stored.
    pub fn dependencies(&self) -> &Arc<[ResourceAddress]> {
        self.dependencies
            .get_or_init(|| self.ancestry.addresses(self.ancestry.closure(self.needs.clone())).into())
    }
}
