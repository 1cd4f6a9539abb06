//! The attributes of a `provider` block that an environment variable may stand in for.

use std::cell::RefCell;
use std::env::{self, VarError};

use tfacc_value::{Diagnostics, Number, Type, Value};

use super::error::{Error, Result};
use super::field::Field;
use super::shape::Shape;

#[derive(Clone)]
pub(crate) struct Variable {
    pub name: String,
    /// The name of its attribute, once that is in a shape.
    pub attribute: String,
    /// Whether the field's type cannot do without a value.
    pub is_needed: bool,
}

/// `config` as it is validated. A variable need not be set until the provider is configured.
pub(crate) fn left_unknown(shape: &Shape, config: &Value) -> Value {
    shape.blend(config, None, &|field, value, _| {
        (field.variable.is_some() && value.is_null()).then(|| Value::unknown(field.ty()))
    })
}

/// `config` with the value of its variable for each attribute that is not set.
pub(crate) fn filled_in(shape: &Shape, config: &Value) -> Result<Value, Diagnostics> {
    let errors = RefCell::new(Diagnostics::new());
    let filled = shape.blend(config, None, &|field, value, _| {
        let variable = field.variable.as_ref().filter(|_| value.is_null())?;
        variable.read(field).unwrap_or_else(|error| {
            errors.borrow_mut().push(error.into_parts().0);
            None
        })
    });
    let errors = errors.into_inner();
    if errors.is_empty() { Ok(filled) } else { Err(errors) }
}

impl Variable {
    /// An empty variable is not set. No error quotes the value, which may be a secret.
    fn read(&self, field: &Field) -> Result<Option<Value>> {
        let Self { name, is_needed, .. } = self;
        let invalid =
            |what| Error::new("Invalid environment variable").detail(format!("{name} must be {what}."));
        let text = match env::var(name) {
            Ok(text) if !text.is_empty() => text,
            Err(VarError::NotUnicode(_)) => return Err(invalid("UTF-8")),
            _ if *is_needed && field.default.is_none() => {
                let detail =
                    format!("Set {} in the provider block, or {name} in the environment.", self.attribute);
                return Err(Error::new("Missing required argument").detail(detail));
            }
            _ => return Ok(None),
        };
        let value = match (field.ty(), text.trim().to_ascii_lowercase().as_str()) {
            (Type::Bool, "true" | "1") => true.into(),
            (Type::Bool, "false" | "0") => false.into(),
            (Type::Bool, _) => return Err(invalid("true or false")),
            (Type::Number, digits) => digits.parse::<Number>().map_err(|_| invalid("a number"))?.into(),
            _ => Value::string(text),
        };
        Ok(Some(value))
    }
}
