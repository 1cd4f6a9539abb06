//! The graph of a configuration: a node for each declaration, and an edge for each reference.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tfacc_hcl::{Body, Expr, Traversal};

use super::{Graph, Node, NodeId, Relations};
use crate::address::reference::{Reference, Subject};
use crate::address::{Key, Mode, Name, ResourceAddress};
use crate::config::{Condition, Config, ModuleId, Resource};
use crate::provider::Schemas;
use crate::support::Fallible;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sort {
    Variable,
    Local,
    Output,
}

struct Builder<'a> {
    graph: Graph,
    config: &'a Config,
    schemas: &'a Schemas,
    named: HashMap<(ModuleId, Sort, Name), NodeId>,
    /// For each module, the nodes before and after all of its own.
    bounds: Vec<(NodeId, NodeId)>,
}

impl Graph {
    pub fn of(config: &Config, schemas: &Schemas) -> Fallible<Self> {
        let mut builder =
            Builder { graph: Self::default(), config, schemas, named: HashMap::new(), bounds: Vec::new() };
        (0..config.modules.len()).for_each(|module| builder.declare(module));
        // Providers join as resources name them, so the list grows meanwhile.
        let mut node = 0;
        while node < builder.graph.nodes.len() {
            builder.link(node);
            node += 1;
        }
        builder.relate()?;
        Ok(builder.graph)
    }
}

fn conditions<'a>(conditions: impl IntoIterator<Item = &'a Condition>) -> impl Iterator<Item = Traversal> {
    conditions.into_iter().flat_map(Condition::references)
}

fn arguments(body: &Body) -> Vec<Traversal> {
    body.attributes(&mut Vec::new()).iter().flat_map(|attribute| attribute.expr.references()).collect()
}

impl Builder<'_> {
    fn address(&self, module: ModuleId, resource: &Resource) -> ResourceAddress {
        ResourceAddress { module: self.config.modules[module].path.clone(), name: resource.name.clone() }
    }

    fn declare(&mut self, id: ModuleId) {
        let placed = &self.config.modules[id];
        let (start, end) = (self.graph.add(Node::Module(id)), self.graph.add(Node::Join));
        self.bounds.push((start, end));
        self.graph.connect(end, start);
        if let Some((parent, _)) = &placed.caller {
            self.graph.connect(start, self.bounds[*parent].0);
            self.graph.connect(self.bounds[*parent].1, end);
        }
        let module = &placed.module;
        let variables = module.variables.values().map(|variable| Node::Variable(id, variable.clone()));
        let locals = module.locals.values().map(|local| Node::Local(id, local.clone()));
        let resources = module.resources.values().map(|resource| Node::Resource(id, resource.clone()));
        let outputs = module.outputs.values().map(|output| Node::Output(id, output.clone()));
        let checks = module.checks.values().map(|check| Node::Check(id, check.clone()));
        for declared in variables.chain(locals).chain(resources).chain(outputs).chain(checks) {
            let node = self.graph.add(declared.clone());
            self.graph.connect(node, start);
            match &declared {
                Node::Variable(_, variable) => {
                    _ = self.named.insert((id, Sort::Variable, variable.name.clone()), node)
                }
                Node::Local(_, local) => _ = self.named.insert((id, Sort::Local, local.name.clone()), node),
                Node::Output(_, output) => {
                    _ = self.named.insert((id, Sort::Output, output.name.clone()), node)
                }
                Node::Resource(_, resource) => {
                    drop(self.graph.resources.insert(self.address(id, resource), (node, Arc::default())))
                }
                _ => {}
            }
            // Checks come after everything, so nothing may wait for them.
            if !matches!(&declared, Node::Check(..))
                && !matches!(&declared, Node::Resource(_, resource) if resource.check.is_some())
            {
                self.graph.connect(end, node);
            }
        }
    }

    fn resolve(&self, id: ModuleId, subject: &Subject) -> Option<(NodeId, Key)> {
        let named = |module, sort, name: &Name| {
            self.named.get(&(module, sort, name.clone())).map(|node| (*node, Key::None))
        };
        let placed = &self.config.modules[id];
        match subject {
            Subject::Variable(name) => named(id, Sort::Variable, name),
            Subject::Local(name) => named(id, Sort::Local, name),
            Subject::Resource(name, key) => {
                let address = ResourceAddress { module: placed.path.clone(), name: name.clone() };
                Some((self.graph.resources.get(&address)?.0, key.clone()))
            }
            Subject::Module { call, output, .. } => {
                let child = *placed.children.get(call)?;
                output
                    .as_ref()
                    .and_then(|name| named(child, Sort::Output, name))
                    .or(Some((self.bounds[child].1, Key::None)))
            }
            Subject::Builtin(..) | Subject::Own => None,
        }
    }

    fn refer(&mut self, node: NodeId, module: ModuleId, uses: impl IntoIterator<Item = Traversal>) {
        let needed: Vec<_> =
            Reference::all(uses).filter_map(|reference| self.resolve(module, &reference.subject)).collect();
        self.graph.needs[node].extend(needed.into_iter().filter(|(needed, _)| *needed != node));
    }

    fn link(&mut self, node: NodeId) {
        let config = self.config;
        match self.graph.nodes[node].clone() {
            Node::Module(id) => {
                if let Some((parent, call)) = &config.modules[id].caller {
                    self.refer(
                        node,
                        *parent,
                        call.repetition
                            .expr()
                            .into_iter()
                            .flat_map(Expr::references)
                            .chain(call.depends_on.clone()),
                    );
                }
            }
            Node::Variable(id, variable) => {
                self.refer(node, id, conditions(&variable.validations));
                if let Some((parent, call)) = &config.modules[id].caller {
                    self.refer(
                        node,
                        *parent,
                        call.argument(&variable.name).iter().flat_map(Expr::references),
                    );
                }
            }
            Node::Local(id, local) => self.refer(node, id, local.expr.references()),
            Node::Output(id, output) => {
                self.refer(
                    node,
                    id,
                    conditions(&output.preconditions)
                        .chain(output.expr.references())
                        .chain(output.depends_on.clone()),
                );
            }
            Node::Check(id, check) => {
                self.refer(node, id, conditions(&check.assertions));
                for data in config.modules[id]
                    .module
                    .resources
                    .values()
                    .filter(|data| data.check.as_ref() == Some(&check.name))
                {
                    self.graph.connect(node, self.graph.resources[&self.address(id, data)].0);
                }
            }
            Node::Resource(id, resource) => {
                self.refer(node, id, self.uses(id, &resource));
                let address = self.address(id, &resource);
                for import in config.root().imports.iter().filter(|import| import.resource == address) {
                    self.refer(node, 0, import.expressions().iter().flat_map(Expr::references));
                }
                let provider = self.graph.provider(&config.resolve_provider(id, &resource.provider));
                self.graph.connect(node, provider);
            }
            Node::Provider(address) => {
                if let Some(((id, block), catalog)) =
                    config.provider_block(&address).zip(self.schemas.providers.get(&address.source))
                {
                    self.graph.connect(node, self.bounds[id].0);
                    self.refer(node, id, block.body.references(&catalog.schemas.provider.block));
                }
            }
            _ => {}
        }
    }

    fn uses(&self, id: ModuleId, resource: &Resource) -> Vec<Traversal> {
        let mut uses = resource.depends_on.clone();
        uses.extend(
            resource
                .repetition
                .expr()
                .into_iter()
                .chain(&resource.replace_triggered_by)
                .flat_map(Expr::references),
        );
        uses.extend(conditions(resource.conditions()));
        let source = self.config.modules[id].module.source_of(&resource.provider.name);
        uses.extend(
            self.schemas
                .kind(&source, &resource.name)
                .iter()
                .flat_map(|kind| resource.body.references(&kind.block)),
        );
        for provisioner in resource.provisioners.all.iter().filter(|provisioner| !provisioner.on_destroy) {
            uses.extend(
                self.schemas
                    .provisioners
                    .get(&provisioner.kind)
                    .into_iter()
                    .flat_map(|schema| provisioner.body.references(schema)),
            );
            uses.extend(
                provisioner
                    .connection
                    .iter()
                    .chain(&resource.provisioners.connection)
                    .flat_map(|body| arguments(body)),
            );
        }
        uses
    }

    fn relate(&mut self) -> Fallible {
        let graph = &self.graph;
        let resource_at = |node: NodeId| {
            if let Node::Resource(id, resource) = &graph.nodes[node] { Some((*id, resource)) } else { None }
        };
        let addresses = |nodes: &BTreeSet<NodeId>| {
            let mut found: Vec<_> = nodes
                .iter()
                .filter_map(|node| resource_at(*node))
                .map(|(id, resource)| self.address(id, resource))
                .collect();
            found.sort_by_cached_key(ToString::to_string);
            found
        };
        let mut above = vec![BTreeSet::new(); graph.nodes.len()];
        for node in graph.order(self.config)? {
            let direct: BTreeSet<_> = graph.needs[node].iter().map(|(needed, _)| *needed).collect();
            above[node] = direct
                .iter()
                .flat_map(|needed| above[*needed].iter().chain(resource_at(*needed).map(|_| needed)))
                .copied()
                .collect();
        }
        let eager = graph
            .select(|node| matches!(node, Node::Resource(_, resource) if resource.create_before_destroy));
        let eager: BTreeSet<_> =
            eager.iter().flat_map(|node| above[*node].iter().chain([node])).copied().collect();
        let related = graph.resources.iter().filter_map(|(address, &(node, _))| {
            let (id, resource) = resource_at(node)?;
            let waits_for = match resource.name.mode {
                Mode::Managed => Vec::new(),
                _ if resource.conditions().next().is_some() => addresses(&above[node]),
                _ => addresses(&self.awaited(id, resource, &above)),
            };
            let relations = Relations {
                dependencies: addresses(&above[node]).into(),
                waits_for,
                create_before_destroy: eager.contains(&node),
            };
            Some((address.clone(), (node, Arc::new(relations))))
        });
        self.graph.resources = related.collect();
        Ok(())
    }

    /// What `depends_on` names, here and in the calls above, and the managed resources that are referred to
    /// directly. A reference through a local value does not count.
    fn awaited(&self, id: ModuleId, data: &Resource, above: &[BTreeSet<NodeId>]) -> BTreeSet<NodeId> {
        let direct = Reference::all(self.uses(id, data))
            .filter(|used| matches!(&used.subject, Subject::Resource(name, _) if name.mode == Mode::Managed));
        let own = direct.chain(Reference::all(data.depends_on.clone())).map(|used| (id, used));
        let inherited = self
            .config
            .callers(id)
            .flat_map(|(parent, call)| Reference::all(call.depends_on.clone()).map(|used| (*parent, used)));
        let mut awaited = BTreeSet::new();
        for (node, _) in own.chain(inherited).filter_map(|(module, used)| self.resolve(module, &used.subject))
        {
            match self.graph.nodes[node] {
                Node::Resource(..) => drop(awaited.insert(node)),
                _ => awaited.extend(&above[node]),
            }
        }
        awaited
    }
}
