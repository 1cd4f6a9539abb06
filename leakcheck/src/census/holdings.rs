//! The threads, descriptors and descendants that this process has gained, less those that are exempt.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::hooks::Hooks;
use super::tasks::{self, Tasks};
use crate::kind::Kind;
use crate::names::{self, Beginning, Holding, ThreadPool};
use crate::os::{self, Address, Baseline, Descendant, Families, Fresh, Registration, Socket, Thread};
use crate::report::snapshot::Detail;
use crate::report::tally::{Group, Part, Tally, UNNAMED};
use crate::report::things;

#[derive(Debug)]
pub(super) struct Holdings {
    pid: u32,
    /// The error says why nothing can be checked.
    baseline: Result<Baseline, String>,
    /// The sockets that these accept are exempt.
    exempt_listeners: Vec<Address>,
    exempt_thread_names: BTreeSet<String>,
    /// By the serials of the allocations that started them.
    exempt_pools: Vec<Range<u64>>,
    /// Set if the process may run hooks, and the system can tell what descends from one.
    hooks: Option<Hooks>,
}

impl Holdings {
    /// Takes the baseline.
    pub fn new() -> Self {
        let pid = std::process::id();
        let earlier_pools = 0..names::next_serial();
        Self {
            pid,
            baseline: Baseline::take(pid),
            exempt_listeners: Vec::new(),
            exempt_thread_names: BTreeSet::new(),
            exempt_pools: vec![earlier_pools],
            hooks: None,
        }
    }

    /// Prepares for a user's hooks, and takes any server that is already there for the user's mock.
    pub fn expect_hooks(&mut self) {
        self.hooks = Hooks::new();
        if let Ok(baseline) = &self.baseline {
            // A Unix listener is the harness's own, and the connections that it accepts can leak.
            self.exempt_listeners.extend(baseline.listeners(Families::Internet));
        }
    }

    /// Exempts all that appears while `open` runs.
    pub fn exempt<T>(&mut self, open: impl FnOnce() -> T) -> T {
        let before = Baseline::take(self.pid);
        let first_trace = names::next_serial();
        let opened = open();
        self.exempt_pools.push(first_trace..names::next_serial());
        if let Ok(baseline) = &mut self.baseline
            && let Ok(before) = before
        {
            baseline.add_all_since(&before);
        }
        opened
    }

    /// Exempts what descends from `hook`, and not what the `watched` runtimes begin meanwhile.
    pub fn exempt_hook<T>(&mut self, hook: impl FnOnce() -> T, watched: &[Tasks]) -> T {
        let (Some(hooks), Ok(baseline)) = (&mut self.hooks, &mut self.baseline) else {
            return self.exempt(hook);
        };
        let first_trace = names::next_serial();
        let (result, opened) = hooks.run(hook, watched, baseline);
        self.exempt_pools.push(first_trace..names::next_serial());
        self.exempt_listeners.extend(hooks.adopt(opened, baseline));
        result
    }

    pub fn exempt_accepted(&mut self, listener: Address) {
        self.exempt_listeners.push(listener);
    }

    pub fn exempt_child(&mut self, pid: u32, descriptors: &[i32]) {
        let Ok(baseline) = &mut self.baseline else { return };
        baseline.add_child(pid);
        if !descriptors.is_empty() {
            let open = os::descriptors(self.pid).unwrap_or_default();
            baseline.descriptors.extend(open.into_iter().filter(|open| descriptors.contains(&open.number)));
        }
    }

    pub fn exempt_threads_named(&mut self, name: &str) {
        self.exempt_thread_names.insert(os::name_as_kept(name));
    }

    /// What is new and not exempt, though its sockets may yet turn out to be.
    pub fn fresh(&mut self) -> Result<Fresh, String> {
        let baseline = self.baseline.as_mut().map_err(|reason| reason.clone())?;
        let mut fresh = baseline.fresh()?;
        if let Some(hooks) = &mut self.hooks {
            self.exempt_listeners.extend(hooks.remove_theirs(&mut fresh, baseline));
        }
        let has_exempt_name =
            |thread: &Thread| self.exempt_thread_names.iter().any(|name| thread.is_named(name));
        fresh.threads.retain(|thread| !os::is_uncounted(thread.id) && !has_exempt_name(thread));
        Ok(fresh)
    }

    pub fn count(&self, mut fresh: Fresh, detail: Detail, tally: &mut Tally) {
        self.count_sockets(&mut fresh, detail, tally);
        self.count_threads(&fresh.threads, detail, tally);
        for descriptor in &fresh.descriptors {
            let beginning = beginning_of(Holding::Descriptor(descriptor.number), detail);
            add_one(beginning, |site| things::file_group_at(tally, descriptor, site));
        }
        for descendant in &fresh.processes {
            let beginning = beginning_of_process(descendant, &fresh.processes, detail);
            add_one(beginning, |site| things::process_group_at(tally, &descendant.process, site));
        }
    }

    /// Takes the sockets out of `fresh`, and counts those that no exempt listener accepted.
    fn count_sockets(&self, fresh: &mut Fresh, detail: Detail, tally: &mut Tally) {
        let listeners = &self.exempt_listeners;
        let families = if detail == Detail::Names || listeners.iter().any(is_internet) {
            Families::All
        } else if listeners.is_empty() {
            Families::None
        } else {
            Families::Unix
        };
        let mut sockets = os::describe_sockets(self.pid, fresh.take_sockets(), families);
        sockets.retain(|socket| !listeners.iter().any(|listener| socket.was_accepted_on(listener)));
        let is_naming = detail == Detail::Names && !sockets.is_empty();
        let registrations = if is_naming { os::all_registrations(self.pid) } else { Vec::new() };
        for socket in &sockets {
            let registration = registrations.iter().find(|entry| entry.is_of_socket(&socket.descriptor));
            add_socket(tally, socket, registration, detail);
        }
    }

    fn count_threads(&self, threads: &[Thread], detail: Detail, tally: &mut Tally) {
        let mut by_name = BTreeMap::<&str, Vec<Option<Beginning>>>::new();
        for thread in threads {
            let beginning = beginning_of(Holding::Thread(thread.id), detail);
            by_name.entry(things::thread_name(self.pid, thread)).or_default().push(beginning);
        }
        let is_naming = detail == Detail::Names && !threads.is_empty();
        if is_naming && let Some(pool) = names::rayon_pool(&self.exempt_pools) {
            // Rayon does not name its threads, so they all have the name of the thread that first used it.
            let enough = by_name.iter_mut().filter(|(_, alike)| alike.len() >= pool.threads);
            if let Some((_, alike)) = enough.max_by_key(|(name, _)| **name == UNNAMED) {
                alike.sort_by_key(|thread| thread.as_ref().is_some_and(is_rayons));
                alike.truncate(alike.len() - pool.threads);
                add_rayon_pool(tally, &pool);
            }
        }
        for (name, alike) in by_name {
            for beginning in alike {
                add_one(beginning, |site| tally.group(Kind::Thread, name, site));
            }
        }
    }
}

fn beginning_of(holding: Holding, detail: Detail) -> Option<Beginning> {
    if detail == Detail::Names { names::beginning_of(holding) } else { None }
}

/// A child's own children began where it did.
fn beginning_of_process(descendant: &Descendant, all: &[Descendant], detail: Detail) -> Option<Beginning> {
    let parent_of = |child: &&Descendant| all.iter().find(|it| it.process.pid == child.process.parent);
    let eldest = std::iter::successors(Some(descendant), parent_of).take(all.len()).last()?;
    beginning_of(Holding::Process(eldest.process.pid), detail)
}

/// Adds a member to the group that `group_at` gives for its site.
fn add_one<'a>(beginning: Option<Beginning>, group_at: impl FnOnce(Option<&str>) -> &'a mut Group) {
    let Some(Beginning { during, place }) = beginning else {
        group_at(None).add(1, None);
        return;
    };
    let group = group_at(place.site.as_deref());
    group.add(1, Some(&during)).stack(&place.callers);
    group.survivor.evidence.origin_is_a_hint = true;
}

fn is_rayons(thread: &Beginning) -> bool {
    thread.place.library.as_deref() == Some("rayon-core")
}

fn is_internet(address: &Address) -> bool {
    matches!(address, Address::Internet(_))
}

fn add_rayon_pool(tally: &mut Tally, ThreadPool { threads, start }: &ThreadPool) {
    let group = tally.group(Kind::Thread, "rayon's global pool", start.place.site.as_deref());
    group.add(*threads, start.scope.during.as_deref()).stack(&start.place.callers);
    group.survivor.evidence.shared_pool = true;
    group.survivor.evidence.origins = Some(1);
}

fn add_socket(tally: &mut Tally, socket: &Socket, registration: Option<&Registration>, detail: Detail) {
    let Some(trace) = registration.and_then(|registration| names::registration(registration.token)) else {
        let beginning = beginning_of(Holding::Descriptor(socket.descriptor.number), detail);
        add_one(beginning, |site| things::socket_group(tally, socket, site));
        return;
    };
    if tasks::is_part_of_client(&trace.scope, Some(&trace)) {
        tasks::add_to_client(tally, Part::Socket, &trace.scope, Some(&trace)).note(&socket.whereabouts());
    } else {
        let group = things::socket_group(tally, socket, trace.place.site.as_deref());
        group.add(1, trace.scope.during.as_deref()).stack(&trace.place.callers);
    }
}
