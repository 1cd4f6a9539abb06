//! The messages about list resources, which find the existing objects of a resource type.

use tfacc_value::{Diagnostics, Type, Value};

use super::codec::{Empty, Field};
use super::{Codec, Message};
use crate::rpc::Subject;
use crate::wire::streams::ListEvents;
use crate::wire::v6;
use crate::wire::value::{read_diagnostics, read_value, write_diagnostics, write_value};

messages! {
    /// Asks for the objects that match a list block.
    ListRequest as list_resource::Request {
        /// The type's name, which is also that of the resource.
        type_name: String,
        /// The `config` block.
        config: Value,
        /// Whether each result should have the object's whole state.
        include_resource_object: bool,
        /// The host reads no more results than this.
        limit: i64,
    }

    /// Asks for a configuration that would keep an object as it is.
    GenerateConfigRequest as generate_resource_config::Request {
        /// The type's name.
        type_name: String,
        /// The object.
        state: Value,
    }

    /// A configuration for an object.
    GenerateConfigResponse as generate_resource_config::Response {
        /// The configuration.
        config: Value,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }
}

/// Asks whether a list block is valid. Each value may be null or unknown.
#[derive(Clone, Debug, PartialEq)]
pub struct ValidateListRequest {
    /// The type's name.
    pub type_name: String,
    /// The `config` block.
    pub config: Value,
    /// The block's `include_resource`, a bool.
    pub include_resource_object: Value,
    /// The block's `limit`, a number.
    pub limit: Value,
}

impl Default for ValidateListRequest {
    fn default() -> Self {
        Self {
            type_name: String::new(),
            config: Value::empty(),
            include_resource_object: Value::null(Type::Bool),
            limit: Value::null(Type::Number),
        }
    }
}

impl Message for ValidateListRequest {
    type Wire = v6::validate_list_resource_config::Request;

    fn write(&self, codec: &mut Codec<'_>) -> Self::Wire {
        let include = write_value(&self.include_resource_object, &Type::Bool);
        Self::Wire {
            type_name: self.type_name.clone(),
            config: Field::write(&self.config, codec),
            include_resource_object: codec.or_empty(include.map(Some)),
            limit: codec.or_empty(write_value(&self.limit, &Type::Number).map(Some)),
        }
    }

    fn read(wire: Self::Wire, codec: &mut Codec<'_>) -> Self {
        Self {
            type_name: wire.type_name,
            config: Field::read(wire.config, codec),
            include_resource_object: codec.or_empty(read_value(wire.include_resource_object, &Type::Bool)),
            limit: codec.or_empty(read_value(wire.limit, &Type::Number)),
        }
    }
}

/// One object that a list has found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listed {
    /// Its identity. A host refuses a result that has none.
    pub identity: Option<Value>,
    /// What to call it for people.
    pub display_name: String,
    /// Its state, if the provider has sent it.
    pub resource_object: Option<Value>,
}

/// What a list has found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ListResponse {
    /// The objects, in the provider's order.
    pub results: Vec<Listed>,
    /// The errors and warnings of the whole stream.
    pub diagnostics: Diagnostics,
}

impl Message for ListResponse {
    type Wire = ListEvents;

    fn write(&self, codec: &mut Codec<'_>) -> ListEvents {
        let mut events = Vec::new();
        codec.as_subject(Subject::Resource, |codec| {
            for listed in &self.results {
                events.push(v6::list_resource::Event {
                    identity: Field::write(&listed.identity, codec),
                    display_name: listed.display_name.clone(),
                    resource_object: listed.resource_object.as_ref().and_then(|it| Field::write(it, codec)),
                    diagnostic: Vec::new(),
                });
            }
        });
        if !self.diagnostics.is_empty() {
            let diagnostic = write_diagnostics(&self.diagnostics);
            events.push(v6::list_resource::Event { diagnostic, ..Default::default() });
        }
        ListEvents { events }
    }

    fn read(wire: ListEvents, codec: &mut Codec<'_>) -> Self {
        let mut response = Self::default();
        codec.as_subject(Subject::Resource, |codec| {
            for event in wire.events {
                let identity: Option<Value> = Field::read(event.identity, codec);
                let diagnostics = read_diagnostics(event.diagnostic);
                let is_only_a_warning = identity.is_none() && !diagnostics.is_empty();
                if !diagnostics.has_errors() && !is_only_a_warning {
                    let resource_object =
                        event.resource_object.map(|object| Field::read(Some(object), codec));
                    response.results.push(Listed {
                        identity,
                        display_name: event.display_name,
                        resource_object,
                    });
                }
                response.diagnostics.extend(diagnostics);
            }
        });
        response
    }
}
