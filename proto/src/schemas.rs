//! Everything that a provider declares.

use std::collections::BTreeMap;

use tfacc_value::{Diagnostics, Schema, TextKind, Type};

/// A provider's schemas and capabilities. Start from `Schemas::default()` to make one.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Schemas {
    /// The provider block.
    pub provider: Schema,
    /// The `provider_meta` block, if the provider has one.
    pub provider_meta: Option<Schema>,
    /// Resources, by type name.
    pub resources: BTreeMap<String, Schema>,
    /// The identities of the resources that have one. Here `required` and `optional` mean "for import".
    pub identities: BTreeMap<String, Schema>,
    /// Data sources, by type name.
    pub data_sources: BTreeMap<String, Schema>,
    /// Ephemeral resources, by type name.
    pub ephemeral_resources: BTreeMap<String, Schema>,
    /// Actions, by type name.
    pub actions: BTreeMap<String, Schema>,
    /// The `config` blocks of list resources, by the type name of the resource that each lists.
    pub list_resources: BTreeMap<String, Schema>,
    /// State stores, by type name. Protocol 5 has none.
    pub state_stores: BTreeMap<String, Schema>,
    /// Functions, by name.
    pub functions: BTreeMap<String, Function>,
    /// What the provider can do.
    pub capabilities: Capabilities,
    /// What the provider says along with its schemas. A host fails on an error here.
    pub diagnostics: Diagnostics,
}

/// The optional parts of the protocol that a provider has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// It wants to plan a destroy too.
    pub plan_destroy: bool,
    /// It works without first being asked for its schemas.
    pub get_provider_schema_optional: bool,
    /// It can take over the state of another resource type.
    pub move_resource_state: bool,
    /// It wants to make the configuration of an imported object itself.
    pub generate_resource_config: bool,
}

/// The signature of a provider's function.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Function {
    /// The fixed parameters.
    pub parameters: Vec<Parameter>,
    /// The parameter that takes all further arguments.
    pub variadic: Option<Parameter>,
    /// The result's type.
    pub returns: Type,
    /// One line of documentation.
    pub summary: String,
    /// The rest of it.
    pub description: String,
    /// How that and the documentation of the parameters are written.
    pub description_kind: TextKind,
    /// Why the function should not be used.
    pub deprecated: Option<String>,
}

impl Function {
    /// A function with fixed parameters and no documentation.
    pub fn new(parameters: Vec<Parameter>, returns: Type) -> Self {
        Self {
            parameters,
            variadic: None,
            returns,
            summary: String::new(),
            description: String::new(),
            description_kind: TextKind::Plain,
            deprecated: None,
        }
    }

    /// The parameter that takes the argument at `index`.
    pub fn parameter(&self, index: usize) -> Option<&Parameter> {
        self.parameters.get(index).or(self.variadic.as_ref())
    }
}

/// One parameter of a [`Function`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name in messages.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Null may be passed.
    pub allow_null: bool,
    /// Unknowns may be passed. Otherwise the host skips the call, and takes the result as unknown.
    pub allow_unknown: bool,
    /// Documentation.
    pub description: String,
}

impl Parameter {
    /// A parameter that takes neither null nor unknowns.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, allow_null: false, allow_unknown: false, description: String::new() }
    }
}
