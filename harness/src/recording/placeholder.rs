//! What stands for a secret in a recording, such as `tfaccSecret00001`.
//!
//! No encoding changes its letters and digits, and it is valid base64, so it can serve as a made-up token too.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const OF_TEXT: &str = "tfaccSecret";
/// For a number in JSON, where the placeholder stands in quotes.
const OF_NUMBER: &str = "tfaccNumber";

pub(super) static ANY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("tfacc(?:Secret|Number)[0-9]{5}").expect("a constant"));

/// The text that each placeholder stands for.
pub(super) type Bindings = BTreeMap<String, String>;

pub(super) fn of_text(number: usize) -> String {
    format!("{OF_TEXT}{number:05}")
}

pub(super) fn of_number(number: usize) -> String {
    format!("{OF_NUMBER}{number:05}")
}

pub(super) fn is_of_number(text: &str) -> bool {
    text.starts_with(OF_NUMBER)
}

pub(super) fn fill(template: &str, mut value_of: impl FnMut(&str) -> String) -> String {
    ANY.replace_all(template, |found: &Captures| value_of(&found[0])).into()
}

/// What each placeholder of `template` would have to be for it to give `text`. None may be empty.
pub(super) fn bind(template: &str, text: &str) -> Option<Bindings> {
    let literals: Vec<&str> = ANY.split(template).collect();
    let mut rest = text.strip_prefix(literals[0])?;
    let mut bindings = Bindings::new();
    for (index, placeholder) in ANY.find_iter(template).enumerate() {
        let next = literals[index + 1];
        let shortest = rest.chars().next()?.len_utf8();
        let is_last = index + 2 == literals.len();
        let further =
            if is_last { rest[shortest..].strip_suffix(next)?.len() } else { rest[shortest..].find(next)? };
        let (value, after) = rest.split_at(shortest + further);
        bindings.insert(placeholder.as_str().into(), value.into());
        rest = &after[next.len()..];
    }
    rest.is_empty().then_some(bindings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_binds_fills_the_template_to_the_same_text() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut bound = 0;
        for _ in 0..3000 {
            let mut word = |most| -> String {
                (0..random.usize(..=most)).map(|_| ['a', ':', 'é'][random.usize(..3)]).collect()
            };
            let template = [word(1), of_text(1), word(2), of_number(2), word(1)].concat();
            let text = word(8);
            if let Some(bindings) = bind(&template, &text) {
                assert_eq!(fill(&template, |name| bindings[name].clone()), text);
                bound += 1;
            }
            let values = [word(3) + "a", word(3) + "é"];
            let filled = fill(&template, |name| values[usize::from(is_of_number(name))].clone());
            assert!(bind(&template, &filled).is_some(), "{template} {filled}");
        }
        assert!(bound > 100);
    }
}
