//! Schemas on the wire, in version 6.

use std::collections::{BTreeMap, HashMap};

use tfacc_value::{
    Attribute, AttributeType, Block, Error, Json, NestedBlock, NestedType, Nesting, Schema, Step, TextKind,
    Type,
};

use super::v6;
use super::value::{read_diagnostics, write_diagnostics};
use crate::{Capabilities, Function, Parameter, Schemas};

/// In the order of the wire's numbers, which start at 1 and are the same for blocks and nested attributes.
const NESTINGS: [Nesting; 5] = [Nesting::Single, Nesting::List, Nesting::Set, Nesting::Map, Nesting::Group];

fn write_nesting(nesting: Nesting) -> i32 {
    (1..).zip(NESTINGS).find(|(_, known)| *known == nesting).map_or(0, |(number, _)| number)
}

fn read_nesting(number: i32) -> Result<Nesting, Error> {
    let found = (1..).zip(NESTINGS).find(|(known, _)| *known == number);
    found.map(|(_, nesting)| nesting).ok_or_else(|| Error::new(format_args!("invalid nesting mode {number}")))
}

fn write_kind(kind: TextKind) -> i32 {
    match kind {
        TextKind::Plain => v6::StringKind::Plain.into(),
        TextKind::Markdown => v6::StringKind::Markdown.into(),
    }
}

fn read_kind(number: i32) -> TextKind {
    if number == write_kind(TextKind::Markdown) { TextKind::Markdown } else { TextKind::Plain }
}

fn write_type(ty: &Type) -> Vec<u8> {
    ty.to_json().to_string().into()
}

fn read_type(bytes: &[u8]) -> Result<Type, Error> {
    Type::from_json(&Json::from_slice(bytes)?)
}

/// The types that have been read, by their text. A large provider has a few of them a hundred thousand times.
#[derive(Default)]
pub(super) struct Types(HashMap<Vec<u8>, Type>);

impl Types {
    fn read(&mut self, text: Vec<u8>) -> Result<Type, Error> {
        if let Some(known) = self.0.get(&text) {
            return Ok(known.clone());
        }
        let ty = read_type(&text)?;
        self.0.insert(text, ty.clone());
        Ok(ty)
    }
}

fn write_each<T, W>(items: &BTreeMap<String, T>, write: impl Fn(&T) -> W) -> BTreeMap<String, W> {
    items.iter().map(|(name, item)| (name.clone(), write(item))).collect()
}

/// Converts named items, and names the one that fails.
pub(super) fn try_each<W, T>(
    items: impl IntoIterator<Item = (String, W)>,
    mut convert: impl FnMut(W) -> Result<T, Error>,
) -> Result<BTreeMap<String, T>, Error> {
    let named = |(name, item): (String, W)| match convert(item) {
        Ok(item) => Ok((name, item)),
        Err(error) => Err(error.within(Step::Attribute(name))),
    };
    items.into_iter().map(named).collect()
}

fn write_attributes(attributes: &BTreeMap<String, Attribute>) -> Vec<v6::schema::Attribute> {
    let write = |(name, attribute): (&String, &Attribute)| {
        let mut wire = v6::schema::Attribute {
            name: name.clone(),
            description: attribute.description.clone(),
            description_kind: write_kind(attribute.description_kind),
            required: attribute.required,
            optional: attribute.optional,
            computed: attribute.computed,
            sensitive: attribute.sensitive,
            write_only: attribute.write_only,
            deprecated: attribute.deprecated.is_some(),
            deprecation_message: attribute.deprecated.clone().unwrap_or_default(),
            ..Default::default()
        };
        match &attribute.ty {
            AttributeType::Plain(ty) => wire.r#type = write_type(ty),
            AttributeType::Nested(nested) => {
                let attributes = write_attributes(&nested.attributes);
                let nesting = write_nesting(nested.nesting);
                wire.nested_type = Some(v6::schema::Object { attributes, nesting, ..Default::default() });
            }
        }
        wire
    };
    attributes.iter().map(write).collect()
}

fn read_attributes(
    attributes: Vec<v6::schema::Attribute>,
    types: &mut Types,
) -> Result<BTreeMap<String, Attribute>, Error> {
    try_each(attributes.into_iter().map(|wire| (wire.name.clone(), wire)), |wire| {
        let mut attribute = match (wire.nested_type, wire.r#type.is_empty()) {
            (None, false) => Attribute::new(types.read(wire.r#type)?),
            (Some(nested), true) => Attribute::new(NestedType {
                nesting: read_nesting(nested.nesting)?,
                attributes: read_attributes(nested.attributes, types)?,
            }),
            _ => return Err(Error::new("needs either a type or a nested type")),
        };
        attribute.required = wire.required;
        attribute.optional = wire.optional;
        attribute.computed = wire.computed;
        attribute.sensitive = wire.sensitive;
        attribute.write_only = wire.write_only;
        attribute.description = wire.description;
        attribute.description_kind = read_kind(wire.description_kind);
        attribute.deprecated = wire.deprecated.then_some(wire.deprecation_message);
        Ok(attribute)
    })
}

fn write_block(block: &Block) -> v6::schema::Block {
    let count = |count| i64::try_from(count).unwrap_or(i64::MAX);
    let nested = |(name, nested): (&String, &NestedBlock)| v6::schema::NestedBlock {
        type_name: name.clone(),
        block: Some(write_block(&nested.block)),
        nesting: write_nesting(nested.nesting),
        min_items: count(nested.min_items),
        max_items: count(nested.max_items),
    };
    v6::schema::Block {
        attributes: write_attributes(&block.attributes),
        block_types: block.blocks.iter().map(nested).collect(),
        description: block.description.clone(),
        description_kind: write_kind(block.description_kind),
        deprecated: block.deprecated.is_some(),
        deprecation_message: block.deprecated.clone().unwrap_or_default(),
        ..Default::default()
    }
}

fn read_block(wire: Option<v6::schema::Block>, types: &mut Types) -> Result<Block, Error> {
    let wire = wire.unwrap_or_default();
    let count = |count| usize::try_from(count).map_err(|_| Error::new("a negative number of blocks"));
    let mut block = Block::new(read_attributes(wire.attributes, types)?);
    block.blocks =
        try_each(wire.block_types.into_iter().map(|wire| (wire.type_name.clone(), wire)), |wire| {
            let mut nested = NestedBlock::new(read_nesting(wire.nesting)?, read_block(wire.block, types)?);
            nested.min_items = count(wire.min_items)?;
            nested.max_items = count(wire.max_items)?;
            Ok(nested)
        })?;
    block.description = wire.description;
    block.description_kind = read_kind(wire.description_kind);
    block.deprecated = wire.deprecated.then_some(wire.deprecation_message);
    Ok(block)
}

pub(crate) fn write_schema(schema: &Schema) -> v6::Schema {
    v6::Schema { version: schema.version, block: Some(write_block(&schema.block)) }
}

pub(crate) fn read_schema(wire: v6::Schema) -> Result<Schema, Error> {
    read_schema_with(wire, &mut Types::default())
}

pub(super) fn read_schema_with(wire: v6::Schema, types: &mut Types) -> Result<Schema, Error> {
    if wire.version < 0 {
        return Err(Error::new(format_args!("its version, {}, is negative", wire.version)));
    }
    let block = read_block(wire.block, types)?;
    block.check()?;
    Ok(Schema::new(wire.version, block))
}

fn write_function(function: &Function) -> v6::Function {
    let parameter = |parameter: &Parameter| v6::function::Parameter {
        name: parameter.name.clone(),
        r#type: write_type(&parameter.ty),
        allow_null_value: parameter.allow_null,
        allow_unknown_values: parameter.allow_unknown,
        description: parameter.description.clone(),
        description_kind: write_kind(function.description_kind),
    };
    v6::Function {
        parameters: function.parameters.iter().map(parameter).collect(),
        variadic_parameter: function.variadic.as_ref().map(parameter),
        r#return: Some(v6::function::Return { r#type: write_type(&function.returns) }),
        summary: function.summary.clone(),
        description: function.description.clone(),
        deprecation_message: function.deprecated.clone().unwrap_or_default(),
        description_kind: write_kind(function.description_kind),
    }
}

fn read_function(wire: v6::Function) -> Result<Function, Error> {
    let parameter = |wire: v6::function::Parameter| {
        Ok(Parameter {
            ty: read_type(&wire.r#type)?,
            name: wire.name,
            allow_null: wire.allow_null_value,
            allow_unknown: wire.allow_unknown_values,
            description: wire.description,
        })
    };
    Ok(Function {
        parameters: wire.parameters.into_iter().map(parameter).collect::<Result<_, Error>>()?,
        variadic: wire.variadic_parameter.map(parameter).transpose()?,
        returns: read_type(&wire.r#return.ok_or_else(|| Error::new("has no return type"))?.r#type)?,
        summary: wire.summary,
        description: wire.description,
        description_kind: read_kind(wire.description_kind),
        deprecated: Some(wire.deprecation_message).filter(|message| !message.is_empty()),
    })
}

pub(crate) fn write_functions(schemas: &Schemas) -> v6::get_functions::Response {
    v6::get_functions::Response {
        functions: write_each(&schemas.functions, write_function),
        diagnostics: Vec::new(),
    }
}

pub(crate) fn write_schemas(schemas: &Schemas) -> v6::get_provider_schema::Response {
    let Capabilities {
        plan_destroy,
        get_provider_schema_optional,
        move_resource_state,
        generate_resource_config,
    } = schemas.capabilities;
    v6::get_provider_schema::Response {
        provider: Some(write_schema(&schemas.provider)),
        provider_meta: schemas.provider_meta.as_ref().map(write_schema),
        resource_schemas: write_each(&schemas.resources, write_schema),
        data_source_schemas: write_each(&schemas.data_sources, write_schema),
        ephemeral_resource_schemas: write_each(&schemas.ephemeral_resources, write_schema),
        functions: write_each(&schemas.functions, write_function),
        server_capabilities: Some(v6::ServerCapabilities {
            plan_destroy,
            get_provider_schema_optional,
            move_resource_state,
            generate_resource_config,
        }),
        diagnostics: write_diagnostics(&schemas.diagnostics),
        action_schemas: write_each(&schemas.actions, |schema| v6::ActionSchema {
            schema: Some(write_schema(schema)),
        }),
        list_resource_schemas: write_each(&schemas.list_resources, write_schema),
        state_store_schemas: write_each(&schemas.state_stores, write_schema),
    }
}

pub(super) fn read_schemas(wire: v6::get_provider_schema::Response) -> Result<Schemas, Error> {
    let v6::ServerCapabilities {
        plan_destroy,
        get_provider_schema_optional,
        move_resource_state,
        generate_resource_config,
    } = wire.server_capabilities.unwrap_or_default();
    let mut types = Types::default();
    let mut read = |schema| read_schema_with(schema, &mut types);
    Ok(Schemas {
        provider: read(wire.provider.unwrap_or_default())?,
        provider_meta: wire.provider_meta.map(&mut read).transpose()?,
        resources: try_each(wire.resource_schemas, &mut read)?,
        identities: BTreeMap::new(),
        data_sources: try_each(wire.data_source_schemas, &mut read)?,
        ephemeral_resources: try_each(wire.ephemeral_resource_schemas, &mut read)?,
        functions: try_each(wire.functions, read_function)?,
        actions: try_each(wire.action_schemas, |action| read(action.schema.unwrap_or_default()))?,
        list_resources: try_each(wire.list_resource_schemas, &mut read)?,
        state_stores: try_each(wire.state_store_schemas, &mut read)?,
        capabilities: Capabilities {
            plan_destroy,
            get_provider_schema_optional,
            move_resource_state,
            generate_resource_config,
        },
        diagnostics: read_diagnostics(wire.diagnostics),
    })
}

pub(crate) fn write_identities(schemas: &Schemas) -> v6::get_resource_identity_schemas::Response {
    let attribute =
        |(name, attribute): (&String, &Attribute)| v6::resource_identity_schema::IdentityAttribute {
            name: name.clone(),
            r#type: write_type(&attribute.implied_type()),
            required_for_import: attribute.required,
            optional_for_import: !attribute.required,
            description: attribute.description.clone(),
        };
    let identity_schemas = write_each(&schemas.identities, |schema| v6::ResourceIdentitySchema {
        version: schema.version,
        identity_attributes: schema.block.attributes.iter().map(attribute).collect(),
    });
    v6::get_resource_identity_schemas::Response { identity_schemas, diagnostics: Vec::new() }
}

pub(crate) fn read_identities(
    wire: v6::get_resource_identity_schemas::Response,
    into: &mut Schemas,
) -> Result<(), Error> {
    into.diagnostics.extend(read_diagnostics(wire.diagnostics));
    into.identities = try_each(wire.identity_schemas, |schema| {
        let attributes = schema.identity_attributes.into_iter().map(|wire| (wire.name.clone(), wire));
        let attributes = try_each(attributes, |wire| {
            let mut attribute = Attribute::new(read_type(&wire.r#type)?);
            attribute.required = wire.required_for_import;
            attribute.optional = wire.optional_for_import;
            attribute.description = wire.description;
            Ok(attribute)
        })?;
        Ok(Schema::new(schema.version, Block::new(attributes)))
    })?;
    Ok(())
}
