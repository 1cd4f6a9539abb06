//! Survivors that are meant to be there.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::render::printable;
use super::snapshot::Survivor;
use crate::kind::Kind;

/// Which survivors an [`Allowance`] covers. A [`Kind`] converts to one, and so does a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Selector {
    /// Those begun at `file:line`, or anywhere in `file`. Leading folders may be left out.
    Site(String),
    /// Those with this name, in which `*` stands for any text.
    Name(String),
    /// Those of this kind.
    Kind(Kind),
}

impl Selector {
    /// Whether this covers `survivor`.
    pub fn matches(&self, survivor: &Survivor) -> bool {
        match self {
            Self::Kind(kind) => survivor.kind == *kind,
            Self::Name(pattern) => matches_pattern(pattern, &survivor.name),
            Self::Site(wanted) => survivor.site.as_deref().is_some_and(|site| matches_site(wanted, site)),
        }
    }
}

fn matches_site(wanted: &str, site: &str) -> bool {
    let file = site.rsplit_once(':').map_or(site, |(file, _line)| file);
    let is_whole_parts = |leading: &str| leading.is_empty() || leading.ends_with('/');
    [site, file].into_iter().any(|path| path.strip_suffix(wanted).is_some_and(is_whole_parts))
}

fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut between) = text.strip_prefix(first).and_then(|text| text.strip_suffix(last)) else {
        return false;
    };
    for part in middle.split('*') {
        let Some((_, after_part)) = between.split_once(part) else { return false };
        between = after_part;
    }
    true
}

impl From<Kind> for Selector {
    fn from(kind: Kind) -> Self {
        Self::Kind(kind)
    }
}

impl From<&str> for Selector {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl From<String> for Selector {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

/// The most survivors that an [`Allowance`] covers. Made by [`at_most`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound(usize);

/// The bound of an allowance.
pub fn at_most(count: usize) -> Bound {
    Bound(count)
}

/// Lets some survivors pass. If those it selects add up to more than its bound, it covers none of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Allowance {
    /// Which survivors.
    pub selector: Selector,
    /// How many of them.
    pub at_most: usize,
    /// Why they are meant to be there.
    pub reason: String,
}

impl Allowance {
    /// An allowance by [`Kind`], by name, or by any other [`Selector`].
    pub fn new(selector: impl Into<Selector>, bound: Bound, reason: impl Into<String>) -> Self {
        Self { selector: selector.into(), at_most: bound.0, reason: reason.into() }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at most {} ", self.at_most)?;
        match &self.selector {
            Selector::Kind(kind) => write!(f, "of kind {kind}")?,
            Selector::Name(name) => write!(f, "named {name:?}")?,
            Selector::Site(site) => write!(f, "begun at {}", printable(site))?,
        }
        write!(f, " ({})", printable(&self.reason))
    }
}
