//! What only tfacc's own crates and the test attribute use. Any release may change it.

#[cfg(feature = "census")]
pub use crate::{
    census::child::ChildExt,
    census::environment::{Collector, environment},
    census::process::ProcessExt,
    report::evidence::Evidence,
};
