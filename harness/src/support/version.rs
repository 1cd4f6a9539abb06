//! Versions, and constraints on them in Terraform's syntax: `>= 1.2, < 2`, `~> 3.1`.

use std::cmp::Ordering;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    numbers: [u64; 3],
    /// A pre-release comes before its release.
    released: bool,
    pre_release: String,
}

impl Version {
    /// The version, and how many of its numbers were written.
    fn parse(text: &str) -> Option<(Self, usize)> {
        let text = text.strip_prefix('v').unwrap_or(text).split('+').next()?;
        let (dotted, pre_release) = text.split_once('-').unwrap_or((text, ""));
        let written = dotted.split('.').map(str::parse).collect::<Result<Vec<u64>, _>>().ok()?;
        let mut numbers = [0; 3];
        numbers.get_mut(..written.len())?.copy_from_slice(&written);
        Some((
            Self { numbers, released: pre_release.is_empty(), pre_release: pre_release.into() },
            written.len(),
        ))
    }
}

impl FromStr for Version {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).map(|(version, _)| version).ok_or_else(|| format!("{text:?} is not a version"))
    }
}

/// Conditions that must all hold. None at all allows any version.
#[derive(Clone, Debug, Default)]
pub(crate) struct Constraint(Vec<(&'static str, Version, usize)>);

impl Constraint {
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().all(|(operator, bound, written)| match (*operator, version.cmp(bound)) {
            ("~>", order) => {
                let fixed = written.saturating_sub(1).max(1);
                order.is_ge() && version.numbers[..fixed] == bound.numbers[..fixed]
            }
            ("!=", order) => order.is_ne(),
            (_, Ordering::Less) => operator.starts_with('<'),
            (_, Ordering::Greater) => operator.starts_with('>'),
            (_, Ordering::Equal) => !matches!(*operator, "<" | ">"),
        })
    }
}

impl FromStr for Constraint {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let conditions =
            text.split(',').map(str::trim).filter(|condition| !condition.is_empty()).map(|condition| {
                let operators = [">=", "<=", "!=", "~>", ">", "<", "="];
                let operator =
                    operators.into_iter().find(|operator| condition.starts_with(operator)).unwrap_or("");
                let (version, written) =
                    Version::parse(condition[operator.len()..].trim()).ok_or_else(|| {
                        format!("{condition:?} is not a version constraint such as \">= 1.10\"")
                    })?;
                Ok((operator, version, written))
            });
        conditions.collect::<Result<_, String>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_follow_terraform() {
        for (constraint, allowed, refused) in [
            (">= 1.10", "1.15.5", "1.9.9"),
            (">= 1.2, < 2", "1.2.0", "2.0.0"),
            ("~> 3.1", "3.9.0", "4.0.0"),
            ("~> 3.1.0", "3.1.7", "3.2.0"),
            ("3.1.0", "v3.1.0", "3.9.0"),
            ("!= 1.0", "1.0.1", "1.0.0"),
            (">= 1.15", "1.15.0", "1.15.0-alpha1"),
        ] {
            let parsed: Constraint = constraint.parse().unwrap();
            assert!(parsed.allows(&allowed.parse().unwrap()), "{constraint} should allow {allowed}");
            assert!(!parsed.allows(&refused.parse().unwrap()), "{constraint} should refuse {refused}");
        }
        assert!("=> 1".parse::<Constraint>().is_err());
    }
}
