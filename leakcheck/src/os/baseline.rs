//! A process's threads, descriptors and children, held by identity so that an old one cannot hide a new one.

use std::collections::BTreeSet;
use std::io;

use super::{Address, Descendant, Descriptor, Families, Socket, Thread};

/// How often a look is repeated because something ended during it.
const MOST_HANDOVERS: usize = 8;
const EXITED: &str = "the process has exited";

#[derive(Debug)]
pub(crate) struct Baseline {
    pid: u32,
    pub threads: BTreeSet<u32>,
    pub descriptors: BTreeSet<Descriptor>,
    /// Each child's id and start time.
    children: BTreeSet<(u32, u64)>,
    /// All the threads of the latest listing.
    listed_threads: Vec<u32>,
}

/// What a process has gained since its baseline.
#[derive(Debug)]
pub(crate) struct Fresh {
    pub threads: Vec<Thread>,
    pub descriptors: Vec<Descriptor>,
    pub processes: Vec<Descendant>,
    /// Whether a thread was not listed, or had ended when it was read.
    missed_a_thread: bool,
}

/// All that a process holds now.
struct Listing {
    threads: Vec<u32>,
    descriptors: BTreeSet<Descriptor>,
    children: Vec<Descendant>,
}

impl Baseline {
    /// The error says why nothing can be checked.
    pub fn take(pid: u32) -> Result<Self, String> {
        let now = Listing::of(pid)?;
        Ok(Self {
            pid,
            threads: now.threads.iter().copied().collect(),
            descriptors: now.descriptors,
            children: now.children.iter().map(identity).collect(),
            listed_threads: now.threads,
        })
    }

    /// Adds whatever has appeared since `before` was taken.
    pub fn add_all_since(&mut self, before: &Self) {
        let Ok(now) = Self::take(self.pid) else { return };
        self.threads.extend(now.threads.difference(&before.threads));
        self.descriptors.extend(now.descriptors.difference(&before.descriptors).cloned());
        self.children.extend(now.children.difference(&before.children));
    }

    pub fn add_child(&mut self, pid: u32) {
        if let Some(child) = super::process_info(pid) {
            self.children.insert((pid, child.started));
        }
    }

    /// The addresses on which the baseline's sockets listen.
    pub fn listeners(&self, families: Families) -> Vec<Address> {
        listeners_among(self.pid, self.descriptors.iter().cloned().collect(), families)
    }

    /// What is there now and was not before.
    pub fn fresh(&mut self) -> Result<Fresh, String> {
        let mut fresh = self.look()?;
        let mut dead_before = BTreeSet::new();
        // Whatever ended during a look may have left a successor that was not yet listed.
        for _ in 0..MOST_HANDOVERS {
            let dead = fresh.dead_processes();
            if !fresh.missed_a_thread && dead_before.is_superset(&dead) {
                break;
            }
            dead_before = dead;
            fresh = self.look()?;
        }
        if fresh.missed_a_thread {
            // Threads replace each other faster than they can be read.
            fresh.threads.push(Thread { id: 0, name: None });
        }
        Ok(fresh)
    }

    fn look(&mut self) -> Result<Fresh, String> {
        let has_other_threads = !super::has_only_threads(self.pid, &self.listed_threads);
        if has_other_threads {
            self.listed_threads = super::thread_ids(self.pid).map_err(explain)?;
        }
        let descriptors = self.fresh_descriptors()?;
        let mut children = super::children(self.pid, &self.listed_threads);
        children.retain(|child| !self.children.contains(&identity(child)));
        let processes = with_their_descendants(children);

        // The kernel's count is of one instant, and its list is not.
        let mut missed_a_thread = has_other_threads
            && super::thread_count(self.pid).is_some_and(|count| count > self.listed_threads.len());
        let mut threads = Vec::new();
        for &id in self.listed_threads.iter().filter(|id| !self.threads.contains(id)) {
            match super::thread_name(self.pid, id) {
                Some(name) => threads.push(Thread { id, name: Some(name) }),
                None => missed_a_thread = true,
            }
        }
        Ok(Fresh { threads, descriptors, processes, missed_a_thread })
    }

    fn fresh_descriptors(&mut self) -> Result<Vec<Descriptor>, String> {
        if super::has_only_descriptors(self.pid, &self.descriptors) {
            return Ok(Vec::new());
        }
        let mut open = open_descriptors(self.pid)?;
        // Numbers are reused, so what has gone must not vouch for its successor.
        self.descriptors.retain(|descriptor| open.contains(descriptor));
        open.retain(|descriptor| !self.descriptors.contains(descriptor) && !descriptor.is_incidental());
        Ok(open.into_iter().collect())
    }
}

impl Fresh {
    /// Removes the sockets from the descriptors.
    pub fn take_sockets(&mut self) -> Vec<Descriptor> {
        self.descriptors.extract_if(.., |descriptor| descriptor.is_socket()).collect()
    }

    fn dead_processes(&self) -> BTreeSet<u32> {
        let processes = self.processes.iter().map(|descendant| &descendant.process);
        processes.filter(|process| process.dead).map(|process| process.pid).collect()
    }
}

impl Listing {
    fn of(pid: u32) -> Result<Self, String> {
        let threads = super::thread_ids(pid).map_err(explain)?;
        let descriptors = open_descriptors(pid)?;
        let children = super::children(pid, &threads);
        Ok(Self { threads, descriptors, children })
    }
}

fn open_descriptors(pid: u32) -> Result<BTreeSet<Descriptor>, String> {
    let descriptors = super::descriptors(pid).map_err(explain)?;
    // A process that has not been waited for can still be listed, and looks clean.
    if descriptors.is_empty() && super::process_info(pid).is_none_or(|process| process.dead) {
        return Err(EXITED.into());
    }
    Ok(descriptors)
}

pub(crate) fn listeners_among(pid: u32, descriptors: Vec<Descriptor>, families: Families) -> Vec<Address> {
    let sockets = super::describe_sockets(pid, descriptors, families);
    sockets.iter().filter_map(Socket::listens_on).cloned().collect()
}

fn explain(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => EXITED.into(),
        io::ErrorKind::Unsupported => error.to_string(),
        _ => format!("/proc cannot be read: {error}"),
    }
}

fn identity(child: &Descendant) -> (u32, u64) {
    (child.process.pid, child.process.started)
}

/// The children of `pid`, their children, and so on.
pub(crate) fn descendants(pid: u32) -> Vec<Descendant> {
    with_their_descendants(children_of(pid))
}

fn children_of(pid: u32) -> Vec<Descendant> {
    super::children(pid, &super::thread_ids(pid).unwrap_or_default())
}

fn with_their_descendants(mut processes: Vec<Descendant>) -> Vec<Descendant> {
    let mut next = 0;
    while let Some(parent) = processes.get(next) {
        let through_thread = parent.through_thread;
        for child in children_of(parent.process.pid) {
            processes.push(Descendant { through_thread, ..child });
        }
        next += 1;
    }
    processes
}
