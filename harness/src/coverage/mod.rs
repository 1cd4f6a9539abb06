//! What tests have done with each attribute of each resource type. It is read off the calls to the provider, and so
//! is the same for every engine and every way in.

pub(crate) mod attributes;
pub(crate) mod html;
pub(crate) mod recorder;
pub(crate) mod table;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The resource types of each provider that a test used.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub providers: BTreeMap<String, Types>,
}

/// By name. A type that no test has touched has no attributes, since some providers have a million of them in all.
pub(crate) type Types = BTreeMap<String, Attributes>;

/// By name, such as `rule.port`. A type of block counts as an attribute too.
pub(crate) type Attributes = BTreeMap<String, Deeds>;

/// Whether some test has done each thing to an attribute. None where the schema rules it out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Deeds {
    pub set: Option<bool>,
    pub changed: Option<bool>,
    pub removed: Option<bool>,
    pub imported: Option<bool>,
}

const HEADINGS: [&str; 4] = ["set", "changed", "removed", "imported"];

impl Deeds {
    /// In the order of [`HEADINGS`].
    fn columns(self) -> [Option<bool>; 4] {
        [self.set, self.changed, self.removed, self.imported]
    }

    fn merge(&mut self, other: Self) {
        self.set = self.set.max(other.set);
        self.changed = self.changed.max(other.changed);
        self.removed = self.removed.max(other.removed);
        self.imported = self.imported.max(other.imported);
    }
}

impl Coverage {
    pub fn is_empty(&self) -> bool {
        self.providers.is_empty()
    }

    pub fn merge(&mut self, other: Self) {
        for (provider, types) in other.providers {
            let own_types = self.providers.entry(provider).or_default();
            for (type_name, attributes) in types {
                let own = own_types.entry(type_name).or_default();
                for (name, deeds) in attributes {
                    own.entry(name).or_default().merge(deeds);
                }
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Share {
    done: usize,
    possible: usize,
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}", self.done, self.possible))
    }
}

/// In the order of [`HEADINGS`].
fn shares(attributes: &Attributes) -> [Share; 4] {
    let mut shares = [Share::default(); 4];
    for deeds in attributes.values() {
        for (share, deed) in shares.iter_mut().zip(deeds.columns()) {
            share.done += usize::from(deed == Some(true));
            share.possible += usize::from(deed.is_some());
        }
    }
    shares
}

fn untested(types: &Types) -> Vec<&String> {
    types.iter().filter(|(_, attributes)| attributes.is_empty()).map(|(name, _)| name).collect()
}

/// The attributes worth a row. Nothing within a block that no test has set or imported has been covered either.
fn rows(attributes: &Attributes) -> impl Iterator<Item = (&String, &Deeds)> {
    attributes.iter().filter(|(name, _)| {
        let parent = name.rsplit_once('.').and_then(|(parent, _)| attributes.get(parent));
        parent.is_none_or(|parent| parent.columns().contains(&Some(true)))
    })
}
