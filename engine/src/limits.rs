//! Limits on a configuration, each far above real use. Those on files and values are in [`tfacc_hcl::limits`].

/// How deep modules may call each other.
pub const MAX_MODULE_DEPTH: usize = 64;

/// The most module calls in a configuration, counting a module's own calls again for each call of it.
pub const MAX_MODULES: usize = 10_000;

/// The most instances of resources and modules in one operation.
pub const MAX_INSTANCES: usize = 200_000;
