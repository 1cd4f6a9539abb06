//! What the taps on a case's providers have seen.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tfacc_proto::Rpc;
use tfacc_value::Path;
use tokio::sync::Notify;

use super::exposure::Exposure;
use super::shared_answers::SharedAnswers;
use crate::case::step_kinds::Call;
use crate::coverage::recorder::Recorder;
use crate::driver::Underway;
use crate::report::Failure;
use crate::report::findings::Findings;
use crate::report::progress::SharedSecrets;
use crate::settings::Engine;
use crate::store::inventory::Inventory;
use crate::support::lock;

/// The address of a read whose state may be made up, so that its answer says nothing about the inventory.
pub(crate) const ASIDE: &str = "an object that a check reads";

pub(crate) struct Calls {
    inventory: Mutex<Inventory>,
    pub secrets: SharedSecrets,
    pub exposure: Exposure,
    pub coverage: Recorder,
    pub shared_answers: SharedAnswers,
    /// The number of the call after which a test wants the provider killed.
    kill_at: Option<usize>,
    /// Whether a CLI makes the calls.
    pub proxied: bool,
    answered: AtomicUsize,
    changes: AtomicUsize,
    pub a_delete_failed: AtomicBool,
    pub seen: Mutex<Seen>,
    /// Signalled when a call begins or ends.
    pub changed: Notify,
    in_flight: Mutex<BTreeMap<u64, InFlight>>,
    warned_of: Mutex<BTreeSet<String>>,
    /// The resource types that have planned with the legacy SDK's flag.
    legacy_types: Mutex<BTreeSet<String>>,
}

/// Since the last operation ended.
#[derive(Default)]
pub(crate) struct Seen {
    /// The attributes that providers' diagnostics named, by the message.
    pub attributes: HashMap<String, Vec<Path>>,
    pub findings: Findings,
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
    pub fn new(
        inventory: Inventory,
        engine: &Engine,
        secrets: SharedSecrets,
        kill_at: Option<usize>,
    ) -> Self {
        Self {
            inventory: Mutex::new(inventory),
            secrets,
            coverage: Recorder::default(),
            exposure: Exposure::default(),
            shared_answers: SharedAnswers::default(),
            kill_at,
            proxied: engine.cli.is_some(),
            answered: AtomicUsize::new(0),
            changes: AtomicUsize::new(0),
            a_delete_failed: AtomicBool::new(false),
            seen: Mutex::default(),
            changed: Notify::new(),
            in_flight: Mutex::default(),
            warned_of: Mutex::default(),
            legacy_types: Mutex::default(),
        }
    }

    pub fn inventory(&self) -> MutexGuard<'_, Inventory> {
        lock(&self.inventory)
    }

    /// Notes that a write or a user's code is about to change the world. What was learned before may then be wrong.
    pub fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
        self.shared_answers.close();
    }

    /// How many have been noted.
    pub fn changes(&self) -> usize {
        self.changes.load(Ordering::Relaxed)
    }

    /// Counts an answer, and returns whether it is the one after which the provider is to be killed.
    pub fn count_answer(&self) -> bool {
        self.kill_at == Some(self.answered.fetch_add(1, Ordering::Relaxed))
    }

    /// Whether a call in flight is a create, a read, an update or a delete.
    pub fn action_of(&self, id: u64) -> Option<Call> {
        lock(&self.in_flight).get(&id)?.call
    }

    /// How long a call has been in flight.
    pub fn time_of(&self, id: u64) -> Option<Duration> {
        Some(lock(&self.in_flight).get(&id)?.began.elapsed())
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
        if calls.is_empty() {
            return calls;
        }
        let mut sorts = HashMap::<_, Vec<_>>::new();
        for begun in underway() {
            sorts.entry((Some(begun.type_name), Some(begun.call))).or_default().push(begun.address);
        }
        for ((type_name, call), addresses) in sorts {
            let alike: Vec<_> =
                calls.iter_mut().filter(|other| other.type_name == type_name && other.call == call).collect();
            if alike.len() == addresses.len() {
                for (call, address) in alike.into_iter().zip(addresses) {
                    call.address = Some(address);
                }
            }
        }
        calls
    }

    pub fn note_legacy(&self, type_name: &str) {
        lock(&self.legacy_types).insert(type_name.into());
    }

    pub fn is_legacy(&self, type_name: &str) -> bool {
        lock(&self.legacy_types).contains(type_name)
    }

    /// True once in a case for each `subject`.
    pub fn is_news(&self, subject: String) -> bool {
        lock(&self.warned_of).insert(subject)
    }

    pub fn fail(&self, failure: Failure) {
        lock(&self.seen).findings.failures.push(failure);
    }

    pub fn note(&self, note: String) {
        lock(&self.seen).findings.notes.push(note);
    }

    pub fn note_unchecked(&self, what: String) {
        lock(&self.seen).findings.not_checked.push(what);
    }

    pub fn take_seen(&self) -> Seen {
        std::mem::take(&mut lock(&self.seen))
    }
}
