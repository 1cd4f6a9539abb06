//! The rules of the protocol that a provider can break, in Terraform's words.

use tfacc_value::{Cause, Diagnostic, Error, Path};

use crate::address::{InstanceAddress, ProviderAddress};
use crate::object::go_path;
use crate::plan::Action;
use crate::support::{dotted, with_path};

const REPORT_IT: &str =
    "This is a bug in the provider, which should be reported in the provider's own issue tracker.";
const ALWAYS_A_BUG: &str =
    "so this is always a bug in the provider and should be reported in the provider's own repository.";

const INVALID_PLAN: &str = "Provider produced invalid plan";
const INCONSISTENT_PLAN: &str = "Provider produced inconsistent final plan";
const INVALID_OBJECT: &str = "Provider produced invalid object";
const INVALID_RESULT: &str = "Provider returned invalid result object after apply";
const INVALID_UPGRADE: &str = "Invalid resource state upgrade";

pub(crate) enum Bug {
    InvalidPlan(Error),
    NoSuchPathToReplace(Path),
    DestroyPlanIsNotNull,
    FinalPlanDiffers(Error),
    /// The action that an update has become.
    FinalActionDiffers(Action),
    ResultDiffers(Error),
    ResultIsUnknown(Path),
    ResultIsNull(Action),
    DeletedObjectRemains,
    UnknownIdentity,
    Unstorable(Error),
    UnknownAfterRefresh,
    UnknownAfterUpgrade,
    DataIsNull,
    DataIsUnknown,
    InvalidEphemeral(Error),
    /// With the id or identity that was asked for.
    NothingImported(String),
    NullImported(String),
    ImportedIsGone,
    WriteOnlyValue(Stage, Path),
    UnaskedDeferral,
}

/// The call that a provider has answered.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Plan,
    Apply,
    Refresh,
    Upgrade,
    Import,
}

impl Bug {
    pub fn error(self, address: &InstanceAddress, provider: &ProviderAddress) -> Diagnostic {
        let (summary, detail) = self.words(address, provider);
        // This is the one kind whose address Terraform prints.
        let cause = (!matches!(self, Self::InvalidEphemeral(_))).then_some(Cause::ProviderBug);
        let attribute = match self {
            Self::InvalidPlan(fault)
            | Self::FinalPlanDiffers(fault)
            | Self::ResultDiffers(fault)
            | Self::InvalidEphemeral(fault) => fault.path,
            Self::ResultIsUnknown(path) | Self::WriteOnlyValue(_, path) => path,
            _ => Path::default(),
        };
        let mut error = Diagnostic::error(summary, detail).with_attribute(attribute);
        error.cause = cause;
        error
    }

    fn words(&self, address: &InstanceAddress, provider: &ProviderAddress) -> (&'static str, String) {
        let source = provider.source.as_str();
        let configuration = provider.to_string();
        let reported = |summary, deed: String| (summary, format!("{deed}.\n\n{REPORT_IT}"));
        let when_expanding = format!(
            "When expanding the plan for {address} to include new values learned so far during apply, \
             provider {source:?}"
        );
        match self {
            Self::InvalidPlan(fault) => reported(
                INVALID_PLAN,
                format!(
                    "Provider {source:?} planned an invalid value for {address}{}: {}",
                    dotted(&fault.path),
                    fault.message
                ),
            ),
            Self::NoSuchPathToReplace(path) => reported(
                INVALID_PLAN,
                format!(
                    "Provider {source:?} has indicated \"requires replacement\" on {address} for a \
                     non-existent attribute path {}",
                    go_path(path)
                ),
            ),
            Self::DestroyPlanIsNotNull => reported(
                INVALID_PLAN,
                format!("Provider {source:?} planned a non-null destroy value for {address}"),
            ),
            Self::FinalPlanDiffers(fault) => reported(
                INCONSISTENT_PLAN,
                format!("{when_expanding} produced an invalid new value for {}", with_path(fault)),
            ),
            Self::FinalActionDiffers(action) => reported(
                INCONSISTENT_PLAN,
                format!("{when_expanding} changed the planned action from Update to {action:?}"),
            ),
            Self::ResultDiffers(fault) => reported(
                "Provider produced inconsistent result after apply",
                format!(
                    "When applying changes to {address}, provider {configuration:?} produced an unexpected \
                     new value: {}",
                    with_path(fault)
                ),
            ),
            Self::ResultIsUnknown(path) => (
                INVALID_RESULT,
                format!(
                    "After the apply operation, the provider still indicated an unknown value for \
                     {address}{}. All values must be known after apply, {ALWAYS_A_BUG} Terraform will \
                     still save the other known object values in the state.",
                    dotted(path)
                ),
            ),
            Self::ResultIsNull(action) => (
                INVALID_RESULT,
                format!(
                    "After applying a {action:?} plan, the provider returned a null object for {address}. \
                     Only destroying should always produce a null value, {ALWAYS_A_BUG}"
                ),
            ),
            Self::DeletedObjectRemains => (
                INVALID_RESULT,
                format!(
                    "After applying a Delete plan, the provider returned a non-null object for {address}. \
                     Destroying should always produce a null value, {ALWAYS_A_BUG} Terraform will still \
                     save this errant object in the state for debugging and recovery."
                ),
            ),
            Self::UnknownIdentity => (
                "Provider produced invalid identity",
                format!(
                    "Provider {source:?} returned an identity with unknown values for {address}. \
                     \n\n{REPORT_IT}"
                ),
            ),
            Self::Unstorable(fault) => reported(
                INVALID_OBJECT,
                format!("Provider {source:?} produced a value for {address} that cannot be stored: {fault}"),
            ),
            Self::UnknownAfterRefresh => reported(
                INVALID_OBJECT,
                format!(
                    "Provider {source:?} planned an invalid value for {address} during refresh: The \
                     returned state contains unknown values"
                ),
            ),
            Self::UnknownAfterUpgrade => (
                INVALID_UPGRADE,
                format!(
                    "The {} provider upgraded the state for {address} from a previous version, but produced \
                     an invalid result: The returned state contains unknown values.",
                    provider.source.type_name()
                ),
            ),
            Self::DataIsNull => reported(
                "Provider produced null object",
                format!("Provider {configuration:?} produced a null value for {address}"),
            ),
            Self::DataIsUnknown => reported(
                INVALID_OBJECT,
                format!("Provider {configuration:?} produced a value for {address} that is not wholly known"),
            ),
            Self::InvalidEphemeral(fault) => (
                "Provider produced invalid ephemeral resource instance",
                format!(
                    "The provider for {} produced an inconsistent result: {}.",
                    address.kind(),
                    with_path(fault)
                ),
            ),
            Self::NothingImported(key) => (
                "Import returned no resources",
                format!("While attempting to import with ID {key}, the providerreturned no instance states."),
            ),
            Self::NullImported(key) => (
                "Import returned null resource",
                format!(
                    "While attempting to import with ID {key}, the providerreturned an instance with no \
                     state."
                ),
            ),
            Self::ImportedIsGone => (
                "Cannot import non-existent remote object",
                format!(
                    "While attempting to import an existing object to {:?}, the provider detected that no \
                     object exists with the given id. Only pre-existing objects can be imported; check \
                     that the id is correct and that it is associated with the provider's configured \
                     region or endpoint, or use \"terraform apply\" to create a new remote object for this \
                     resource.",
                    address.to_string()
                ),
            ),
            Self::WriteOnlyValue(stage, path) => stage.of_write_only(address, provider, path),
            Self::UnaskedDeferral => (
                "Provider deferred changes when Terraform did not allow deferrals",
                format!(
                    "The provider signaled a deferred action for \"{address}\", but in this context \
                     deferrals are disabled. This is a bug in the provider, please file an issue with the \
                     provider developers."
                ),
            ),
        }
    }
}

impl Stage {
    fn of_write_only(
        self,
        address: &InstanceAddress,
        provider: &ProviderAddress,
        path: &Path,
    ) -> (&'static str, String) {
        let (summary, moment) = match self {
            Self::Plan => (INVALID_PLAN, " during planning"),
            Self::Apply => (INVALID_OBJECT, " after apply"),
            Self::Refresh => (INVALID_OBJECT, " during refresh"),
            Self::Import => ("Import returned a non-null value for a write-only attribute", " during import"),
            Self::Upgrade => (INVALID_UPGRADE, ""),
        };
        let subject = match self {
            Self::Upgrade => format!(
                "While attempting to upgrade state of resource {address}, the provider {:?}",
                provider.source.type_name()
            ),
            _ => format!("Provider {:?}", provider.to_string()),
        };
        let detail = format!(
            "{subject} returned a value for the write-only attribute \"{address}{}\"{moment}. Write-only \
             attributes cannot be read back from the provider. {REPORT_IT}",
            dotted(path)
        );
        (summary, detail)
    }
}
