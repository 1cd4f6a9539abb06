//! What only tfacc's own crates and the test attribute use. Any release may change it.

#[cfg(feature = "macros")]
pub use crate::census::attribute::{passed_in_own_process, run_test, test_runtime};
#[cfg(feature = "go")]
pub use crate::go::fuzz::{fuzz_go_reader, fuzz_go_seed};
pub use crate::site::{begun_here, library_source};
#[cfg(feature = "census")]
pub use crate::{
    census::process::ProcessExt,
    child::ChildExt,
    child::environment::{Collector, environment},
    report::evidence::Evidence,
};
