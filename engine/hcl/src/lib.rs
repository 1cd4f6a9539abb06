//! The Terraform language: its native and JSON syntax, evaluation, conversion and built-in functions.
//!
//! A file parses to a [`Body`] of arguments and blocks, which is read against a [`Shape`] or decoded against
//! a provider's schema. An argument holds an [`Expr`], which gives a value in a [`Scope`]. Errors carry
//! Terraform's summaries, and point at the source.
//!
//! ```
//! use tfacc_hcl::{Body, Environment, Scope, Shape};
//! use tfacc_value::{Diagnostics, Value};
//!
//! let file = Body::parse("checks.hcl", "assert {\n  condition = length(pet.name) == 3\n}\n")?;
//! let mut errors = Diagnostics::new();
//! let blocks = file.content(&Shape { blocks: &[("assert", 0)], ..Shape::default() }, &mut errors).blocks;
//! let assert = blocks[0].body.content(&Shape { required: &["condition"], ..Shape::default() }, &mut errors);
//! assert!(errors.is_empty());
//!
//! let mut scope = Scope::new(Environment::new("."));
//! scope.define("pet", Value::object([("name", "Rex".into())]));
//! assert_eq!(assert.attributes[0].expr.evaluate(&scope)?, true.into());
//! # Ok::<(), Diagnostics>(())
//! ```

mod convert;
mod decode;
mod eval;
mod functions;
mod graphemes;
pub mod limits;
mod scope;
mod source;
mod suggest;
mod syntax;
mod unknown;

pub use convert::constraint::TypeConstraint;
pub use convert::convert;
pub use convert::types::unify;
#[doc(hidden)]
pub use functions::impure::{random_uuid, timestamp};
pub use functions::{CallError, Parameter, Signature, names as function_names};
pub use scope::{Environment, ProviderCall, Scope};
#[doc(hidden)]
pub use suggest::did_you_mean;
pub use syntax::body::{Attribute, Block, Body, Content, Label, Shape};
pub use syntax::expr::Expr;
pub use syntax::lexer::is_identifier;
pub use syntax::traversal::{Selector, Traversal};
pub use unknown::equals;
