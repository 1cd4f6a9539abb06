//! An attribute that the provider sets.

use tfacc_value::{Type, Value};

use super::convert::Convert;
use super::error::{Error, Result};
use super::field::Field;

/// An attribute that the provider sets. It is unknown in the plan, and create and update must give it a value.
///
/// One that may be null is a `Computed<Option<T>>`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Computed<T> {
    /// It has no value yet.
    #[default]
    Unknown,
    /// Its value.
    Known(T),
}

impl<T> Computed<T> {
    /// The value, if there is one.
    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            Self::Unknown => None,
        }
    }

    /// The value. It has none in create, in an update unless it is marked `keep`, or where a failed create
    /// recorded none.
    #[track_caller]
    pub fn get(&self) -> Result<&T> {
        let site = std::panic::Location::caller();
        self.known().ok_or_else(|| {
            Error::new("Computed value is not known").detail(format!("The provider asked for it at {site}."))
        })
    }
}

impl<T> From<T> for Computed<T> {
    fn from(value: T) -> Self {
        Self::Known(value)
    }
}

impl<T: Convert> Convert for Computed<T> {
    fn ty() -> Type {
        T::ty()
    }

    fn field() -> Field {
        T::field().computed()
    }

    fn from_value(value: &Value) -> Result<Self, tfacc_value::Error> {
        match T::from_value(value) {
            _ if !value.is_known() => Ok(Self::Unknown),
            Err(_) if value.is_null() => Ok(Self::Unknown),
            converted => converted.map(Self::Known),
        }
    }

    fn to_value(&self) -> Value {
        self.known().map_or_else(|| Value::unknown(T::ty()), T::to_value)
    }
}
