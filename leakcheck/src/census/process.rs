//! The census of this process.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::driver::Driver;
use super::incidents::Incidents;
use super::neighbours::Neighbours;
use super::tasks::{self, Tasks};
use super::watch::{self, Watch};
use crate::marks::{self, Mark, Role, lock};
use crate::os::{self, Baseline, Socket};
use crate::report::tally::{Part, Tally};
use crate::{Detail, Kind, Probe, Rules, Runtime, Snapshot, names};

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
    baseline: Result<Baseline, String>,
    exempt_guards: Vec<Range<u64>>,
    exempt_listeners: Vec<PathBuf>,
    /// Set when other tests may run in this process.
    neighbours: Option<Neighbours>,
    changes_seen: u64,
}

impl Process {
    /// Takes the baseline. Every task of `runtimes` counts, even one that is already running.
    ///
    /// On Linux the process becomes a subreaper, so that orphaned descendants stay in sight.
    pub fn new<'a>(runtimes: impl IntoIterator<Item = &'a Runtime>) -> Self {
        os::adopt_orphans(true);
        let mut runtimes = runtimes.into_iter().peekable();
        if runtimes.peek().is_none() {
            // The first runtime of a process opens a socket pair for signals, and that stays open.
            drop(Runtime::current_thread());
        }
        let mut process = Self::empty(None);
        runtimes.for_each(|runtime| process.watch(runtime));
        process
    }

    pub(super) fn empty(neighbours: Option<Neighbours>) -> Self {
        let before_now = 0..marks::next_serial();
        Self {
            runtimes: Vec::new(),
            driven: Vec::new(),
            baseline: Baseline::take(std::process::id()),
            exempt_guards: vec![before_now],
            exempt_listeners: Vec::new(),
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
        let (before, first_guard) = (Baseline::take(std::process::id()), marks::next_serial());
        let opened = open();
        self.exempt_guards.push(first_guard..marks::next_serial());
        if let (Ok(baseline), Ok(before)) = (&mut self.baseline, before) {
            baseline.add_all_since(&before);
        }
        opened
    }

    /// Exempts the sockets that the Unix listener at `path` accepts, such as the one a census is asked over.
    #[doc(hidden)]
    pub fn exempt_accepted(&mut self, path: impl Into<PathBuf>) {
        self.exempt_listeners.push(path.into());
    }

    pub(super) fn restart_pulses(&mut self) {
        self.runtimes.iter_mut().for_each(|tasks| tasks.pulse.restart());
    }

    fn count_guards(&self, marks: &[Arc<Mark>], tally: &mut Tally) {
        for mark in marks.iter().filter(|mark| mark.role == Role::Guard) {
            let ours = match mark.state().runtime {
                Some(runtime) => self.runtimes.iter().any(|tasks| tasks.watch.handle.id() == runtime),
                None => self.neighbours.as_ref().is_none_or(Neighbours::are_absent),
            };
            if ours && !self.exempt_guards.iter().any(|serials| serials.contains(&mark.identity.serial)) {
                tasks::group_of(tally, &mark.identity.label).add(1, mark.scope.during.as_deref());
            }
        }
    }

    fn count_os(&mut self, detail: Detail, tally: &mut Tally, unchecked: &mut BTreeSet<String>) {
        let mut fresh =
            match self.baseline.as_mut().map_err(|reason| reason.clone()).and_then(Baseline::fresh) {
                Ok(fresh) => fresh,
                Err(reason) => {
                    unchecked.insert(format!("threads, sockets, files and processes: {reason}"));
                    return;
                }
            };
        let foreign = self.runtimes.iter().any(|tasks| tasks.watch.is_foreign());
        fresh.threads.retain(|thread| !(os::is_disowned(thread.id) || (foreign && thread.is_tokios())));
        // As a subreaper this process inherits the dead, and tokio reaps its own when it next wakes.
        let dead = fresh.processes.extract_if(.., |process| process.dead).count();
        if dead > 0 && self.neighbours.as_ref().is_none_or(Neighbours::are_absent) {
            unchecked.insert("whether anything will wait for the child processes that have ended".into());
        }
        if let (Some(neighbours), Some(tasks)) = (&mut self.neighbours, self.runtimes.first()) {
            unchecked.extend(neighbours.keep_own(&mut fresh, &tasks.watch));
        }
        let sockets = fresh.take_sockets(detail, &self.exempt_listeners);
        let registered = if detail == Detail::Names && !sockets.is_empty() {
            os::registrations()
        } else {
            BTreeMap::new()
        };
        for socket in &sockets {
            add_socket(tally, socket, registered.get(&socket.inode).copied());
        }
        fresh.count(tally);
    }

    fn look_once(&mut self, detail: Detail) -> (Tally, BTreeSet<String>) {
        let (mut tally, mut unchecked, marks) = (Tally::default(), BTreeSet::new(), marks::live());
        self.count_guards(&marks, &mut tally);
        self.runtimes.iter_mut().for_each(|tasks| tasks.count(&marks, detail, &mut tally, &mut unchecked));
        self.count_os(detail, &mut tally, &mut unchecked);
        (tally, unchecked)
    }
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
    fn exempt_plugin(&mut self, _: u32, _: &[i32]) {}

    fn exempt_threads_named(&mut self, _: &str) {}

    fn exempt_own<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.exempt(work)
    }
}

fn add_socket(tally: &mut Tally, socket: &Socket, registration: Option<usize>) {
    let Some(trace) = registration.and_then(names::registration) else { return socket.count(tally) };
    let group =
        tasks::add_to_client(tally, Part::Socket, &trace.scope, Some(&trace)).unwrap_or_else(|tally| {
            let group = tally.group(Kind::Socket, socket.name, trace.place.site.as_deref());
            group.add(1, trace.scope.during.as_deref()).stack(&trace.place.callers)
        });
    group.note(&socket.address);
}

impl Probe for Process {
    fn look(&mut self, detail: Detail) -> Snapshot {
        self.changes_seen = watch::changes();
        let (mut tally, mut unchecked) = self.look_once(detail);
        // A look is not atomic: a thread may have spawned a task and ended between the counts of the two.
        while tally.is_empty() && self.runtimes.iter().any(Tasks::any_alive) {
            (tally, unchecked) = self.look_once(detail);
        }
        let mut snapshot = Snapshot {
            survivors: tally.finish(),
            not_checked: unchecked.into_iter().collect(),
            resident_bytes: os::resident_bytes(std::process::id()),
            ..Snapshot::default()
        };
        let mut incidents = Incidents::default();
        self.runtimes.iter().for_each(|tasks| incidents.merge(&lock(&tasks.watch.incidents)));
        incidents.report(&mut snapshot);
        snapshot
    }

    fn pause(&mut self, at_most: Duration) {
        watch::wait_for_change(self.changes_seen, at_most);
    }

    fn settle(&mut self, grace: Duration, rules: &Rules) -> Snapshot {
        self.restart_pulses();
        let snapshot = super::probe::settle(&mut Driving(self), grace, rules);
        self.driven.iter_mut().for_each(|(_, driver)| *driver = None);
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
