//! Where an expression is evaluated.

use tfacc_value::{Span, Type, Value};

use crate::address::{Key, ModulePath, Name};
use crate::config::{ModuleId, Repetition};
use crate::support::untyped_unknown;

/// A module instance, and the block around an expression in it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    pub module: ModuleId,
    pub path: ModulePath,
    pub each: Each,
    /// What `self` is.
    pub self_value: Option<Value>,
    /// The `check` block around the expression.
    pub check: Option<Name>,
    /// The variable whose `validation` block is around the expression.
    pub validating: Option<Validating>,
    /// `count` or `each` of the call that made the module instance.
    pub each_of_call: Each,
}

#[derive(Clone, Debug)]
pub(crate) struct Validating {
    pub variable: Name,
    /// Where it got its value.
    pub given_at: Span,
}

impl Site {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn with_self(&self, value: Value) -> Self {
        Self { self_value: Some(value), ..self.clone() }
    }
}

/// What `count` or `each` holds for one instance.
#[derive(Clone, Debug, Default)]
pub(crate) enum Each {
    #[default]
    None,
    Index(Value),
    /// An object that is being destroyed has only its key.
    Entry {
        key: Value,
        value: Option<Value>,
    },
}

impl Each {
    pub fn of_key(key: &Key) -> Self {
        match key {
            Key::None | Key::Unknown => Self::None,
            Key::Index(index) => Self::Index((*index).into()),
            Key::Name(name) => Self::Entry { key: (**name).into(), value: None },
        }
    }

    /// For an instance that stands for all.
    pub fn unknown(repetition: &Repetition) -> Self {
        match repetition {
            Repetition::Single => Self::None,
            Repetition::Count(_) => Self::Index(Value::unknown(Type::Number)),
            Repetition::ForEach(_) => {
                Self::Entry { key: Value::unknown(Type::String), value: Some(untyped_unknown()) }
            }
        }
    }
}
