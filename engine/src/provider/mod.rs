//! Providers and provisioners as the engine calls them: plugins or built in.

mod builtin;
mod functions;
pub(crate) mod local_exec;
mod plugins;
mod schemas;
mod session;

use tfacc_proto::host::Connection;
use tfacc_proto::message::*;

pub use self::plugins::Plugins;
pub(crate) use self::schemas::{Catalog, Kind, Schemas};
pub(crate) use self::session::Session;

#[derive(Clone)]
pub(crate) enum Provider {
    Builtin,
    /// With the number by which the session knows the connection.
    Plugin(Connection, usize),
}

/// Gives `Provider` a method for each call, which goes to the plugin or to the built-in function after `=`.
macro_rules! calls {
    ($($method:ident($request:ty) -> $response:ty = $builtin:expr;)*) => {
        impl Provider {
            $(pub async fn $method(&self, request: $request) -> $response {
                match self {
                    Self::Builtin => $builtin(request),
                    Self::Plugin(connection, _) => Box::pin(connection.$method(request)).await,
                }
            })*
        }
    };
}

/// The built-in provider's answer where it has nothing to say, or no type that the call could be about.
fn silence<Q, A: Default>(_: Q) -> A {
    A::default()
}

calls! {
    validate_provider(ValidateProviderRequest) -> ValidateProviderResponse = silence;
    configure(ConfigureRequest) -> Verdict = silence;
    validate_resource(ValidateResourceRequest) -> Verdict = builtin::validate;
    upgrade_state(UpgradeRequest) -> UpgradeResponse = builtin::upgrade;
    upgrade_identity(UpgradeIdentityRequest) -> UpgradeIdentityResponse = silence;
    read(ReadRequest) -> ReadResponse = builtin::read;
    plan(PlanRequest) -> PlanResponse = builtin::plan;
    apply(ApplyRequest) -> ApplyResponse = builtin::apply;
    import(ImportRequest) -> ImportResponse = builtin::import;
    move_state(MoveRequest) -> MoveResponse = builtin::move_state;
    validate_data_source(ValidateRequest) -> Verdict = silence;
    read_data_source(ReadDataRequest) -> ReadDataResponse = silence;
    validate_ephemeral(ValidateRequest) -> Verdict = silence;
    open_ephemeral(OpenRequest) -> OpenResponse = silence;
    renew_ephemeral(LeaseRequest) -> RenewResponse = silence;
    close_ephemeral(LeaseRequest) -> Verdict = silence;
    validate_action(ValidateRequest) -> Verdict = silence;
    plan_action(ActionRequest) -> PlanActionResponse = silence;
    validate_list(ValidateListRequest) -> Verdict = silence;
    list(ListRequest) -> ListResponse = silence;
    generate_config(GenerateConfigRequest) -> GenerateConfigResponse = silence;
    validate_state_store(ValidateRequest) -> Verdict = silence;
    configure_state_store(ConfigureStoreRequest) -> ConfigureStoreResponse = silence;
    read_state(StateRequest) -> ReadStateResponse = silence;
    write_state(WriteStateRequest) -> Verdict = silence;
    lock_state(LockRequest) -> LockResponse = silence;
    unlock_state(UnlockRequest) -> Verdict = silence;
    call_function(FunctionRequest) -> FunctionResponse = functions::call;
}

impl Provider {
    /// Runs an action, and passes on each progress message as it comes.
    pub async fn invoke_action(
        &self,
        request: ActionRequest,
        progress: impl FnMut(&str) + Send,
    ) -> InvokeResponse {
        match self {
            Self::Builtin => silence(request),
            Self::Plugin(connection, _) => Box::pin(connection.invoke_action_with(request, progress)).await,
        }
    }

    /// The same provider, whose calls are recorded as being about `address`.
    pub fn about(&self, address: &str) -> Self {
        match self {
            Self::Builtin => Self::Builtin,
            Self::Plugin(connection, id) => Self::Plugin(connection.about(address), *id),
        }
    }
}
