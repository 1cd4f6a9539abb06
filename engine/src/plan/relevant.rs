//! The attributes that may have led to a plan's changes, found by following references back.

use std::collections::{BTreeSet, HashSet};

use tfacc_hcl::{Body, Selector, Traversal};
use tfacc_value::{Block, Nesting, Path, Step, Type};

use super::{Action, Inputs, Plan};
use crate::address::reference::{Reference, Subject};
use crate::address::{InstanceAddress, ModulePath, Name, ResourceAddress};

/// Each with the path of its attribute, which is empty for a whole object.
pub(crate) fn attributes(plan: &Plan) -> BTreeSet<(InstanceAddress, Path)> {
    let mut search =
        Search { inputs: &plan.inputs, pending: Vec::new(), seen: HashSet::new(), found: BTreeSet::new() };
    let changing = plan.changes.iter().filter(|(_, change)| change.action != Action::NoOp);
    for resource in changing.map(|((address, _), _)| &address.resource).collect::<HashSet<_>>() {
        search.enter_resource(resource, &[]);
    }
    for (name, _) in plan.outputs.iter().filter(|(_, change)| change.action != Action::NoOp) {
        search.enter_outputs(&ModulePath::default(), Some(name));
    }
    // No state holds these, so for Terraform each is new in every plan.
    for (module, name) in &plan.inner_outputs {
        search.enter_outputs(module, Some(name));
    }
    while let Some((module, reference)) = search.pending.pop() {
        search.follow(&module, &reference);
    }
    search.found
}

struct Search<'a> {
    inputs: &'a Inputs,
    pending: Vec<(ModulePath, Reference)>,
    /// Each reference that has been pending, as text.
    seen: HashSet<(ModulePath, String)>,
    found: BTreeSet<(InstanceAddress, Path)>,
}

impl Search<'_> {
    fn add(&mut self, module: &ModulePath, uses: Vec<Traversal>) {
        for used in uses {
            if self.seen.insert((module.clone(), used.to_string()))
                && let Ok(reference) = Reference::parse(&used)
            {
                self.pending.push((module.clone(), reference));
            }
        }
    }

    fn follow(&mut self, path: &ModulePath, reference: &Reference) -> Option<()> {
        let config = &self.inputs.config;
        let placed = &config.modules[config.find(path)?];
        match &reference.subject {
            Subject::Variable(name) => {
                let (_, call) = placed.caller.as_ref()?;
                self.add(&path.parent(), call.body.argument(name)?.references());
            }
            Subject::Local(name) => self.add(path, placed.module.locals.get(name)?.expr.references()),
            Subject::Module { call, key, output } => {
                self.enter_outputs(&path.child(call, key.clone()), output.as_ref());
            }
            Subject::Resource(name, key) => {
                let resource = ResourceAddress { module: path.clone(), name: name.clone() };
                let attribute = self.enter_resource(&resource, &reference.rest)?;
                self.found.insert((resource.instance(key.clone()), attribute));
            }
            Subject::Builtin(..) | Subject::Own => {}
        }
        Some(())
    }

    /// Without a name, it enters all.
    fn enter_outputs(&mut self, path: &ModulePath, name: Option<&Name>) {
        let config = &self.inputs.config;
        let Some(module) = config.find(path) else { return };
        let outputs = &config.modules[module].module.outputs;
        let chosen: Vec<_> = match name {
            Some(name) => outputs.get(name).into_iter().collect(),
            None => outputs.values().collect(),
        };
        for output in chosen {
            self.add(path, output.expr.references());
        }
    }

    /// Follows what sets the part at `steps`. Gives as much of that path as the schema knows.
    fn enter_resource(&mut self, address: &ResourceAddress, steps: &[Selector]) -> Option<Path> {
        let Inputs { config, schemas, .. } = self.inputs;
        let (_, resource) = config.resource(address)?;
        let kind = schemas.kind(&config.provider_of(address)?.source, &address.name).ok()?;
        let mut uses = uses_at(&resource.body, &kind.block, steps);
        if uses.iter().any(|used| matches!(&*used.root, "count" | "each")) {
            uses.extend(resource.repetition.references());
        }
        self.add(&address.module, uses);
        Some(path_within(&kind.ty, steps))
    }
}

fn uses_at(body: &Body, schema: &Block, steps: &[Selector]) -> Vec<Traversal> {
    let Some((Step::Attribute(name) | Step::Key(name), rest)) =
        steps.split_first().and_then(|(first, rest)| Some((first.to_step()?, rest)))
    else {
        return body.references(schema);
    };
    match schema.blocks.get(&name) {
        None => body.argument(&name).map(|expr| expr.references()).unwrap_or_default(),
        Some(nested) if matches!(nested.nesting, Nesting::Single | Nesting::Group) => {
            let content = body.content_under(schema);
            content.blocks_of(&name).flat_map(|block| uses_at(&block.body, &nested.block, rest)).collect()
        }
        // Terraform does not look for one block among several.
        Some(_) => body.references(schema),
    }
}

fn path_within(mut ty: &Type, steps: &[Selector]) -> Path {
    let mut path = Path::default();
    for step in steps.iter().map_while(Selector::to_step) {
        let part = match (ty, &step) {
            (Type::Object(object), Step::Attribute(name) | Step::Key(name)) => object.attributes.get(name),
            (Type::Map(element), Step::Attribute(_) | Step::Key(_)) => Some(&**element),
            (Type::List(element), Step::Index(_)) => Some(&**element),
            (Type::Tuple(elements), Step::Index(index)) => elements.get(*index),
            _ => None,
        };
        let Some(part) = part else { break };
        ty = part;
        path.push(step);
    }
    path
}
