//! What to [`expect`](crate::Step::expect) of a value, beyond being equal to another.
//!
//! ```
//! use tfacc::prelude::*;
//! # const CONFIG: &str = "";
//!
//! let step = apply(CONFIG)
//!     .expect("notes_note.a.text", matches("^he"))
//!     .expect("notes_note.a.tags", having([("env", "test")]))
//!     .expect("notes_note.a.path", unchanged())
//!     .expect_planned("notes_note.a.bytes", unknown());
//! ```
//!
//! Where a matcher cannot tell, because a value is unknown, missing or of the wrong type, the check fails, and
//! [`not`] does not turn that into a pass.

use std::sync::Arc;

use regex::Regex;
use tfacc_value::{Path, Value};

use super::matcher::{Matcher, Rule, When};
use crate::view::address;

/// A string in which the regular expression finds a match.
pub fn matches(pattern: &str) -> Matcher {
    Matcher(Regex::new(pattern).map_or_else(|error| Rule::Invalid(error.to_string()), Rule::Pattern))
}

/// A string that starts with `prefix`.
pub fn starts_with(prefix: impl Into<String>) -> Matcher {
    Matcher(Rule::StartsWith(prefix.into()))
}

/// Null.
pub fn null() -> Matcher {
    Matcher(Rule::Null)
}

/// A planned value that is not known until apply.
pub fn unknown() -> Matcher {
    Matcher(Rule::Unknown)
}

/// A value that is marked sensitive.
pub fn sensitive() -> Matcher {
    Matcher(Rule::Sensitive)
}

/// A collection with this many elements, or a string with this many characters.
pub fn size(size: usize) -> Matcher {
    Matcher(Rule::Size(size))
}

/// A list, set or map with an element that matches, or a string with this text in it.
pub fn contains(member: impl Into<Matcher>) -> Matcher {
    Matcher(Rule::Contains(Box::new(member.into())))
}

/// An object or map with exactly these entries.
pub fn entries<K: ToString, M: Into<Matcher>>(entries: impl IntoIterator<Item = (K, M)>) -> Matcher {
    Matcher(Rule::Entries { entries: by_name(entries), exact: true })
}

/// An object or map with at least these entries, or a list with these elements at these indexes.
pub fn having<K: ToString, M: Into<Matcher>>(entries: impl IntoIterator<Item = (K, M)>) -> Matcher {
    Matcher(match by_name(entries) {
        entries if entries.is_empty() => Rule::Invalid("`having` no entries is true of anything".into()),
        entries => Rule::Entries { entries, exact: false },
    })
}

/// A value that `matcher` finds not to match.
pub fn not(matcher: impl Into<Matcher>) -> Matcher {
    Matcher(Rule::Not(Box::new(matcher.into())))
}

/// The same as the value at another address.
pub fn same_as(address: &str) -> Matcher {
    addressed(address, |path| Rule::SameAs { address: Some(path), when: When::Now })
}

/// The same as the value at `address` was after an earlier step, given by its name or number.
pub fn same_as_in(step: impl ToString, address: &str) -> Matcher {
    addressed(address, |path| Rule::SameAs { address: Some(path), when: When::Step(step.to_string()) })
}

/// One of the elements of the collection at another address.
pub fn member_of(address: &str) -> Matcher {
    addressed(address, Rule::MemberOf)
}

/// The same as it was before this step.
pub fn unchanged() -> Matcher {
    Matcher(Rule::SameAs { address: None, when: When::PreviousStep })
}

/// Different from what it was before this step, when it must have existed.
pub fn changed() -> Matcher {
    not(unchanged())
}

/// A matcher of your own. `description` completes "expected ...".
pub fn satisfies(
    description: impl Into<String>,
    test: impl Fn(&Value) -> bool + Send + Sync + 'static,
) -> Matcher {
    Matcher(Rule::Custom(description.into(), Arc::new(test)))
}

fn addressed(text: &str, rule: impl FnOnce(Path) -> Rule) -> Matcher {
    Matcher(address::parse(text).map_or_else(Rule::Invalid, rule))
}

fn by_name<K: ToString, M: Into<Matcher>>(
    entries: impl IntoIterator<Item = (K, M)>,
) -> Vec<(String, Matcher)> {
    entries.into_iter().map(|(name, matcher)| (name.to_string(), matcher.into())).collect()
}
