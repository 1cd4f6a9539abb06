//! Survivors that are judged together, and the calls that may have begun them.

use std::collections::{BTreeMap, BTreeSet};

use leakcheck::internal::{PIPE, UNCLOSED_BODY};
use leakcheck::{Kind, Survivor};
use tfacc_proto::Rpc;

use crate::plugins::call_log::{CallLog, Class};

/// What survivors are, wherever they began.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sort {
    kind: Kind,
    /// Empty for files, processes and threads, where one fault can give each a name of its own.
    name: String,
}

/// Identifies a family from one look to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FamilyId {
    pub sort: Sort,
    site: Option<String>,
    /// Without a site, this keeps a provider's own log file apart from the files that its calls leave open.
    from_configure: bool,
}

impl FamilyId {
    pub fn kind(&self) -> Kind {
        self.sort.kind
    }
}

#[derive(Clone, Debug)]
pub(super) struct Family {
    pub id: FamilyId,
    pub members: Vec<Survivor>,
}

/// The calls that may have begun a family.
pub(super) enum Parents {
    Known(BTreeSet<Class>),
    /// None of the logged calls, but perhaps this one.
    Unlogged(Option<String>),
}

pub(super) fn id_of(survivor: &Survivor) -> FamilyId {
    let kind = survivor.kind;
    let names_vary = matches!(kind, Kind::File | Kind::TempFile | Kind::Process | Kind::Thread);
    let site = survivor.site.clone().filter(|_| !survivor.evidence.origin_is_a_hint);
    let name = if names_vary && site.is_none() { String::new() } else { survivor.name.clone() };
    FamilyId {
        sort: Sort { kind, name },
        from_configure: site.is_none() && is_from_configure(survivor),
        site,
    }
}

pub(super) fn families(survivors: Vec<Survivor>) -> Vec<Family> {
    let mut members_by_id = BTreeMap::<FamilyId, Vec<Survivor>>::new();
    for survivor in survivors {
        members_by_id.entry(id_of(&survivor)).or_default().push(survivor);
    }
    members_by_id.into_iter().map(|(id, members)| Family { id, members }).collect()
}

fn labels(survivor: &Survivor) -> Vec<&String> {
    if survivor.evidence.candidates.is_empty() && !survivor.evidence.origin_is_a_hint {
        survivor.during.keys().collect()
    } else {
        survivor.evidence.candidates.iter().collect()
    }
}

fn is_from_configure(survivor: &Survivor) -> bool {
    let is_configure = |label: &&String| label.split(' ').next() == Some(Rpc::ConfigureProvider.name());
    let labels = labels(survivor);
    !labels.is_empty() && labels.iter().all(is_configure)
}

impl Family {
    pub fn kind(&self) -> Kind {
        self.id.kind()
    }

    pub fn count(&self) -> usize {
        self.members.iter().map(|member| member.count).sum()
    }

    /// How many separate causes the members have. Where that is not known, each is taken to have its own.
    pub fn origins(&self) -> usize {
        let origins = |member: &Survivor| member.evidence.origins.unwrap_or(member.count).min(member.count);
        self.members.iter().map(origins).sum()
    }

    /// The number to hold against a healthy instance's: connections count by their pools, where those are known.
    pub fn amount(&self) -> usize {
        if self.has_known_pools() { self.origins() } else { self.count() }
    }

    pub fn has_known_pools(&self) -> bool {
        self.all(|member| member.evidence.owners_known)
    }

    /// Whether these are connections of which a pool would hold one for each call that overlapped.
    pub fn follows_overlap(&self) -> bool {
        self.all(|member| member.evidence.pooled) && !self.has_known_pools()
    }

    pub fn is_from_configure(&self) -> bool {
        self.all(is_from_configure)
    }

    /// A stop-context merger or a broker receiver. Neither has any business to outlive its cause.
    pub fn is_known_bug(&self) -> bool {
        matches!(self.kind(), Kind::StopMerger | Kind::BrokerReceiver)
    }

    pub fn is_unclosed_bodies(&self) -> bool {
        self.all(|member| member.name == UNCLOSED_BODY)
    }

    pub fn is_pipes(&self) -> bool {
        self.kind() == Kind::File && self.all(|member| member.name == PIPE)
    }

    pub fn all(&self, holds: impl Fn(&Survivor) -> bool) -> bool {
        self.members.iter().all(holds)
    }

    pub fn parents(&self, calls: &CallLog) -> Parents {
        if self.members.iter().any(|member| labels(member).is_empty()) && !calls.is_empty() {
            return Parents::Known(calls.classes().cloned().collect());
        }
        let labels: Vec<_> = self.members.iter().flat_map(labels).collect();
        let classes: BTreeSet<_> =
            labels.iter().flat_map(|label| calls.classes_named(label)).cloned().collect();
        if classes.is_empty() {
            return Parents::Unlogged(labels.first().map(|label| label.to_string()));
        }
        Parents::Known(classes)
    }
}
