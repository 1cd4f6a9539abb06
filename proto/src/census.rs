//! The census service.

pub(crate) const VARIABLE: &str = "TFACC_CENSUS_SOCKET";
pub(crate) const SOCKET: &str = "census";
