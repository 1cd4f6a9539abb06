//! The variables with which a child shows the most to its census.

use std::path::Path;
use std::{env, fs};

/// How many ancestors each goroutine remembers. A gRPC transport's goroutines are the deepest in common use.
const ANCESTORS: usize = 10;
/// How much a program may allocate, beyond what it keeps from its start, before its collector runs all the same.
/// The collector runs ever more often as the live heap nears this. A thousand `random_pet` keep about 200 MiB alive.
const HEAP_ALLOWANCE: u64 = 512 << 20;

/// What to do about Go's garbage collector, which closes the files that a program has lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collector {
    /// It waits until memory runs short, so that an unclosed file stays open.
    Held,
    /// It runs as usual, as it must when memory is measured.
    Free,
}

/// The variables to add when starting `program`. It may be a script around a Go binary, so any program gets them.
///
/// The user's own settings are taken from this process's environment, and kept.
pub fn environment(program: &Path, collector: Collector) -> Vec<(String, String)> {
    let program_size = fs::metadata(program).map_or(0, |file| file.len());
    let users_setting = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    variables(program_size, collector, users_setting)
}

fn variables(
    program_size: u64,
    collector: Collector,
    users_setting: impl Fn(&str) -> Option<String>,
) -> Vec<(String, String)> {
    // The last of two equal settings wins, so the user's come last.
    let debug = match users_setting("GODEBUG") {
        Some(users) => format!("tracebackancestors={ANCESTORS},{users}"),
        None => format!("tracebackancestors={ANCESTORS}"),
    };
    let mut variables = vec![("GODEBUG".into(), debug)];
    let user_tunes_collector = users_setting("GOGC").is_some() || users_setting("GOMEMLIMIT").is_some();
    if collector == Collector::Held && !user_tunes_collector {
        variables.push(("GOGC".into(), "off".into()));
        // The aws provider, with its schemas, keeps less than this.
        let kept_from_the_start = program_size / 4;
        variables.push(("GOMEMLIMIT".into(), (HEAP_ALLOWANCE + kept_from_the_start).to_string()));
    }
    variables
}
