//! The provider's rpcs, by one name for both protocol versions.

use std::fmt;

use bytes::Bytes;

use crate::Protocol;
use crate::grpc::{Receiver, Status};
use crate::wire::streams::{Joined, WriteChunks};

macro_rules! rpcs {
    ($($name:ident $(/ $old:ident)?,)*) => {
        /// A call to a provider, named as in protocol 6.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rpc {
            $(#[doc = concat!("`", stringify!($name), "`", $("; in protocol 5, `", stringify!($old), "`",)? ".")] $name,)*
        }

        impl Rpc {
            /// Every rpc.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// The name in protocol 6.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            /// The gRPC path.
            pub fn path(self, protocol: Protocol) -> &'static str {
                match (self, protocol) {
                    $((Self::$name, Protocol::V5) => rpcs!(@old $($old)? $name),
                    (Self::$name, Protocol::V6) => concat!("/tfplugin6.Provider/", stringify!($name)),)*
                }
            }

            pub(crate) fn at(path: &str) -> Option<(Self, Protocol)> {
                match path {
                    $(rpcs!(@old $($old)? $name) => Some((Self::$name, Protocol::V5)),
                    concat!("/tfplugin6.Provider/", stringify!($name)) => Some((Self::$name, Protocol::V6)),)*
                    _ => None,
                }
            }
        }
    };
    (@old $name:ident $($newer:ident)?) => { concat!("/tfplugin5.Provider/", stringify!($name)) };
}

rpcs! {
    GetProviderSchema / GetSchema,
    GetResourceIdentitySchemas,
    GetFunctions,
    ValidateProviderConfig / PrepareProviderConfig,
    ConfigureProvider / Configure,
    ValidateResourceConfig / ValidateResourceTypeConfig,
    UpgradeResourceState,
    UpgradeResourceIdentity,
    ReadResource,
    PlanResourceChange,
    ApplyResourceChange,
    ImportResourceState,
    MoveResourceState,
    ValidateDataResourceConfig / ValidateDataSourceConfig,
    ReadDataSource,
    ValidateEphemeralResourceConfig,
    OpenEphemeralResource,
    RenewEphemeralResource,
    CloseEphemeralResource,
    CallFunction,
    StopProvider / Stop,
    ValidateActionConfig,
    PlanAction,
    InvokeAction,
    ValidateListResourceConfig,
    ListResource,
    GenerateResourceConfig,
    ValidateStateStoreConfig,
    ConfigureStateStore,
    ReadStateBytes,
    WriteStateBytes,
    LockState,
    UnlockState,
    GetStates,
    DeleteState,
}

/// What an rpc is about.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subject {
    Provider,
    Resource,
    DataSource,
    Ephemeral,
    Function,
    Action,
    List,
    StateStore,
}

/// Which side of an rpc is a stream.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Streams {
    Nothing,
    Request,
    Reply,
}

impl Rpc {
    pub(crate) fn subject(self) -> Subject {
        use Rpc::*;
        match self {
            GetProviderSchema
            | GetResourceIdentitySchemas
            | GetFunctions
            | ValidateProviderConfig
            | ConfigureProvider
            | StopProvider => Subject::Provider,
            ValidateResourceConfig
            | UpgradeResourceState
            | UpgradeResourceIdentity
            | ReadResource
            | PlanResourceChange
            | ApplyResourceChange
            | ImportResourceState
            | GenerateResourceConfig
            | MoveResourceState => Subject::Resource,
            ValidateDataResourceConfig | ReadDataSource => Subject::DataSource,
            ValidateEphemeralResourceConfig
            | OpenEphemeralResource
            | RenewEphemeralResource
            | CloseEphemeralResource => Subject::Ephemeral,
            CallFunction => Subject::Function,
            ValidateActionConfig | PlanAction | InvokeAction => Subject::Action,
            ValidateListResourceConfig | ListResource => Subject::List,
            ValidateStateStoreConfig
            | ConfigureStateStore
            | ReadStateBytes
            | WriteStateBytes
            | LockState
            | UnlockState
            | GetStates
            | DeleteState => Subject::StateStore,
        }
    }

    pub(crate) fn streams(self) -> Streams {
        match self {
            Self::InvokeAction | Self::ListResource | Self::ReadStateBytes => Streams::Reply,
            Self::WriteStateBytes => Streams::Request,
            _ => Streams::Nothing,
        }
    }

    /// Reads the request, which for a stream is all of its messages as one.
    pub(crate) async fn receive_request(self, requests: &mut Receiver) -> Result<Bytes, Status> {
        match self.streams() {
            Streams::Request => Joined::receive(requests).await,
            Streams::Nothing | Streams::Reply => requests.only().await,
        }
    }

    /// The type or function that `request` names, read without decoding the rest.
    pub(crate) fn name_in(self, request: &[u8]) -> Option<String> {
        #[derive(prost::Message)]
        struct First {
            #[prost(string, tag = "1")]
            name: String,
        }
        #[derive(prost::Message)]
        struct Target {
            #[prost(string, tag = "5")]
            name: String,
        }
        match (self, self.subject()) {
            (_, Subject::Provider) => None,
            (Self::MoveResourceState, _) => Some(crate::wire::unpack::<Target>(request).ok()?.name),
            (Self::WriteStateBytes, _) => {
                let first = crate::wire::unpack::<WriteChunks>(request).ok()?.chunks.into_iter().next()?;
                Some(first.meta?.type_name)
            }
            _ => Some(crate::wire::unpack::<First>(request).ok()?.name),
        }
    }
}

impl fmt::Display for Rpc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The paths of a provisioner's rpcs.
pub(crate) mod provisioner {
    pub const SCHEMA: &str = "/tfplugin5.Provisioner/GetSchema";
    pub const VALIDATE: &str = "/tfplugin5.Provisioner/ValidateProvisionerConfig";
    pub const PROVISION: &str = "/tfplugin5.Provisioner/ProvisionResource";
    pub const STOP: &str = "/tfplugin5.Provisioner/Stop";
}
