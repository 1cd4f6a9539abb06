//! Rust types as Terraform values.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Display;
use std::hash::Hash;
use std::path::PathBuf;

use tfacc_value::{Error, Nesting, Number, Step, Type, Value};

use super::field::Field;
use super::shape::Shape;

/// A type that can be the field of a model. Derive [`Model`](macro@crate::Model) for it, or implement this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no Terraform type",
    label = "this cannot be an attribute",
    note = "use String, PathBuf, bool, a number, Duration, Value, a tuple, or an Option, Computed, Vec, set or map of these",
    note = "for a type of your own, add `#[derive(Model)]` to it or implement `Convert`"
)]
pub trait Convert: Sized + Send + Sync + 'static {
    /// Its Terraform type.
    fn ty() -> Type;

    /// How a field of this type is declared. A custom type can add validators and semantic equality here.
    fn field() -> Field {
        Field::new(Self::ty())
    }

    /// Reads a value. An error for a configured value is shown at its attribute when it is validated.
    fn from_value(value: &Value) -> Result<Self, Error>;

    /// Writes a value of type [`ty`](Self::ty).
    fn to_value(&self) -> Value;
}

/// A type whose fields are a schema. See the [derive macro](macro@crate::Model).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a model",
    note = "add `#[derive(Model)]` to a struct with named fields"
)]
pub trait Model: Convert {
    /// The schema.
    fn shape() -> Shape;
}

fn expected(what: impl Display, value: &Value) -> Error {
    let but = if value.is_null() {
        ", not null"
    } else if !value.is_known() {
        ", but is not known yet"
    } else {
        ""
    };
    Error::new(format_args!("must be {what}{but}"))
}

/// Fails unless `value` is an object.
pub fn expect_object(value: &Value) -> Result<(), Error> {
    value.entries().map(drop).ok_or_else(|| expected("an object", value))
}

/// One attribute of an object.
pub fn attribute<T: Convert>(object: &Value, name: &str) -> Result<T, Error> {
    let value = object.get(name).ok_or_else(|| Error::new("there is no such attribute"));
    value.and_then(T::from_value).map_err(|error| error.within(Step::Attribute(name.into())))
}

/// An object. It is not generic, so a model's own crate has little to compile.
pub fn object(attributes: &[(&str, Value)]) -> Value {
    Value::object(attributes.iter().cloned())
}

/// An object's own attributes, and those of the objects that are flattened into it.
pub fn flattened(own: Value, others: &[Value]) -> Value {
    let entries = others.iter().chain([&own]).filter_map(Value::entries).flatten();
    Value::object(entries.map(|(name, value)| (name, value.clone())).collect::<Vec<_>>())
}

/// The type of a model that has flattened fields.
pub fn type_of(shape: &Shape) -> Type {
    shape.ty()
}

/// The error for a string that is none of `choices`.
pub fn none_of(choices: &[&str]) -> Error {
    let quoted: Vec<_> = choices.iter().map(|choice| tfacc_value::quote(choice)).collect();
    Error::new(format_args!("must be one of {}", quoted.join(", ")))
}

/// Each row is `RustType: TerraformType, what a wrong value must be, how to read it, how to write it`.
macro_rules! plain {
    ($($rust:ty: $ty:ident, $what:expr, $read:expr, $write:expr;)*) => {$(
        impl Convert for $rust {
            fn ty() -> Type {
                Type::$ty
            }

            fn from_value(value: &Value) -> Result<Self, Error> {
                let read: fn(&Value) -> Option<Self> = $read;
                read(value).ok_or_else(|| expected($what, value))
            }

            fn to_value(&self) -> Value {
                let write: fn(&Self) -> Value = $write;
                write(self)
            }
        }
    )*};
}

/// Terraform has no NaN.
fn float(number: f64) -> Value {
    Number::from_f64(number).map_or_else(|| Value::null(Type::Number), Value::from)
}

plain! {
    bool: Bool, "true or false", Value::as_bool, |own| (*own).into();
    String: String, "a string", |value| value.as_str().map(Into::into), |own| Value::string(own);
    PathBuf: String, "a string", |value| value.as_str().map(Into::into), |own| Value::string(own.to_string_lossy());
    Number: Number, "a number", |value| value.as_number().cloned(), |own| own.clone().into();
    f64: Number, "a number", |value| value.as_number().map(Number::to_f64), |own| float(*own);
    Value: Dynamic, "a value", |value| Some(value.clone()), Value::clone;
}

macro_rules! integers {
    ($($rust:ty),*) => {
        plain! {$(
            $rust: Number,
            format_args!("a whole number from {} to {}", Self::MIN, Self::MAX),
            |value| value.as_number()?.to_i128()?.try_into().ok(),
            |own| (*own).into();
        )*}
    };
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64, usize);

/// Any value, for a schema that is given when it is registered.
impl Model for Value {
    fn shape() -> Shape {
        Shape::new()
    }
}

impl Convert for () {
    fn ty() -> Type {
        Self::shape().ty()
    }

    fn from_value(_: &Value) -> Result<Self, Error> {
        Ok(())
    }

    fn to_value(&self) -> Value {
        object(&[])
    }
}

/// A block with nothing in it.
impl Model for () {
    fn shape() -> Shape {
        Shape::new()
    }
}

impl<T: Convert> Convert for Option<T> {
    fn ty() -> Type {
        T::ty()
    }

    fn field() -> Field {
        T::field().optional()
    }

    fn from_value(value: &Value) -> Result<Self, Error> {
        if value.is_null() { Ok(None) } else { T::from_value(value).map(Some) }
    }

    fn to_value(&self) -> Value {
        self.as_ref().map_or_else(|| Value::null(T::ty()), T::to_value)
    }
}

macro_rules! sequences {
    ($($rust:ident<T: $($bound:path),*> as $kind:ident, $nesting:ident, $step:expr;)*) => {$(
        impl<T: Convert $(+ $bound)*> Convert for $rust<T> {
            fn ty() -> Type {
                Type::$kind(T::ty())
            }

            fn field() -> Field {
                T::field().collected(Nesting::$nesting)
            }

            fn from_value(value: &Value) -> Result<Self, Error> {
                let elements = value.elements().ok_or_else(|| expected(concat!("a ", stringify!($kind)), value))?;
                let locate: fn(usize, Error) -> Error = $step;
                let read = |(index, element)| T::from_value(element).map_err(|error| locate(index, error));
                elements.iter().enumerate().map(read).collect()
            }

            fn to_value(&self) -> Value {
                Value::$kind(T::ty(), self.iter().map(T::to_value).collect::<Vec<_>>())
            }
        }
    )*};
}

/// No path leads into a set, so the place within the member goes into the message.
fn in_set(_: usize, error: Error) -> Error {
    Error::new(format_args!("in one member, {error}"))
}

sequences! {
    Vec<T:> as list, List, |index, error| error.within(Step::Index(index));
    BTreeSet<T: Ord> as set, Set, in_set;
    HashSet<T: Eq, Hash> as set, Set, in_set;
}

macro_rules! maps {
    ($($rust:ident),*) => {$(
        impl<T: Convert> Convert for $rust<String, T> {
            fn ty() -> Type {
                Type::map(T::ty())
            }

            fn field() -> Field {
                T::field().collected(Nesting::Map)
            }

            fn from_value(value: &Value) -> Result<Self, Error> {
                let read = |(key, entry): (&String, _)| {
                    Ok((key.clone(), T::from_value(entry).map_err(|error| error.within(Step::Key(key.clone())))?))
                };
                value.entries().ok_or_else(|| expected("a map", value))?.iter().map(read).collect()
            }

            fn to_value(&self) -> Value {
                Value::map(T::ty(), self.iter().map(|(key, entry)| (key, entry.to_value())).collect::<Vec<_>>())
            }
        }
    )*};
}

maps!(BTreeMap, HashMap);

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: Convert),*> Convert for ($($part,)*) {
            fn ty() -> Type {
                Type::tuple([$($part::ty()),*])
            }

            fn field() -> Field {
                Field::new(Self::ty())$(.holding(&$part::field()))*
            }

            fn from_value(value: &Value) -> Result<Self, Error> {
                let part = |index| value.child(&Step::Index(index)).ok_or_else(|| expected("a tuple", value));
                Ok(($($part::from_value(part($index)?).map_err(|error| error.within(Step::Index($index)))?,)*))
            }

            fn to_value(&self) -> Value {
                Value::tuple([$(self.$index.to_value()),*])
            }
        }
    )*};
}

tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
