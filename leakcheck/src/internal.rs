//! What only tfacc's own crates and the test attribute use. Any release may change it.

#[cfg(feature = "census")]
pub use crate::{
    census::process::ProcessExt,
    child::ChildExt,
    child::environment::{Collector, environment},
    report::evidence::Evidence,
};
