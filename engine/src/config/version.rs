//! Versions, and constraints on them such as `>= 1.2, < 2` and `~> 1.5`.

use std::fmt;
use std::str::FromStr;

/// A version of Terraform or of a provider. A pre-release sorts just before its release.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u64; 3],
    stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    PreRelease(String),
    Release,
}

/// Conditions that must all hold. The default has none, and allows any version.
#[derive(Clone, Debug, Default)]
pub struct Constraint(Vec<Condition>);

#[derive(Clone, Debug)]
struct Condition {
    operator: Operator,
    bound: Version,
    /// How many of the bound's three numbers were written.
    written: usize,
}

/// In the order in which Terraform prints conditions that have the same bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Greater,
    AtLeast,
    Equal,
    /// `~>`: only the last number that is written may grow.
    Near,
    AtMost,
    Less,
    NotEqual,
}

/// The empty spelling is last, since every text starts with it.
const OPERATORS: [(&str, Operator); 8] = [
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::Near),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("=", Operator::Equal),
    ("", Operator::Equal),
];

/// What `~> 1` means. Terraform has both rules.
#[derive(Clone, Copy)]
enum NearMajor {
    StaysInMajor,
    Unbounded,
}

/// The version, and how many numbers were written.
fn parse_version(text: &str) -> Option<(Version, usize)> {
    let without_build = text.strip_prefix('v').unwrap_or(text).split('+').next()?;
    let (dotted, stage) = match without_build.split_once('-') {
        Some((dotted, name)) => (dotted, Stage::PreRelease(name.to_owned())),
        None => (without_build, Stage::Release),
    };
    let written: Vec<u64> = dotted.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let numbers = std::array::from_fn(|position| written.get(position).copied().unwrap_or(0));
    Some((Version { numbers, stage }, written.len()))
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match parse_version(text) {
            Some((version, ..=3)) => Ok(version),
            _ => Err(format!("{text:?} is not a version")),
        }
    }
}

impl Condition {
    fn parse(text: &str) -> Option<Self> {
        let (operator, bound) = OPERATORS
            .iter()
            .find_map(|(spelling, operator)| text.strip_prefix(spelling).map(|rest| (*operator, rest)))?;
        let (bound, written) = parse_version(bound.trim())?;
        Some(Self { operator, bound, written: written.min(3) })
    }

    /// Whether it is a `~>` that lets the minor number grow.
    fn is_near_major(&self) -> bool {
        self.operator == Operator::Near && self.written < 3
    }

    fn holds(&self, version: &Version, near_major: NearMajor) -> bool {
        match self.operator {
            Operator::Equal => *version == self.bound,
            Operator::NotEqual => *version != self.bound,
            Operator::Less => *version < self.bound,
            Operator::AtMost => *version <= self.bound,
            Operator::Greater => *version > self.bound,
            Operator::AtLeast => *version >= self.bound,
            Operator::Near => {
                let fixed = match (self.written, near_major) {
                    (1, NearMajor::StaysInMajor) => 1,
                    (written, _) => written - 1,
                };
                *version >= self.bound && version.numbers[..fixed] == self.bound.numbers[..fixed]
            }
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.operator != Operator::Equal
            && let Some((spelling, _)) = OPERATORS.iter().find(|(_, operator)| *operator == self.operator)
        {
            write!(f, "{spelling} ")?;
        }
        let [major, minor, patch] = self.bound.numbers;
        write!(f, "{major}.{minor}")?;
        if !self.is_near_major() {
            write!(f, ".{patch}")?;
        }
        match &self.bound.stage {
            Stage::PreRelease(name) => write!(f, "-{name}"),
            Stage::Release => Ok(()),
        }
    }
}

impl Constraint {
    /// The form that Terraform prints: full versions, in ascending order, and each condition once.
    pub(crate) fn normal_form(mut self) -> String {
        self.0.sort_by_key(|condition| {
            (condition.bound.clone(), condition.operator, condition.is_near_major())
        });
        let mut conditions: Vec<_> = self.0.iter().map(ToString::to_string).collect();
        conditions.dedup();
        conditions.join(", ")
    }

    /// Reads a constraint in a configuration. Unlike `parse`, it refuses a blank condition.
    pub(super) fn parse_strictly(text: &str) -> Option<Self> {
        let conditions = text.split(',').map(|condition| Condition::parse(condition.trim()));
        conditions.collect::<Option<_>>().map(Self)
    }

    /// Whether every condition holds. `~> 1` stops below 2.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().all(|condition| condition.holds(version, NearMajor::StaysInMajor))
    }

    /// Whether Terraform would install a provider of this version: a pre-release only if it is named exactly.
    pub fn allows_provider(&self, version: &Version) -> bool {
        let is_named = self.0.iter().any(|condition| condition.operator == Operator::Equal);
        self.allows(version) && (version.stage == Stage::Release || is_named)
    }

    /// Whether a `required_version` accepts this version of Terraform. There `~> 1` has no upper bound.
    pub fn allows_terraform(&self, version: &Version) -> bool {
        self.0.iter().all(|condition| condition.holds(version, NearMajor::Unbounded))
    }
}

impl FromStr for Constraint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut conditions = Vec::new();
        for written in text.split(',').map(str::trim).filter(|written| !written.is_empty()) {
            let Some(condition) = Condition::parse(written) else {
                return Err(format!("{written:?} is not a version constraint such as \">= 1.10\""));
            };
            conditions.push(condition);
        }
        Ok(Self(conditions))
    }
}

/// The constraint that has the conditions of them all, as when several modules need one provider.
impl FromIterator<Constraint> for Constraint {
    fn from_iter<I: IntoIterator<Item = Constraint>>(constraints: I) -> Self {
        Self(constraints.into_iter().flat_map(|constraint| constraint.0).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn constraint(text: &str) -> Constraint {
        text.parse().unwrap()
    }

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn each_operator_allows_one_version_and_refuses_another() {
        for (text, allowed, refused) in [
            (">= 1.10", "1.15.5", "1.9.9"),
            (">= 1.2, < 2", "1.2.0", "2.0.0"),
            ("> 1, <= 2", "2.0.0", "1.0.0"),
            ("~> 3.1", "3.9.0", "4.0.0"),
            ("~> 3.1.0", "3.1.7", "3.2.0"),
            ("3.1.0", "v3.1.0", "3.9.0"),
            ("!= 1.0", "1.0.1", "1.0.0"),
            (">= 1.15", "1.15.0", "1.15.0-alpha1"),
        ] {
            assert!(constraint(text).allows(&version(allowed)), "{text} should allow {allowed}");
            assert!(!constraint(text).allows(&version(refused)), "{text} should refuse {refused}");
        }
    }

    #[test]
    fn a_lone_major_bounds_a_provider_but_not_terraform() {
        assert!(constraint("~> 1").allows_provider(&version("1.9.0")));
        assert!(!constraint("~> 1").allows_provider(&version("2.0.0")));
        assert!(constraint("~> 1").allows_terraform(&version("2.0.0")));
    }

    #[test]
    fn a_providers_pre_release_must_be_named_exactly() {
        let beta = version("1.9.0-beta1");
        for text in ["", ">= 1, < 2", ">= 1.9.0-beta1", "1.9.0"] {
            assert!(!constraint(text).allows_provider(&beta), "{text}");
        }
        let of_two_modules: Constraint =
            [constraint(">= 1"), constraint("1.9.0-beta1")].into_iter().collect();
        assert!(of_two_modules.allows_provider(&beta));
    }

    #[test]
    fn the_normal_form_tells_the_two_kinds_of_near_apart() {
        assert_eq!(constraint("~> 3.1, ~> 3.1.0, = 3.1").normal_form(), "3.1.0, ~> 3.1.0, ~> 3.1");
    }

    #[test]
    fn malformed_text_is_refused() {
        for text in ["=> 1", "new", ">="] {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
        assert!(Constraint::parse_strictly(">= 1,").is_none());
        assert!("1.2.3.4".parse::<Version>().is_err());
    }
}
