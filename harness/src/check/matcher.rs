//! Holds a value against what is expected of it.

use std::sync::Arc;

use regex::Regex;
use tfacc_value::{Data, Marks, Number, Path, Step, Type, Value};

use super::CheckContext;

/// What a value must be like. See [`matchers`](crate::matchers).
///
/// A bool, number or string converts into a matcher for exactly that value, of that type. An array or `Vec`
/// converts into one for exactly those elements: in order for a list, and in any order for a set.
#[derive(Clone)]
pub struct Matcher(pub(crate) Rule);

#[derive(Clone)]
pub(crate) enum Rule {
    Equals(Value),
    Pattern(Regex),
    StartsWith(String),
    Null,
    Unknown,
    Sensitive,
    Size(usize),
    Elements(Vec<Matcher>),
    Entries {
        entries: Vec<(String, Matcher)>,
        exact: bool,
    },
    Contains(Box<Matcher>),
    Not(Box<Matcher>),
    /// With no address, the one being checked.
    SameAs {
        address: Option<Path>,
        when: When,
    },
    MemberOf(Path),
    Custom(String, Predicate),
    /// What was wrong with a constructor's argument.
    Invalid(String),
}

pub(crate) type Predicate = Arc<dyn Fn(&Value) -> bool + Send + Sync>;

#[derive(Clone)]
pub(crate) enum When {
    Now,
    PreviousStep,
    Step(String),
}

/// True, false, or why there is no telling. `not` turns the first two round and never the third.
type Verdict = Result<bool, String>;

impl Matcher {
    pub(crate) fn fault(&self) -> Option<String> {
        match &self.0 {
            Rule::Invalid(fault) => Some(fault.clone()),
            Rule::Elements(inner) => inner.iter().find_map(Self::fault),
            Rule::Entries { entries, .. } => entries.iter().find_map(|(_, inner)| inner.fault()),
            Rule::Contains(inner) | Rule::Not(inner) => inner.fault(),
            _ => None,
        }
    }

    /// The user's closures within it.
    pub(crate) fn predicates(&mut self) -> Vec<&mut Predicate> {
        match &mut self.0 {
            Rule::Custom(_, predicate) => vec![predicate],
            Rule::Elements(inner) => inner.iter_mut().flat_map(Self::predicates).collect(),
            Rule::Entries { entries, .. } => {
                entries.iter_mut().flat_map(|(_, inner)| inner.predicates()).collect()
            }
            Rule::Contains(inner) | Rule::Not(inner) => inner.predicates(),
            _ => Vec::new(),
        }
    }

    /// Whether its description quotes a value.
    pub(crate) fn reveals(&self) -> bool {
        match &self.0 {
            Rule::Not(inner) | Rule::Contains(inner) => inner.reveals(),
            rule => matches!(
                rule,
                Rule::Equals(_)
                    | Rule::StartsWith(_)
                    | Rule::Elements(_)
                    | Rule::Entries { .. }
                    | Rule::SameAs { .. }
                    | Rule::MemberOf(_)
            ),
        }
    }

    pub(crate) fn test(&self, value: &Value, at: &Path, context: &CheckContext) -> Verdict {
        let subject = Tested { value, at, context };
        match (&self.0, value.data()) {
            (Rule::Invalid(fault), _) => Err(fault.clone()),
            (Rule::Not(inner), _) => inner.test(value, at, context).map(|verdict| !verdict),
            (Rule::Unknown, _) => Ok(!value.is_known()),
            (Rule::Sensitive, _) => Ok(value.marks().has(Marks::SENSITIVE)),
            (Rule::Custom(_, test), _) => Ok(test(value)),
            (_, Data::Unknown(..)) => Err("it is not known until apply".into()),
            (Rule::Null, _) => Ok(value.is_null()),
            (Rule::Equals(wanted), _) => Ok(wanted.data() == value.data()),
            (Rule::SameAs { address, when }, _) => {
                let other = context.value(address.as_ref().unwrap_or(at), when)?;
                Self::from(known(other)?).test(value, at, context)
            }
            (Rule::MemberOf(address), _) => {
                let collection = context.value(address, &When::Now)?;
                let member = Self::from(known(value.clone())?);
                Self(Rule::Contains(Box::new(member))).test(&collection, address, context)
            }
            (_, Data::Null(_)) => Ok(false),
            (Rule::Pattern(pattern), Data::String(text)) => Ok(pattern.is_match(text)),
            (Rule::StartsWith(prefix), Data::String(text)) => Ok(text.starts_with(prefix)),
            (Rule::Pattern(_) | Rule::StartsWith(_), _) => wrong_type("a string"),
            (Rule::Size(size), _) => subject.has_size(*size),
            (Rule::Elements(wanted), _) => subject.has_elements(wanted),
            (Rule::Entries { entries, exact: true }, _) if !subject.has_entry_count(entries.len()) => {
                Ok(false)
            }
            (Rule::Entries { entries, .. }, _) => {
                all(entries.iter().map(|(name, it)| subject.has_entry(name, it)))
            }
            (Rule::Contains(inner), _) => subject.contains(inner),
        }
    }

    /// What was expected, in words that follow "expected".
    pub(crate) fn describe(&self, at: &Path, context: &CheckContext) -> String {
        let inner = |matcher: &Self| matcher.describe(at, context);
        let shown = |address: &Path, when| {
            context.value(address, when).map(|value| context.show.value(&value)).unwrap_or_default()
        };
        match &self.0 {
            Rule::Equals(value) => context.show.value(value),
            Rule::Pattern(pattern) => format!("a match for /{pattern}/"),
            Rule::StartsWith(prefix) => format!("text that starts with {}", tfacc_value::quote(prefix)),
            Rule::Null => "null".into(),
            Rule::Unknown => "unknown".into(),
            Rule::Sensitive => "sensitive".into(),
            Rule::Size(size) => format!("of size {size}"),
            Rule::Elements(elements) => {
                format!("[{}]", elements.iter().map(inner).collect::<Vec<_>>().join(", "))
            }
            Rule::Entries { entries, exact } => {
                let entries = entries.iter().map(|(name, matcher)| format!("{name} = {}", inner(matcher)));
                format!(
                    "{{ {} }}",
                    entries.chain((!exact).then(|| "..".into())).collect::<Vec<_>>().join(", ")
                )
            }
            Rule::Contains(member) => format!("something that contains {}", inner(member)),
            Rule::Not(matcher) => format!("not {}", inner(matcher)),
            Rule::SameAs { address, when } => {
                let address = address.as_ref().unwrap_or(at);
                let then = match when {
                    When::Now => String::new(),
                    When::PreviousStep => " before this step".into(),
                    When::Step(name) => format!(" after step {name:?}"),
                };
                format!("the same as {address}{then}, {}", shown(address, when))
            }
            Rule::MemberOf(address) => format!("one of {address}, {}", shown(address, &When::Now)),
            Rule::Custom(description, _) | Rule::Invalid(description) => description.clone(),
        }
    }
}

/// A value under test that is neither null nor unknown.
struct Tested<'a> {
    value: &'a Value,
    at: &'a Path,
    context: &'a CheckContext<'a>,
}

impl Tested<'_> {
    /// `step` is none where the part has no address, as in a set.
    fn test_part(&self, matcher: &Matcher, step: Option<Step>, part: &Value) -> Verdict {
        let at = step.map_or_else(|| self.at.clone(), |step| self.at.join(step));
        matcher.test(&part.clone().with_marks(self.value.marks()), &at, self.context)
    }

    fn has_size(&self, size: usize) -> Verdict {
        match (self.value.data(), self.value.length()) {
            (Data::Set(..), _) if !self.value.is_wholly_known() => {
                Err("its size is not known until apply".into())
            }
            (Data::String(text), _) => Ok(text.chars().count() == size),
            (_, Some(length)) => Ok(length == size),
            (_, None) => wrong_type("a string or collection"),
        }
    }

    fn has_elements(&self, wanted: &[Matcher]) -> Verdict {
        match self.value.data() {
            Data::Set(_, members) if wanted.len() == members.len() => {
                let mut fits = Vec::new();
                for matcher in wanted {
                    fits.push(members.iter().map(|member| self.test_part(matcher, None, member)).collect());
                }
                pair_off(&fits)
            }
            Data::List(_, elements) | Data::Tuple(elements) if wanted.len() == elements.len() => {
                let test =
                    |index: usize| self.test_part(&wanted[index], Some(Step::Index(index)), &elements[index]);
                all((0..wanted.len()).map(test))
            }
            _ => Ok(false),
        }
    }

    fn has_entry_count(&self, count: usize) -> bool {
        self.value.entries().is_some_and(|entries| entries.len() == count)
    }

    /// In a list, `name` is an index.
    fn has_entry(&self, name: &str, matcher: &Matcher) -> Verdict {
        let step = match name.parse() {
            Ok(index) if self.value.elements().is_some() => Step::Index(index),
            _ => Step::Key(name.into()),
        };
        match self.value.child(&step) {
            Some(child) => self.test_part(matcher, Some(step), child),
            None => Ok(false),
        }
    }

    fn contains(&self, inner: &Matcher) -> Verdict {
        if let Some(text) = self.value.as_str() {
            return match &inner.0 {
                Rule::Equals(wanted) if wanted.as_str() == Some("") => {
                    Err("every string contains the empty one".into())
                }
                Rule::Equals(wanted) if let Some(wanted) = wanted.as_str() => Ok(text.contains(wanted)),
                _ => wrong_type("a collection"),
            };
        }
        if self.value.length().is_none() {
            return wrong_type("a string or collection");
        }
        let misfits = self.value.children().map(|child| self.test_part(inner, None, child).map(|fits| !fits));
        all(misfits).map(|none_fits| !none_fits)
    }
}

fn wrong_type(wanted: &str) -> Verdict {
    Err(format!("it is not {wanted}"))
}

fn known(value: Value) -> Result<Value, String> {
    if value.is_wholly_known() {
        Ok(value)
    } else {
        Err("what it is compared with is not known until apply".into())
    }
}

/// One false makes it false, whatever cannot be told of the rest.
fn all(verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    let mut overall = Ok(true);
    for verdict in verdicts {
        match verdict {
            Ok(true) => {}
            Ok(false) => return Ok(false),
            Err(_) => overall = verdict,
        }
    }
    overall
}

/// Whether each matcher can have a member of its own. Taking the first that fits is not enough, since a loose
/// matcher may take the only member that fits a strict one.
fn pair_off(fits: &[Vec<Verdict>]) -> Verdict {
    let mut taken_by = vec![None; fits.len()];
    if (0..fits.len()).all(|matcher| seat(matcher, fits, &mut taken_by, &mut vec![false; fits.len()])) {
        return Ok(true);
    }
    fits.iter().flatten().find(|verdict| verdict.is_err()).cloned().unwrap_or(Ok(false))
}

/// Finds `matcher` a member, if need be by moving that member's matcher to another.
fn seat(matcher: usize, fits: &[Vec<Verdict>], taken_by: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    for member in 0..taken_by.len() {
        if fits[matcher][member] != Ok(true) || tried[member] {
            continue;
        }
        tried[member] = true;
        if taken_by[member].is_none_or(|other| seat(other, fits, taken_by, tried)) {
            taken_by[member] = Some(matcher);
            return true;
        }
    }
    false
}

impl From<Value> for Matcher {
    fn from(value: Value) -> Self {
        let part = |child: &Value| Self::from(child.clone().with_marks(value.marks()));
        Self(match (value.elements(), value.entries()) {
            (Some(elements), _) => Rule::Elements(elements.iter().map(part).collect()),
            (_, Some(entries)) => Rule::Entries {
                entries: entries.iter().map(|(name, child)| (name.clone(), part(child))).collect(),
                exact: true,
            },
            _ if value.is_null() => Rule::Null,
            _ if !value.is_known() => Rule::Unknown,
            _ => Rule::Equals(value),
        })
    }
}

macro_rules! from_scalars {
    ($($scalar:ty),*) => {$(
        impl From<$scalar> for Matcher {
            fn from(scalar: $scalar) -> Self {
                Value::from(scalar).into()
            }
        }
    )*};
}
from_scalars!(bool, &str, String, i32, i64, u32, u64, usize);

impl From<&String> for Matcher {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<f64> for Matcher {
    fn from(float: f64) -> Self {
        Number::from_f64(float)
            .map_or_else(|| Self(Rule::Invalid("NaN equals nothing".into())), |n| Value::from(n).into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Matcher {
    fn from(option: Option<T>) -> Self {
        option.map_or_else(|| Value::null(Type::Dynamic).into(), Into::into)
    }
}

impl<T: Into<Self>> From<Vec<T>> for Matcher {
    fn from(elements: Vec<T>) -> Self {
        Self(Rule::Elements(elements.into_iter().map(Into::into).collect()))
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for Matcher {
    fn from(elements: [T; N]) -> Self {
        Vec::from(elements).into()
    }
}
