//! The graph of a configuration: a node for each declaration, and an edge for each reference.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use tfacc_hcl::{Expr, Traversal};

use super::relations::Ancestry;
use super::{Graph, Need, Node, NodeId, Relations, TriggerNodes};
use crate::address::reference::{Reference, Subject};
use crate::address::{Mode, Name, ProviderAddress, ResourceAddress};
use crate::config::{
    Check, Condition, Config, ModuleCall, ModuleId, ROOT, Resource, When, argument_references,
};
use crate::provider::Schemas;
use crate::support::Fallible;

pub(crate) fn graph(config: &Config, schemas: &Schemas) -> Fallible<Graph> {
    let mut builder = Builder { graph: Graph::default(), config, schemas, modules: Vec::new() };
    for module in 0..config.modules.len() {
        builder.declare(module);
    }
    // Providers join as resources name them, so the list grows meanwhile.
    let mut node = 0;
    while node < builder.graph.nodes.len() {
        builder.link(node);
        node += 1;
    }
    builder.graph.relations = builder.relations()?;
    Ok(builder.graph)
}

struct Builder<'a> {
    graph: Graph,
    config: &'a Config,
    schemas: &'a Schemas,
    modules: Vec<ModuleNodes>,
}

#[derive(Default)]
struct ModuleNodes {
    /// Comes before all of the module's own nodes.
    start: NodeId,
    /// Comes after them.
    end: NodeId,
    variables: HashMap<Name, NodeId>,
    locals: HashMap<Name, NodeId>,
    outputs: HashMap<Name, NodeId>,
}

fn references_in(conditions: &[Condition]) -> impl Iterator<Item = Traversal> {
    conditions.iter().flat_map(Condition::references)
}

impl Builder<'_> {
    fn declare(&mut self, id: ModuleId) {
        let placed = &self.config.modules[id];
        let start = self.graph.add(Node::Module(id));
        let end = self.graph.add(Node::Join);
        self.graph.connect(end, start);
        if let Some((parent, _)) = &placed.caller {
            self.graph.connect(start, self.modules[*parent].start);
            self.graph.connect(self.modules[*parent].end, end);
        }
        let mut nodes = ModuleNodes { start, end, ..ModuleNodes::default() };
        let module = &placed.module;
        for (name, variable) in &module.variables {
            let node = self.add_within(&nodes, Node::Variable(id, variable.clone()));
            nodes.variables.insert(name.clone(), node);
        }
        for (name, local) in &module.locals {
            let node = self.add_within(&nodes, Node::Local(id, local.clone()));
            nodes.locals.insert(name.clone(), node);
        }
        for resource in module.resources.values() {
            let node = self.add_within(&nodes, Node::Resource(id, resource.clone()));
            self.graph.resources.insert(self.config.address_of(id, resource), node);
            if !resource.action_triggers.is_empty() {
                let planning = self.add_within(&nodes, Node::Triggers(id, resource.clone()));
                let conditions =
                    resource.action_triggers.iter().map(|_| self.graph.add(Node::Join)).collect();
                self.graph.triggers.insert(node, TriggerNodes { planning, conditions });
            }
        }
        for (name, output) in &module.outputs {
            let node = self.add_within(&nodes, Node::Output(id, output.clone()));
            nodes.outputs.insert(name.clone(), node);
        }
        for check in module.checks.values() {
            self.add_within(&nodes, Node::Check(id, check.clone()));
        }
        self.modules.push(nodes);
    }

    fn add_within(&mut self, module: &ModuleNodes, declared: Node) -> NodeId {
        let node = self.graph.add(declared);
        self.graph.connect(node, module.start);
        // Checks come after everything, so nothing may wait for them.
        if !self.graph.nodes[node].belongs_to_check() {
            self.graph.connect(module.end, node);
        }
        node
    }

    /// The node that gives a value to what an expression in the module `id` names.
    fn resolve(&self, id: ModuleId, subject: &Subject) -> Option<Need> {
        let placed = &self.config.modules[id];
        match subject {
            Subject::Variable(name) => self.modules[id].variables.get(name).copied().map(Need::whole),
            Subject::Local(name) => self.modules[id].locals.get(name).copied().map(Need::whole),
            Subject::Resource(name, key) => {
                let address = ResourceAddress { module: placed.path.clone(), name: name.clone() };
                Some(Need { node: *self.graph.resources.get(&address)?, key: key.clone() })
            }
            Subject::Module { call, output, .. } => {
                let child = &self.modules[*placed.children.get(call)?];
                let output = output.as_ref().and_then(|name| child.outputs.get(name));
                Some(Need::whole(*output.unwrap_or(&child.end)))
            }
            Subject::Builtin(..) | Subject::Own => None,
        }
    }

    /// Makes `node` wait for what `uses` name in `module`.
    fn wait_for(&mut self, node: NodeId, module: ModuleId, uses: impl IntoIterator<Item = Traversal>) {
        for reference in Reference::all(uses) {
            if let Some(need) = self.resolve(module, &reference.subject)
                && need.node != node
            {
                self.graph.needs[node].push(need);
            }
        }
    }

    fn link(&mut self, node: NodeId) {
        let config = self.config;
        match self.graph.nodes[node].clone() {
            Node::Module(id) => {
                if let Some((parent, call)) = &config.modules[id].caller {
                    self.wait_for(node, *parent, call.repetition.references());
                    self.wait_for(node, *parent, call.depends_on.clone());
                    self.require_passed_providers(node, *parent, call);
                }
            }
            Node::Variable(id, variable) => {
                self.wait_for(node, id, references_in(&variable.validations));
                if let Some((parent, call)) = &config.modules[id].caller
                    && let Some(argument) = call.body.argument(&variable.name)
                {
                    self.wait_for(node, *parent, argument.references());
                }
            }
            Node::Local(id, local) => self.wait_for(node, id, local.expr.references()),
            Node::Output(id, output) => {
                self.wait_for(node, id, references_in(&output.preconditions));
                self.wait_for(node, id, output.expr.references());
                self.wait_for(node, id, output.depends_on.clone());
            }
            Node::Check(id, check) => self.link_check(node, id, &check),
            Node::Resource(id, resource) => self.link_resource(node, id, &resource),
            Node::Triggers(id, resource) => self.link_triggers(node, id, &resource),
            Node::Provider(address) => self.link_provider(node, &address),
            _ => {}
        }
    }

    /// A call that passes an alias without a block waits for it, and so fails even if nothing uses it.
    fn require_passed_providers(&mut self, node: NodeId, caller: ModuleId, call: &ModuleCall) {
        for passed in call.providers.values() {
            let address = self.config.resolve_provider(caller, &passed.outside);
            if address.alias.is_some() && self.config.provider_block(&address).is_none() {
                let provider = self.graph.provider(&address);
                self.graph.connect(node, provider);
            }
        }
    }

    fn link_check(&mut self, node: NodeId, id: ModuleId, check: &Check) {
        self.wait_for(node, id, references_in(&check.assertions));
        for resource in self.config.modules[id].module.resources.values() {
            if resource.check.as_ref() == Some(&check.name) {
                self.graph.connect(node, self.graph.resources[&self.config.address_of(id, resource)]);
            }
        }
    }

    fn link_resource(&mut self, node: NodeId, id: ModuleId, resource: &Resource) {
        let config = self.config;
        self.wait_for(node, id, self.uses(id, resource));
        let address = config.address_of(id, resource);
        for import in config.root().imports.iter().filter(|import| import.resource == address) {
            self.wait_for(node, ROOT, import.references());
        }
        let provider = self.graph.provider(&config.resolve_provider(id, &resource.provider));
        self.graph.connect(node, provider);
    }

    fn link_triggers(&mut self, node: NodeId, id: ModuleId, resource: &Resource) {
        let mut address = self.config.address_of(id, resource);
        let declaration = self.graph.resources[&address];
        self.graph.connect(node, declaration);
        let conditions = self.graph.triggers[&declaration].conditions.clone();
        for (trigger, condition) in resource.action_triggers.iter().zip(conditions) {
            self.graph.connect(node, condition);
            self.wait_for(condition, id, trigger.condition.iter().flat_map(Expr::references));
            for action in &trigger.actions {
                address.name = action.name.clone();
                if let Some(&action) = self.graph.resources.get(&address) {
                    self.graph.connect(node, action);
                }
            }
        }
    }

    fn link_provider(&mut self, node: NodeId, address: &ProviderAddress) {
        if let Some((id, block)) = self.config.provider_block(address)
            && let Some(catalog) = self.schemas.providers.get(&address.source)
        {
            self.graph.connect(node, self.modules[id].start);
            self.wait_for(node, id, block.body.references(&catalog.schemas.provider.block));
        }
    }

    /// All that a resource's block refers to.
    fn uses(&self, id: ModuleId, resource: &Resource) -> Vec<Traversal> {
        let mut uses = resource.depends_on.clone();
        uses.extend(resource.repetition.references());
        uses.extend(resource.replace_triggered_by.iter().flat_map(Expr::references));
        uses.extend(resource.extent.limit.iter().flat_map(Expr::references));
        uses.extend(resource.extent.include_resource.iter().flat_map(Expr::references));
        uses.extend(references_in(&resource.preconditions));
        uses.extend(references_in(&resource.postconditions));
        let source = self.config.modules[id].module.source_of(&resource.provider.name);
        if let Ok(kind) = self.schemas.kind(&source, &resource.name) {
            uses.extend(resource.body.references(&kind.block));
        }
        let provisioners = &resource.provisioners;
        for provisioner in provisioners.all.iter().filter(|provisioner| provisioner.when == When::Create) {
            if let Some(schema) = self.schemas.provisioners.get(&provisioner.kind) {
                uses.extend(provisioner.body.references(schema));
            }
            for connection in provisioner.connection.iter().chain(&provisioners.connection) {
                uses.extend(argument_references(connection));
            }
        }
        uses
    }

    fn relations(&self) -> Fallible<HashMap<NodeId, Arc<Relations>>> {
        self.graph.order(self.config)?;
        let ancestry = Arc::new(self.ancestry());
        let created_first = ancestry.closure(self.graph.select(Node::asks_for_create_before_destroy));
        let mut all = HashMap::new();
        for (node, declared) in self.graph.nodes.iter().enumerate() {
            let Node::Resource(id, resource) = declared else { continue };
            let needs = ancestry.needs[node].clone();
            let awaited = match resource.name.mode {
                Mode::Managed | Mode::Action | Mode::List => HashSet::new(),
                _ if resource.has_conditions() => ancestry.closure(needs.clone()),
                _ => self.awaited(*id, resource, &ancestry),
            };
            let relations = Relations {
                waits_for: ancestry.addresses(awaited),
                create_before_destroy: created_first.contains(&node),
                ancestry: ancestry.clone(),
                needs,
                dependencies: OnceLock::new(),
            };
            all.insert(node, Arc::new(relations));
        }
        Ok(all)
    }

    fn ancestry(&self) -> Ancestry {
        let mut ancestry = Ancestry::default();
        for (node, declared) in self.graph.nodes.iter().enumerate() {
            let address = match declared {
                Node::Resource(_, resource) if resource.name.mode == Mode::Action => None,
                Node::Resource(id, resource) => Some(self.config.address_of(*id, resource)),
                _ => None,
            };
            ancestry.needs.push(self.graph.needed_by(node).collect());
            ancestry.resources.push(address.map(|address| (address.to_string(), address)));
        }
        ancestry
    }

    /// What `depends_on` names, here and in the calls above, and the managed resources that are referred to
    /// directly. A reference through a local value does not count.
    fn awaited(&self, id: ModuleId, data: &Resource, ancestry: &Ancestry) -> HashSet<NodeId> {
        let mut awaited = HashSet::new();
        let mut add = |module: ModuleId, used: Reference| {
            let Some(Need { node, .. }) = self.resolve(module, &used.subject) else { return };
            if self.graph.nodes[node].is_resource() {
                awaited.insert(node);
            } else {
                awaited.extend(ancestry.closure(vec![node]));
            }
        };
        for used in Reference::all(self.uses(id, data)) {
            if matches!(&used.subject, Subject::Resource(name, _) if name.mode == Mode::Managed) {
                add(id, used);
            }
        }
        for used in Reference::all(data.depends_on.clone()) {
            add(id, used);
        }
        for (parent, call) in self.config.callers(id) {
            for used in Reference::all(call.depends_on.clone()) {
                add(*parent, used);
            }
        }
        awaited
    }
}
