//! An embeddable engine that plans and applies Terraform configurations, with Terraform's answers.
//!
//! An [`Engine`] works on one directory. Each operation reads the configuration and `terraform.tfstate` anew,
//! connects to the [`Plugins`] that it needs, and closes them again. It spawns no task: everything happens
//! inside the operation's future. What the engine does not implement, it refuses by name.
//!
//! ```
//! use tfacc_engine::{Engine, Options};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let directory = tempfile::tempdir()?;
//! std::fs::write(directory.path().join("main.tf"), r#"resource "terraform_data" "a" { input = 6 * 7 }"#)?;
//!
//! let engine = Engine::new(directory.path());
//! let options = Options::new();
//! let plan = engine.plan(&options).await.into_result()?;
//! let state = engine.apply(&plan).await.into_result()?;
//! assert_eq!(state.addresses(), ["terraform_data.a"]);
//!
//! assert_eq!(engine.evaluate("terraform_data.a.output", &options).await.into_result()?, 42.into());
//! assert!(engine.plan(&options).await.into_result()?.is_empty());
//! # Ok(())
//! # }
//! ```

#[cfg(not(unix))]
compile_error!(
    "tfacc's engine and tests need Unix. On Windows, run them in WSL; the provider itself builds here"
);

mod address;
mod commands;
mod config;
mod graph;
#[doc(hidden)]
pub mod internal;
mod object;
mod operation;
mod plan;
mod provider;
mod show;
mod state;
mod support;
mod walk;

pub use commands::{Engine, Outcome};
pub use operation::{Activity, Event};
pub use plan::{Options, Plan, PlanMode, Query};
pub use provider::Plugins;
pub use show::render::render;
pub use state::State;
pub use support::TERRAFORM_VERSION;
#[doc(hidden)]
pub use {
    commands::required_providers,
    object::{apply_faults, plan_faults},
    state::storable,
};
