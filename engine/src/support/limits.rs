//! Limits on a configuration, each far above real use. Those on files and values are in `tfacc_hcl::limits`.

/// How deep modules may call each other.
pub const MAX_MODULE_DEPTH: usize = 64;

/// The most module calls in a configuration, counting a module's own calls again for each call of it.
pub const MAX_MODULES: usize = 10_000;

/// The most instances of resources and modules in one operation.
pub const MAX_INSTANCES: usize = 200_000;

/// The most parts in all the values that one pass over the configuration computes.
pub const MAX_TOTAL_PARTS: usize = 10_000_000;

/// The most bytes of text in those values.
pub const MAX_TOTAL_BYTES: usize = 256 << 20;

/// How deep a stored value may nest: what a configuration can give, within a resource's own levels. A state file
/// takes two levels of JSON for each, and must stay readable.
pub(crate) const MAX_STORED_DEPTH: usize = tfacc_hcl::limits::MAX_NESTING + 16;
