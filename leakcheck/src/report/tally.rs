//! Gathers single sightings into groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::cause::{Cause, Source};
use super::render::counted;
use super::snapshot::{Activity, Survivor};
use crate::kind::Kind;

const MOST_NOTES_SHOWN: usize = 3;

/// The name of what neither a label nor the allocator wrapper could name.
pub(crate) const UNNAMED: &str = "unnamed";
/// The name of a connection in a pool of Go's net/http. Users' allowances select by it.
pub(crate) const IDLE_HTTP_CONNECTION: &str = "idle HTTP connection";
/// The name of a Go connection whose response was never closed.
pub const UNCLOSED_BODY: &str = "unclosed HTTP response body";
/// The name of either end of a pipe.
pub const PIPE: &str = "pipe";

#[derive(Debug, Default)]
pub(crate) struct Tally(BTreeMap<(Kind, String, Option<String>), Group>);

#[derive(Debug)]
pub(crate) struct Group {
    pub survivor: Survivor,
    activity: Option<Activity>,
    notes: BTreeSet<String>,
    parts: BTreeMap<Part, usize>,
    part_during: BTreeMap<String, usize>,
    /// Parts by the library code that made them. One client makes each part about once.
    copies: BTreeMap<u64, usize>,
    causes: Causes,
    pool_timers: usize,
}

/// The causes of a group's members, added up.
#[derive(Debug, Default)]
struct Causes {
    sources: BTreeSet<Source>,
    /// How many members have a known source.
    with_source: usize,
    library_only: usize,
    under_once: usize,
    /// The last member's. Thousands of members may share thousands of candidates.
    last_candidates: Arc<BTreeSet<String>>,
}

/// What a client consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Task,
    #[cfg_attr(not(feature = "go"), allow(dead_code))]
    Goroutine,
    Socket,
}

/// What a task or socket does for a pool of connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "names"), allow(dead_code))]
pub(crate) enum PoolPart {
    Connection,
    /// Closes the connections that have been idle for long. A pool has at most one.
    Timer,
}

impl Tally {
    pub fn group(&mut self, kind: Kind, name: &str, site: Option<&str>) -> &mut Group {
        self.0.entry((kind, name.into(), site.map(Into::into))).or_insert_with(|| Group {
            survivor: Survivor::new(kind, name, site.map(Into::into), 0),
            activity: None,
            notes: BTreeSet::new(),
            parts: BTreeMap::new(),
            part_during: BTreeMap::new(),
            copies: BTreeMap::new(),
            causes: Causes::default(),
            pool_timers: 0,
        })
    }

    /// The name of the client already seen at `site`.
    pub fn client_at(&self, site: Option<&str>) -> Option<String> {
        let mut clients = self.0.keys().filter(|(kind, ..)| *kind == Kind::RpcClient);
        clients.find(|(.., at)| site.is_some() && at.as_deref() == site).map(|(_, name, _)| name.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finish(self) -> Vec<Survivor> {
        self.0.into_values().map(Group::finish).collect()
    }
}

impl Group {
    pub fn add(&mut self, count: usize, during: Option<&str>) -> &mut Self {
        self.survivor.count += count;
        if let Some(during) = during {
            *self.survivor.during.entry(during.into()).or_default() += count;
        }
        self
    }

    /// Adds one member.
    pub fn add_caused_by(&mut self, cause: &Cause) -> &mut Self {
        let causes = &mut self.causes;
        causes.sources.extend(&cause.sources);
        causes.with_source += usize::from(!cause.sources.is_empty());
        causes.library_only += usize::from(cause.library_only);
        causes.under_once += usize::from(cause.under_once);
        if !Arc::ptr_eq(&causes.last_candidates, &cause.candidates) {
            self.survivor.evidence.candidates.extend(cause.candidates.iter().cloned());
            causes.last_candidates = cause.candidates.clone();
        }
        self.add(1, cause.during.as_deref())
    }

    pub fn add_part(&mut self, part: Part, maker: u64, during: Option<&str>) -> &mut Self {
        *self.parts.entry(part).or_default() += 1;
        *self.copies.entry(maker).or_default() += 1;
        if let Some(during) = during {
            *self.part_during.entry(during.into()).or_default() += 1;
        }
        self
    }

    /// Nothing shows whether a client is in a `static`. The parts of one pool may be, and those of several are not.
    pub fn note_pool_part(&mut self, part: PoolPart) {
        self.pool_timers += usize::from(part == PoolPart::Timer);
        self.survivor.evidence.pooled = true;
        self.survivor.evidence.shared_pool = self.pool_timers <= 1;
    }

    pub fn note(&mut self, note: &str) -> &mut Self {
        if !note.is_empty() {
            self.notes.insert(note.into());
        }
        self
    }

    pub fn stack(&mut self, stack: &[String]) -> &mut Self {
        if self.survivor.stack.is_empty() {
            self.survivor.stack = stack.to_vec();
        }
        self
    }

    /// A group is running if any member is, and idle if all are.
    pub fn activity(&mut self, activity: Activity) -> &mut Self {
        self.activity = Some(match (self.activity.unwrap_or(activity), activity) {
            (Activity::Running, _) | (_, Activity::Running) => Activity::Running,
            (Activity::Idle, Activity::Idle) => Activity::Idle,
            _ => Activity::Unknown,
        });
        self
    }

    fn finish(mut self) -> Survivor {
        if self.survivor.count == 0 {
            self.count_by_parts();
        }
        self.weigh_causes();
        self.survivor.activity = self.activity.unwrap_or_default();
        self.survivor.details = self.details();
        self.survivor
    }

    /// No guard counts these clients, so their parts must.
    fn count_by_parts(&mut self) {
        let clients = self.copies.values().copied().max().unwrap_or(1);
        let all_parts: usize = self.parts.values().sum();
        self.survivor.count = clients;
        for (call, parts) in &self.part_during {
            self.survivor.during.insert(call.clone(), (parts * clients).div_ceil(all_parts));
        }
    }

    fn weigh_causes(&mut self) {
        let count = self.survivor.count;
        let evidence = &mut self.survivor.evidence;
        evidence.library_only = self.causes.library_only == count;
        evidence.under_once = self.causes.under_once == count;
        if self.causes.with_source == count {
            let sources = &self.causes.sources;
            evidence.origins = Some(sources.len().min(count));
            evidence.owners_known = sources.iter().all(|source| matches!(source, Source::Transport(_)));
        }
    }

    fn details(&self) -> String {
        let parts: Vec<_> = self.parts.iter().map(|(part, count)| counted(*count, part.noun())).collect();
        let mut notes: Vec<_> = self.notes.iter().take(MOST_NOTES_SHOWN).cloned().collect();
        if self.notes.len() > notes.len() {
            notes.push(format!("and {} more", self.notes.len() - notes.len()));
        }
        format!("{} {}", parts.join(", "), notes.join(", ")).trim().into()
    }
}

impl Part {
    fn noun(self) -> &'static str {
        match self {
            Self::Task => "task",
            Self::Goroutine => "goroutine",
            Self::Socket => "socket",
        }
    }
}
