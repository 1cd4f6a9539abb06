//! Carries out steps and teardown.

pub(crate) mod case_run;
pub(crate) mod destroyed;
mod destruction;
mod disappears;
mod expectations;
mod fixtures;
mod generated;
mod growth;
mod import;
mod interrupt;
mod invoke_and_query;
pub(crate) mod logged_secrets;
mod old_journal;
mod presence;
mod revival;
mod running;
mod step;
mod tasks;
mod teardown;
