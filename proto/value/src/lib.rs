//! Terraform's types, values and diagnostics.
//!
//! A [`Value`] has a [`Type`] and may be null, or unknown until apply. Its [`Number`]s keep every digit, and so do
//! those of [`Json`].
//!
//! ```
//! use tfacc_value::{Type, Value};
//!
//! let planned = Value::object([("name", "a".into()), ("id", Value::unknown(Type::String))]);
//! assert!(!planned.is_wholly_known());
//!
//! let created = Value::from_json(&r#"{"name": "a", "id": "7"}"#.parse()?, &planned.ty())?;
//! assert_eq!(created.get("id").and_then(Value::as_str), Some("7"));
//! # Ok::<(), tfacc_value::Error>(())
//! ```

mod diagnostic;
mod display;
mod error;
mod json;
mod marks;
#[doc(hidden)]
pub mod msgpack;
mod number;
mod path;
mod refinements;
mod schema;
mod set_order;
mod typed_json;
mod types;
mod value;

#[doc(hidden)]
pub use diagnostic::Cause;
pub use diagnostic::{Diagnostic, Diagnostics, Severity, Span};
pub use error::Error;
pub use json::Json;
pub use number::{Number, NumberError};
pub use path::{Path, Step};
pub use schema::Nesting;
pub use types::Type;
pub use value::Value;
#[doc(hidden)]
pub use {
    diagnostic::Source,
    display::{go_quote, quote},
    marks::Marks,
    refinements::{Bound, Refinements},
    schema::{Attribute, AttributeType, Block, NestedBlock, NestedType, Schema, TextKind},
    types::ObjectType,
    value::Data,
};

/// How deeply a decoded value, type or JSON document may nest.
const MAX_DEPTH: usize = 320;
