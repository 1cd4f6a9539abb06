//! Fails a test on the tasks, threads, sockets and processes that it leaves behind.

mod kind;
mod label;
mod marks;
mod scope;
mod site;

#[cfg(feature = "census")]
mod census;
#[cfg(feature = "go")]
mod go;
#[cfg(feature = "census")]
mod names;
#[cfg(feature = "census")]
mod os;
#[cfg(feature = "census")]
mod report;
#[cfg(feature = "census")]
mod switch;

#[cfg(feature = "go")]
pub use go::fuzz::{fuzz_go_reader, fuzz_go_seed};
pub use kind::{Kind, UnknownKind};
pub use label::{Guard, Label, Labelled};
pub use scope::{Scoped, catching, during};
pub use site::library_source;
#[cfg(feature = "census")]
pub use {
    census::child::Child,
    census::guard::{Census, run_test},
    census::probe::{Detail, Probe},
    census::process::Process,
    census::runtime::Runtime,
    report::allowance::{Allowance, Bound, Selector, at_most},
    report::rules::{Finding, Judgement, Rules, Verdict},
    report::snapshot::{Activity, Panic, Snapshot, Survivor, Warning},
};
