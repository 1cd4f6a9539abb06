//! What goes wrong in a runtime without leaving a survivor: panics, and calls that block it.

use std::collections::BTreeMap;
use std::panic::{self, PanicHookInfo};
use std::time::Duration;

use super::watch::Watch;
use crate::marks::lock;
use crate::report::snapshot::{Panic, Snapshot, Stall};
use crate::scope::{self, Scope};
use crate::site;

/// Past this many groups, calls are no longer told apart, so a panic in a loop cannot exhaust memory.
const MOST_GROUPS: usize = 256;
const LONGEST_MESSAGE: usize = 2000;

#[derive(Debug, Default)]
pub(crate) struct Incidents {
    panics: BTreeMap<(String, Option<String>), Panic>,
    stalls: BTreeMap<String, Stall>,
}

impl Incidents {
    pub fn stalled(&mut self, call: &str, blocked: Duration) {
        let call =
            if self.stalls.len() < MOST_GROUPS || self.stalls.contains_key(call) { call } else { "a call" };
        let first = || Stall { during: call.into(), longest: blocked, count: 0 };
        let stall = self.stalls.entry(call.into()).or_insert_with(first);
        stall.longest = stall.longest.max(blocked);
        stall.count += 1;
    }

    fn panicked(&mut self, mut panic: Panic) {
        if self.panics.len() >= MOST_GROUPS {
            panic.during = None;
        }
        self.add(panic);
    }

    fn add(&mut self, panic: Panic) {
        let key = (panic.location.clone(), panic.during.clone());
        let count = panic.count;
        self.panics.entry(key).and_modify(|earlier| earlier.count += count).or_insert(panic);
    }

    pub fn merge(&mut self, other: &Self) {
        for panic in other.panics.values() {
            self.add(panic.clone());
        }
        for (call, stall) in &other.stalls {
            let merge = |earlier: &mut Stall| {
                earlier.count += stall.count;
                earlier.longest = earlier.longest.max(stall.longest);
            };
            self.stalls.entry(call.clone()).and_modify(merge).or_insert_with(|| stall.clone());
        }
    }

    pub fn report(self, snapshot: &mut Snapshot) {
        snapshot.panics = self.panics.into_values().collect();
        snapshot.stalls = self.stalls.into_values().collect();
    }
}

pub(super) fn hook_panics() {
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        record(info);
        earlier(info);
    }));
}

/// The hook runs before the task ends, so a census that finds the task gone finds its panic too.
fn record(info: &PanicHookInfo<'_>) {
    if tokio::task::try_id().is_none() || scope::is_catching() {
        return;
    }
    let message = info.payload_as_str().unwrap_or("(the payload is not text)");
    for watch in Watch::current() {
        let panic = Panic {
            message: message.chars().take(LONGEST_MESSAGE).collect(),
            location: info.location().map(site::of).unwrap_or_default(),
            during: Scope::current().during.map(|during| during.to_string()),
            count: 1,
        };
        lock(&watch.incidents).panicked(panic);
    }
}
