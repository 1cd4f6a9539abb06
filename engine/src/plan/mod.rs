//! A plan: the changes that would make the objects match the configuration.

mod deferral;
mod inputs;
mod invocation;
mod invocation_order;
pub(crate) mod moves;
mod options;
pub(crate) mod order;
mod query;
pub(crate) mod relevant;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use tfacc_value::{Path, Value};

pub(crate) use self::deferral::{Deferral, DeferredChanges};
pub(crate) use self::inputs::{Generated, Inputs};
pub(crate) use self::invocation::{Invocation, Trigger};
pub use self::options::{Options, PlanMode};
pub use self::query::Query;
pub(crate) use self::query::{Found, GeneratedImport, Listing};
use crate::address::{InstanceAddress, ModulePath, Name, ProviderAddress};
use crate::provider::Kind;
use crate::state::checks::Checks;
use crate::state::{Deposed, State};
use crate::support::{known_equal, untyped_null};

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
    /// The outputs of called modules that have a value.
    pub(crate) inner_outputs: Vec<(ModulePath, Name)>,
    pub(crate) invocations: Vec<Invocation>,
    pub(crate) deferred: DeferredChanges,
    pub(crate) moved: Origins,
    pub(crate) checks: Checks,
}

/// The earlier address of each instance that has moved.
pub(crate) type Origins = BTreeMap<InstanceAddress, InstanceAddress>;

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

    pub fn is_update_or_replace(self) -> bool {
        self == Self::Update || self.is_replace()
    }

    pub fn destroys(self) -> bool {
        self == Self::Delete || self.is_replace()
    }

    /// As `actions` in the plan's JSON.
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

/// Why an action was chosen, where the values do not show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    ReplaceBecauseTainted,
    ReplaceBecauseCannotUpdate,
    ReplaceByRequest,
    ReplaceByTriggers,
    DeleteBecauseNoResourceConfig,
    DeleteBecauseNoMoveTarget,
    DeleteBecauseNoModule,
    DeleteBecauseCountIndex,
    DeleteBecauseEachKey,
    DeleteBecauseWrongRepetition,
    ReadBecauseConfigUnknown,
    ReadBecauseDependencyPending,
    ReadBecauseCheckNested,
}

impl Reason {
    /// As `action_reason` in the plan's JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReplaceBecauseTainted => "replace_because_tainted",
            Self::ReplaceBecauseCannotUpdate => "replace_because_cannot_update",
            Self::ReplaceByRequest => "replace_by_request",
            Self::ReplaceByTriggers => "replace_by_triggers",
            Self::DeleteBecauseNoResourceConfig => "delete_because_no_resource_config",
            Self::DeleteBecauseNoMoveTarget => "delete_because_no_move_target",
            Self::DeleteBecauseNoModule => "delete_because_no_module",
            Self::DeleteBecauseCountIndex => "delete_because_count_index",
            Self::DeleteBecauseEachKey => "delete_because_each_key",
            Self::DeleteBecauseWrongRepetition => "delete_because_wrong_repetition",
            Self::ReadBecauseConfigUnknown => "read_because_config_unknown",
            Self::ReadBecauseDependencyPending => "read_because_dependency_pending",
            Self::ReadBecauseCheckNested => "read_because_check_nested",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub provider: ProviderAddress,
    pub kind: Arc<Kind>,
    pub action: Action,
    pub reason: Option<Reason>,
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

impl OutputChange {
    pub fn between(before: Option<&Value>, after: &Value) -> Self {
        let action = match before {
            _ if after.is_null() && before.is_none_or(Value::is_null) => Action::NoOp,
            None => Action::Create,
            Some(before) if known_equal(before, after) && before.marks() == after.marks() => Action::NoOp,
            Some(_) => Action::Update,
        };
        Self { action, before: before.cloned().unwrap_or_else(untyped_null), after: after.clone() }
    }

    pub fn deleting(before: &Value) -> Self {
        Self { action: Action::Delete, before: before.clone(), after: untyped_null() }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.changes.iter().map(|((address, _), change)| (address.to_string(), change.action)))
            .finish()
    }
}
