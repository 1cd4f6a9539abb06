//! The Terraform language: its native and JSON syntax, evaluation, conversion and built-in functions.
//!
//! This crate is a part of `tfacc-engine`, and has no public API: any of its names may change in any release.
//!
//! A file parses to a `Body` of arguments and blocks, which is read against a `Shape` or decoded against
//! a provider's schema. An argument holds an `Expr`, which gives a value in a `Scope`. Errors carry
//! Terraform's words, and point at the source.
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

mod call;
mod convert;
mod decode;
mod eval;
mod functions;
mod support;
mod syntax;

#[doc(hidden)]
pub use {
    call::{CallError, Environment, FileResults, Parameter, Signature},
    convert::{constraint::TypeConstraint, convert, types::unify},
    decode::AttributeAsBlocks,
    eval::scope::{ProviderCall, Scope},
    eval::splats::Splats,
    functions::impure::{random_uuid, timestamp},
    functions::names as function_names,
    support::limits,
    support::place::place,
    support::suggest::did_you_mean,
    support::unknown::equals,
    syntax::body::{Attribute, Block, Body, Content, Label, Shape},
    syntax::outline::Outline,
    syntax::traversal::{NOT_A_TRAVERSAL, Selector, Traversal},
    syntax::{expr::Expr, lexer::is_identifier},
};
