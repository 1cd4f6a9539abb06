//! Decides what a survivor's number follows: the calls, the instances, or nothing.

use std::collections::{BTreeMap, BTreeSet};

use leakcheck::{Kind, Survivor};
use tfacc_proto::Rpc;

use super::family::{Family, FamilyId, Parents, Sort};
use crate::plugins::call_log::{CallLog, Class, Effect};
use crate::report::{Ends, Per};
use crate::support::text::{counted, listed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Bounded,
    /// A leak, unless a healthy instance is seen to hold as many by the end of the step.
    Suspect,
    Leak,
}

/// A family as one operation left it, and what is made of it.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub family: Family,
    pub standing: Standing,
    pub per: Option<Per>,
    pub why: String,
    pub ends: Ends,
    /// The reads that may have begun it, and that have yet to be repeated.
    pub untested: BTreeSet<Class>,
    /// Whether there were several writes, all of one class, and each of them began some.
    pub every_call_left_one: bool,
    /// The amount of its whole sort in the same look.
    amount_of_sort: usize,
    overlap: usize,
}

impl Sighting {
    pub fn rule(&mut self, standing: Standing, per: Per, why: impl Into<String>) {
        self.standing = standing;
        self.per = Some(per);
        self.why = why.into();
    }

    /// Whether one pool would have opened as many, for the calls that ran at once.
    pub fn may_be_one_pool(&self) -> bool {
        self.standing == Standing::Suspect
            && self.family.follows_overlap()
            && self.family.count() <= self.overlap
    }

    /// The lifetime of something bounded, in a process that has had one instance.
    pub fn rule_bounded(&mut self, why: impl Into<String>) {
        let is_connection = self.family.all(|member| member.evidence.pooled);
        let per = if is_connection || self.family.is_from_configure() { Per::Instance } else { Per::Process };
        self.rule(Standing::Bounded, per, why);
    }
}

/// Whether the reads of an operation can be made again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reads {
    Repeatable,
    /// They can only be counted, as writes are.
    Unrepeatable,
}

/// What the case has shown of one provider so far.
#[derive(Default)]
pub(super) struct Experience {
    /// The most of each sort that one instance was shown to hold without growing.
    levels: BTreeMap<Sort, usize>,
    /// The keys of the survivors that those levels were measured on.
    healthy: BTreeSet<String>,
    /// The reads under which each family has levelled off.
    tested: BTreeMap<FamilyId, BTreeSet<Class>>,
    /// The families that rose when reads were repeated, each with the figures.
    growing: BTreeMap<FamilyId, String>,
    /// The families of which writes have left more than could be explained.
    suspected: BTreeSet<FamilyId>,
    outlived_a_close: BTreeSet<FamilyId>,
}

impl Experience {
    /// Judges one look by counting. A sighting with `untested` reads is bounded only until they are repeated.
    pub fn assess(&self, families: Vec<Family>, calls: &CallLog, reads: Reads) -> Vec<Sighting> {
        let mut amounts = BTreeMap::<Sort, usize>::new();
        for family in &families {
            *amounts.entry(family.id.sort.clone()).or_default() += family.amount();
        }
        let mut sightings = Vec::new();
        for family in families {
            let mut sighting = Sighting {
                standing: Standing::Suspect,
                per: None,
                why: String::new(),
                ends: Ends::Unknown,
                untested: BTreeSet::new(),
                every_call_left_one: false,
                amount_of_sort: amounts[&family.id.sort],
                overlap: calls.overlap(),
                family,
            };
            self.assess_one(&mut sighting, calls, reads);
            sightings.push(sighting);
        }
        excuse_pipes_of_helpers(&mut sightings);
        sightings
    }

    fn assess_one(&self, sighting: &mut Sighting, calls: &CallLog, reads: Reads) {
        let family = &sighting.family;
        if let Some(why) = self.growing.get(&family.id) {
            return sighting.rule(Standing::Leak, Per::Call, why);
        }
        if family.is_known_bug() && family.all(|member| member.by_go_sdk) {
            return rule_known_bug(sighting);
        }
        if family.origins() > 1 && family.is_unclosed_bodies() {
            return sighting.rule(Standing::Leak, Per::Call, "no pool keeps a response whose body is open");
        }
        let classes = match family.parents(calls) {
            Parents::Known(classes) => classes,
            Parents::Unlogged(_) if is_one_pool(family) => {
                return sighting.rule_bounded("one pool holds them");
            }
            Parents::Unlogged(Some(call)) if is_for_schemas(&call) => {
                return sighting.rule_bounded("it was begun while the provider gave its schemas");
            }
            Parents::Unlogged(Some(call)) => {
                return sighting.rule(Standing::Suspect, Per::Call, format!("{call} cannot be repeated"));
            }
            Parents::Unlogged(None) if family.kind() == Kind::Process => {
                return sighting.rule(Standing::Suspect, Per::Process, "it has outlived whatever started it");
            }
            Parents::Unlogged(None) => return,
        };
        let is_counted = |class: &&Class| match class.effect() {
            Effect::Configure => false,
            Effect::Read => reads == Reads::Unrepeatable,
            Effect::Write => true,
        };
        let writes: Vec<_> = classes.iter().filter(is_counted).collect();
        match writes[..] {
            [] if family.is_from_configure() => sighting.rule_bounded("Configure began it"),
            [] => sighting.rule_bounded("no more appeared when the reads were repeated"),
            _ => compare_with_calls(sighting, &writes, calls),
        }
        if reads == Reads::Repeatable {
            sighting.untested = classes.into_iter().filter(|class| class.effect() == Effect::Read).collect();
            let tested = self.tested.get(&sighting.family.id);
            if self.covers(sighting) && tested.is_some_and(|tested| tested.is_superset(&sighting.untested)) {
                sighting.untested.clear();
            }
        }
    }

    /// Whether a healthy instance has held as many of this sort.
    fn covers(&self, sighting: &Sighting) -> bool {
        let Some(level) = self.levels.get(&sighting.family.id.sort) else { return false };
        let more_overlap =
            if sighting.family.follows_overlap() { sighting.overlap.saturating_sub(1) } else { 0 };
        sighting.amount_of_sort <= level + more_overlap
    }

    pub fn excuses(&self, sighting: &Sighting) -> bool {
        // Another cache of the same sort does not explain what several writes have left.
        let is_known = |member: &Survivor| member.evidence.pooled || self.healthy.contains(&member.key());
        let is_explained = sighting.family.origins() < 2 || sighting.family.all(is_known);
        sighting.standing == Standing::Suspect && is_explained && self.covers(sighting)
    }

    /// Clears a suspect that what has been seen since explains.
    pub fn reconsider(&self, sighting: &mut Sighting) {
        if self.excuses(sighting) {
            sighting
                .rule_bounded("an instance holds as many after reads, and no more when they are repeated");
        }
    }

    pub fn is_growing(&self, family: &Family) -> bool {
        self.growing.contains_key(&family.id)
    }

    pub fn learn_growth(&mut self, sighting: &mut Sighting, why: String) {
        sighting.rule(Standing::Leak, Per::Call, &why);
        self.growing.insert(sighting.family.id.clone(), why);
    }

    /// Remembers what one instance held that has been shown to be bounded.
    pub fn learn_levels(&mut self, sightings: &[Sighting]) {
        for sighting in sightings {
            let id = &sighting.family.id;
            if sighting.standing != Standing::Leak {
                self.tested.entry(id.clone()).or_default().extend(sighting.untested.iter().cloned());
            }
            if sighting.standing == Standing::Suspect {
                self.suspected.insert(id.clone());
            }
        }
        let bounded = sightings.iter().filter(|sighting| sighting.standing == Standing::Bounded);
        self.raise_levels(bounded.map(|sighting| &sighting.family));
    }

    /// Whether writes may leave more of this than the first few reads do, and be healthy all the same.
    pub fn needs_full_size(&self, family: &Family) -> bool {
        let is_cache = family.origins() > 1 || self.suspected.contains(&family.id);
        is_cache && !family.all(|member| member.evidence.pooled)
    }

    pub fn raise_levels<'a>(&mut self, bounded: impl Iterator<Item = &'a Family>) {
        let mut amounts = BTreeMap::<&Sort, usize>::new();
        for family in bounded {
            *amounts.entry(&family.id.sort).or_default() += family.amount();
            self.healthy.extend(family.members.iter().map(Survivor::key));
        }
        for (sort, amount) in amounts {
            let level = self.levels.entry(sort.clone()).or_default();
            *level = amount.max(*level);
        }
    }

    pub fn has_levels(&self) -> bool {
        !self.levels.is_empty()
    }

    pub fn has_outlived_a_close(&self, family: &Family) -> bool {
        self.outlived_a_close.contains(&family.id)
    }

    pub fn learn_outliving(&mut self, family: &Family) {
        self.outlived_a_close.insert(family.id.clone());
    }
}

pub(super) fn rule_known_bug(sighting: &mut Sighting) {
    if sighting.family.is_from_configure() {
        sighting.rule(Standing::Leak, Per::Instance, "each Configure call leaves one");
    } else {
        sighting.rule(Standing::Leak, Per::Call, "it outlives the call that began it");
    }
}

fn is_for_schemas(call: &str) -> bool {
    [Rpc::GetProviderSchema, Rpc::GetResourceIdentitySchemas, Rpc::GetFunctions]
        .iter()
        .any(|rpc| call == rpc.name())
}

/// A helper that is begun once has its standard streams, which look like several files of one call.
fn excuse_pipes_of_helpers(sightings: &mut [Sighting]) {
    const STREAMS: usize = 3;
    let helpers =
        sightings.iter().filter(|it| it.family.kind() == Kind::Process && it.standing == Standing::Bounded);
    let most = STREAMS * helpers.map(|helper| helper.family.count()).sum::<usize>();
    for sighting in sightings.iter_mut().filter(|it| it.standing == Standing::Suspect) {
        if sighting.family.is_pipes() && sighting.family.count() <= most {
            sighting.rule_bounded("they lead to a process that was begun once");
        }
    }
}

fn is_one_pool(family: &Family) -> bool {
    let is_rayons = family.kind() == Kind::Thread && family.all(|member| member.evidence.shared_pool);
    is_rayons || (family.has_known_pools() && family.origins() <= 1)
}

/// A call that cannot be repeated leaves only this: a leak has a survivor for each, and a pool has fewer.
fn compare_with_calls(sighting: &mut Sighting, classes: &[&Class], calls: &CallLog) {
    let family = &sighting.family;
    let counts = || classes.iter().map(|class| calls.count(class));
    let all_made = counts().sum();
    // Where several classes overlapped, the rarest is the one that a leak would hide behind.
    let made = counts().min().unwrap_or_default();
    let origins = family.origins();
    let figures = format!("{} ({}) left {}", counted(all_made, "call"), listed(classes), family.count());
    if is_one_pool(family) {
        return sighting.rule_bounded("one pool holds them");
    }
    let is_pooled = family.follows_overlap() || family.has_known_pools();
    let has_levelled_off = if is_pooled { family.amount() < made } else { 2 * origins <= made };
    if has_levelled_off {
        return sighting.rule_bounded(format!("{figures}, so not every call leaves one"));
    }
    let may_be_the_servers = family.kind() == Kind::Thread && family.follows_overlap();
    if origins == 1 && (may_be_the_servers || family.all(|member| member.evidence.library_only)) {
        return sighting.rule_bounded("a library began it once, with none of the provider's code in sight");
    }
    sighting.every_call_left_one = classes.len() == 1 && made > 1 && origins >= made;
    if sighting.every_call_left_one {
        return sighting.rule(Standing::Suspect, Per::Call, figures);
    }
    sighting.rule(Standing::Suspect, Per::Call, format!("{figures}, and nothing shows a bound"));
}
