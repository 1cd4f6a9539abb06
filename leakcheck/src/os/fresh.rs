//! What a process has gained since its baseline.

use std::path::PathBuf;

use super::sockets::{self, Socket};
use super::{read, threads};
use crate::report::tally::{Tally, UNNAMED};
use crate::{Detail, Kind};

#[derive(Debug)]
pub(crate) struct Fresh {
    pub(super) pid: u32,
    pub threads: Vec<Thread>,
    pub descriptors: Vec<Descriptor>,
    pub processes: Vec<Descendant>,
}

impl Fresh {
    /// Removes the sockets, and returns those that none of the Unix `listeners` accepted.
    pub fn take_sockets(&mut self, detail: Detail, listeners: &[PathBuf]) -> Vec<Socket> {
        let sockets = self.descriptors.extract_if(.., |descriptor| descriptor.target.starts_with("socket:"));
        sockets::describe(self.pid, &sockets.collect::<Vec<_>>(), detail, listeners)
    }

    pub fn count(self, tally: &mut Tally) {
        for thread in &self.threads {
            // A thread with no name of its own has its creator's.
            let is_programs =
                || Thread::read(self.pid, self.pid).is_some_and(|main| main.name == thread.name);
            let name = if threads::is_tag(&thread.name) || is_programs() { UNNAMED } else { &thread.name };
            tally.group(Kind::Thread, name, None).add(1, None);
        }
        for descriptor in &self.descriptors {
            let target = descriptor.target.as_str();
            let name = match target.strip_prefix("anon_inode:") {
                Some(kind) => kind.trim_matches(['[', ']']),
                None if target.starts_with("pipe:") => "pipe",
                None => target,
            };
            tally.group(Kind::File, name, None).add(1, None);
        }
        for process in &self.processes {
            let state = if process.dead { ", ended but never waited for" } else { "" };
            tally
                .group(Kind::Process, &process.name, None)
                .add(1, None)
                .note(&format!("pid {}{state}", process.pid));
        }
    }
}

#[derive(Debug)]
pub(crate) struct Thread {
    pub id: u32,
    pub name: String,
}

impl Thread {
    pub(super) fn read(pid: u32, id: u32) -> Option<Self> {
        let name = read(&format!("/proc/{pid}/task/{id}/comm"))?;
        Some(Self { id, name: name.trim_end_matches('\n').into() })
    }

    /// Tokio's default names. Its blocking threads linger for ten seconds after their work.
    pub fn is_tokios(&self) -> bool {
        matches!(self.name.as_str(), "tokio-rt-worker" | "tokio-runtime-w")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Descriptor {
    pub number: i32,
    pub target: String,
}

impl Descriptor {
    /// The inode of a socket or a pipe.
    pub fn inode(&self) -> Option<u64> {
        let number = self.target.strip_prefix("socket:[").or_else(|| self.target.strip_prefix("pipe:["))?;
        number.strip_suffix(']')?.parse().ok()
    }

    /// A pidfd is reported as its process. Libraries open the random devices once, and keep them.
    pub(super) fn is_incidental(&self) -> bool {
        matches!(self.target.as_str(), "anon_inode:[pidfd]" | "/dev/urandom" | "/dev/random")
            || self.target.starts_with("pidfd:")
    }
}

#[derive(Debug)]
pub(crate) struct Descendant {
    pub pid: u32,
    pub name: String,
    pub dead: bool,
    /// The thread of the watched process that started this one or its ancestor.
    pub through_thread: u32,
    pub(super) parent: u32,
    pub(super) started: u64,
    pub(super) threads: usize,
}

impl Descendant {
    pub(super) fn read(pid: u32, through_thread: u32) -> Option<Self> {
        let stat = read(&format!("/proc/{pid}/stat"))?;
        // The name may hold spaces and brackets of its own.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = rest.split_whitespace().collect();
        let [state, parent] = *fields.first_chunk()?;
        let (threads, started) = (fields.get(17)?.parse().ok()?, fields.get(19)?.parse().ok()?);
        // A process whose first thread has ended shows as dead while its other threads live.
        let dead = matches!(state, "Z" | "X") && threads <= 1;
        Some(Self {
            pid,
            name: name.into(),
            dead,
            through_thread,
            parent: parent.parse().ok()?,
            started,
            threads,
        })
    }
}
