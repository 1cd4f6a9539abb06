//! One operating system process that the census looks at.

use std::time::Duration;

use leakcheck::{Detail, Probe, Process, Rules, Snapshot};

use crate::plugins::call_log::CallLog;
use crate::plugins::process::{ChildHost, PluginProcess};
use crate::plugins::replay::Served;

/// A child with its one plugin, or this process with any number.
pub(super) struct Subject {
    pub served: Vec<Served>,
}

/// This process comes first, since settling it is what closes a CLI's connections to the others.
pub(super) fn subjects(all: Vec<Served>) -> Vec<Subject> {
    let mut subjects = vec![Subject { served: Vec::new() }];
    for served in all {
        match served.process.child() {
            Some(_) => subjects.push(Subject { served: vec![served] }),
            None => subjects[0].served.push(served),
        }
    }
    subjects
}

impl Subject {
    /// None for this process.
    pub fn child(&self) -> Option<&PluginProcess> {
        let process = &self.served.first()?.process;
        process.child().is_some().then_some(process)
    }

    pub fn calls(&self) -> CallLog {
        let mut calls = CallLog::default();
        for served in &self.served {
            calls.extend(&served.calls);
        }
        calls
    }

    pub fn with_probe<T>(&self, own: &mut Process, work: impl FnOnce(&mut dyn Probe) -> T) -> T {
        match self.child().and_then(PluginProcess::child) {
            Some(child) => work(&mut OfChild(child)),
            None => work(own),
        }
    }
}

/// Locks the child's view for one look at a time, since releasing its instances needs it too.
struct OfChild<'a>(&'a ChildHost);

impl Probe for OfChild<'_> {
    fn look(&mut self, detail: Detail) -> Snapshot {
        self.0.view().look(detail)
    }

    fn settle(&mut self, grace: Duration, rules: &Rules) -> Snapshot {
        self.0.view().settle(grace, rules)
    }
}
