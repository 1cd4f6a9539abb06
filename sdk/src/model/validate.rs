//! Validators, for `#[tf(validate = ..)]`. There they need no `use`.
//!
//! They judge only what is configured and known, and their messages never show the value.

use std::borrow::Borrow;
use std::ops::{Bound, RangeBounds, Sub};
use std::sync::Arc;

use tfacc_value::{Number, Path, Value};

use super::convert::Convert;
use super::duration;
use super::error::{Error, Result};
use super::shape::Shape;

pub(crate) const INVALID: &str = "Invalid attribute value";

type Check = Arc<dyn Fn(&Subject<'_>) -> Result<()> + Send + Sync>;

/// A check of an attribute's value, or of an object as a whole.
#[derive(Clone)]
#[must_use]
pub struct Validator {
    check: Check,
    /// The other attributes that it names.
    names: Vec<String>,
    mistake: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub name: &'a str,
    pub value: &'a Value,
    /// The object around it, with null for each block that is not written.
    pub parent: &'a Value,
}

/// How many of some attributes are set. An unknown one may yet turn out null.
struct Tally {
    certainly_set: usize,
    possibly_set: usize,
}

impl Validator {
    fn new(check: impl Fn(&Subject<'_>) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { check: Arc::new(check), names: Vec::new(), mistake: None }
    }

    fn must(requirement: String, holds: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self::new(move |Subject { name, value, .. }| {
            if value.is_wholly_known() && !holds(value) {
                return Err(Error::new(INVALID).detail(format!("{name} {requirement}.")));
            }
            Ok(())
        })
    }

    /// A rule about how many of the attributes `names` are set.
    fn among(names: &[&str], requirement: &'static str, holds: fn(Tally) -> bool) -> Self {
        let names: Vec<String> = names.iter().map(|name| name.to_string()).collect();
        let others = names.clone();
        let validator = Self::new(move |Subject { name, parent, .. }| {
            if parent.get(name).is_some_and(Value::is_null) {
                return Ok(());
            }
            let not_null = others.iter().filter_map(|name| parent.get(name)).filter(|value| !value.is_null());
            let certainly_set = not_null.clone().filter(|value| value.is_known()).count();
            if holds(Tally { certainly_set, possibly_set: not_null.count() }) {
                return Ok(());
            }
            let detail = format!("{name} {requirement} {}.", others.join(", "));
            Err(Error::new("Invalid combination of attributes").detail(detail.trim_start()))
        });
        Self { names, ..validator }
    }

    pub(crate) fn check(&self, subject: &Subject<'_>) -> Result<()> {
        (self.check)(subject)
    }

    /// What is wrong with the validator itself, as a part of `shape`.
    pub(crate) fn mistake(&self, shape: &Shape) -> Option<String> {
        let missing = self.names.iter().find(|name| shape.get(name).is_none());
        self.mistake
            .clone()
            .or(missing.map(|name| format!("a validator names {name:?}, which does not exist")))
    }
}

/// Your own check. `T` is the attribute's type, or what that borrows as, such as `str`.
pub fn with<T: ToOwned<Owned: Convert> + ?Sized + 'static>(check: fn(&T) -> Result<()>) -> Validator {
    Validator::new(move |Subject { value, .. }| {
        if !value.is_wholly_known() {
            return Ok(());
        }
        let own = T::Owned::from_value(value).map_err(|error| Error::of_value(INVALID, error))?;
        check(own.borrow())
    })
}

fn within(bounds: (Bound<Number>, Bound<Number>), what: &str, of: fn(&Value) -> Option<Number>) -> Validator {
    let side = |bound: &Bound<Number>, inclusive, exclusive| match bound {
        Bound::Included(limit) => Some(format!("{inclusive} {limit}")),
        Bound::Excluded(limit) => Some(format!("{exclusive} {limit}")),
        Bound::Unbounded => None,
    };
    let sides = [side(&bounds.0, "at least", "more than"), side(&bounds.1, "at most", "less than")];
    let requirement = format!("{what} {}", sides.into_iter().flatten().collect::<Vec<_>>().join(" and "));
    Validator::must(requirement, move |value| {
        of(value).is_some_and(|number| {
            // Seen from the number, a lower limit is less and an upper one greater.
            let orders = (
                bounds.0.as_ref().map(|low| low.compare(&number)),
                bounds.1.as_ref().map(|high| high.compare(&number)),
            );
            orders.contains(&std::cmp::Ordering::Equal)
        })
    })
}

fn numbers<T: Convert>(range: &impl RangeBounds<T>) -> (Bound<Number>, Bound<Number>) {
    let number = |limit: &T| limit.to_value().as_number().cloned().unwrap_or_else(|| 0.into());
    (range.start_bound().map(number), range.end_bound().map(number))
}

/// The number is within `range`, such as `1..=65535` or `0.5..`.
pub fn range<T: Convert + Sub>(range: impl RangeBounds<T>) -> Validator {
    within(numbers(&range), "must be", |value| value.as_number().cloned())
}

/// The number of a string's characters, or of a collection's elements or blocks, is within `range`.
pub fn length(range: impl RangeBounds<usize>) -> Validator {
    let length =
        |value: &Value| value.as_str().map(|text| text.chars().count()).or(value.length()).map(Number::from);
    within(numbers(&range), "must have a length of", length)
}

fn choices<T: Into<Value>>(choices: impl IntoIterator<Item = T>, wanted: bool) -> Validator {
    let choices: Vec<Value> = choices.into_iter().map(Into::into).collect();
    let listed = choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
    let requirement = format!("must be {} of {listed}", if wanted { "one" } else { "none" });
    Validator::must(requirement, move |value| choices.contains(value) == wanted)
}

/// The value is one of these. An enum that derives `Model` needs no validator.
pub fn one_of<T: Into<Value>>(allowed: impl IntoIterator<Item = T>) -> Validator {
    choices(allowed, true)
}

/// The value is none of these.
pub fn none_of<T: Into<Value>>(refused: impl IntoIterator<Item = T>) -> Validator {
    choices(refused, false)
}

/// The string has a match of this regular expression, in the syntax of the `regex-lite` crate.
pub fn matches(pattern: &str) -> Validator {
    match regex_lite::Regex::new(pattern) {
        Ok(regex) => Validator::must(format!("must match {pattern}"), move |value| {
            value.as_str().is_some_and(|text| regex.is_match(text))
        }),
        Err(error) => {
            let mistake = Some(format!("{pattern:?} is no regular expression: {error}"));
            Validator { mistake, ..Validator::new(|_| Ok(())) }
        }
    }
}

/// The string is a duration such as `"30s"` or `"1h30m"`.
pub fn duration() -> Validator {
    Validator::must(duration::EXPECTED.into(), |value| value.as_str().and_then(duration::parse).is_some())
}

/// `validator` holds for each element of a list, set or map.
pub fn each(validator: Validator) -> Validator {
    let check = validator.check.clone();
    let check_each = move |subject: &Subject<'_>| {
        let name = &format!("Each element of {}", subject.name);
        for (step, value) in subject.value.parts_by_step() {
            if value.is_known() && !value.is_null() {
                let path: Path = step.into_iter().collect();
                check(&Subject { name, value, ..*subject }).map_err(|error| error.within(&path))?;
            }
        }
        Ok(())
    };
    Validator { check: Arc::new(check_each), ..validator }
}

/// If this attribute is set, none of these is.
pub fn conflicts_with<const N: usize>(others: [&str; N]) -> Validator {
    Validator::among(&others, "cannot be set together with", |tally| tally.certainly_set == 0)
}

/// If this attribute is set, so are all of these.
pub fn requires<const N: usize>(others: [&str; N]) -> Validator {
    Validator::among(&others, "can be set only together with", |tally| tally.possibly_set == N)
}

/// On a struct: exactly one of these attributes is set.
pub fn exactly_one_of<const N: usize>(names: [&str; N]) -> Validator {
    Validator::among(&names, "Set exactly one of", |tally| {
        tally.certainly_set <= 1 && tally.possibly_set >= 1
    })
}

/// On a struct: at least one of these attributes is set.
pub fn at_least_one_of<const N: usize>(names: [&str; N]) -> Validator {
    Validator::among(&names, "Set at least one of", |tally| tally.possibly_set >= 1)
}
