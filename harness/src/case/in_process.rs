//! A provider whose code is linked into the test.

use tfacc_proto::plugin::Server;

/// Makes the server of a provider that is linked into the test.
#[derive(Clone, Copy)]
pub(crate) struct Served(pub fn() -> Server);

impl Served {
    pub fn sdk<P: tfacc_sdk::Provider>() -> Self {
        Self(tfacc_sdk::internal::server::<P>)
    }
}
