//! Carries out steps and teardown.

pub(crate) mod case_run;
mod destruction;
mod disappears;
mod expectations;
mod growth;
mod import;
mod interrupt;
mod old_journal;
mod running;
mod step;
mod tasks;
mod teardown;
