//! The census of this process.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::driver::Driver;
use super::hooks::Hooks;
use super::incidents::Incidents;
use super::neighbours::Neighbours;
use super::tasks::{self, Tasks};
use super::watch::{self, Watch};
use crate::marks::{self, Mark, Role, lock};
use crate::names::{self, ThreadPool};
use crate::os::{self, Address, Baseline, Families, Fresh, Registration, Socket, Thread};
use crate::report::tally::{Part, Tally, UNNAMED};
use crate::report::things;
use crate::{Detail, Kind, Probe, Rules, Runtime, Snapshot};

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
    /// By the serials of their marks.
    exempt_guards: Vec<Range<u64>>,
    /// By the serials of the allocations that started them.
    exempt_pools: Vec<Range<u64>>,
    /// The sockets that these accept are exempt.
    exempt_listeners: Vec<Address>,
    exempt_thread_names: BTreeSet<String>,
    /// Set if the system can tell what descends from a hook.
    hooks: Option<Hooks>,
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
        process.hooks = Hooks::new();
        if let Ok(baseline) = &process.baseline {
            // A server that is already there is the test's mock. A harness's own sockets are Unix ones, and count.
            process.exempt_listeners = baseline.listeners();
            process.exempt_listeners.retain(|address| matches!(address, Address::Internet(_)));
        }
        process
    }

    pub(super) fn empty(neighbours: Option<Neighbours>) -> Self {
        let earlier_guards = 0..marks::next_serial();
        let earlier_pools = 0..names::next_serial();
        Self {
            runtimes: Vec::new(),
            driven: Vec::new(),
            baseline: Baseline::take(std::process::id()),
            exempt_guards: vec![earlier_guards],
            exempt_pools: vec![earlier_pools],
            exempt_listeners: Vec::new(),
            exempt_thread_names: BTreeSet::new(),
            hooks: None,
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
        let before = Baseline::take(std::process::id());
        let first_guard = marks::next_serial();
        let first_trace = names::next_serial();
        let opened = open();
        self.exempt_pools.push(first_trace..names::next_serial());
        self.exempt_guards.push(first_guard..marks::next_serial());
        if let (Ok(baseline), Ok(before)) = (&mut self.baseline, before) {
            baseline.add_all_since(&before);
        }
        opened
    }

    /// Exempts the sockets that the Unix listener at `path` accepts, such as the one a census is asked over.
    #[doc(hidden)]
    pub fn exempt_accepted(&mut self, path: impl Into<PathBuf>) {
        self.exempt_listeners.push(Address::Path(path.into()));
    }

    pub(super) fn restart_pulses(&mut self) {
        for tasks in &mut self.runtimes {
            tasks.pulse.restart();
        }
    }

    fn is_alone(&self) -> bool {
        self.neighbours.as_ref().is_none_or(Neighbours::are_absent)
    }

    fn count_guards(&self, marks: &[Arc<Mark>], tally: &mut Tally) {
        for mark in marks.iter().filter(|mark| mark.role == Role::Guard) {
            let serial = mark.identity.serial;
            let is_ours = match mark.state().runtime {
                Some(runtime) => self.runtimes.iter().any(|tasks| tasks.watch.handle.id() == runtime),
                None => {
                    self.is_alone() && !self.hooks.as_ref().is_some_and(|hooks| hooks.ran_at_mark(serial))
                }
            };
            if is_ours && !self.exempt_guards.iter().any(|serials| serials.contains(&serial)) {
                tasks::group_of(tally, &mark.identity.label).add(1, mark.scope.during.as_deref());
            }
        }
    }

    fn is_exempt(&self, thread: &Thread) -> bool {
        let has_foreign_runtime = self.runtimes.iter().any(|tasks| tasks.watch.is_foreign());
        os::is_uncounted(thread.id)
            || (has_foreign_runtime && thread.is_tokios())
            || self.exempt_thread_names.iter().any(|name| thread.is_named(name))
    }

    /// What the operating system shows, less what is exempt or may be another test's.
    fn fresh(&mut self, unchecked: &mut BTreeSet<String>) -> Result<Fresh, String> {
        let baseline = self.baseline.as_mut().map_err(|reason| reason.clone())?;
        let mut fresh = baseline.fresh()?;
        if let Some(hooks) = &mut self.hooks {
            self.exempt_listeners.extend(hooks.remove_theirs(&mut fresh, baseline));
        }
        fresh.threads.retain(|thread| !self.is_exempt(thread));
        // As a subreaper this process inherits the dead, and tokio reaps its own when it next wakes.
        let dead = fresh.processes.extract_if(.., |descendant| descendant.process.dead).count();
        if dead > 0 && self.is_alone() {
            unchecked.insert("whether anything will wait for the child processes that have ended".into());
        }
        if let (Some(neighbours), Some(tasks)) = (&mut self.neighbours, self.runtimes.first()) {
            unchecked.extend(neighbours.keep_own(&mut fresh, &tasks.watch));
        }
        Ok(fresh)
    }

    fn count_os(&self, mut fresh: Fresh, detail: Detail, tally: &mut Tally) {
        let sockets = self.take_sockets(&mut fresh, detail);
        let is_naming_sockets = detail == Detail::Names && !sockets.is_empty();
        let registrations =
            if is_naming_sockets { os::all_registrations(std::process::id()) } else { Vec::new() };
        for socket in &sockets {
            add_socket(
                tally,
                socket,
                registrations.iter().find(|entry| entry.is_of_socket(&socket.descriptor)),
            );
        }
        self.count_threads(&fresh.threads, detail, tally);
        for descriptor in &fresh.descriptors {
            things::file_group(tally, descriptor).add(1, None);
        }
        for descendant in &fresh.processes {
            things::process_group(tally, &descendant.process).add(1, None);
        }
    }

    fn count_threads(&self, threads: &[Thread], detail: Detail, tally: &mut Tally) {
        let mut by_name = BTreeMap::<&str, usize>::new();
        for thread in threads {
            *by_name.entry(things::thread_name(std::process::id(), thread)).or_default() += 1;
        }
        let is_naming = detail == Detail::Names && !threads.is_empty();
        if is_naming && let Some(pool) = names::rayon_pool(&self.exempt_pools) {
            // Rayon does not name its threads, so they all have the name of the thread that first used it.
            let enough = by_name.iter_mut().filter(|(_, count)| **count >= pool.threads);
            if let Some((_, count)) = enough.max_by_key(|(name, _)| **name == UNNAMED) {
                *count -= pool.threads;
                add_rayon_pool(tally, &pool);
            }
        }
        for (name, count) in by_name.into_iter().filter(|(_, count)| *count > 0) {
            tally.group(Kind::Thread, name, None).add(count, None);
        }
    }

    /// Takes the sockets out of `fresh`, and returns those that no exempt listener accepted.
    fn take_sockets(&self, fresh: &mut Fresh, detail: Detail) -> Vec<Socket> {
        let listeners = &self.exempt_listeners;
        let listens_on_internet = listeners.iter().any(|address| matches!(address, Address::Internet(_)));
        let families = if detail == Detail::Names || listens_on_internet {
            Families::All
        } else if listeners.is_empty() {
            Families::None
        } else {
            Families::Unix
        };
        let mut sockets = os::describe_sockets(std::process::id(), fresh.take_sockets(), families);
        sockets.retain(|socket| !listeners.iter().any(|listener| socket.was_accepted_on(listener)));
        sockets
    }

    fn look_once(&mut self, detail: Detail) -> (Tally, BTreeSet<String>) {
        let mut tally = Tally::default();
        let mut unchecked = BTreeSet::new();
        let marks = marks::live();
        self.count_guards(&marks, &mut tally);
        for tasks in &mut self.runtimes {
            tasks.count(&marks, detail, &mut tally, &mut unchecked);
        }
        match self.fresh(&mut unchecked) {
            Ok(fresh) => self.count_os(fresh, detail, &mut tally),
            Err(reason) => {
                unchecked.insert(format!("threads, sockets, files and processes: {reason}"));
            }
        }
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
    fn exempt_plugin(&mut self, pid: u32, descriptors: &[i32]) {
        let Ok(baseline) = &mut self.baseline else { return };
        baseline.add_child(pid);
        if !descriptors.is_empty() {
            let open = os::descriptors(std::process::id()).unwrap_or_default();
            baseline.descriptors.extend(open.into_iter().filter(|open| descriptors.contains(&open.number)));
        }
    }

    fn exempt_threads_named(&mut self, name: &str) {
        self.exempt_thread_names.insert(os::name_as_kept(name));
    }

    fn exempt_own<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (Some(hooks), Ok(baseline)) = (&mut self.hooks, &mut self.baseline) else {
            return self.exempt(work);
        };
        let first_trace = names::next_serial();
        let (result, opened) = hooks.run(work, &self.runtimes);
        self.exempt_pools.push(first_trace..names::next_serial());
        self.exempt_listeners.extend(hooks.adopt(opened, baseline));
        result
    }
}

fn add_rayon_pool(tally: &mut Tally, ThreadPool { threads, start }: &ThreadPool) {
    let group = tally.group(Kind::Thread, "rayon's global pool", start.place.site.as_deref());
    group.add(*threads, start.scope.during.as_deref()).stack(&start.place.callers);
    group.survivor.evidence.shared_pool = true;
    group.survivor.evidence.origins = Some(1);
}

fn add_socket(tally: &mut Tally, socket: &Socket, registration: Option<&Registration>) {
    let Some(trace) = registration.and_then(|registration| names::registration(registration.token)) else {
        things::socket_group(tally, socket, None).add(1, None);
        return;
    };
    match tasks::add_to_client(tally, Part::Socket, &trace.scope, Some(&trace)) {
        Ok(client) => client.note(&socket.whereabouts()),
        Err(tally) => {
            let group = things::socket_group(tally, socket, trace.place.site.as_deref());
            group.add(1, trace.scope.during.as_deref()).stack(&trace.place.callers)
        }
    };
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
