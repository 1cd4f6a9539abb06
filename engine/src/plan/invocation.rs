//! The actions that a plan invokes.

use std::sync::Arc;

use tfacc_value::Value;

use crate::address::{InstanceAddress, ProviderAddress};
use crate::config::Moment;
use crate::provider::Kind;

#[derive(Clone, Debug)]
pub(crate) struct Invocation {
    pub action: InstanceAddress,
    pub provider: ProviderAddress,
    pub kind: Arc<Kind>,
    /// Without its ephemeral values.
    pub config: Value,
    /// `None` if the plan's options name the action.
    pub trigger: Option<Trigger>,
}

/// Why an action is invoked. Triggers are ordered as a plan lists them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Trigger {
    pub resource: InstanceAddress,
    /// Which of the resource's `action_trigger` blocks.
    pub block: usize,
    /// Which of that block's actions.
    pub position: usize,
    pub moment: Moment,
}
