//! The things of a test binary that have no ancestors: descriptors, temporary files and child processes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::STAND_IN;
use crate::child::temp_dir;
use crate::kind::Kind;
use crate::os::{self, Descriptor, Target};
use crate::report::cause::Cause;
use crate::report::tally::Tally;
use crate::report::things;

/// What the test libraries, go-plugin, `t.TempDir` and Go's build keep in the temporary folder.
const LIBRARIES_ENTRIES: [&str; 5] = ["plugintest", "tftest", "Test", "Fuzz", "go-build"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Thing {
    Descriptor(Descriptor),
    /// Relative to the temporary folder.
    TempFile(PathBuf),
    Process {
        pid: u32,
        started: u64,
        name: String,
    },
}

impl Thing {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Descriptor(descriptor) if descriptor.is_socket() => Kind::Socket,
            Self::Descriptor(_) => Kind::File,
            Self::TempFile(_) => Kind::TempFile,
            Self::Process { .. } => Kind::Process,
        }
    }

    pub fn is_socket(&self) -> bool {
        self.kind() == Kind::Socket
    }
}

/// What was going on when a thing appeared.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    /// Any test may have run, or any provider.
    Unknown,
    /// The same, and these tests had a write in flight.
    SomeWrite { tests: BTreeSet<u64> },
    /// Only these calls ran.
    Call { visit: u64, test: u64, cause: Cause },
    /// It is judged otherwise, or not at all.
    Excused,
}

#[derive(Debug)]
pub(super) struct Record {
    origin: Origin,
    /// The number of the glance that first saw it.
    glance: u64,
}

impl Record {
    pub fn is_doubtful_since(&self, glance: u64) -> bool {
        self.glance > glance && matches!(self.origin, Origin::Unknown | Origin::SomeWrite { .. })
    }

    pub fn is_of_some_write(&self) -> bool {
        matches!(self.origin, Origin::SomeWrite { .. })
    }

    pub fn may_be_of_test(&self, wanted: u64) -> bool {
        matches!(&self.origin, Origin::SomeWrite { tests } if tests.contains(&wanted))
    }

    pub fn is_of_test(&self, wanted: u64) -> bool {
        matches!(self.origin, Origin::Call { test, .. } if test == wanted)
    }

    pub fn cause_in(&self, wanted: u64) -> Option<&Cause> {
        match &self.origin {
            Origin::Call { visit, cause, .. } if *visit == wanted => Some(cause),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(super) struct Ownerless {
    pid: u32,
    temp_dir: PathBuf,
    pub excused_files: BTreeSet<PathBuf>,
    /// All that was there at the last glance.
    records: BTreeMap<Thing, Record>,
    glances: u64,
}

impl Ownerless {
    pub fn new(pid: u32, temp_dir: PathBuf) -> Self {
        Self { pid, temp_dir, excused_files: BTreeSet::new(), records: BTreeMap::new(), glances: 0 }
    }

    pub fn records(&self) -> impl Iterator<Item = (&Thing, &Record)> {
        self.records.iter()
    }

    /// Gives what is new its `origin`, and forgets what has gone.
    pub fn glance(&mut self, origin: &Origin) {
        self.glances += 1;
        let Some(present) = self.present() else { return };
        self.records.retain(|thing, _| present.contains(thing));
        for thing in present {
            if !self.records.contains_key(&thing) {
                let origin = if self.is_excused(&thing) { Origin::Excused } else { origin.clone() };
                self.records.insert(thing, Record { origin, glance: self.glances });
            }
        }
    }

    /// The number of the last glance.
    pub fn glances(&self) -> u64 {
        self.glances
    }

    /// Notes nothing new, since that may be of another test's turn.
    pub fn forget_what_has_gone(&mut self, visit: u64) {
        let is_visits = |record: &Record| record.cause_in(visit).is_some();
        if self.records.values().any(is_visits)
            && let Some(present) = self.present()
        {
            self.records.retain(|thing, _| present.contains(thing));
        }
    }

    pub fn forget_removed_temp_files(&mut self) {
        let present: BTreeSet<_> = self.temp_files().collect();
        self.records.retain(|thing, _| thing.kind() != Kind::TempFile || present.contains(thing));
    }

    pub fn excuse_sockets(&mut self, numbers: &BTreeSet<i32>) {
        for (thing, record) in &mut self.records {
            if matches!(thing, Thing::Descriptor(it) if it.is_socket() && numbers.contains(&it.number)) {
                record.origin = Origin::Excused;
            }
        }
    }

    /// Counts a thing that is no socket.
    pub fn count(&self, thing: &Thing, cause: &Cause, tally: &mut Tally) {
        let group = match thing {
            Thing::Descriptor(descriptor) => things::file_group(tally, descriptor),
            Thing::TempFile(entry) => temp_dir::group_of(entry, tally),
            Thing::Process { pid, name, .. } => match os::process_info(*pid) {
                Some(process) => things::process_group(tally, &process),
                None => tally.group(Kind::Process, name, None),
            },
        };
        group.add_caused_by(cause);
    }

    /// None once the binary has ended.
    fn present(&self) -> Option<BTreeSet<Thing>> {
        let descriptors = os::descriptors(self.pid).ok().filter(|open| !open.is_empty())?;
        let mut present: BTreeSet<_> = descriptors.into_iter().map(Thing::Descriptor).collect();
        present.extend(self.temp_files());
        for process in os::descendants(self.pid).into_iter().map(|descendant| descendant.process) {
            if process.name != STAND_IN {
                present.insert(Thing::Process {
                    pid: process.pid,
                    started: process.started,
                    name: process.name,
                });
            }
        }
        Some(present)
    }

    fn temp_files(&self) -> impl Iterator<Item = Thing> {
        let is_a_librarys = |name: &str| LIBRARIES_ENTRIES.iter().any(|start| name.starts_with(start));
        temp_dir::leaves(&self.temp_dir, is_a_librarys).unwrap_or_default().into_iter().map(Thing::TempFile)
    }

    /// go-plugin opens a Unix socket for each server, and pipes that it leaves to the collector.
    fn is_excused(&self, thing: &Thing) -> bool {
        let Thing::Descriptor(descriptor) = thing else { return false };
        match &descriptor.target {
            Target::Pipe { .. } => true,
            Target::File(path) if self.excused_files.contains(path) => true,
            Target::Socket { .. } => os::is_unix_socket(self.pid, descriptor.number),
            _ => descriptor.is_incidental(),
        }
    }
}
