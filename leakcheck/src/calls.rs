//! The calls that a harness sends to a child, and which of them were in flight when something appeared.
#![cfg_attr(not(feature = "go"), allow(dead_code))]

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::report::cause::{Cause, Source};

/// A look costs as much as a quick call. So once this many calls have each had their own, like calls share one.
const CALLS_WITH_OWN_LOOK: usize = 200;
const MOST_CALLS_IN_A_LOOK: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Calls {
    /// By the harness's id.
    in_flight: BTreeMap<u64, Arc<Call>>,
    /// The calls that have ended since the last look.
    awaiting_look: Vec<Arc<Call>>,
    /// How many have ended since the calls were last forgotten.
    ended: usize,
    /// The label of every call since they were last forgotten.
    labels: Arc<BTreeSet<String>>,
    begun: u64,
}

#[derive(Debug, PartialEq, Eq)]
struct Call {
    serial: u64,
    /// The rpc, and perhaps a space and a subject.
    label: String,
}

/// The time between two looks. A call is followed by a look, which it may share with its like.
#[derive(Clone, Debug)]
pub(crate) struct Window(Span);

#[derive(Clone, Debug)]
enum Span {
    During(Arc<[Arc<Call>]>),
    /// No call was in flight. Any of these earlier ones may have left something at work.
    After(Arc<BTreeSet<String>>),
}

impl Calls {
    pub fn began(&mut self, id: u64, label: &str) {
        self.begun += 1;
        self.in_flight.insert(id, Arc::new(Call { serial: self.begun, label: label.into() }));
        if !self.labels.contains(label) {
            Arc::make_mut(&mut self.labels).insert(label.into());
        }
    }

    /// Returns the window that the call closes, unless it was never begun, or leaves the look to another.
    pub fn ended(&mut self, id: u64) -> Option<Window> {
        let call = self.in_flight.remove(&id)?;
        self.ended += 1;
        let may_share = self.ended > CALLS_WITH_OWN_LOOK && self.is_like_all_in_flight(&call);
        self.awaiting_look.push(call);
        if may_share && self.awaiting_look.len() < MOST_CALLS_IN_A_LOOK {
            return None;
        }
        let window = self.window();
        self.awaiting_look.clear();
        Some(window)
    }

    /// Whether calls are in flight, and all are about the same resource as `call`.
    ///
    /// A look could not tell such calls apart anyway.
    fn is_like_all_in_flight(&self, call: &Call) -> bool {
        let is_like = |other: &Arc<Call>| resource_of(&other.label) == resource_of(&call.label);
        self.are_in_flight() && self.in_flight.values().all(is_like)
    }

    /// The window that a look would close now.
    pub fn window(&self) -> Window {
        if self.in_flight.is_empty() && self.awaiting_look.is_empty() {
            return Window(Span::After(self.labels.clone()));
        }
        Window(Span::During(self.in_flight.values().chain(&self.awaiting_look).cloned().collect()))
    }

    pub fn are_in_flight(&self) -> bool {
        !self.in_flight.is_empty()
    }

    pub fn forget(&mut self) {
        self.ended = 0;
        self.labels = Arc::new(self.in_flight.values().map(|call| call.label.clone()).collect());
    }
}

impl Window {
    /// A window of which nothing is known.
    pub fn unknown() -> Self {
        Self(Span::After(Arc::default()))
    }

    /// The cause of something that appeared in this window.
    pub fn cause(&self) -> Cause {
        let calls = match &self.0 {
            Span::During(calls) => calls,
            Span::After(labels) => return Cause { candidates: labels.clone(), ..Cause::default() },
        };
        let labels = calls.iter().map(|call| call.label.clone()).collect();
        Cause {
            during: Some(in_common(&labels)),
            candidates: Arc::new(labels),
            sources: calls.iter().map(|call| Source::Call(call.serial)).collect(),
            ..Cause::default()
        }
    }

    /// This window with only the calls of `rpc`, if it has any.
    pub fn narrowed_to(&self, rpc: &str) -> Option<Self> {
        let calls: Arc<[_]> =
            self.calls().iter().filter(|call| rpc_of(&call.label) == rpc).cloned().collect();
        (!calls.is_empty()).then_some(Self(Span::During(calls)))
    }

    /// Whether this window has calls, and all of them began after those of `earlier` had ended.
    pub fn follows(&self, earlier: &Self) -> bool {
        let shares_a_call = self.calls().iter().any(|call| earlier.calls().contains(call));
        self.has_calls() && !shares_a_call
    }

    pub fn has_calls(&self) -> bool {
        !self.calls().is_empty()
    }

    fn calls(&self) -> &[Arc<Call>] {
        match &self.0 {
            Span::During(calls) => calls,
            Span::After(_) => &[],
        }
    }
}

/// The most that can be said of whichever of `labels` it was.
pub(crate) fn in_common(labels: &BTreeSet<String>) -> String {
    let whole: fn(&str) -> &str = |label| label;
    for shorten in [whole, without_index] {
        let shortened: BTreeSet<_> = labels.iter().map(|label| shorten(label)).collect();
        if shortened.len() == 1 {
            return shortened.into_iter().collect();
        }
    }
    let rpcs: BTreeSet<_> = labels.iter().map(|label| rpc_of(label)).collect();
    Vec::from_iter(rpcs).join(" or ")
}

fn without_index(label: &str) -> &str {
    match label.rsplit_once('[') {
        Some((resource, _index)) if label.ends_with(']') => resource,
        _ => label,
    }
}

fn resource_of(label: &str) -> &str {
    without_index(label.split_once(' ').map_or(label, |(_rpc, subject)| subject))
}

fn rpc_of(label: &str) -> &str {
    label.split_once(' ').map_or(label, |(rpc, _subject)| rpc)
}

/// The window in which each of some things was first seen.
#[derive(Debug)]
pub(crate) struct FirstSeen<K>(BTreeMap<K, Window>);

impl<K> Default for FirstSeen<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> FirstSeen<K> {
    pub fn add(&mut self, thing: K, window: &Window) {
        self.0.entry(thing).or_insert_with(|| window.clone());
    }

    /// Takes `present` for all that there is. What has gone is forgotten, since its key may be used again.
    pub fn update(&mut self, present: impl IntoIterator<Item = K>, window: &Window) {
        let mut earlier = std::mem::take(&mut self.0);
        for thing in present {
            let first = earlier.remove(&thing).unwrap_or_else(|| window.clone());
            self.0.entry(thing).or_insert(first);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&K) -> bool) {
        self.0.retain(|thing, _| keep(thing));
    }

    pub fn window_of(&self, thing: &K) -> Option<&Window> {
        self.0.get(thing)
    }

    pub fn cause_of(&self, thing: &K) -> Cause {
        self.window_of(thing).map(Window::cause).unwrap_or_default()
    }
}
