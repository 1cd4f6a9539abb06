//! Carries out steps and teardown.

pub(crate) mod case_run;
mod disappears;
mod expectations;
mod growth;
mod import;
mod interrupt;
mod running;
mod step;
mod tasks;
mod teardown;
