//! Other values for an argument, which its provider is likely to accept.

use std::sync::LazyLock;

use regex::Regex;
use tfacc_value::{Data, Number, Type, Value};

use crate::support::text::neighbour;

/// A name with this in it is unlikely to be that of an object which exists already.
const MARK: &str = "tfacc";

const MOST_HINTS: usize = 3;

/// Values to try in turn, until the provider accepts one.
pub(super) type Candidates = Vec<Value>;

/// What a description or an error message says about the values that are allowed.
#[derive(Default)]
pub(super) struct Hints {
    words: Vec<String>,
    numbers: Vec<Number>,
}

impl Hints {
    pub fn in_text(text: &str) -> Self {
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["`']([\w.:/+-]{1,40})["`']"#));
        static LISTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"one of:? \[([\w .,:/+-]+)\]"#));
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b\d{1,9}\b"));
        let mut words: Vec<String> = QUOTED.captures_iter(text).map(|found| found[1].into()).collect();
        for list in LISTED.captures_iter(text) {
            words.extend(list[1].split([' ', ',']).filter(|word| !word.is_empty()).map(String::from));
        }
        let numbers = NUMBER.find_iter(text).filter_map(|found| found.as_str().parse().ok()).collect();
        Self { words, numbers }
    }

    /// The other words, if `text` is one of several.
    fn alternatives_to(&self, text: &str) -> impl Iterator<Item = &String> {
        let is_among_them = self.words.iter().any(|word| word == text);
        self.words.iter().filter(move |word| is_among_them && *word != text).take(MOST_HINTS)
    }

    pub fn offers_a_choice(&self) -> bool {
        self.words.len() > 1
    }
}

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("our own pattern is valid")
}

/// Each way in which `value` can change that may meet a bug of its own.
pub(super) fn changes(value: &Value, ty: &Type, hints: &Hints) -> Vec<Candidates> {
    if value.is_null() || value.length() == Some(0) {
        return vec![fresh(ty, hints)];
    }
    let mut ways = vec![others(value, hints)];
    // Go's `omitempty` drops a zero from a request.
    if value.as_number().is_some_and(|number| !number.is_zero()) {
        ways.push(vec![Value::from(0)]);
    }
    if let Some(elements) = value.elements() {
        ways.push(with_one_more(elements, hints));
        if let [rest @ .., _] = elements
            && !rest.is_empty()
        {
            ways.push(vec![Value::tuple(rest.to_vec())]);
        }
        if matches!(ty, Type::List(_)) && elements.first() != elements.last() {
            ways.push(vec![Value::tuple(elements.iter().rev().cloned())]);
        }
    }
    if let (Type::Map(_), Some(entries)) = (ty, value.entries()) {
        // Another key in place of the first shows whether keys are added, and whether they are removed.
        let mut renamed = entries.clone();
        if let Some((key, entry)) = renamed.pop_first() {
            renamed.insert(with_mark(&key), entry);
        }
        ways.push(vec![Value::object(renamed)]);
    }
    ways
}

fn with_one_more(elements: &[Value], hints: &Hints) -> Candidates {
    let mut additions = elements.last().map(|last| others(last, hints)).unwrap_or_default();
    additions.retain(|addition| !elements.contains(addition));
    additions.into_iter().map(|addition| Value::tuple(elements.iter().cloned().chain([addition]))).collect()
}

/// Values like `value`. In a collection, the first element that can change does.
fn others(value: &Value, hints: &Hints) -> Candidates {
    match value.data() {
        Data::Bool(truth) => vec![Value::from(!truth)],
        Data::Number(number) => other_numbers(number, hints).into_iter().map(Value::from).collect(),
        Data::String(text) => other_strings(text, hints).into_iter().map(Value::from).collect(),
        _ => {
            let changeable = value.children().map(|child| (child, others(child, hints)));
            let Some((old, new)) = changeable.into_iter().find(|(_, new)| !new.is_empty()) else {
                return Candidates::new();
            };
            let unused = new.iter().filter(|new| value.children().all(|child| child != *new));
            unused.map(|new| with_first_replaced(value, old, new)).collect()
        }
    }
}

fn with_first_replaced(collection: &Value, old: &Value, new: &Value) -> Value {
    let mut is_done = false;
    collection.map_children(|_, child| {
        let is_the_one = !is_done && child == old;
        is_done |= is_the_one;
        if is_the_one { new.clone() } else { child.clone() }
    })
}

fn other_numbers(number: &Number, hints: &Hints) -> Vec<Number> {
    let one = Number::from(1);
    let near = [number.checked_add(&one), number.checked_sub(&one), number.checked_add(number)];
    let mut numbers: Vec<_> = near.into_iter().flatten().collect();
    numbers.extend(hints.numbers.iter().take(MOST_HINTS).cloned());
    // A negative number often means "no limit", or nothing at all.
    numbers.retain(|other| other != number && (number.is_sign_negative() || !other.is_sign_negative()));
    numbers
}

fn other_strings(text: &str, hints: &Hints) -> Vec<String> {
    let mut strings: Vec<String> = hints.alternatives_to(text).cloned().collect();
    if text.contains("://") {
        // Another host would be somebody else's.
        strings.push(format!("{}/{MARK}", text.trim_end_matches('/')));
        return strings;
    }
    let with_other_digit = text.rfind(|character: char| character.is_ascii_digit()).and_then(|position| {
        let (head, tail) = text.split_at(position + 1);
        Some(neighbour(head)? + tail)
    });
    let is_document = text.trim_start().starts_with(['{', '[']);
    // A date, a duration or an address keeps its form that way. A name might become somebody else's.
    let has_word = text.split(|character: char| !character.is_alphabetic()).any(|letters| letters.len() > 2);
    if text.starts_with(|character: char| character.is_ascii_digit()) && !has_word {
        strings.extend(with_other_digit.clone());
    }
    if !is_document {
        strings.push(with_mark(text));
        strings.extend(with_other_digit);
    }
    strings.extend(neighbour(text));
    strings
}

pub(super) fn has_mark(text: &str) -> bool {
    text.to_lowercase().contains(MARK)
}

fn with_mark(text: &str) -> String {
    let is_upper_case = text.contains(char::is_uppercase) && !text.contains(char::is_lowercase);
    let mark = if is_upper_case { MARK.to_uppercase() } else { MARK.into() };
    let body = text.trim_end();
    format!("{body}{mark}{}", &text[body.len()..])
}

/// Values for an argument that has none.
fn fresh(ty: &Type, hints: &Hints) -> Candidates {
    match ty {
        Type::Bool => vec![Value::from(true)],
        Type::Number => {
            let numbers = [Number::from(1)].into_iter().chain(hints.numbers.iter().take(MOST_HINTS).cloned());
            numbers.map(Value::from).collect()
        }
        Type::String => {
            let offered = hints.words.iter().filter(|word| hints.offers_a_choice() && *word != MARK);
            [MARK].into_iter().chain(offered.take(MOST_HINTS).map(String::as_str)).map(Value::from).collect()
        }
        Type::List(element) | Type::Set(element) => {
            fresh(element, hints).into_iter().map(|element| Value::tuple([element])).collect()
        }
        Type::Map(element) => {
            fresh(element, hints).into_iter().map(|entry| Value::object([(MARK, entry)])).collect()
        }
        _ => Candidates::new(),
    }
}

/// How the empty value of `ty` is written, if it has one.
pub(super) fn empty(ty: &Type) -> Option<&'static str> {
    match ty {
        Type::String => Some("\"\""),
        Type::List(_) | Type::Set(_) => Some("[]"),
        Type::Map(_) => Some("{}"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_other(text: &str, said: &str) -> String {
        other_strings(text, &Hints::in_text(said)).remove(0)
    }

    #[test]
    fn a_changed_string_keeps_its_form_and_its_host() {
        assert_eq!(first_other("logs1", ""), "logs1tfacc");
        assert_eq!(first_other("2030-01-09T00:00:09Z", ""), "2030-01-09T00:00:08Z");
        assert_eq!(first_other("2024-logs", ""), "2024-logstfacc");
        assert_eq!(first_other("MUG", ""), "MUGTFACC");
        assert_eq!(other_strings("https://example.test/", &Hints::default()), ["https://example.test/tfacc"]);
    }

    #[test]
    fn the_choices_in_a_message_come_first() {
        assert_eq!(first_other("red", r#"value must be one of: ["red" "blue"], got: "x""#), "blue");
        assert_eq!(first_other("red", "expected colour to be one of [red blue], got x"), "blue");
        assert_eq!(first_other("red", "Conflicts with `shade` and `tint`."), "redtfacc");
    }
}
