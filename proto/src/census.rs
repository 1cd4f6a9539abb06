//! The census service, by which a harness asks a plugin's process what is alive in it.
//!
//! It is a line of JSON each way, on a socket and a thread of its own. So it has no task to discount, and it
//! still answers when a handler has blocked the provider's runtime.

/// Names the socket on which the host wants the service.
pub(crate) const VARIABLE: &str = "TFACC_CENSUS_SOCKET";
/// The name of that socket in the plugin's socket directory.
pub(crate) const SOCKET: &str = "census";

/// The answer to each is a `Snapshot`. To `Hold` and `Release`, one with anything unchecked means no.
#[cfg(feature = "census")]
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Question {
    Look(leakcheck::Detail),
    Settle { grace: std::time::Duration, rules: leakcheck::Rules },
    Hold,
    Release { limit: std::time::Duration },
}
