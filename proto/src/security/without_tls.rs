//! Stands in for `pinned.rs` without the `tls` feature. Neither type has a value.

use std::io;

use crate::grpc::Stream;

pub(crate) enum Identity {}

pub(super) enum Tls {}

impl Identity {
    pub fn generate() -> Result<Self, String> {
        Err("tfacc-proto was built without its `tls` feature".into())
    }

    pub fn base64(&self) -> String {
        match *self {}
    }

    pub fn pem(&self) -> String {
        match *self {}
    }
}

impl Tls {
    pub fn trusting_pem(own: &Identity, _: &str) -> Result<Self, String> {
        match *own {}
    }

    pub fn trusting_base64(own: &Identity, _: &str) -> Result<Self, String> {
        match *own {}
    }

    pub async fn accept(&self, _: Stream) -> io::Result<Stream> {
        match *self {}
    }

    pub async fn connect(&self, _: Stream) -> io::Result<Stream> {
        match *self {}
    }
}
