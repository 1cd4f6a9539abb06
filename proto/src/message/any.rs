//! Which request and response each rpc has.

use bytes::Bytes;
use tfacc_value::{Diagnostic, Error};

use super::*;
use crate::Rpc;

/// Passes the table of typed rpcs to a macro: rpc, method, request and response.
macro_rules! exchanges {
    ($with:ident) => {
        $with! {
            /// Checks the provider block.
            ValidateProviderConfig validate_provider(ValidateProviderRequest) -> ValidateProviderResponse;
            /// Configures this instance of the provider.
            ConfigureProvider configure(ConfigureRequest) -> Verdict;
            /// Checks a resource block.
            ValidateResourceConfig validate_resource(ValidateResourceRequest) -> Verdict;
            /// Brings stored state to the current schema.
            UpgradeResourceState upgrade_state(UpgradeRequest) -> UpgradeResponse;
            /// Brings a stored identity to the current identity schema.
            UpgradeResourceIdentity upgrade_identity(UpgradeIdentityRequest) -> UpgradeIdentityResponse;
            /// Refreshes a resource.
            ReadResource read(ReadRequest) -> ReadResponse;
            /// Plans a change to a resource.
            PlanResourceChange plan(PlanRequest) -> PlanResponse;
            /// Makes a planned change.
            ApplyResourceChange apply(ApplyRequest) -> ApplyResponse;
            /// Finds an existing object.
            ImportResourceState import(ImportRequest) -> ImportResponse;
            /// Takes over another resource type's state.
            MoveResourceState move_state(MoveRequest) -> MoveResponse;
            /// Checks a data block.
            ValidateDataResourceConfig validate_data_source(ValidateRequest) -> Verdict;
            /// Reads a data source.
            ReadDataSource read_data_source(ReadDataRequest) -> ReadDataResponse;
            /// Checks an ephemeral block.
            ValidateEphemeralResourceConfig validate_ephemeral(ValidateRequest) -> Verdict;
            /// Opens an ephemeral resource.
            OpenEphemeralResource open_ephemeral(OpenRequest) -> OpenResponse;
            /// Renews an ephemeral resource.
            RenewEphemeralResource renew_ephemeral(LeaseRequest) -> RenewResponse;
            /// Closes an ephemeral resource.
            CloseEphemeralResource close_ephemeral(LeaseRequest) -> Verdict;
            /// Calls a function.
            CallFunction call_function(FunctionRequest) -> FunctionResponse;
            /// Checks an action block.
            ValidateActionConfig validate_action(ValidateRequest) -> Verdict;
            /// Asks whether an action could be invoked.
            PlanAction plan_action(ActionRequest) -> PlanActionResponse;
            /// Runs an action.
            InvokeAction invoke_action(ActionRequest) -> InvokeResponse;
            /// Checks a list block.
            ValidateListResourceConfig validate_list(ValidateListRequest) -> Verdict;
            /// Finds existing objects.
            ListResource list(ListRequest) -> ListResponse;
            /// Makes a configuration of an object's state.
            GenerateResourceConfig generate_config(GenerateConfigRequest) -> GenerateConfigResponse;
            /// Checks a state_store block.
            ValidateStateStoreConfig validate_state_store(ValidateRequest) -> Verdict;
            /// Configures a state store.
            ConfigureStateStore configure_state_store(ConfigureStoreRequest) -> ConfigureStoreResponse;
            /// Reads a state.
            ReadStateBytes read_state(StateRequest) -> ReadStateResponse;
            /// Writes a state.
            WriteStateBytes write_state(WriteStateRequest) -> Verdict;
            /// Locks a state.
            LockState lock_state(LockRequest) -> LockResponse;
            /// Unlocks a state.
            UnlockState unlock_state(UnlockRequest) -> Verdict;
            /// Lists the states of a store.
            GetStates get_states(StatesRequest) -> StatesResponse;
            /// Deletes a state.
            DeleteState delete_state(StateRequest) -> Verdict;
        }
    };
}

pub(crate) use exchanges;

macro_rules! any_of {
    ($(#[$doc:meta])* $name:ident { $($(#[$rpc_doc:meta])* $rpc:ident($message:ident),)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        #[allow(clippy::large_enum_variant)]
        pub enum $name {
            $($(#[$rpc_doc])* $rpc($message),)*
        }

        impl $name {
            pub(crate) fn decode(rpc: Rpc, bytes: &[u8], codec: Codec<'_>) -> Result<Option<Self>, Error> {
                Ok(match rpc {
                    $(Rpc::$rpc => Some(Self::$rpc(codec.decode(bytes)?)),)*
                    _ => None,
                })
            }
        }
    };
}

macro_rules! enums {
    ($($(#[$doc:meta])* $rpc:ident $method:ident($request:ident) -> $response:ident;)*) => {
        any_of! {
            /// The request of any rpc.
            Request { $($(#[$doc])* $rpc($request),)* }
        }
        any_of! {
            /// The response to any rpc.
            Response { $($(#[$doc])* $rpc($response),)* }
        }

        impl Response {
            pub(crate) fn encode(&self, codec: Codec<'_>) -> Result<Bytes, Error> {
                match self {
                    $(Self::$rpc(response) => codec.encode(response),)*
                }
            }

            /// The response to `rpc` that holds only this error.
            pub fn failure(rpc: Rpc, error: Diagnostic) -> Option<Self> {
                match rpc {
                    $(Rpc::$rpc => Some(Self::$rpc(Answer::failed([error]))),)*
                    _ => None,
                }
            }
        }
    };
}

exchanges!(enums);

macro_rules! answers {
    ($($response:ident),*) => {
        $(impl Answer for $response {
            fn fail(&mut self, diagnostic: Diagnostic) {
                self.diagnostics.push(diagnostic);
            }
        })*
    };
}

answers!(ValidateProviderResponse, Verdict, ReadDataResponse, OpenResponse, RenewResponse);
answers!(UpgradeResponse, UpgradeIdentityResponse, ReadResponse, PlanResponse, ApplyResponse);
answers!(ImportResponse, MoveResponse, PlanActionResponse, InvokeResponse, ListResponse);
answers!(GenerateConfigResponse, ConfigureStoreResponse, ReadStateResponse, LockResponse, StatesResponse);

impl Answer for FunctionResponse {
    fn fail(&mut self, diagnostic: Diagnostic) {
        if diagnostic.is_error() {
            self.error.get_or_insert(FunctionError { text: diagnostic.to_string(), argument: None });
        }
    }
}
