//! Terraform's types, values, schemas and diagnostics, with their msgpack and JSON forms.
//!
//! A [`Value`] has a [`Type`] and may be null, or unknown until apply. Neither encoding describes itself:
//! both sides work from the type that a [`Block`] of the provider's schema implies.
//!
//! ```
//! use tfacc_value::{Type, Value, msgpack};
//!
//! let ty = Type::object([("name", Type::String), ("id", Type::String)]);
//! let planned = Value::object([("name", "a".into()), ("id", Value::unknown(Type::String))]);
//!
//! let bytes = msgpack::encode(&planned, &ty)?;
//! assert_eq!(msgpack::decode(&bytes, &ty)?, planned);
//! assert!(!planned.is_wholly_known());
//! # Ok::<(), tfacc_value::Error>(())
//! ```

mod diagnostic;
mod display;
mod error;
mod json;
mod marks;
pub mod msgpack;
mod number;
mod path;
mod refinements;
mod schema;
mod set_order;
mod typed_json;
mod types;
mod value;

pub use diagnostic::{Diagnostic, Diagnostics, Severity, Source, Span};
pub use display::quote;
pub use error::Error;
pub use json::Json;
pub use marks::Marks;
pub use number::{Number, NumberError};
pub use path::{Path, Step};
pub use refinements::{Bound, Refinements};
pub use schema::{Attribute, AttributeType, Block, NestedBlock, NestedType, Nesting, Schema};
pub use types::{ObjectType, Type};
pub use value::{Data, Value};

/// How deeply a decoded value, type or JSON document may nest.
pub const MAX_DEPTH: usize = 256;
