//! Acceptance tests for Terraform and OpenTofu providers, which also prove that nothing leaks.
//!
//! A [`Case`] takes a provider through [`Step`]s. After each step a census looks for any task, client,
//! goroutine, thread, socket or process that the step left behind, and at the end everything is destroyed.
//!
//! ```no_run
//! use tfacc::prelude::*;
//!
//! const PET: &str = r#"
//!     variable "words" { default = 2 }
//!     resource "random_pet" "a" { length = var.words }
//! "#;
//!
//! fn lifecycle() -> Case {
//!     Case::local(binary("./terraform-provider-random")) // or in_process::<MyProvider>()
//!         .step(apply(PET).expect("random_pet.a.id", matches("^[a-z]+-[a-z]+$")))
//!         .step(apply(PET).var("words", 3).plans("random_pet.a", Replace))
//!         .step(plan(PET).var("words", "many").fails_with("a number is required"))
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     tfacc::run(cases![lifecycle]) // with `harness = false`; in a #[test], `lifecycle().assert()`
//! }
//! ```
//!
//! # The model
//!
//! - Each case has a process and a working directory of its own, so cases run side by side and none is blamed
//!   for another's leak. Whatever becomes of that process, the case is torn down.
//! - The engine is tfacc's own, unless `TFACC_ENGINE` names `terraform`, `tofu` or the path of a CLI.
//! - A case is either [`local`](Case::local) or [`live`](Case::live). A live one runs only with `TF_ACC` set.
//!
//! | To | Use |
//! |---|---|
//! | name a provider | [`in_process`], [`binary`], [`mirror`] |
//! | make a step | [`apply`], [`plan`], [`refresh`], [`destroy`], [`import`], [`disappears`], [`interrupt`], [`growth`], [`invoke`], [`query`] |
//! | check it | the methods of [`Step`], with [`matchers`] |
//! | test against a mock | [`fixture`], [`set_var`] |
//! | run cases | [`run`] with [`cases!`], or [`Case::assert`] |
//! | read results | [`Case::run`] and [`report`] |
//!
//! It runs on Unix. The census sees most on Linux, and says what it did not check elsewhere.
#![cfg_attr(not(feature = "command"), allow(dead_code, unused_imports))]

mod case;
mod census;
mod check;
mod coverage;
mod driver;
mod explore;
mod gotest;
mod os;
mod plugins;
mod recording;
pub mod report;
mod runner;
mod settings;
mod steps;
mod store;
mod supervisor;
mod support;
mod testbed;
mod view;
mod worker;

pub use case::builder::Case;
pub use case::config::{Config, path};
pub use case::expected::{Expected, matching, saying};
pub use case::fixture::{Fixture, fixture, set_var};
pub use case::provider::{Provider, binary, echo, in_process, mirror};
pub use case::step::Step;
pub use case::step_kinds::{
    Call, apply, destroy, disappears, growth, import, interrupt, invoke, kind, plan, plan_again, query,
    refresh,
};
pub use check::matcher::Matcher;
pub use check::matchers;
pub use leakcheck::{Allowance, Bound, Kind, NamingAllocator, Selector, at_most};
#[doc(no_inline)]
pub use report::Report;
#[cfg(feature = "command")]
#[doc(hidden)]
pub use runner::command;
pub use runner::replay::once;
pub use runner::suite::{Suite, run};
pub use runner::sweep::{Sweeper, sweeper};
pub use settings::random::{random_name, random_number};
pub use support::Result;
pub use support::hook_runtime::block_on;
/// Like `#[test]`, for a test of a [live](Case::live) case: it shows as ignored unless `TF_ACC` is set.
///
/// The variable is read when the test is built, and cargo builds it again when the variable changes.
pub use tfacc_macros::live;
pub use tfacc_value::{Json, Value};
pub use view::action::Action;
pub use view::deferral::Deferral;
pub use view::plan::Plan;
pub use view::state::State;

/// What nearly every test needs.
pub mod prelude {
    pub use crate::Action::*;
    pub use crate::matchers::*;
    pub use crate::{
        Call, Case, Kind, apply, at_most, binary, cases, destroy, disappears, growth, import, in_process,
        interrupt, invoke, matching, mirror, path, plan, plan_again, query, random_name, refresh, saying,
    };
}
