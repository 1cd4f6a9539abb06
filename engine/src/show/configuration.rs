//! The `configuration` member of a plan: the blocks as they are written, with constants and references.

use std::collections::BTreeMap;

use tfacc_hcl::{Body, Expr, Traversal};
use tfacc_value::{Block, Json, Nesting, Value};

use super::{Members, known};
use crate::address::reference::{Reference, Subject};
use crate::address::{Mode, ProviderAddress};
use crate::config::{ModuleCall, ModuleId, Repetition, Resource};
use crate::plan::Inputs;

pub(super) fn configuration(inputs: &Inputs) -> Json {
    let mut members = without_empty([("provider_config", providers(inputs))]);
    members.push(("root_module", module(inputs, 0)));
    Json::object(members)
}

/// Terraform leaves out what is null, false or empty.
fn without_empty<const N: usize>(members: [(&'static str, Json); N]) -> Members {
    let is_empty = |json: &Json| match json {
        Json::Null | Json::Bool(false) => true,
        Json::Array(items) => items.is_empty(),
        Json::Object(members) => members.is_empty(),
        _ => json.as_str() == Some(""),
    };
    members.into_iter().filter(|(_, json)| !is_empty(json)).collect()
}

fn text(text: Option<&str>) -> Json {
    text.map(Json::from).unwrap_or_default()
}

fn expression(expr: &Expr) -> Json {
    constant_or_references(expr.constant().ok(), expr.references())
}

fn constant_or_references(constant: Option<Value>, uses: Vec<Traversal>) -> Json {
    let constant = constant.filter(|_| uses.is_empty());
    let mut references = Vec::new();
    // Each reference is followed by its shorter forms, down to the object that it is about.
    for mut used in uses {
        let shortest = match Reference::parse(&used).map(|reference| reference.subject) {
            Ok(Subject::Own) => 0,
            Ok(Subject::Resource(name, _)) if name.kind != used.root => 2,
            _ => 1,
        };
        references.push(used.to_string().into());
        while used.steps.len() > shortest && used.steps.pop().is_some() {
            references.push(used.to_string().into());
        }
    }
    let constant = constant.map(|value| ("constant_value", known(&value)));
    Json::object(without_empty([("references", Json::Array(references))]).into_iter().chain(constant))
}

fn expressions(body: &Body, schema: &Block) -> Json {
    let content = body.content_under(schema);
    let mut members: BTreeMap<_, _> = content
        .attributes
        .iter()
        .map(|attribute| (attribute.name.to_string(), expression(&attribute.expr)))
        .collect();
    for attribute in body.attributes_as_blocks(schema) {
        members.insert(attribute.name, constant_or_references(attribute.constant, attribute.references));
    }
    for (name, nested) in schema.blocks.iter().filter(|(name, _)| content.blocks_of(name).next().is_some()) {
        let mut blocks =
            content.blocks_of(name).map(|block| (block, expressions(&block.body, &nested.block)));
        let json = match nested.nesting {
            Nesting::Single | Nesting::Group => blocks.next().map(|(_, json)| json).unwrap_or_default(),
            Nesting::List | Nesting::Set => blocks.map(|(_, json)| json).collect(),
            Nesting::Map => Json::object(blocks.map(|(block, json)| (&*block.labels[0].text, json))),
        };
        members.insert(name.clone(), json);
    }
    Json::Object(members)
}

fn ordering(repetition: &Repetition, depends_on: &[Traversal]) -> Members {
    let mut members =
        without_empty([("depends_on", depends_on.iter().map(|used| Json::from(used.to_string())).collect())]);
    match repetition {
        Repetition::Single => {}
        Repetition::Count(expr) => members.extend(without_empty([("count_expression", expression(expr))])),
        Repetition::ForEach(expr) => {
            members.extend(without_empty([("for_each_expression", expression(expr))]))
        }
    }
    members
}

/// The module whose entry in `provider_config` describes a provider, and the provider's name there.
fn provider_home<'a>(
    inputs: &'a Inputs,
    user: ModuleId,
    address: &'a ProviderAddress,
) -> (ModuleId, &'a str) {
    let config = &inputs.config;
    let named = |id: ModuleId| {
        let module = &config.modules[id].module;
        let mut names = module
            .settings
            .required
            .keys()
            .chain(module.resources.values().map(|resource| &resource.provider.name));
        names.find(|name| module.source_of(name) == address.source).map(|name| (id, &**name))
    };
    let declared = config.provider_block(address).map(|(id, block)| (id, &*block.name.name));
    let outermost = || {
        std::iter::once(user).chain(config.callers(user).map(|(parent, _)| *parent)).filter_map(named).last()
    };
    declared.or_else(outermost).unwrap_or((user, address.source.type_name()))
}

fn provider_key(inputs: &Inputs, user: ModuleId, address: &ProviderAddress) -> String {
    let (home, name) = provider_home(inputs, user, address);
    let module = if home == 0 { String::new() } else { format!("{}:", inputs.config.modules[home].path) };
    format!("{module}{name}{}", address.alias.as_ref().map(|alias| format!(".{alias}")).unwrap_or_default())
}

fn providers(inputs: &Inputs) -> Json {
    let (config, mut entries) = (&inputs.config, BTreeMap::new());
    for (id, placed) in config.modules.iter().enumerate() {
        let module = &placed.module;
        let named = module
            .providers
            .keys()
            .chain(module.resources.values().map(|resource| &resource.provider))
            .map(|name| (&name.name, name.alias.clone()));
        for (name, alias) in named.chain(module.settings.required.keys().map(|name| (name, None))) {
            let address = config.resolve(id, module.source_of(name), alias);
            entries
                .entry(provider_key(inputs, id, &address))
                .or_insert_with(|| provider(inputs, id, &address));
        }
    }
    Json::Object(entries)
}

fn provider(inputs: &Inputs, user: ModuleId, address: &ProviderAddress) -> Json {
    let (home, name) = provider_home(inputs, user, address);
    let (placed, block) = (
        &inputs.config.modules[home],
        inputs.config.provider_block(address).zip(inputs.schemas.providers.get(&address.source)),
    );
    Json::object(without_empty([
        ("name", name.into()),
        ("full_name", address.source.as_str().into()),
        ("alias", text(address.alias.as_deref())),
        ("module_address", placed.path.to_string().into()),
        (
            "version_constraint",
            text(placed.module.settings.required.get(name).and_then(|required| required.version.as_deref())),
        ),
        (
            "expressions",
            block
                .map(|((_, block), catalog)| expressions(&block.body, &catalog.schemas.provider.block))
                .unwrap_or_default(),
        ),
    ]))
}

fn module(inputs: &Inputs, id: ModuleId) -> Json {
    let (placed, module) = (&inputs.config.modules[id], &inputs.config.modules[id].module);
    let variables = module.variables.iter().map(|(name, variable)| {
        let mut members = without_empty([
            ("description", text(variable.description.as_deref())),
            ("sensitive", variable.sensitive.into()),
        ]);
        members.extend(variable.default.as_ref().map(|default| ("default", known(default))));
        (&**name, Json::object(members))
    });
    let outputs = module.outputs.iter().map(|(name, output)| {
        let mut members = without_empty([
            ("description", text(output.description.as_deref())),
            ("sensitive", output.sensitive.into()),
        ]);
        members.extend(ordering(&Repetition::Single, &output.depends_on));
        members.push(("expression", expression(&output.expr)));
        (&**name, Json::object(members))
    });
    let calls =
        placed.children.iter().map(|(name, child)| (&**name, call(inputs, *child, &module.calls[name])));
    Json::object(without_empty([
        ("variables", Json::object(variables)),
        ("outputs", Json::object(outputs)),
        ("module_calls", Json::object(calls)),
        (
            "resources",
            module
                .resources
                .values()
                .filter(|declared| declared.name.mode != Mode::Ephemeral)
                .map(|declared| resource(inputs, id, declared))
                .collect(),
        ),
    ]))
}

fn call(inputs: &Inputs, called: ModuleId, call: &ModuleCall) -> Json {
    let arguments = call.body.attributes(&mut Vec::new());
    let mut members = without_empty([(
        "expressions",
        Json::object(arguments.iter().map(|argument| (&*argument.name, expression(&argument.expr)))),
    )]);
    members.extend([("source", call.source.as_str().into()), ("module", module(inputs, called))]);
    Json::object(members.into_iter().chain(ordering(&call.repetition, &call.depends_on)))
}

fn resource(inputs: &Inputs, id: ModuleId, resource: &Resource) -> Json {
    let (name, provider) = (&resource.name, inputs.config.resolve_provider(id, &resource.provider));
    let kind = inputs.schemas.kind(&provider.source, name).ok();
    let provisioners = resource.provisioners.all.iter().map(|provisioner| {
        let written = expressions(&provisioner.body, &inputs.schemas.provisioners[&provisioner.kind]);
        Json::object(without_empty([("type", (*provisioner.kind).into()), ("expressions", written)]))
    });
    let members = without_empty([
        ("address", name.to_string().into()),
        ("mode", name.mode.name().into()),
        ("type", (*name.kind).into()),
        ("name", (*name.name).into()),
        ("provider_config_key", provider_key(inputs, id, &provider).into()),
        ("provisioners", provisioners.collect()),
        (
            "expressions",
            kind.as_ref().map(|kind| expressions(&resource.body, &kind.block)).unwrap_or_default(),
        ),
        ("schema_version", kind.map_or(0, |kind| kind.version).into()),
    ]);
    Json::object(members.into_iter().chain(ordering(&resource.repetition, &resource.depends_on)))
}
