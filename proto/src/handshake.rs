//! The line with which a plugin tells its host where it listens.

use std::fmt;
use std::str::FromStr;

use crate::grpc::Address;

/// The variable by which a plugin knows that a host started it, and its value.
pub(crate) const COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");

/// A major version of the plugin protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// Version 5: no nested attributes. Provisioners speak only this one.
    V5,
    /// Version 6.
    V6,
}

impl Protocol {
    /// 5 or 6.
    pub fn number(self) -> u8 {
        match self {
            Self::V5 => 5,
            Self::V6 => 6,
        }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.trim() {
            "5" => Some(Self::V5),
            "6" => Some(Self::V6),
            _ => None,
        }
    }
}

/// A plugin's first line of output, such as `1|6|unix|/tmp/plugin1|grpc|`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Handshake {
    /// The version that the plugin chose.
    pub protocol: Protocol,
    /// Where it listens.
    pub address: Address,
    /// Its certificate as unpadded base64 DER, if it serves TLS.
    pub certificate: Option<String>,
}

/// Why a line is no handshake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HandshakeError(String);

impl fmt::Display for HandshakeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for HandshakeError {}

impl FromStr for Handshake {
    type Err = HandshakeError;

    fn from_str(line: &str) -> Result<Self, HandshakeError> {
        let refuse = |reason: String| Err(HandshakeError(reason));
        let fields: Vec<_> = line.trim().splitn(7, '|').map(str::trim).collect();
        let [core, version, network, address, rest @ ..] = &fields[..] else {
            return refuse("it does not have the form 1|VERSION|NETWORK|ADDRESS|grpc".into());
        };
        if *core != "1" {
            return refuse(format!("its handshake version is {core:?}, not 1"));
        }
        let Some(protocol) = Protocol::parse(version) else {
            return refuse(format!("it speaks plugin protocol {version:?}, and only 5 and 6 are supported"));
        };
        let transport = rest.first().unwrap_or(&"netrpc");
        if *transport != "grpc" {
            return refuse(format!("it speaks {transport:?}, not grpc"));
        }
        let address = Address::parse(network, address).map_err(HandshakeError)?;
        let certificate = rest.get(1).filter(|text| !text.is_empty()).map(|text| text.to_string());
        Ok(Self { protocol, address, certificate })
    }
}

impl fmt::Display for Handshake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { protocol, address, certificate } = self;
        let certificate = certificate.as_deref().unwrap_or_default();
        write!(f, "1|{}|{}|{address}|grpc|{certificate}", protocol.number(), address.network())
    }
}
