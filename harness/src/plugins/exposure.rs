//! Finds the values that a provider's own schema calls sensitive in what that provider logs or says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tfacc_value::{Attribute, Block, Marks, Step, Value};

use crate::report::secrets::forms_of;
use crate::support::lock;

/// Records nothing until it is told to [`watch`](Self::watch).
#[derive(Default)]
pub(crate) struct Exposure {
    is_watching: AtomicBool,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// Each secret, with the attribute that first held it, as `type.attribute`.
    secrets: BTreeMap<String, String>,
    /// The strings that a configuration gave to attributes which are not sensitive, and the names of attributes.
    public: BTreeSet<String>,
}

/// Where an object comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    User,
    Provider,
}

/// The value of one sensitive attribute.
pub(crate) struct Secret {
    pub attribute: String,
    /// The ways in which it may be written. None if it is too ordinary to be told from other text.
    pub forms: Option<Vec<String>>,
}

impl Exposure {
    pub fn watch(&self) {
        self.is_watching.store(true, Ordering::Relaxed);
    }

    /// `type_name` is none for a provider's own configuration.
    pub(super) fn note(&self, type_name: Option<&str>, block: &Block, object: &Value, author: Author) {
        if !self.is_watching.load(Ordering::Relaxed) {
            return;
        }
        let is_secret = |attribute: &Attribute| attribute.sensitive || attribute.write_only;
        let marked =
            block.replace_where(object, &is_secret, &|part| part.clone().with_marks(Marks::SENSITIVE));
        lock(&self.seen).add(type_name.unwrap_or("provider"), &marked, author);
    }

    pub fn secrets(&self) -> Vec<Secret> {
        let seen = lock(&self.seen);
        let mut secrets = Vec::new();
        for (text, attribute) in &seen.secrets {
            let mut forms = forms_of(text);
            forms.retain(|form| is_distinctive(form) && !seen.public.iter().any(|open| open.contains(form)));
            if !forms.is_empty() {
                forms.extend(in_base64(text));
            }
            secrets
                .push(Secret { attribute: attribute.clone(), forms: (!forms.is_empty()).then_some(forms) });
        }
        secrets
    }
}

impl Seen {
    fn add(&mut self, attribute: &str, value: &Value, author: Author) {
        if value.marks().has(Marks::SENSITIVE) {
            return self.add_secret(attribute, value);
        }
        if let Some(text) = value.as_str().filter(|_| author == Author::User) {
            self.public.insert(text.into());
        }
        for (step, part) in value.parts_by_step() {
            match step {
                Some(Step::Attribute(name)) => {
                    self.add(&format!("{attribute}.{name}"), part, author);
                    self.public.insert(name);
                }
                _ => self.add(attribute, part, author),
            }
        }
    }

    fn add_secret(&mut self, attribute: &str, value: &Value) {
        if let Some(text) = value.as_str().filter(|text| !text.is_empty()) {
            self.secrets.entry(text.into()).or_insert_with(|| attribute.into());
        }
        for part in value.children() {
            self.add_secret(attribute, part);
        }
    }
}

/// What any base64 that holds `text` has in it, as a header for basic authentication does.
fn in_base64(text: &str) -> Vec<String> {
    // Three bytes make four characters, and `text` may begin at any of the three.
    let starts = (0..3).filter_map(|skipped| text.as_bytes().get(skipped..));
    let whole_groups = starts.map(|bytes| &bytes[..bytes.len() / 3 * 3]).filter(|bytes| bytes.len() >= 9);
    whole_groups.map(|bytes| STANDARD.encode(bytes)).collect()
}

/// A short word or number, or the first line of any PEM file, may be in a log by chance.
fn is_distinctive(text: &str) -> bool {
    let is_one_line_of_armour = text.starts_with("-----") && text.ends_with("-----") && text.len() < 60;
    let is_word = text.chars().all(char::is_alphabetic);
    let is_number = text.chars().all(|character| character.is_ascii_digit());
    let shortest = if is_word || is_number { 12 } else { 6 };
    text.chars().count() >= shortest && !is_one_line_of_armour
}
