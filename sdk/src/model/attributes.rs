//! What the hooks see: values that may be unknown, or of another schema.

use tfacc_proto::message::Deferred;
use tfacc_value::{Json, Path, Step, Value};

use super::convert::{Convert, Model, attribute};
use super::error::{Error, Result};
use super::state::read_stored;

/// An object whose attributes may be null or unknown: a configuration, a state or an identity.
#[derive(Clone, Debug)]
pub struct Attributes(pub(crate) Value);

impl Attributes {
    /// An attribute's value, or `None` if it is null or not wholly known. A wrong name or type is an error.
    pub fn get<T: Convert>(&self, name: &str) -> Result<Option<T>> {
        if self.0.get(name).is_some_and(|value| value.is_null() || !value.is_wholly_known()) {
            return Ok(None);
        }
        attribute(&self.0, name).map(Some).map_err(|error| Error::of_value("Cannot read an attribute", error))
    }

    /// The whole object.
    pub fn value(&self) -> &Value {
        &self.0
    }
}

/// A planned create or update, for [`Resource::plan`](crate::Resource::plan) to refine.
#[derive(Debug)]
pub struct Plan {
    pub(crate) config: Attributes,
    pub(crate) prior: Option<Attributes>,
    pub(crate) planned: Attributes,
    pub(crate) replace: Vec<Path>,
    pub(crate) deferral: Option<Deferred>,
}

impl Plan {
    /// The configuration, with its write-only values.
    pub fn config(&self) -> &Attributes {
        &self.config
    }

    /// The state before the change; `None` for a create.
    pub fn prior(&self) -> Option<&Attributes> {
        self.prior.as_ref()
    }

    /// The state after it, as planned so far.
    pub fn planned(&self) -> &Attributes {
        &self.planned
    }

    /// Plans a computed attribute's value, which apply must then give. `Computed::Unknown` leaves it open.
    pub fn set(&mut self, name: &str, value: impl Convert) -> Result<()> {
        self.set_value(name, value.to_value())
    }

    /// Free of generics, so that it is compiled only once.
    fn set_value(&mut self, name: &str, value: Value) -> Result<()> {
        if self.planned.0.get(name).is_none() {
            return Err(
                Error::new("Cannot plan an attribute").detail(format!("There is no attribute {name:?}."))
            );
        }
        let step = Step::Attribute(name.into());
        let replace =
            |at: Option<&Step>, old: &Value| if at == Some(&step) { value.clone() } else { old.clone() };
        self.planned.0 = self.planned.0.map_children(replace);
        Ok(())
    }

    /// Replaces the resource if this attribute changes.
    pub fn replace(&mut self, attribute: impl Into<Path>) {
        self.replace.push(attribute.into());
    }

    /// Puts the change off to a later plan, if the host allows that. If it does not, the change is made as planned.
    pub fn defer(&mut self, reason: Deferred) {
        self.deferral = Some(reason);
    }
}

/// State that another version of the resource, or another resource type, has stored.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stored {
    /// The schema version that it was stored with.
    pub version: i64,
    /// Its resource type.
    pub type_name: String,
    /// For a move, the provider that stored it, such as `registry.terraform.io/hashicorp/local`.
    pub provider: Option<String>,
    /// Its attributes.
    pub json: Json,
}

impl Stored {
    /// Reads it as a model of the old schema. The model needs only the attributes that you use.
    pub fn read<T: Model>(&self) -> Result<T> {
        let value = read_stored(&self.json, &T::ty()).map(|value| T::shape().with_defaults(&value));
        value.and_then(|value| T::from_value(&value)).map_err(unreadable)
    }
}

pub(crate) fn unreadable(error: tfacc_value::Error) -> Error {
    Error::new("Cannot read the stored state").detail(error.to_string())
}
