//! What an operation is asked to do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tfacc_value::Value;

/// What a plan aims at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PlanMode {
    /// Making the objects match the configuration.
    #[default]
    Normal,
    /// Destroying every object.
    Destroy,
    /// Making the state match the objects.
    RefreshOnly,
}

/// The options of an operation. Those that do not plan use only the variables.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) mode: PlanMode,
    pub(crate) targets: Vec<String>,
    pub(crate) replace: Vec<String>,
    pub(crate) variables: BTreeMap<String, Value>,
    pub(crate) skip_refresh: bool,
    pub(crate) invoke: Option<String>,
    pub(crate) allows_deferral: bool,
    pub(crate) generated_file: Option<PathBuf>,
}

impl Options {
    /// A normal plan of everything, with a refresh.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what the plan aims at.
    pub fn mode(self, mode: PlanMode) -> Self {
        Self { mode, ..self }
    }

    /// Limits the plan to this resource or module and what it needs, like `-target`. Repeatable.
    pub fn target(mut self, address: impl Into<String>) -> Self {
        self.targets.push(address.into());
        self
    }

    /// Replaces this resource instance even if it has not changed, like `-replace`. Repeatable.
    pub fn replace(mut self, address: impl Into<String>) -> Self {
        self.replace.push(address.into());
        self
    }

    /// Sets a variable of the root module. It wins over `.tfvars` files and `TF_VAR_` variables.
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Plans to invoke this action and to change nothing, like `-invoke`.
    pub fn invoke(self, address: impl Into<String>) -> Self {
        Self { invoke: Some(address.into()), ..self }
    }

    /// Lets the plan put off what it cannot know yet, like the experimental `-allow-deferral`.
    pub fn allow_deferral(self) -> Self {
        Self { allows_deferral: true, ..self }
    }

    /// Writes blocks for what is imported and not declared, or for what a query finds, like `-generate-config-out`.
    ///
    /// The file must not exist. A relative path starts from the configuration's directory.
    pub fn generate_config(self, file: impl Into<PathBuf>) -> Self {
        Self { generated_file: Some(file.into()), ..self }
    }

    /// Trusts the state instead of reading each object, like `-refresh=false`.
    pub fn skip_refresh(self, skip_refresh: bool) -> Self {
        Self { skip_refresh, ..self }
    }
}
