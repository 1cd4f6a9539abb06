//! Blocks that `-generate-config-out` writes for existing objects.

mod layout;

use std::collections::BTreeMap;

use tfacc_hcl::is_identifier;
use tfacc_value::{Attribute, AttributeType, Block, Json, NestedType, Nesting, Step, Type, Value, quote};

use self::layout::Layout;
use crate::address::ResourceName;

/// The configuration of `state`, for a provider that does not make its own.
pub(crate) fn configuration_of(schema: &Block, state: &Value) -> Value {
    let config = without_derived(&schema.attributes, Some(schema), &state.unmarked_deep());
    // SDKv2 gives every resource an `id` that looks as if it could be set.
    let has_implied_id = schema.attributes.get("id").is_some_and(|id| id.computed);
    let is_id = |step: Option<&Step>| matches!(step, Some(Step::Attribute(name)) if name == "id");
    config.map_children(
        |step, part| if has_implied_id && is_id(step) { Value::null(part.ty()) } else { part.clone() },
    )
}

/// `block` is there if the object may have nested blocks.
fn without_derived(attributes: &BTreeMap<String, Attribute>, block: Option<&Block>, object: &Value) -> Value {
    object.map_children(|step, part| {
        let Some(Step::Attribute(name)) = step else { return part.clone() };
        if let Some(attribute) = attributes.get(name) {
            return settable_part(attribute, part);
        }
        match block.and_then(|block| block.blocks.get(name)) {
            Some(nested) if nested.block.deprecated.is_none() => nested.nesting.map_objects(part, |inner| {
                without_derived(&nested.block.attributes, Some(&nested.block), inner)
            }),
            _ => Value::null(part.ty()),
        }
    })
}

fn settable_part(attribute: &Attribute, value: &Value) -> Value {
    let is_unset = attribute.optional && value.as_str() == Some("");
    if is_unset || attribute.deprecated.is_some() || (attribute.computed && !attribute.optional) {
        return Value::null(value.ty());
    }
    match &attribute.ty {
        AttributeType::Plain(_) => value.clone(),
        AttributeType::Nested(nested) => {
            nested.nesting.map_objects(value, |inner| without_derived(&nested.attributes, None, inner))
        }
    }
}

pub(crate) fn resource_block(
    name: &ResourceName,
    provider: Option<&str>,
    schema: &Block,
    config: &Value,
) -> String {
    let mut text = Layout::default();
    text.line().open(&format!("resource {} {} {{", quote(&name.kind), quote(&name.name)));
    if let Some(provider) = provider {
        text.assignment("provider").write(provider);
    }
    write_body(&mut text, schema, config);
    text.line().close("}");
    text.finish()
}

pub(crate) fn import_block(name: &ResourceName, provider: &str, schema: &Block, identity: &Value) -> String {
    let mut text = Layout::default();
    text.line().open("import {");
    text.assignment("to").write(&name.to_string());
    text.assignment("provider").write(provider);
    text.assignment("identity").open("{");
    write_attributes(&mut text, &schema.attributes, identity);
    text.line().close("}");
    text.line().close("}");
    text.finish()
}

fn write_body(text: &mut Layout, schema: &Block, object: &Value) {
    write_attributes(text, &schema.attributes, object);
    for (name, nested) in &schema.blocks {
        let Some(blocks) = object.get(name).filter(|blocks| !blocks.is_null()) else { continue };
        let labelled: Vec<(String, &Value)> = match nested.nesting {
            Nesting::Single | Nesting::Group => vec![(String::new(), blocks)],
            Nesting::List | Nesting::Set => blocks.children().map(|block| (String::new(), block)).collect(),
            Nesting::Map => {
                blocks.entries().into_iter().flatten().map(|(key, block)| (quote(key) + " ", block)).collect()
            }
        };
        for (label, block) in labelled {
            text.line().open(&format!("{name} {label}{{"));
            write_body(text, &nested.block, block);
            text.line().close("}");
        }
    }
}

fn write_attributes(text: &mut Layout, attributes: &BTreeMap<String, Attribute>, object: &Value) {
    let null = Value::null(Type::Dynamic);
    for (name, attribute) in attributes {
        let value = object.get(name).unwrap_or(&null);
        if attribute.deprecated.is_some() || (attribute.computed && value.is_null()) {
            continue;
        }
        text.assignment(name);
        match &attribute.ty {
            _ if attribute.sensitive => text.write(placeholder(&attribute.ty)).comment("sensitive"),
            AttributeType::Nested(nested) if !value.is_null() => write_nested(text, nested, value),
            _ => write_argument(text, value),
        }
    }
}

/// What stands for a sensitive value.
fn placeholder(ty: &AttributeType) -> &'static str {
    match ty {
        AttributeType::Plain(_) => "null",
        AttributeType::Nested(nested) if matches!(nested.nesting, Nesting::List | Nesting::Set) => "[]",
        AttributeType::Nested(_) => "{}",
    }
}

fn write_nested(text: &mut Layout, nested: &NestedType, value: &Value) {
    let write_object = |text: &mut Layout, object: &Value| {
        text.open("{");
        write_attributes(text, &nested.attributes, object);
        text.line().close("}");
    };
    match nested.nesting {
        Nesting::Single | Nesting::Group => write_object(text, value),
        Nesting::List | Nesting::Set => {
            text.open("[");
            for object in value.children() {
                write_object(text.line(), object);
                text.write(",");
            }
            text.line().close("]");
        }
        Nesting::Map => {
            text.open("{");
            for (key, object) in value.entries().into_iter().flatten() {
                write_object(text.assignment(&as_key(key)), object);
            }
            text.line().close("}");
        }
    }
}

/// A string that holds a JSON document is opened up.
fn write_argument(text: &mut Layout, value: &Value) {
    let json = value.as_str().and_then(|string| Json::from_slice(string.as_bytes()).ok());
    let document = json.and_then(|json| Value::from_json(&json, &Type::Dynamic).ok());
    match document.filter(|document| document.is_null() || document.length().is_some()) {
        Some(document) => {
            write_value(text.open("jsonencode("), &document);
            text.close(")");
        }
        None => write_value(text, value),
    }
}

fn write_value(text: &mut Layout, value: &Value) {
    if let Some(elements) = value.elements() {
        text.open("[");
        for (index, element) in elements.iter().enumerate() {
            write_value(text.write(if index == 0 { "" } else { ", " }), element);
        }
        text.close("]");
    } else if let Some(entries) = value.entries() {
        text.open("{");
        for (key, part) in entries {
            write_value(text.assignment(&as_key(key)), part);
        }
        if !entries.is_empty() {
            text.line();
        }
        text.close("}");
    } else if let Some(string) = value.as_str() {
        text.write(&quote(string));
    } else {
        text.write(&value.to_json().unwrap_or_default().to_string());
    }
}

fn as_key(key: &str) -> String {
    if is_identifier(key) { key.to_owned() } else { quote(key) }
}
