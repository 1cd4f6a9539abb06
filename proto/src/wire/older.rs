//! Schemas in version 5, which has no nested attributes and numbers two fields differently.

use tfacc_value::{Error, Step};

use super::schema::try_each;
use super::{v5, v6};

/// Moves the listed fields, which both versions have, into a message of the other version.
macro_rules! carry {
    ($from:ident => $($to:ident)::+ { $($field:ident),* ; $($own:ident: $value:expr),* }) => {
        $($to)::+ { $($field: $from.$field,)* $($own: $value,)* ..Default::default() }
    };
}

/// Defines the conversion in one direction. `$check` may refuse an attribute.
macro_rules! conversion {
    ($module:ident, $from:ident => $to:ident, $check:expr) => {
        #[allow(clippy::needless_update)]
        pub(crate) mod $module {
            use super::*;

            fn block(block: $from::schema::Block) -> Result<$to::schema::Block, Error> {
                let attribute = |a: $from::schema::Attribute| {
                    $check(&a)?;
                    Ok(carry!(a => $to::schema::Attribute {
                        name, r#type, description, required, optional, computed, sensitive, description_kind,
                        deprecated, write_only, deprecation_message;
                    }))
                };
                let nested = |n: $from::schema::NestedBlock| {
                    let within = |error: Error| error.within(Step::Attribute(n.type_name.clone()));
                    let block = n.block.map(self::block).transpose().map_err(within)?;
                    Ok(carry!(n => $to::schema::NestedBlock { type_name, nesting, min_items, max_items; block: block }))
                };
                Ok(carry!(block => $to::schema::Block {
                    version, description, description_kind, deprecated, deprecation_message;
                    attributes: block.attributes.into_iter().map(attribute).collect::<Result<_, Error>>()?,
                    block_types: block.block_types.into_iter().map(nested).collect::<Result<_, Error>>()?
                }))
            }

            pub fn schema(schema: $from::Schema) -> Result<$to::Schema, Error> {
                Ok($to::Schema { version: schema.version, block: schema.block.map(block).transpose()? })
            }

            fn action(action: $from::ActionSchema) -> Result<$to::ActionSchema, Error> {
                Ok($to::ActionSchema { schema: action.schema.map(schema).transpose()? })
            }

            pub fn schemas(
                all: $from::get_provider_schema::Response,
            ) -> Result<$to::get_provider_schema::Response, Error> {
                Ok(carry!(all => $to::get_provider_schema::Response {
                    functions, server_capabilities, diagnostics;
                    provider: all.provider.map(schema).transpose()?,
                    provider_meta: all.provider_meta.map(schema).transpose()?,
                    resource_schemas: try_each(all.resource_schemas, schema)?,
                    data_source_schemas: try_each(all.data_source_schemas, schema)?,
                    action_schemas: try_each(all.action_schemas, action)?,
                    list_resource_schemas: try_each(all.list_resource_schemas, schema)?,
                    ephemeral_resource_schemas: try_each(all.ephemeral_resource_schemas, schema)?
                }))
            }
        }
    };
}

conversion!(from_5, v5 => v6, |_| Ok::<_, Error>(()));
conversion!(to_5, v6 => v5, refuse_nested);

fn refuse_nested(attribute: &v6::schema::Attribute) -> Result<(), Error> {
    if attribute.nested_type.is_none() {
        return Ok(());
    }
    let error =
        Error::new("protocol 5 has no nested attributes; use a block or an object type, or serve protocol 6");
    Err(error.within(Step::Attribute(attribute.name.clone())))
}
