//! A schema, with what the SDK does about each part of it.

use std::collections::BTreeMap;
use std::time::Duration;

use tfacc_value::{Attribute, Block, Nesting, Schema, TextKind, Type, Value};

use super::duration;
use super::field::Field;
use super::validate::{self, Validator};

/// The name of the block in which users change timeouts.
pub(crate) const TIMEOUTS: &str = "timeouts";

/// A schema. [`#[derive(Model)]`](macro@crate::Model) builds one; to build one at run time, see
/// [`Registry::resource_with`](crate::Registry::resource_with).
///
/// Each `#[tf(..)]` option of a struct is the method of its name.
#[derive(Clone, Default)]
#[must_use]
pub struct Shape {
    /// In the order of their declaration, which is that of a function's parameters.
    pub(crate) fields: Vec<(String, Field)>,
    pub(crate) validators: Vec<Validator>,
    pub(crate) description: String,
    pub(crate) description_kind: TextKind,
    pub(crate) deprecated: Option<String>,
    pub(crate) version: i64,
    pub(crate) identity_version: i64,
    pub(crate) timeouts: BTreeMap<String, String>,
}

impl Shape {
    /// A shape with no field.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an attribute or a nested block.
    pub fn field(mut self, name: &str, mut field: Field) -> Self {
        if let Some(variable) = &mut field.variable {
            variable.attribute = name.into();
        }
        self.fields.push((name.into(), field));
        self
    }

    /// Adds the fields, validators and timeouts of another shape.
    pub fn flatten(mut self, other: Self) -> Self {
        self.fields.extend(other.fields);
        self.validators.extend(other.validators);
        self.timeouts.extend(other.timeouts);
        self
    }

    /// Checks the configured object as a whole.
    pub fn validate(mut self, validator: Validator) -> Self {
        self.validators.push(validator);
        self
    }

    /// Its documentation, as plain text.
    pub fn description(self, text: impl Into<String>) -> Self {
        Self { description: text.into(), description_kind: TextKind::Plain, ..self }
    }

    /// Its documentation, as Markdown. A doc comment becomes this.
    pub fn markdown_description(self, text: impl Into<String>) -> Self {
        Self { description: text.into(), description_kind: TextKind::Markdown, ..self }
    }

    /// Using it gives a warning with this advice.
    pub fn deprecated(self, advice: impl Into<String>) -> Self {
        Self { deprecated: Some(advice.into()), ..self }
    }

    /// The version that a resource's state is stored with. Older state goes through
    /// [`Resource::upgrade`](crate::Resource::upgrade).
    pub fn version(self, version: i64) -> Self {
        Self { version, ..self }
    }

    /// The version that a resource's identity is stored with. Raise it when the identity's fields change.
    pub fn identity_version(self, identity_version: i64) -> Self {
        Self { identity_version, ..self }
    }

    /// Cancels `operation` (`create`, `read`, `update` or `delete`) after `limit`, such as `"10m"`. Users can
    /// change the limit in a `timeouts` block, for which the model needs no field.
    pub fn timeout(mut self, operation: &str, limit: &str) -> Self {
        self.timeouts.insert(operation.into(), limit.into());
        self
    }

    /// Adds the `timeouts` block, if there is any timeout.
    pub(crate) fn with_timeouts_block(self) -> Self {
        if self.timeouts.is_empty() {
            return self;
        }
        let mut block = Self::new();
        for (operation, limit) in &self.timeouts {
            let about = format!("How long {operation} may take. The default is {limit}.");
            let field = Field::of::<Option<String>>().description(about).validate(validate::duration());
            block = block.field(operation, field);
        }
        self.field(TIMEOUTS, Field::nested(Nesting::Single, block).optional().block())
    }

    /// How long `operation` may take on the resource `value`.
    pub(crate) fn time_limit(&self, operation: &str, value: &Value) -> Option<Duration> {
        let default = self.timeouts.get(operation)?;
        let configured = value.get(TIMEOUTS).and_then(|block| block.get(operation)?.as_str());
        duration::parse(configured.unwrap_or(default))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|(own, _)| own == name).map(|(_, field)| field)
    }

    pub(crate) fn ty(&self) -> Type {
        Type::object(self.fields.iter().map(|(name, field)| (name, field.ty())))
    }

    pub(crate) fn to_block(&self) -> Block {
        let mut block = Block::default();
        for (name, field) in &self.fields {
            if let Some(nested) = field.to_block() {
                block.blocks.insert(name.clone(), nested);
            } else {
                block.attributes.insert(name.clone(), field.to_attribute());
            }
        }
        block.description = self.description.clone();
        block.description_kind = self.description_kind;
        block.deprecated = self.deprecated.clone();
        block
    }

    pub(crate) fn to_schema(&self) -> Schema {
        Schema::new(self.version, self.to_block())
    }

    fn identity_fields(&self) -> impl Iterator<Item = &(String, Field)> {
        self.fields.iter().filter(|(_, field)| field.identity)
    }

    pub(crate) fn identity_schema(&self) -> Option<Schema> {
        let attribute = |(name, field): &(String, Field)| {
            let new = if field.optional { Attribute::optional } else { Attribute::required };
            let mut attribute = new(field.ty());
            attribute.description = field.description.clone();
            (name.clone(), attribute)
        };
        let block = Block::new(self.identity_fields().map(attribute));
        (!block.attributes.is_empty()).then(|| Schema::new(self.identity_version, block))
    }

    /// The identity of the resource `state`, once it is known.
    pub(crate) fn identity_of(&self, state: &Value) -> Option<Value> {
        let parts = self.identity_fields().map(|(name, _)| Some((name, state.get(name)?.clone())));
        let identity = Value::object(parts.collect::<Option<Vec<_>>>()?);
        (identity.is_wholly_known() && identity.children().any(|part| !part.is_null())).then_some(identity)
    }
}
