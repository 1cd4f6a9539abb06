//! The changes that a plan leaves to a later one.

use std::collections::BTreeMap;

use tfacc_proto::message::Deferred;

use super::Change;
use crate::address::InstanceAddress;

pub(crate) type DeferredChanges = BTreeMap<InstanceAddress, (Deferral, Change)>;

/// Why a change is put off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deferral {
    /// `count` or `for_each` is unknown.
    InstanceCountUnknown,
    /// A change that it depends on is put off.
    Prerequisite,
    ByProvider(Deferred),
}

impl Deferral {
    /// As `reason` in the plan's JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::InstanceCountUnknown => "instance_count_unknown",
            Self::Prerequisite => "deferred_prereq",
            Self::ByProvider(Deferred::ResourceConfigUnknown) => "resource_config_unknown",
            Self::ByProvider(Deferred::ProviderConfigUnknown) => "provider_config_unknown",
            Self::ByProvider(Deferred::AbsentPrerequisite) => "absent_prereq",
            Self::ByProvider(_) => "unknown",
        }
    }
}
