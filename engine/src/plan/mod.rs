//! A plan: the changes that would make the objects match the configuration.

mod inputs;
pub(crate) mod moves;
pub(crate) mod options;
pub(crate) mod order;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use tfacc_value::{Path, Value};

pub(crate) use self::inputs::Inputs;
use crate::address::{InstanceAddress, Name, ProviderAddress};
use crate::plan::options::PlanMode;
use crate::provider::Kind;
use crate::state::checks::Checks;
use crate::state::{Deposed, State};

/// What [`Engine::plan`](crate::Engine::plan) gives and [`Engine::apply`](crate::Engine::apply) carries out. It
/// holds the configuration and the variables that it was made from.
#[derive(Clone)]
pub struct Plan {
    pub(crate) inputs: Arc<Inputs>,
    pub(crate) mode: PlanMode,
    /// The state as it was stored, after moves and upgrades.
    pub(crate) previous: State,
    /// The state after refreshing.
    pub(crate) prior: State,
    pub(crate) changes: Changes,
    pub(crate) outputs: BTreeMap<Name, OutputChange>,
    /// The earlier address of each instance that has moved.
    pub(crate) moved: BTreeMap<InstanceAddress, InstanceAddress>,
    pub(crate) checks: Checks,
}

pub(crate) type Changes = BTreeMap<(InstanceAddress, Deposed), Arc<Change>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    NoOp,
    Create,
    Read,
    Update,
    Delete,
    DeleteThenCreate,
    CreateThenDelete,
    Forget,
}

impl Action {
    pub fn is_replace(self) -> bool {
        matches!(self, Self::DeleteThenCreate | Self::CreateThenDelete)
    }

    pub fn words(self) -> &'static [&'static str] {
        match self {
            Self::NoOp => &["no-op"],
            Self::Create => &["create"],
            Self::Read => &["read"],
            Self::Update => &["update"],
            Self::Delete => &["delete"],
            Self::DeleteThenCreate => &["delete", "create"],
            Self::CreateThenDelete => &["create", "delete"],
            Self::Forget => &["forget"],
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub provider: ProviderAddress,
    pub kind: Arc<Kind>,
    pub action: Action,
    /// As `action_reason` in the plan's JSON.
    pub reason: Option<&'static str>,
    pub before: Value,
    pub after: Value,
    pub before_identity: Option<Value>,
    pub after_identity: Option<Value>,
    pub private: Vec<u8>,
    pub replace_paths: Vec<Path>,
    /// The id or identity by which the object is imported.
    pub importing: Option<Value>,
}

impl Change {
    pub fn new(
        provider: ProviderAddress,
        kind: Arc<Kind>,
        action: Action,
        before: Value,
        after: Value,
    ) -> Self {
        Self {
            provider,
            kind,
            action,
            reason: None,
            before,
            after,
            before_identity: None,
            after_identity: None,
            private: Vec::new(),
            replace_paths: Vec::new(),
            importing: None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct OutputChange {
    pub action: Action,
    pub before: Value,
    pub after: Value,
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.changes.iter().map(|((address, _), change)| (address.to_string(), change.action)))
            .finish()
    }
}
