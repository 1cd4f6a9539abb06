//! The `configuration` member of a plan: the blocks as they are written, with constants and references.

use std::collections::BTreeMap;

use tfacc_hcl::{Body, Expr, Traversal};
use tfacc_value::{Block, Json, Nesting, Value};

use super::{Members, known_parts};
use crate::address::reference::{Reference, Subject};
use crate::address::{Key, Mode, ProviderAddress};
use crate::config::{
    Config, ModuleCall, ModuleId, Output, Placed, ProviderName, Provisioner, ROOT, Repetition, Resource,
    Variable,
};
use crate::plan::Inputs;

pub(super) fn configuration(inputs: &Inputs) -> Members {
    let mut members = Members::new();
    members.add_unless_empty("provider_config", providers(inputs));
    members.add("root_module", module(inputs, ROOT));
    members
}

fn expression(expr: &Expr) -> Json {
    constant_or_references(expr.constant().ok(), expr.references())
}

fn constant_or_references(constant: Option<Value>, uses: Vec<Traversal>) -> Json {
    let mut members = Members::new();
    if uses.is_empty() {
        members.add_some("constant_value", constant.as_ref().map(known_parts));
    } else {
        members.add("references", uses.into_iter().flat_map(with_shorter_forms).collect::<Json>());
    }
    members.into()
}

/// A reference, and after it its shorter forms, down to the object that it is about.
fn with_shorter_forms(mut used: Traversal) -> Vec<Json> {
    let fewest_steps = match Reference::parse(&used).map(|reference| reference.subject) {
        Ok(Subject::Own) => 0,
        Ok(Subject::Resource(name, _)) if name.kind != used.root => 2,
        Ok(Subject::Module { key, output: Some(_), .. }) if key != Key::None => 2,
        _ => 1,
    };
    let mut forms = vec![used.to_string().into()];
    while used.steps.len() > fewest_steps {
        used.steps.pop();
        forms.push(used.to_string().into());
    }
    forms
}

fn expressions(body: &Body, schema: &Block) -> Json {
    let content = body.content_under(schema);
    let mut members = Members::new();
    for attribute in &content.attributes {
        members.add(&attribute.name, expression(&attribute.expr));
    }
    for attribute in body.attributes_as_blocks(schema) {
        members.add(&attribute.name, constant_or_references(attribute.constant, attribute.references));
    }
    for (name, nested) in &schema.blocks {
        let Some(first) = content.blocks_of(name).next() else { continue };
        let inside = |block: &tfacc_hcl::Block| expressions(&block.body, &nested.block);
        let json = match nested.nesting {
            Nesting::Single | Nesting::Group => inside(first),
            Nesting::List | Nesting::Set => content.blocks_of(name).map(inside).collect(),
            Nesting::Map => {
                Json::object(content.blocks_of(name).map(|block| (&*block.labels[0].text, inside(block))))
            }
        };
        members.add(name, json);
    }
    members.into()
}

fn add_depends_on(members: &mut Members, depends_on: &[Traversal]) {
    let addresses = depends_on.iter().map(|used| Json::from(used.to_string()));
    members.add_unless_empty("depends_on", addresses.collect::<Json>());
}

fn add_repetition(members: &mut Members, repetition: &Repetition) {
    match repetition {
        Repetition::Single => {}
        Repetition::Count(expr) => members.add_unless_empty("count_expression", expression(expr)),
        Repetition::ForEach(expr) => members.add_unless_empty("for_each_expression", expression(expr)),
    }
}

/// The configuration that a plan names. An empty block counts here, even where another is passed in its place.
fn shown_address(config: &Config, user: ModuleId, name: &ProviderName) -> ProviderAddress {
    let Placed { module, path, .. } = &config.modules[user];
    if !module.providers.contains_key(name) {
        return config.resolve_provider(user, name);
    }
    ProviderAddress { module: path.clone(), source: module.source_of(&name.name), alias: name.alias.clone() }
}

/// The module whose entry in `provider_config` describes a provider, and the provider's name there.
fn provider_home<'a>(
    config: &'a Config,
    user: ModuleId,
    address: &'a ProviderAddress,
) -> (ModuleId, &'a str) {
    if let Some((id, block)) = config.provider_block(address) {
        return (id, &block.name.name);
    }
    let name_in = |id: ModuleId| {
        let module = &config.modules[id].module;
        let used = module.resources.values().map(|resource| &resource.provider.name);
        let name = module
            .settings
            .required
            .keys()
            .chain(used)
            .find(|name| module.source_of(name) == address.source)?;
        Some((id, &**name))
    };
    let up_to_root = std::iter::once(user).chain(config.callers(user).map(|(parent, _)| *parent));
    up_to_root.filter_map(name_in).last().unwrap_or((user, address.source.type_name()))
}

fn provider_key(config: &Config, user: ModuleId, address: &ProviderAddress) -> String {
    let (home, name) = provider_home(config, user, address);
    let module = if home == ROOT { String::new() } else { format!("{}:", config.modules[home].path) };
    match &address.alias {
        Some(alias) => format!("{module}{name}.{alias}"),
        None => format!("{module}{name}"),
    }
}

fn providers(inputs: &Inputs) -> Json {
    let config = &inputs.config;
    let mut entries = BTreeMap::new();
    for (id, placed) in config.modules.iter().enumerate() {
        let defaults =
            placed.module.providers.keys().map(|name| ProviderName { alias: None, ..name.clone() });
        for name in placed.module.provider_names().chain(defaults) {
            let address = shown_address(config, id, &name);
            entries
                .entry(provider_key(config, id, &address))
                .or_insert_with(|| provider(inputs, id, &address));
        }
    }
    Json::Object(entries)
}

fn provider(inputs: &Inputs, user: ModuleId, address: &ProviderAddress) -> Json {
    let (home, name) = provider_home(&inputs.config, user, address);
    let placed = &inputs.config.modules[home];
    let mut members = Members::new();
    members.add("name", name);
    members.add("full_name", address.source.as_str());
    members.add_some("alias", address.alias.as_deref());
    members.add_unless_empty("module_address", placed.path.to_string());
    members.add_unless_empty(
        "version_constraint",
        placed.module.version_constraint(&address.source).normal_form(),
    );
    if let Some((_, block)) = inputs.config.provider_block(address)
        && let Some(catalog) = inputs.schemas.providers.get(&address.source)
    {
        members.add_unless_empty("expressions", expressions(&block.body, &catalog.schemas.provider.block));
    }
    members.into()
}

fn module(inputs: &Inputs, id: ModuleId) -> Json {
    let placed = &inputs.config.modules[id];
    let module = &placed.module;
    let variables = module.variables.iter().map(|(name, declared)| (&**name, variable(declared)));
    let outputs = module.outputs.iter().map(|(name, declared)| (&**name, output(declared)));
    let calls =
        placed.children.iter().map(|(name, child)| (&**name, call(inputs, *child, &module.calls[name])));
    let stored =
        module.resources.values().filter(|declared| declared.name.mode.is_stored() && declared.has_body);
    let actions = module.resources.values().filter(|declared| declared.name.mode == Mode::Action);
    let mut members = Members::new();
    members.add_unless_empty("variables", Json::object(variables));
    members.add_unless_empty("outputs", Json::object(outputs));
    members
        .add_unless_empty("actions", actions.map(|declared| action(inputs, id, declared)).collect::<Json>());
    members.add_unless_empty("module_calls", Json::object(calls));
    members.add_unless_empty(
        "resources",
        stored.map(|declared| resource(inputs, id, declared)).collect::<Json>(),
    );
    members.into()
}

fn variable(variable: &Variable) -> Json {
    let mut members = Members::new();
    members.add_unless_empty("description", variable.description.as_deref().unwrap_or_default());
    members.add_unless_empty("sensitive", variable.sensitive);
    members.add_some("default", variable.default.as_ref().map(known_parts));
    members.into()
}

fn output(output: &Output) -> Json {
    let mut members = Members::new();
    members.add_unless_empty("description", output.description.as_deref().unwrap_or_default());
    members.add_unless_empty("sensitive", output.sensitive);
    members.add("expression", expression(&output.expr));
    add_depends_on(&mut members, &output.depends_on);
    members.into()
}

fn call(inputs: &Inputs, called: ModuleId, call: &ModuleCall) -> Json {
    let arguments = call.body.attributes(&mut Vec::new());
    let arguments = arguments.iter().map(|argument| (&*argument.name, expression(&argument.expr)));
    let mut members = Members::new();
    members.add("source", call.source.as_str());
    members.add_some("version_constraint", call.version.as_deref());
    members.add("module", module(inputs, called));
    members.add_unless_empty("expressions", Json::object(arguments));
    add_repetition(&mut members, &call.repetition);
    add_depends_on(&mut members, &call.depends_on);
    members.into()
}

/// The members that resources and actions have alike.
fn declaration(inputs: &Inputs, id: ModuleId, declared: &Resource, provider: &ProviderAddress) -> Members {
    let mut members = Members::new();
    members.add("address", declared.name.to_string());
    members.add("type", &*declared.name.kind);
    members.add("name", &*declared.name.name);
    members.add("provider_config_key", provider_key(&inputs.config, id, provider));
    add_repetition(&mut members, &declared.repetition);
    members
}

fn action(inputs: &Inputs, id: ModuleId, action: &Resource) -> Json {
    declaration(inputs, id, action, &shown_address(&inputs.config, id, &action.provider)).into()
}

fn resource(inputs: &Inputs, id: ModuleId, resource: &Resource) -> Json {
    let name = &resource.name;
    let provider = shown_address(&inputs.config, id, &resource.provider);
    let kind = inputs.schemas.kind(&provider.source, name).ok();
    let provisioners = resource.provisioners.all.iter().map(|declared| provisioner(inputs, declared));
    let mut members = declaration(inputs, id, resource, &provider);
    members.add("mode", name.mode.name());
    members.add("schema_version", kind.as_ref().map_or(0, |kind| kind.version));
    members.add_unless_empty("provisioners", provisioners.collect::<Json>());
    if let Some(kind) = kind {
        members.add_unless_empty("expressions", expressions(&resource.body, &kind.block));
    }
    add_depends_on(&mut members, &resource.depends_on);
    members.into()
}

fn provisioner(inputs: &Inputs, provisioner: &Provisioner) -> Json {
    let schema = &inputs.schemas.provisioners[&provisioner.kind];
    let mut members = Members::new();
    members.add("type", &*provisioner.kind);
    members.add_unless_empty("expressions", expressions(&provisioner.body, schema));
    members.into()
}
