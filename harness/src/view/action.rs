//! The actions of a plan, and their names.

use std::fmt;
use std::str::FromStr;

use crate::support::text::listed;

/// What a plan does to a resource instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Nothing.
    NoOp,
    /// Creates it.
    Create,
    /// Reads a data source during apply.
    Read,
    /// Updates it in place.
    Update,
    /// Replaces it, in either order. Only ever expected: a plan has one of the next two.
    Replace,
    /// Deletes it, then creates it.
    DeleteThenCreate,
    /// Creates its replacement, then deletes it.
    CreateThenDelete,
    /// Deletes it.
    Delete,
    /// Drops it from the state, and leaves the object.
    Forget,
}

const NAMES: [(Action, &str); 9] = [
    (Action::NoOp, "no-op"),
    (Action::Create, "create"),
    (Action::Read, "read"),
    (Action::Update, "update"),
    (Action::Replace, "replace"),
    (Action::DeleteThenCreate, "delete-then-create"),
    (Action::CreateThenDelete, "create-then-delete"),
    (Action::Delete, "delete"),
    (Action::Forget, "forget"),
];

impl Action {
    /// The action that a plan lists as `names`, such as `["delete", "create"]`.
    pub(super) fn from_names(names: &[&str]) -> Self {
        // An action that only a newer CLI knows must still count as a change.
        let unheard_of = if names.len() > 1 { Self::Replace } else { Self::Update };
        names.join("-then-").parse().unwrap_or(unheard_of)
    }

    /// Whether `planned` meets this expectation.
    pub(crate) fn admits(self, planned: Self) -> bool {
        self == planned
            || (self == Self::Replace && matches!(planned, Self::DeleteThenCreate | Self::CreateThenDelete))
    }
}

impl FromStr for Action {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let found = NAMES.iter().find(|(_, name)| *name == text).map(|(action, _)| *action);
        found.ok_or_else(|| {
            format!("{text:?} is not an action; there are {}", listed(NAMES.map(|(_, name)| name)))
        })
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.iter().find(|(action, _)| action == self).map_or("", |(_, name)| name))
    }
}
