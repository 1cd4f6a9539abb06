//! `TF_REATTACH_PROVIDERS`, in which a test says where it serves its providers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tfacc_proto::Protocol;
use tfacc_proto::grpc::Address;
use tfacc_proto::host::Endpoint;

use super::messages::Request;

pub(super) const VARIABLE: &str = "TF_REATTACH_PROVIDERS";
pub(super) const TERRAFORMS_HOST: &str = "registry.terraform.io";
pub(super) const TOFUS_HOST: &str = "registry.opentofu.org";

/// By source address, in full.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reattached(pub BTreeMap<String, Entry>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Entry {
    protocol: String,
    /// Old releases of the SDK leave it at 0, and mean 5.
    #[serde(default)]
    protocol_version: u32,
    pub pid: u32,
    test: bool,
    addr: Place,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Place {
    network: String,
    string: String,
}

impl Reattached {
    pub fn of(request: &Request) -> Result<Self, String> {
        let Some(text) = request.variable(VARIABLE) else { return Ok(Self::default()) };
        let entries: Option<BTreeMap<String, Entry>> =
            serde_json::from_str(text).map_err(|error| format!("{VARIABLE} cannot be read: {error}"))?;
        let in_full = entries.into_iter().flatten().map(|(source, entry)| (full_address(&source), entry));
        Ok(Self(in_full.collect()))
    }

    /// Each provider once, by the last part of its address.
    pub fn by_name(&self) -> BTreeMap<&str, &Entry> {
        self.0.iter().map(|(source, entry)| (name_in(source), entry)).collect()
    }
}

impl Entry {
    /// The entry of a proxy in this process.
    pub fn of_proxy(address: &Address, protocol: Protocol) -> Self {
        Self {
            protocol: "grpc".into(),
            protocol_version: protocol.number().into(),
            pid: std::process::id(),
            // Or the CLI would shut the provider down after its first phase.
            test: true,
            addr: Place { network: address.network().into(), string: address.to_string() },
        }
    }

    /// The entry of a provider to which the command will not connect.
    pub fn never_called() -> Self {
        Self::of_proxy(&Address::Unix("unused".into()), Protocol::V5)
    }

    pub fn socket_path(&self) -> Option<&str> {
        (self.addr.network == "unix").then_some(&self.addr.string)
    }

    pub fn endpoint(&self) -> Result<Endpoint, String> {
        let protocol = match self.protocol_version {
            0 | 5 => Protocol::V5,
            6 => Protocol::V6,
            other => return Err(format!("{VARIABLE} names the unknown protocol {other}")),
        };
        Ok(Endpoint::new(Address::parse(&self.addr.network, &self.addr.string)?, protocol))
    }
}

pub(super) fn name_in(source: &str) -> &str {
    source.rsplit('/').next().unwrap_or(source)
}

pub(super) fn full_address(source: &str) -> String {
    let source = source.to_lowercase();
    match source.matches('/').count() {
        0 => format!("{TERRAFORMS_HOST}/hashicorp/{source}"),
        1 => format!("{TERRAFORMS_HOST}/{source}"),
        _ => source,
    }
}
