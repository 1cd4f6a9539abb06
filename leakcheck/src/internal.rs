//! What only tfacc's own crates and the test attribute use. Any release may change it.

#[cfg(feature = "macros")]
pub use crate::census::attribute::{passed_in_own_process, run_test, test_runtime};
#[cfg(feature = "go")]
pub use crate::go::fuzz::{fuzz_go_reader, fuzz_go_seed};
pub use crate::site::{begun_here, library_source};
#[cfg(feature = "census")]
pub use crate::{
    census::hooks::mark_as_hooks_thread,
    census::process::ProcessExt,
    child::ChildExt,
    child::environment::{Collector, environment},
    report::evidence::Evidence,
    report::tally::{PIPE, UNCLOSED_BODY},
};
#[cfg(feature = "go")]
pub use crate::{
    go::access::{MemoryBar, memory_bar},
    go::informant::{INFORMANT_VARIABLE, informant_source},
    go::{Caller, Runner},
    suite::{STAND_IN, TestProcess, Visit, go_debug},
};

/// The ids of all that descend from a process. Empty where the system does not list them.
#[cfg(feature = "census")]
pub fn descendants_of(pid: u32) -> Vec<u32> {
    crate::os::descendants(pid).iter().map(|descendant| descendant.process.pid).collect()
}

/// The ids of this process's children, alive or not yet waited for. Empty where the system does not list them.
#[cfg(feature = "census")]
pub fn children_of_this_process() -> Vec<u32> {
    let own = std::process::id();
    let descendants = crate::os::descendants(own).into_iter().map(|descendant| descendant.process);
    descendants.filter(|process| process.parent == own).map(|process| process.pid).collect()
}
