//! Carries out steps and teardown.

pub(crate) mod growth;
pub(crate) mod import;
pub(crate) mod interrupt;
pub(crate) mod step;
pub(crate) mod tasks;
pub(crate) mod teardown;
