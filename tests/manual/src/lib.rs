//! Runs the Rust examples of the README and the manual, and cases under libtest's own `#[test]`.

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/testing.md")]
#[doc = include_str!("../../../docs/steps.md")]
#[doc = include_str!("../../../docs/recording.md")]
mod examples {}

#[cfg(test)]
mod plain;
