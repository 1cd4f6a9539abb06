//! Providers' schemas as `terraform providers schema -json` prints them.

use std::collections::BTreeMap;

use tfacc_proto::{Function, Parameter};
use tfacc_value::{Attribute, AttributeType, Block, Json, NestedBlock, Nesting, Schema, TextKind};

use super::Members;
use crate::provider::Schemas;

pub(crate) fn schemas_json(schemas: &Schemas) -> Json {
    let providers =
        schemas.providers.iter().map(|(source, catalog)| (source.as_str(), provider(&catalog.schemas)));
    let mut members = Members::new();
    members.add("format_version", "1.0");
    members.add_unless_empty("provider_schemas", Json::object(providers));
    members.into()
}

fn by_name<T>(items: &BTreeMap<String, T>, show: fn(&T) -> Members) -> Json {
    Json::object(items.iter().map(|(name, item)| (name, show(item).into())))
}

fn provider(schemas: &tfacc_proto::Schemas) -> Json {
    let mut members = Members::new();
    members.add("provider", schema(&schemas.provider));
    members.add_unless_empty("resource_schemas", by_name(&schemas.resources, schema));
    members.add_unless_empty("data_source_schemas", by_name(&schemas.data_sources, schema));
    members.add_unless_empty("ephemeral_resource_schemas", by_name(&schemas.ephemeral_resources, schema));
    members.add_unless_empty("resource_identity_schemas", by_name(&schemas.identities, identity));
    members.add_unless_empty("list_resource_schemas", by_name(&schemas.list_resources, schema));
    members.add_unless_empty("state_store_schemas", by_name(&schemas.state_stores, schema));
    members.add_unless_empty("action_schemas", by_name(&schemas.actions, action));
    members.add_unless_empty("functions", by_name(&schemas.functions, function));
    members.into()
}

fn schema(schema: &Schema) -> Members {
    let mut members = Members::new();
    members.add("version", schema.version);
    members.add("block", block(&schema.block));
    members
}

fn action(schema: &Schema) -> Members {
    let mut members = Members::new();
    members.add("block", block(&schema.block));
    members
}

fn documented(description: &str, kind: TextKind, deprecated: Option<&str>) -> Members {
    let mut members = Members::new();
    members.add_unless_empty("description", description);
    members.add("description_kind", if kind == TextKind::Markdown { "markdown" } else { "plain" });
    members.add_unless_empty("deprecated", deprecated.is_some());
    members.add_unless_empty("deprecation_message", deprecated.unwrap_or_default());
    members
}

fn block(block: &Block) -> Members {
    let mut members = documented(&block.description, block.description_kind, block.deprecated.as_deref());
    members.add_unless_empty("attributes", by_name(&block.attributes, attribute));
    members.add_unless_empty("block_types", by_name(&block.blocks, nested_block));
    members
}

fn nested_block(nested: &NestedBlock) -> Members {
    let mut members = Members::new();
    members.add("nesting_mode", nesting_mode(nested.nesting));
    members.add("block", block(&nested.block));
    members.add_some("min_items", (nested.min_items > 0).then_some(nested.min_items));
    members.add_some("max_items", (nested.max_items > 0).then_some(nested.max_items));
    members
}

fn attribute(declared: &Attribute) -> Members {
    let mut members =
        documented(&declared.description, declared.description_kind, declared.deprecated.as_deref());
    match &declared.ty {
        AttributeType::Plain(ty) => members.add("type", ty.to_json()),
        AttributeType::Nested(nested) => {
            let mut inner = Members::new();
            inner.add_unless_empty("attributes", by_name(&nested.attributes, attribute));
            inner.add("nesting_mode", nesting_mode(nested.nesting));
            members.add("nested_type", inner);
        }
    }
    members.add_unless_empty("required", declared.required);
    members.add_unless_empty("optional", declared.optional);
    members.add_unless_empty("computed", declared.computed);
    members.add_unless_empty("sensitive", declared.sensitive);
    members.add_unless_empty("write_only", declared.write_only);
    members
}

fn nesting_mode(nesting: Nesting) -> &'static str {
    match nesting {
        Nesting::Single => "single",
        Nesting::Group => "group",
        Nesting::List => "list",
        Nesting::Set => "set",
        Nesting::Map => "map",
    }
}

fn identity(schema: &Schema) -> Members {
    let mut members = Members::new();
    members.add("version", schema.version);
    members.add_unless_empty("attributes", by_name(&schema.block.attributes, identity_attribute));
    members
}

fn identity_attribute(attribute: &Attribute) -> Members {
    let mut members = Members::new();
    members.add("type", attribute.implied_type().to_json());
    members.add_unless_empty("description", attribute.description.as_str());
    members.add_unless_empty("required_for_import", attribute.required);
    members.add_unless_empty("optional_for_import", attribute.optional);
    members
}

fn function(function: &Function) -> Members {
    let mut members = Members::new();
    members.add_unless_empty("description", function.description.as_str());
    members.add_unless_empty("summary", function.summary.as_str());
    members.add_unless_empty("deprecation_message", function.deprecated.as_deref().unwrap_or_default());
    members.add("return_type", function.returns.to_json());
    members.add_unless_empty("parameters", function.parameters.iter().map(parameter).collect::<Json>());
    members.add_some("variadic_parameter", function.variadic.as_ref().map(parameter));
    members
}

fn parameter(parameter: &Parameter) -> Json {
    let mut members = Members::new();
    members.add_unless_empty("name", parameter.name.as_str());
    members.add_unless_empty("description", parameter.description.as_str());
    members.add_unless_empty("is_nullable", parameter.allow_null);
    members.add("type", parameter.ty.to_json());
    members.into()
}
