//! The encoding of values in the plugin protocol. Both directions need the type that the schema implies.

mod decode;
mod encode;

pub use decode::decode;
pub use encode::encode;

/// The extension type of an unknown that carries refinements, and the keys of the map within it.
const REFINED: i8 = 12;
const NULLNESS: u8 = 1;
const PREFIX: u8 = 2;
const LOWER: u8 = 3;
const UPPER: u8 = 4;
const MIN_LENGTH: u8 = 5;
const MAX_LENGTH: u8 = 6;

/// Terraform refuses refinements that take more bytes than this.
const MAX_REFINEMENT_BYTES: usize = 1024;
