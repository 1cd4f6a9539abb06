//! Says which parts of a collection or an object fail a matcher, and leaves out those that pass.

use tfacc_value::{Data, Path, Step, Value};

use super::CheckContext;
use super::matcher::{Matcher, Rule};

/// A few lines for each part that differs. Empty if the value can only be judged as a whole.
pub(super) fn differing_parts(
    matcher: &Matcher,
    value: &Value,
    at: &Path,
    context: &CheckContext,
) -> Vec<String> {
    // The keys and the size of a sensitive collection are as secret as its elements.
    if !value.marks().is_empty() && context.show.hides(value) {
        return Vec::new();
    }
    let whole = Whole { value, at, context };
    match (&matcher.0, value.data()) {
        (Rule::Entries { entries, exact: true }, Data::Object(_) | Data::Map(..)) => {
            [whole.wrong_entries(entries), whole.further_entries(entries)].concat()
        }
        (Rule::Entries { entries, exact: false }, Data::Object(_) | Data::Map(..)) => {
            whole.wrong_entries(entries)
        }
        (Rule::Elements(wanted), Data::List(_, elements) | Data::Tuple(elements))
            if wanted.len() == elements.len() =>
        {
            let parts = wanted.iter().zip(elements.iter()).enumerate();
            parts
                .flat_map(|(index, (matcher, element))| whole.part(matcher, Step::Index(index), element))
                .collect()
        }
        (Rule::SameAs { address, when }, _) => match context.value(address.as_ref().unwrap_or(at), when) {
            Ok(other) if other.is_wholly_known() && !context.show.hides(&other) => {
                differing_parts(&other.into(), value, at, context)
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// The two lines that hold a matcher against a value.
pub(super) fn expected_and_actual(
    matcher: &Matcher,
    value: &Value,
    at: &Path,
    context: &CheckContext,
) -> [String; 2] {
    // What a sensitive value should have been is as good as the value.
    let expected = if context.show.hides(value) && matcher.reveals() {
        "(sensitive value)".into()
    } else {
        matcher.describe(at, context)
    };
    [format!("expected: {expected}"), format!("  actual: {}", context.show.value(value))]
}

struct Whole<'a> {
    value: &'a Value,
    at: &'a Path,
    context: &'a CheckContext<'a>,
}

impl Whole<'_> {
    fn step_to(&self, name: &str) -> Step {
        match self.value.data() {
            Data::Object(_) => Step::Attribute(name.into()),
            _ => Step::Key(name.into()),
        }
    }

    fn part(&self, matcher: &Matcher, step: Step, part: &Value) -> Vec<String> {
        let at = self.at.join(step);
        if matcher.test(part, &at, self.context) == Ok(true) {
            return Vec::new();
        }
        let within = differing_parts(matcher, part, &at, self.context);
        if !within.is_empty() {
            return within;
        }
        let [expected, actual] = expected_and_actual(matcher, part, &at, self.context);
        vec![format!("{at}\n    {expected}\n    {actual}")]
    }

    fn wrong_entries(&self, wanted: &[(String, Matcher)]) -> Vec<String> {
        let mut lines = Vec::new();
        let mut missing = Vec::new();
        for (name, matcher) in wanted {
            match self.value.child(&self.step_to(name)) {
                Some(entry) => lines.extend(self.part(matcher, self.step_to(name), entry)),
                None => missing.push(format!("{name:?}")),
            }
        }
        if !missing.is_empty() {
            let actual = self.context.show.value(self.value);
            lines.push(format!("{} lacks {}\n      actual: {actual}", self.at, missing.join(", ")));
        }
        lines
    }

    fn further_entries(&self, wanted: &[(String, Matcher)]) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, entry) in self.value.entries().into_iter().flatten() {
            if !wanted.iter().any(|(wanted, _)| **wanted == **name) {
                let at = self.at.join(self.step_to(name));
                lines.push(format!("{at} was not expected, and is {}", self.context.show.value(entry)));
            }
        }
        lines
    }
}
