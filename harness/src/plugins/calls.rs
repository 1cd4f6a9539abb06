//! What the taps on a case's providers have seen.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use tfacc_proto::Rpc;
use tfacc_value::Path;
use tokio::sync::Notify;

use crate::case::step_kinds::Call;
use crate::driver::Underway;
use crate::store::run_dir::RunDir;
use crate::support::lock;

pub(crate) struct Calls {
    pub run: RunDir,
    pub kill_at: Option<usize>,
    /// Whether a CLI makes the calls.
    pub proxied: bool,
    pub answered: AtomicUsize,
    pub a_delete_failed: AtomicBool,
    pub seen: Mutex<Seen>,
    /// Signalled when a call begins or ends.
    pub changed: Notify,
    in_flight: Mutex<BTreeMap<u64, InFlight>>,
    warned_of: Mutex<BTreeSet<String>>,
}

/// Since the last operation ended.
#[derive(Default)]
pub(crate) struct Seen {
    /// The attributes that providers' diagnostics named, by the message.
    pub attributes: HashMap<String, Vec<Path>>,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct InFlight {
    pub provider: String,
    pub rpc: Rpc,
    pub call: Option<Call>,
    pub type_name: Option<String>,
    pub address: Option<String>,
    pub began: Instant,
}

impl fmt::Display for InFlight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.rpc)?;
        if let Some(call) = self.call.filter(|_| self.rpc == Rpc::ApplyResourceChange) {
            write!(f, " ({call})")?;
        }
        if let Some(subject) = self.address.as_ref().or(self.type_name.as_ref()) {
            write!(f, " on {subject}")?;
        }
        write!(f, ", in the provider {} for {:.1?}", self.provider, self.began.elapsed())
    }
}

impl Calls {
    pub fn new(run: RunDir, kill_at: Option<usize>, proxied: bool) -> Self {
        let (answered, a_delete_failed, seen, changed, in_flight, warned_of) = Default::default();
        Self { run, kill_at, proxied, answered, a_delete_failed, seen, changed, in_flight, warned_of }
    }

    pub fn begin(&self, id: u64, call: InFlight) {
        lock(&self.in_flight).insert(id, call);
        self.changed.notify_one();
    }

    pub fn end(&self, id: u64) -> Option<InFlight> {
        let call = lock(&self.in_flight).remove(&id);
        self.changed.notify_one();
        call
    }

    pub fn ids(&self) -> Vec<u64> {
        lock(&self.in_flight).keys().copied().collect()
    }

    pub fn any_in_flight(&self, ids: &[u64]) -> bool {
        let in_flight = lock(&self.in_flight);
        ids.iter().any(|id| in_flight.contains_key(id))
    }

    /// A CLI's calls get their addresses from what it has `underway`, once all of a sort have reached the provider.
    pub fn in_flight(&self, underway: impl FnOnce() -> Vec<Underway>) -> Vec<InFlight> {
        let mut calls: Vec<_> = lock(&self.in_flight).values().cloned().collect();
        let mut sorts = HashMap::<_, Vec<_>>::new();
        for begun in if calls.is_empty() { Vec::new() } else { underway() } {
            sorts.entry((Some(begun.type_name), Some(begun.call))).or_default().push(begun.address);
        }
        for ((type_name, call), addresses) in sorts {
            let alike: Vec<_> =
                calls.iter_mut().filter(|other| other.type_name == type_name && other.call == call).collect();
            if alike.len() == addresses.len() {
                alike.into_iter().zip(addresses).for_each(|(call, address)| call.address = Some(address));
            }
        }
        calls
    }

    /// True once in a case for each `subject`.
    pub fn is_news(&self, subject: String) -> bool {
        lock(&self.warned_of).insert(subject)
    }

    pub fn warn(&self, warning: String) {
        lock(&self.seen).warnings.push(warning);
    }

    pub fn take_seen(&self) -> Seen {
        std::mem::take(&mut lock(&self.seen))
    }
}
