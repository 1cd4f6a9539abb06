//! Tells one test's threads, sockets and children from those of the tests that run beside it.

use std::sync::Mutex;
use std::{env, panic};

use super::watch::Watch;
use crate::marks::lock;
use crate::os::{self, Fresh, ThreadTag};
use crate::report::render::{counted, listed};
use crate::scope;

static CENSUSES: Mutex<Censuses> = Mutex::new(Censuses { begun: 0, open: 0 });

struct Censuses {
    begun: u64,
    open: usize,
}

#[derive(Debug)]
pub(super) struct Neighbours {
    /// This census's number, if its test had the process to itself when it began.
    alone_as: Option<u64>,
    poller: Option<i32>,
    _tag: Option<ThreadTag>,
}

impl Neighbours {
    pub fn new(tag: &str) -> Self {
        let mut censuses = lock(&CENSUSES);
        censuses.begun += 1;
        censuses.open += 1;
        let alone = censuses.open == 1 && runs_alone();
        if alone {
            os::adopt_orphans();
        }
        Self { alone_as: alone.then_some(censuses.begun), poller: None, _tag: ThreadTag::set(tag) }
    }

    pub fn are_absent(&self) -> bool {
        self.alone_as == Some(lock(&CENSUSES).begun)
    }

    /// Removes what may be another test's, and says what that leaves unchecked.
    pub fn keep_own(&mut self, fresh: &mut Fresh, watch: &Watch) -> Vec<String> {
        if self.are_absent() {
            return Vec::new();
        }
        let before = counts(fresh);
        let pid = std::process::id();
        let has_tag = |thread: u32| os::thread_name(pid, thread).is_some_and(|name| name == watch.tag);
        fresh.threads.retain(|thread| thread.is_named(&watch.tag));
        fresh.processes.retain(|process| process.through_thread.is_some_and(has_tag));
        if !fresh.descriptors.is_empty() {
            self.poller = self.poller.or_else(|| poller_of(watch));
            let registered = self.poller.map(|poller| os::registrations(pid, poller)).unwrap_or_default();
            fresh.descriptors.retain(|descriptor| registered.iter().any(|entry| entry.is_of(descriptor)));
        }
        let mut unchecked = Vec::new();
        for ((noun, before), (_, after)) in before.into_iter().zip(counts(fresh)) {
            if before > after {
                unchecked.push(counted(before - after, noun));
            }
        }
        unchecked.push(ORPHANS.into());
        vec![format!(
            "{}: other tests run in this process; to check them, run this one alone, with --exact or --test-threads=1",
            listed(&unchecked)
        )]
    }
}

fn counts(fresh: &Fresh) -> [(&'static str, usize); 3] {
    [
        ("thread", fresh.threads.len()),
        ("descriptor", fresh.descriptors.len()),
        ("process", fresh.processes.len()),
    ]
}

/// Tokio panics if the runtime has no I/O driver, and that panic is not the test's.
fn poller_of(watch: &Watch) -> Option<i32> {
    panic::catch_unwind(|| scope::while_catching(|| os::poller_of(&watch.handle))).ok()?
}

/// Whether a "not checked" line is about something that was seen, and might be this test's leak.
pub(super) fn has_seen_something(line: &str) -> bool {
    line.find(ORPHANS).is_some_and(|position| position > 0)
}

const ORPHANS: &str = "orphaned processes";

impl Drop for Neighbours {
    fn drop(&mut self) {
        let mut censuses = lock(&CENSUSES);
        censuses.open -= 1;
        if self.alone_as.is_some() {
            os::stop_adopting_orphans();
        }
    }
}

/// Whether the test runner will start no other test until this one ends, and no earlier one left a thread.
fn runs_alone() -> bool {
    let threads = Runner::of_process().threads.or_else(|| env::var("RUST_TEST_THREADS").ok());
    is_only_test() || (!os::has_other_threads() && (threads.as_deref() == Some("1") || os::is_main_thread()))
}

/// Whether the command line selects exactly one test, as cargo-nextest's does.
pub(super) fn is_only_test() -> bool {
    matches!(Runner::of_process(), Runner { exact: true, filters: 1, .. })
}

/// What libtest's command line says about the tests that will run.
#[derive(Debug, Default, PartialEq)]
struct Runner {
    exact: bool,
    filters: usize,
    threads: Option<String>,
}

impl Runner {
    fn of_process() -> Self {
        Self::parse(
            &env::args_os().skip(1).map(|argument| argument.to_string_lossy().into()).collect::<Vec<_>>(),
        )
    }

    fn parse(arguments: &[String]) -> Self {
        let mut runner = Self::default();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--exact" => runner.exact = true,
                "--test-threads" => runner.threads = arguments.next().cloned(),
                "--skip" | "--color" | "--format" | "--logfile" | "--shuffle-seed" | "-Z" => {
                    arguments.next();
                }
                option if option.starts_with('-') => {
                    runner.threads =
                        option.strip_prefix("--test-threads=").map(Into::into).or(runner.threads);
                }
                _ => runner.filters += 1,
            }
        }
        runner
    }
}

#[cfg(test)]
mod tests {
    use super::Runner;

    fn parse(line: &str) -> Runner {
        Runner::parse(&line.split(' ').map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn an_options_value_is_not_a_filter() {
        assert_eq!(
            parse("--exact --skip a --format terse"),
            Runner { exact: true, filters: 0, threads: None }
        );
        assert_eq!(
            parse("a --exact b --test-threads 1"),
            Runner { exact: true, filters: 2, threads: Some("1".into()) }
        );
        assert_eq!(parse("--test-threads=4 --nocapture").threads.as_deref(), Some("4"));
    }
}
