//! The census of this process.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::driver::Driver;
use super::holdings::Holdings;
use super::incidents::Incidents;
use super::neighbours::Neighbours;
use super::probe::Probe;
use super::runtime::Runtime;
use super::tasks::{self, Tasks};
use super::watch::{self, Watch};
use crate::marks::{self, Mark, Role, lock};
use crate::os::{self, Address};
use crate::report::rules::Rules;
use crate::report::snapshot::{Detail, Snapshot};
use crate::report::tally::Tally;

/// The task of a connection that has just been closed ends within this time, and a look at it would cost more.
const MOMENT: Duration = Duration::from_micros(300);

/// A census of this whole process: the tasks of some runtimes, and its threads, descriptors and descendants.
///
/// It blames whatever appears after [`new`](Self::new), so nothing unrelated may run in the process. For one
/// test among others, use [`Census`](crate::Census). It counts no task of any other runtime, so it can be asked
/// from one, or from any thread that was there at the baseline.
#[derive(Debug)]
pub struct Process {
    runtimes: Vec<Tasks>,
    /// The current-thread runtimes, which run only while someone drives them.
    driven: Vec<(Runtime, Option<Driver>)>,
    holdings: Holdings,
    /// The serials of the guards that are exempt.
    exempt_guards: Vec<Range<u64>>,
    /// The serials of the guards that were made while a hook ran. Those of no runtime are the hook's.
    guards_during_hooks: Vec<Range<u64>>,
    /// Set when other tests may run in this process.
    neighbours: Option<Neighbours>,
    changes_seen: u64,
}

impl Process {
    /// Takes the baseline. Every task of `runtimes` counts, even one that is already running.
    ///
    /// On Linux the process becomes a subreaper, so that orphaned descendants stay in sight.
    pub fn new<'a>(runtimes: impl IntoIterator<Item = &'a Runtime>) -> Self {
        os::adopt_orphans();
        let mut runtimes = runtimes.into_iter().peekable();
        if runtimes.peek().is_none() {
            // The first runtime of a process opens a socket pair for signals, and that stays open.
            drop(Runtime::current_thread());
        }
        let mut process = Self::empty(None);
        for runtime in runtimes {
            process.watch(runtime);
        }
        process.holdings.expect_hooks();
        process
    }

    pub(super) fn empty(neighbours: Option<Neighbours>) -> Self {
        let earlier_guards = 0..marks::next_serial();
        Self {
            runtimes: Vec::new(),
            driven: Vec::new(),
            holdings: Holdings::new(),
            exempt_guards: vec![earlier_guards],
            guards_during_hooks: Vec::new(),
            neighbours,
            changes_seen: 0,
        }
    }

    /// Counts the tasks of one more runtime. Build it within [`exempt`](Self::exempt), for its descriptors.
    pub fn watch(&mut self, runtime: &Runtime) {
        if self.runtimes.iter().any(|tasks| Arc::ptr_eq(&tasks.watch, &runtime.watch)) {
            return;
        }
        self.add_watch(runtime.watch.clone());
        if !runtime.watch.has_workers() {
            self.driven.push((runtime.clone(), None));
        }
    }

    pub(super) fn add_watch(&mut self, watch: Arc<Watch>) {
        self.runtimes.push(Tasks::new(watch));
    }

    /// Adds to the baseline the threads, descriptors, guards and children that appear while `open` runs.
    ///
    /// An exempt child's descendants are exempt too, until it orphans them. Tasks never are.
    pub fn exempt<T>(&mut self, open: impl FnOnce() -> T) -> T {
        let first_guard = marks::next_serial();
        let opened = self.holdings.exempt(open);
        self.exempt_guards.push(first_guard..marks::next_serial());
        opened
    }

    /// Exempts the sockets that the Unix listener at `path` accepts, such as the one a census is asked over.
    #[doc(hidden)]
    pub fn exempt_accepted(&mut self, path: impl Into<PathBuf>) {
        self.holdings.exempt_accepted(Address::Path(path.into()));
    }

    pub(super) fn restart_pulses(&mut self) {
        for tasks in &mut self.runtimes {
            tasks.pulse.restart();
        }
    }

    /// It does not sleep, since being woken takes longer than the wait.
    fn let_tasks_end(&self, at_most: Duration) {
        let began = Instant::now();
        while self.runtimes.iter().any(Tasks::any_alive) && began.elapsed() < at_most {
            std::thread::yield_now();
        }
    }

    fn is_alone(&self) -> bool {
        self.neighbours.as_ref().is_none_or(Neighbours::are_absent)
    }

    fn count_guards(&self, marks: &[Arc<Mark>], tally: &mut Tally) {
        for mark in marks.iter().filter(|mark| mark.role == Role::Guard) {
            let is_among =
                |ranges: &[Range<u64>]| ranges.iter().any(|range| range.contains(&mark.identity.serial));
            let is_ours = match mark.state().runtime {
                Some(runtime) => self.runtimes.iter().any(|tasks| tasks.watch.handle.id() == runtime),
                None => self.is_alone() && !is_among(&self.guards_during_hooks),
            };
            if is_ours && !is_among(&self.exempt_guards) {
                tasks::group_of(tally, &mark.identity.label).add(1, mark.scope.during.as_deref());
            }
        }
    }

    fn count_holdings(&mut self, detail: Detail, look: &mut Look) {
        let mut fresh = match self.holdings.fresh() {
            Ok(fresh) => fresh,
            Err(reason) => {
                look.unchecked.insert(format!("threads, sockets, files and processes: {reason}"));
                return;
            }
        };
        if self.runtimes.iter().any(|tasks| tasks.watch.is_foreign()) {
            fresh.threads.retain(|thread| !thread.is_tokios());
        }
        // As a subreaper this process inherits the dead, and tokio reaps its own when it next wakes.
        let dead = fresh.processes.extract_if(.., |descendant| descendant.process.dead).count();
        if dead > 0 && self.is_alone() {
            look.unchecked
                .insert("whether anything will wait for the child processes that have ended".into());
        }
        if let Some(neighbours) = &mut self.neighbours
            && let Some(tasks) = self.runtimes.first()
        {
            look.unchecked.extend(neighbours.keep_own(&mut fresh, &tasks.watch));
        }
        self.holdings.count(fresh, detail, &mut look.tally);
    }

    fn look_once(&mut self, detail: Detail) -> Look {
        let mut look = Look::default();
        let marks = marks::live();
        self.count_guards(&marks, &mut look.tally);
        for tasks in &mut self.runtimes {
            tasks.count(&marks, detail, &mut look.tally, &mut look.unchecked);
        }
        self.count_holdings(detail, &mut look);
        look
    }
}

#[derive(Default)]
struct Look {
    tally: Tally,
    unchecked: BTreeSet<String>,
}

/// What a harness tells the census of its own process.
pub trait ProcessExt {
    /// Exempts the child `pid` with its descendants, and the `descriptors` that this process holds for it.
    fn exempt_plugin(&mut self, pid: u32, descriptors: &[i32]);

    /// Exempts every thread of this name, whenever it starts.
    fn exempt_threads_named(&mut self, name: &str);

    /// Runs a user's hook or check, and exempts what descends from it, now or later.
    ///
    /// What other threads begin meanwhile still counts.
    fn exempt_own<T>(&mut self, work: impl FnOnce() -> T) -> T;
}

impl ProcessExt for Process {
    fn exempt_plugin(&mut self, pid: u32, descriptors: &[i32]) {
        self.holdings.exempt_child(pid, descriptors);
    }

    fn exempt_threads_named(&mut self, name: &str) {
        self.holdings.exempt_threads_named(name);
    }

    fn exempt_own<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let first_guard = marks::next_serial();
        let result = self.holdings.exempt_hook(work, &self.runtimes);
        self.guards_during_hooks.push(first_guard..marks::next_serial());
        result
    }
}

impl Probe for Process {
    fn look(&mut self, detail: Detail) -> Snapshot {
        self.changes_seen = watch::changes();
        let mut look = self.look_once(detail);
        // A look is not atomic: a thread may have spawned a task and ended between the counts of the two.
        while look.tally.is_empty() && self.runtimes.iter().any(Tasks::any_alive) {
            look = self.look_once(detail);
        }
        let mut snapshot = Snapshot {
            survivors: look.tally.finish(),
            not_checked: look.unchecked.into_iter().collect(),
            resident_bytes: os::resident_bytes(std::process::id()),
            ..Snapshot::default()
        };
        let mut incidents = Incidents::default();
        for tasks in &self.runtimes {
            incidents.merge(&lock(&tasks.watch.incidents));
        }
        incidents.report(&mut snapshot);
        snapshot
    }

    fn pause(&mut self, at_most: Duration) {
        watch::wait_for_change(self.changes_seen, at_most);
    }

    fn settle(&mut self, grace: Duration, rules: &Rules) -> Snapshot {
        self.let_tasks_end(grace.min(MOMENT));
        self.restart_pulses();
        let snapshot = super::probe::settle(&mut Driving(self), grace, rules);
        for (_, driver) in &mut self.driven {
            *driver = None;
        }
        snapshot
    }
}

/// A process whose current-thread runtimes run from the first pause on.
struct Driving<'a>(&'a mut Process);

impl Probe for Driving<'_> {
    fn look(&mut self, detail: Detail) -> Snapshot {
        self.0.look(detail)
    }

    fn pause(&mut self, at_most: Duration) {
        for (runtime, driver) in &mut self.0.driven {
            if driver.is_none() && runtime.watch.counts() != (0, 0) {
                *driver = Driver::start(runtime);
            }
        }
        self.0.pause(at_most);
    }
}
