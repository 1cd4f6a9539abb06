//! Why a plan puts a change off.

use std::fmt;
use std::str::FromStr;

/// Why a plan puts a change off. See [`Step::defers`](crate::Step::defers).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Deferral {
    /// The provider needs a part of the resource's configuration that is unknown.
    ResourceConfigUnknown,
    /// The provider needs a part of its own configuration that is unknown.
    ProviderConfigUnknown,
    /// The provider needs something that does not exist yet.
    AbsentPrerequisite,
    /// It depends on something that is put off.
    DeferredPrerequisite,
    /// Its `count` or `for_each` is unknown.
    InstanceCountUnknown,
}

impl Deferral {
    const ALL: [Self; 5] = [
        Self::ResourceConfigUnknown,
        Self::ProviderConfigUnknown,
        Self::AbsentPrerequisite,
        Self::DeferredPrerequisite,
        Self::InstanceCountUnknown,
    ];

    /// As a plan's JSON has it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ResourceConfigUnknown => "resource_config_unknown",
            Self::ProviderConfigUnknown => "provider_config_unknown",
            Self::AbsentPrerequisite => "absent_prereq",
            Self::DeferredPrerequisite => "deferred_prereq",
            Self::InstanceCountUnknown => "instance_count_unknown",
        }
    }
}

impl fmt::Display for Deferral {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Deferral {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|reason| reason.name() == text);
        found.ok_or_else(|| format!("{text:?} is none of {}", Self::ALL.map(Self::name).join(", ")))
    }
}
