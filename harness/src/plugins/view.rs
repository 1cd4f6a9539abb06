//! The ways in which a child is seen by the census.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use leakcheck::internal::ChildExt;
use leakcheck::{Child, Detail, Kind, Probe, Rules, Snapshot};
use tfacc_proto::host::{CensusProbe, Plugin};

/// A probe of one child.
pub(crate) struct View {
    /// What the operating system shows of it.
    pub outside: Child,
    /// Its own census service, if it is built on our SDK.
    pub within: Option<CensusProbe>,
    temp_dir: PathBuf,
}

impl View {
    pub fn of(plugin: &Plugin, binary: &Path, temp_dir: PathBuf) -> Self {
        let mut outside = Child::new(plugin.serving_pid());
        outside.set_program(binary);
        outside.set_temp_dir(&temp_dir);
        Self { outside, within: plugin.census(), temp_dir }
    }

    /// The census service knows nothing of temporary files.
    fn with_temp_files(&mut self, mut snapshot: Snapshot) -> Snapshot {
        if fs::read_dir(&self.temp_dir).is_ok_and(|mut entries| entries.next().is_some()) {
            let survivors = self.outside.snapshot().survivors.into_iter();
            snapshot.survivors.extend(survivors.filter(|survivor| survivor.kind == Kind::TempFile));
        }
        snapshot
    }
}

impl Probe for View {
    fn look(&mut self, detail: Detail) -> Snapshot {
        let Some(within) = &mut self.within else { return self.outside.look(detail) };
        let snapshot = within.look(detail);
        self.with_temp_files(snapshot)
    }

    fn settle(&mut self, grace: Duration, rules: &Rules) -> Snapshot {
        let Some(within) = &mut self.within else { return self.outside.settle(grace, rules) };
        let snapshot = within.settle(grace, rules);
        self.with_temp_files(snapshot)
    }
}
