//! The generated messages, and their conversion to and from `tfacc-value`.
//!
//! Version 5 differs from version 6 only in its rpc names and its schemas, so it borrows every other message.

#[allow(dead_code, clippy::all)]
mod generated {
    pub mod google {
        pub mod protobuf {
            include!("generated/google.protobuf.rs");
        }
    }
    pub mod health {
        include!("generated/grpc.health.v1.rs");
    }
    pub mod plugin {
        include!("generated/plugin.rs");
    }
    pub mod tfplugin5 {
        include!("generated/tfplugin5.rs");
    }
    pub mod tfplugin6 {
        include!("generated/tfplugin6.rs");
    }
}

pub(crate) mod older;
pub(crate) mod schema;
pub(crate) mod schemas_reply;
pub(crate) mod streams;
pub(crate) mod value;

use bytes::Bytes;
pub(crate) use generated::google::protobuf::Timestamp;
pub(crate) use generated::{health, plugin, tfplugin5 as v5, tfplugin6 as v6};

pub(crate) const BROKER: &str = "/plugin.GRPCBroker/StartStream";
pub(crate) const HEALTH: &str = "/grpc.health.v1.Health/Check";
pub(crate) const SHUTDOWN: &str = "/plugin.GRPCController/Shutdown";
pub(crate) const STDIO: &str = "/plugin.GRPCStdio/StreamStdio";

pub(crate) fn pack(message: &impl prost::Message) -> Bytes {
    message.encode_to_vec().into()
}

pub(crate) fn unpack<M: prost::Message + Default>(bytes: &[u8]) -> Result<M, String> {
    M::decode(bytes).map_err(|error| error.to_string())
}
