use std::sync::Arc;

use regex::Regex;
use tfacc_value::{Data, Marks, Number, Path, Step, Type, Value};

use super::Around;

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

    pub(crate) fn test(&self, value: &Value, at: &Path, around: &Around) -> Verdict {
        let wrong_type = |wanted: &str| Err(format!("it is not {wanted}"));
        let part = |matcher: &Self, step: Option<Step>, child: &Value| {
            let at = step.map_or_else(|| at.clone(), |step| at.join(step));
            matcher.test(&child.clone().with_marks(value.marks()), &at, around)
        };
        match (&self.0, value.data()) {
            (Rule::Invalid(fault), _) => Err(fault.clone()),
            (Rule::Not(inner), _) => inner.test(value, at, around).map(|verdict| !verdict),
            (Rule::Unknown, _) => Ok(!value.is_known()),
            (Rule::Sensitive, _) => Ok(value.marks().has(Marks::SENSITIVE)),
            (Rule::Custom(_, test), _) => Ok(test(value)),
            (_, Data::Unknown(..)) => Err("it is not known until apply".into()),
            (Rule::Null, _) => Ok(value.is_null()),
            (Rule::Equals(wanted), _) => Ok(wanted.data() == value.data()),
            (Rule::SameAs { address, when }, _) => {
                Self::from(known(around.value(address.as_ref().unwrap_or(at), when)?)?)
                    .test(value, at, around)
            }
            (Rule::MemberOf(address), _) => {
                let contains = Self(Rule::Contains(Box::new(known(value.clone())?.into())));
                contains.test(&around.value(address, &When::Now)?, address, around)
            }
            (_, Data::Null(_)) => Ok(false),
            (Rule::Pattern(pattern), Data::String(text)) => Ok(pattern.is_match(text)),
            (Rule::StartsWith(prefix), Data::String(text)) => Ok(text.starts_with(prefix)),
            (Rule::Pattern(_) | Rule::StartsWith(_), _) => wrong_type("a string"),
            (Rule::Size(_), Data::Set(..)) if !value.is_wholly_known() => {
                Err("its size is not known until apply".into())
            }
            (Rule::Size(size), Data::String(text)) => Ok(text.chars().count() == *size),
            (Rule::Size(size), _) => {
                value.length().map_or_else(|| wrong_type("a string or collection"), |n| Ok(n == *size))
            }
            (Rule::Elements(wanted), Data::Set(_, members)) if wanted.len() == members.len() => {
                let fits = wanted
                    .iter()
                    .map(|matcher| members.iter().map(|member| part(matcher, None, member)).collect());
                pair_off(&fits.collect::<Vec<_>>())
            }
            (Rule::Elements(wanted), Data::List(_, elements) | Data::Tuple(elements))
                if wanted.len() == elements.len() =>
            {
                all(wanted
                    .iter()
                    .zip(elements.iter())
                    .enumerate()
                    .map(|(i, (m, e))| part(m, Some(Step::Index(i)), e)))
            }
            (Rule::Elements(_), _) => Ok(false),
            (Rule::Entries { entries, exact: true }, _)
                if value.entries().is_none_or(|e| e.len() != entries.len()) =>
            {
                Ok(false)
            }
            (Rule::Entries { entries, .. }, _) => all(entries.iter().map(|(name, matcher)| {
                let step = name
                    .parse()
                    .ok()
                    .filter(|_| value.elements().is_some())
                    .map_or(Step::Key(name.clone()), Step::Index);
                value.child(&step).map_or(Ok(false), |child| part(matcher, Some(step.clone()), child))
            })),
            (Rule::Contains(inner), Data::String(text)) => match &inner.0 {
                Rule::Equals(wanted) if let Some(wanted) = wanted.as_str() => Ok(text.contains(wanted)),
                _ => wrong_type("a collection"),
            },
            (Rule::Contains(_), _) if value.length().is_none() => wrong_type("a string or collection"),
            (Rule::Contains(inner), _) => {
                all(value.children().map(|child| part(inner, None, child).map(|fits| !fits)))
                    .map(|none| !none)
            }
        }
    }

    /// What was expected, in words that follow "expected".
    pub(crate) fn describe(&self, at: &Path, around: &Around) -> String {
        let inner = |matcher: &Self| matcher.describe(at, around);
        let shown = |address: &Path, when| {
            around.value(address, when).map(|value| around.show.value(&value)).unwrap_or_default()
        };
        match &self.0 {
            Rule::Equals(value) => around.show.value(value),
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
    fn seat(
        matcher: usize,
        fits: &[Vec<Verdict>],
        taken_by: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        (0..taken_by.len()).any(|member| {
            let free = fits[matcher][member] == Ok(true)
                && !std::mem::replace(&mut tried[member], true)
                && taken_by[member].is_none_or(|other| seat(other, fits, taken_by, tried));
            if free {
                taken_by[member] = Some(matcher);
            }
            free
        })
    }
    let mut taken_by = vec![None; fits.len()];
    if (0..fits.len()).all(|matcher| seat(matcher, fits, &mut taken_by, &mut vec![false; fits.len()])) {
        return Ok(true);
    }
    fits.iter().flatten().find(|verdict| verdict.is_err()).cloned().unwrap_or(Ok(false))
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
