//! The sensitive values that a case has come across, and how they are struck out of text.
//!
//! A provider may quote one in an error or a log, where nothing marks it.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};
use serde::{Deserialize, Serialize};
use tfacc_value::{Data, Json, Marks, Value};

use super::{CaseReport, free_text};

pub(crate) const MASK: &str = "(sensitive value)";

/// Striking out shorter text than this would garble a report, and give the value away by where it shows.
const SHORTEST: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Secret {
    /// A string or a number.
    Text(String),
    /// A key of a map. It is often a common word, so it is struck out only where it stands alone.
    Key(String),
}

#[derive(Default)]
pub(crate) struct Secrets {
    texts: BTreeSet<String>,
    keys: BTreeSet<String>,
    /// Those not yet taken by [`Secrets::news`].
    fresh: Vec<Secret>,
}

impl Secrets {
    pub fn of_texts(texts: &[String]) -> Self {
        Self { texts: texts.iter().cloned().collect(), ..Self::default() }
    }

    pub fn add(&mut self, secret: Secret) {
        let is_new = match &secret {
            Secret::Text(text) => self.texts.insert(text.clone()),
            Secret::Key(key) => is_long(key) && self.keys.insert(key.clone()),
        };
        if is_new {
            self.fresh.push(secret);
        }
    }

    pub fn news(&mut self) -> Vec<Secret> {
        std::mem::take(&mut self.fresh)
    }

    /// Takes note of every string and number in `json`.
    pub fn add_json(&mut self, json: &Json) {
        match json {
            Json::String(text) => self.add(Secret::Text(text.clone())),
            Json::Number(number) => self.add(Secret::Text(number.to_string())),
            _ => {
                for part in json.items().iter().chain(json.members().values()) {
                    self.add_json(part);
                }
            }
        }
    }

    /// Takes note of the sensitive parts of `value`. An object's key is secret too, unless it `is_attribute`.
    pub fn add_marked(&mut self, value: &Value, is_attribute: &dyn Fn(&str) -> bool) {
        if value.marks().has(Marks::SENSITIVE) {
            self.add_whole(value, is_attribute);
        } else if value.marks_deep().has(Marks::SENSITIVE) {
            for child in value.children() {
                self.add_marked(child, is_attribute);
            }
        }
    }

    fn add_whole(&mut self, value: &Value, is_attribute: &dyn Fn(&str) -> bool) {
        match value.data() {
            Data::String(text) => self.add(Secret::Text(text.to_string())),
            Data::Number(number) => self.add(Secret::Text(number.to_string())),
            _ => {}
        }
        let is_map = matches!(value.data(), Data::Map(..));
        for (key, _) in value.entries().into_iter().flatten().filter(|(key, _)| is_map || !is_attribute(key))
        {
            self.add(Secret::Key(key.clone()));
        }
        for child in value.children() {
            self.add_whole(child, is_attribute);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.keys.is_empty()
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(String::as_str)
    }

    /// However short it is.
    pub fn has_text(&self, text: &str) -> bool {
        self.texts.contains(text)
    }

    pub fn has_long_text(&self, text: &str) -> bool {
        is_long(text) && self.has_text(text)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    /// Whether any is within `text`.
    pub fn are_in(&self, text: &str) -> bool {
        let mut all = self.texts.iter().chain(&self.keys);
        self.has_text(text) || all.any(|secret| text.contains(secret) && is_long(secret))
    }

    pub fn scrubber(&self) -> Scrubber {
        Scrubber { texts: searcher(&self.texts), keys: searcher(&self.keys) }
    }
}

pub(crate) fn is_long(text: &str) -> bool {
    text.chars().nth(SHORTEST - 1).is_some()
}

/// Each way in which a secret may be written.
pub(crate) fn forms_of(secret: &str) -> Vec<String> {
    let mut forms = vec![secret.to_owned()];
    for once in escaped(secret) {
        // A failed assertion quotes a text that may be JSON already.
        forms.extend(escaped(&once));
        forms.push(once);
    }
    forms.dedup();
    // A log or a source line may show one line of a key by itself.
    forms.extend(secret.lines().map(str::trim).filter(|line| line.len() >= 2 * SHORTEST).map(str::to_owned));
    forms
}

/// `text` as it stands between the quotes of HCL, JSON and Rust.
fn escaped(text: &str) -> [String; 3] {
    let quoted = [tfacc_value::quote(text), Json::from(text).to_string(), format!("{text:?}")];
    quoted.map(|quoted| quoted[1..quoted.len() - 1].into())
}

enum Searcher {
    Nothing,
    For(AhoCorasick),
    /// There is too much to search for.
    Everything,
}

fn searcher(secrets: &BTreeSet<String>) -> Searcher {
    let forms: BTreeSet<_> =
        secrets.iter().filter(|secret| is_long(secret)).flat_map(|it| forms_of(it)).collect();
    if forms.is_empty() {
        return Searcher::Nothing;
    }
    let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&forms);
    built.map_or(Searcher::Everything, Searcher::For)
}

impl Searcher {
    /// Masks each match for which `counts` holds, given the text before it and after it.
    fn strike_out(&self, text: &mut String, counts: fn(&str, &str) -> bool) {
        let searcher = match self {
            Self::Nothing => return,
            Self::For(searcher) => searcher,
            Self::Everything => return *text = MASK.into(),
        };
        let mut scrubbed = String::new();
        let mut copied = 0;
        for found in searcher.find_iter(text.as_str()) {
            if counts(&text[..found.start()], &text[found.end()..]) && !is_within_mask(text, found.start()) {
                scrubbed.extend([&text[copied..found.start()], MASK]);
                copied = found.end();
            }
        }
        if copied > 0 {
            *text = scrubbed + &text[copied..];
        }
    }
}

/// A key may well be `value`, and a mask that is struck out again would give it away.
fn is_within_mask(text: &str, position: usize) -> bool {
    let starts = position.saturating_sub(MASK.len() - 1)..=position;
    starts.into_iter().any(|start| text.as_bytes()[start..].starts_with(MASK.as_bytes()))
}

pub(crate) fn stands_alone(before: &str, after: &str) -> bool {
    let is_of_word = |character: char| character.is_alphanumeric() || character == '_';
    !before.ends_with(is_of_word) && !after.starts_with(is_of_word)
}

pub(crate) struct Scrubber {
    texts: Searcher,
    keys: Searcher,
}

impl Scrubber {
    pub fn scrub(&self, text: &mut String) {
        self.scrub_values(text);
        self.keys.strike_out(text, stands_alone);
    }

    /// Leaves the keys of maps, for text in which an attribute may have the same name.
    pub fn scrub_values(&self, text: &mut String) {
        self.texts.strike_out(text, |_, _| true);
    }

    pub fn scrub_report(&self, case: &mut CaseReport) {
        self.scrub(&mut case.log);
        for text in free_text::of(case) {
            self.scrub(text);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_secret_is_known_within_quoted_json() {
        let forms = super::forms_of(r#"pass"word"#);
        assert!(forms.contains(&r#"pass\\\"word"#.into()), "{forms:?}");
    }
}
