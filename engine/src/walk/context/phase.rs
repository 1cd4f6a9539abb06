//! What a walk is for.

use crate::plan::PlanMode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    /// Every variable and resource is unknown, and every block has one instance.
    Validate,
    Plan(Planning),
    Apply {
        destroying: bool,
    },
    /// Resources are as the state has them.
    Evaluate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Planning {
    pub mode: PlanMode,
    pub refresh: bool,
    /// The plan serves only to refresh the state for a destroy, which conditions must not prevent.
    pub before_destroy: bool,
}

impl Phase {
    pub fn is_plan(self) -> bool {
        matches!(self, Self::Plan(_))
    }

    pub fn is_apply(self) -> bool {
        matches!(self, Self::Apply { .. })
    }

    /// Whether the walk leaves the configuration's resources alone, and needs values only for providers.
    pub fn is_passive(self) -> bool {
        match self {
            Self::Validate => false,
            Self::Plan(planning) => planning.mode == PlanMode::Destroy,
            Self::Apply { destroying } => destroying,
            Self::Evaluate => true,
        }
    }

    pub fn is_refresh_only(self) -> bool {
        matches!(self, Self::Plan(planning) if planning.mode == PlanMode::RefreshOnly)
    }

    pub fn is_before_destroy(self) -> bool {
        matches!(self, Self::Plan(planning) if planning.before_destroy)
    }

    /// Whether stored objects are read anew from their providers.
    pub fn refreshes(self) -> bool {
        matches!(self, Self::Plan(planning) if planning.refresh)
    }
}
