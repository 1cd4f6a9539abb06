//! Derives cases from a provider's schema and one working example, and judges how they end.
//!
//! A *scenario* is one check of one resource or argument. It runs one or more *trials*, each of which is a case
//! directory that `tfacc run` could be given. A trial that the provider refuses with an error of its own proves
//! nothing, and the next value is tried.

mod arguments;
mod checks;
pub(crate) mod choices;
mod edit;
mod example;
pub(crate) mod exploration;
mod findings;
mod lab;
pub(crate) mod reports;
mod scenario;
mod schemas;
mod symptom;
mod trial;
mod values;
