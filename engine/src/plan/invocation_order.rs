//! Where the actions stand in the graph of an apply.
//!
//! Those that come before a change come before the changes to all instances of its resource, and likewise after.

use std::collections::{BTreeMap, HashMap};

use super::{Invocation, Plan};
use crate::address::ResourceAddress;
use crate::graph::{Graph, Node, NodeId};

/// The invocations on one side of a resource's changes, by their block and their position in it.
type Turns = BTreeMap<(usize, usize), Vec<NodeId>>;

pub(super) fn add_all(graph: &mut Graph, plan: &Plan) {
    let mut by_resource = BTreeMap::<_, Turns>::new();
    for (index, invocation) in plan.invocations.iter().enumerate() {
        let node = add(graph, plan, index, invocation);
        if let Some(trigger) = &invocation.trigger {
            let turns =
                by_resource.entry((trigger.resource.resource.in_config(), trigger.moment.is_before()));
            turns.or_default().entry((trigger.block, trigger.position)).or_default().push(node);
        }
    }
    if by_resource.is_empty() {
        return;
    }
    let changes = changes_in_config(graph);
    for ((resource, is_before), turns) in by_resource {
        let changes = changes.get(&resource).into_iter().flatten();
        let (first, last) = chain(graph, turns);
        for &change in changes {
            if is_before { graph.connect(change, last) } else { graph.connect(first, change) }
        }
    }
}

fn add(graph: &mut Graph, plan: &Plan, index: usize, invocation: &Invocation) -> NodeId {
    let declared = &plan.inputs.graph;
    let node = graph.add(Node::Invoke(invocation.action.clone(), index));
    if let Some(action) = declared.declaration_of(&invocation.action.resource) {
        if invocation.trigger.is_none() {
            graph.thaw(declared, action);
        }
        graph.connect(node, action);
    }
    if let Some(trigger) = &invocation.trigger
        && let Some(resource) = declared.declaration_of(&trigger.resource.resource)
    {
        graph.connect(node, declared.triggers[&resource].conditions[trigger.block]);
        // The condition may use the `count` or `each` of the instance, which the declaration decides.
        if !trigger.moment.is_before() {
            graph.connect(node, resource);
        }
    }
    node
}

/// The nodes that change the instances of each resource of the configuration.
fn changes_in_config(graph: &Graph) -> HashMap<ResourceAddress, Vec<NodeId>> {
    let mut changes = HashMap::<_, Vec<_>>::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        if let Node::Apply(address) | Node::Destroy(address, _) = node {
            changes.entry(address.resource.in_config()).or_default().push(id);
        }
    }
    changes
}

/// Makes each turn wait for the one before. Gives a join before them all, and one after.
fn chain(graph: &mut Graph, turns: Turns) -> (NodeId, NodeId) {
    let first = graph.add(Node::Join);
    let mut last = first;
    for nodes in turns.into_values() {
        let end = graph.add(Node::Join);
        for node in nodes {
            graph.connect(node, last);
            graph.connect(end, node);
        }
        last = end;
    }
    (first, last)
}
