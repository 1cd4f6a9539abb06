//! Gathers single sightings into groups.

use std::collections::{BTreeMap, BTreeSet};

use super::render::counted;
use crate::{Activity, Kind, Survivor};

const MOST_NOTES_SHOWN: usize = 3;

/// The name of what neither a label nor the allocator wrapper could name.
pub(crate) const UNNAMED: &str = "unnamed";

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
}

/// What a client consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Task,
    #[cfg_attr(not(feature = "go"), allow(dead_code))]
    Goroutine,
    Socket,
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

    pub fn add_part(&mut self, part: Part, maker: u64, during: Option<&str>) -> &mut Self {
        *self.parts.entry(part).or_default() += 1;
        *self.copies.entry(maker).or_default() += 1;
        if let Some(during) = during {
            *self.part_during.entry(during.into()).or_default() += 1;
        }
        self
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

    /// A group is polled if any member is, and idle if all are.
    pub fn activity(&mut self, activity: Activity) -> &mut Self {
        self.activity = Some(match (self.activity.unwrap_or(activity), activity) {
            (Activity::Running, _) | (_, Activity::Running) => Activity::Running,
            (Activity::Idle, Activity::Idle) => Activity::Idle,
            _ => Activity::Unknown,
        });
        self
    }

    fn finish(self) -> Survivor {
        let mut survivor = self.survivor;
        survivor.activity = self.activity.unwrap_or_default();
        if survivor.count == 0 {
            // No guard counts these clients, so their parts must.
            let parts: usize = self.parts.values().sum();
            survivor.count = self.copies.into_values().max().unwrap_or(1);
            let share = |of_parts: usize| (of_parts * survivor.count).div_ceil(parts);
            survivor.during =
                self.part_during.into_iter().map(|(call, parts)| (call, share(parts))).collect();
        }
        let noun = |part| match part {
            Part::Task => "task",
            Part::Goroutine => "goroutine",
            Part::Socket => "socket",
        };
        let parts: Vec<_> = self.parts.into_iter().map(|(part, count)| counted(count, noun(part))).collect();
        let mut notes: Vec<_> = self.notes.iter().take(MOST_NOTES_SHOWN).cloned().collect();
        if self.notes.len() > notes.len() {
            notes.push(format!("and {} more", self.notes.len() - notes.len()));
        }
        survivor.details = format!("{} {}", parts.join(", "), notes.join(", ")).trim().into();
        survivor
    }
}
