//! Keeping sensitive values out of reports.
//!
//! Plans and states say where their sensitive values are, and are masked there. Those values are then also
//! struck out of all other text, since a provider may quote one in an error or a log.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};
use tfacc_value::{Json, Marks, Value};

use super::{CaseReport, DiagnosticReport, Failure, Leak};

const MASK: &str = "(sensitive value)";

/// Striking out shorter text than this would garble a report, and give the value away by where it shows.
const SHORTEST: usize = 4;

/// The text of sensitive strings and numbers.
#[derive(Default)]
pub(crate) struct Secrets {
    known: BTreeSet<String>,
    /// Those not yet taken by [`Secrets::news`].
    fresh: Vec<String>,
}

impl Secrets {
    pub fn add(&mut self, text: &str) {
        if self.known.insert(text.into()) {
            self.fresh.push(text.into());
        }
    }

    pub fn news(&mut self) -> Vec<String> {
        std::mem::take(&mut self.fresh)
    }

    /// Takes note of everything in `json`.
    pub fn add_json(&mut self, json: &Json) {
        match json {
            Json::String(text) => self.add(text),
            Json::Number(number) => self.add(&number.to_string()),
            _ => json.items().iter().chain(json.members().values()).for_each(|part| self.add_json(part)),
        }
    }

    /// Takes note of the sensitive parts of `value`.
    pub fn add_marked(&mut self, value: &Value) {
        if value.marks().has(Marks::SENSITIVE) {
            self.add_json(&value.unknown_as_null().to_json().unwrap_or_default());
        } else if value.marks_deep().has(Marks::SENSITIVE) {
            value.children().for_each(|child| self.add_marked(child));
        }
    }

    /// Takes note of the sensitive values in a plan or a state.
    pub fn learn(&mut self, document: &Json) {
        for (name, member) in document.members() {
            if let Some(mask) = mask_of(document, name) {
                self.learn_masked(member, mask);
            } else {
                self.learn(member);
            }
        }
        document.items().iter().for_each(|item| self.learn(item));
    }

    fn learn_masked(&mut self, value: &Json, mask: &Json) {
        if mask.is_true() {
            self.add_json(value);
        }
        mask.items().iter().enumerate().for_each(|(index, mask)| self.learn_masked(&value[index], mask));
        mask.members().iter().for_each(|(name, mask)| self.learn_masked(&value[name.as_str()], mask));
    }

    pub fn scrubber(&self) -> Scrubber<'_> {
        let long = self.known.iter().filter(|text| text.chars().count() >= SHORTEST);
        let forms = long.flat_map(|text| {
            let quoted =
                [tfacc_value::quote(text), Json::from(text.as_str()).to_string(), format!("{text:?}")];
            let escaped = quoted.map(|quoted| quoted[1..quoted.len() - 1].to_owned());
            // A log or a source line may show one line of a key by itself.
            let lines =
                text.lines().map(str::trim).filter(|line| line.len() >= 2 * SHORTEST).map(str::to_owned);
            escaped.into_iter().chain(lines).chain([text.clone()])
        });
        let forms: BTreeSet<_> = forms.collect();
        let searcher = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&forms).ok();
        Scrubber { secrets: self, searcher: (!forms.is_empty()).then(searcher) }
    }
}

/// The member of `object` that says where its member `name` is sensitive.
fn mask_of<'a>(object: &'a Json, name: &str) -> Option<&'a Json> {
    let mask = match name {
        "values" => "sensitive_values",
        "before" => "before_sensitive",
        "after" => "after_sensitive",
        "value" | "default" => "sensitive",
        _ => return None,
    };
    object.members().get(mask)
}

pub(crate) struct Scrubber<'a> {
    secrets: &'a Secrets,
    /// None if there is nothing to find, and `Some(None)` if there is too much to search for.
    searcher: Option<Option<AhoCorasick>>,
}

impl Scrubber<'_> {
    pub fn scrub(&self, text: &mut String) {
        match &self.searcher {
            None => {}
            Some(None) => *text = MASK.into(),
            Some(Some(searcher)) if searcher.is_match(text.as_str()) => {
                let mut scrubbed = String::new();
                searcher.replace_all_with(text, &mut scrubbed, |_, _, scrubbed| {
                    scrubbed.push_str(MASK);
                    true
                });
                *text = scrubbed;
            }
            Some(Some(_)) => {}
        }
    }

    /// A plan or a state without its sensitive values; none if it has none.
    pub fn masked(&self, document: &Json) -> Option<Json> {
        let any = !self.secrets.known.is_empty() || has_sensitive_part(document);
        any.then(|| self.structure(document))
    }

    /// The parts of a document that are Terraform's own, such as addresses and actions, stay as they are.
    fn structure(&self, json: &Json) -> Json {
        let member = |name: &str, member: &Json| match (mask_of(json, name), name) {
            (Some(mask), _) => self.data(member, mask),
            // These have no mask, so any value equal to a sensitive one goes, however short.
            (None, "constant_value" | "default" | "value") => {
                self.data(member, &self.equal_to_secrets(member))
            }
            (None, "identity" | "before_identity" | "after_identity" | "importing" | "problems") => {
                self.data(member, &Json::Null)
            }
            (None, _) => self.structure(member),
        };
        match json {
            Json::Object(members) => {
                Json::object(members.iter().map(|(name, value)| (name, member(name, value))))
            }
            Json::Array(items) => items.iter().map(|item| self.structure(item)).collect(),
            _ => json.clone(),
        }
    }

    fn equal_to_secrets(&self, json: &Json) -> Json {
        match json {
            Json::String(text) => self.secrets.known.contains(text).into(),
            Json::Number(number) => self.secrets.known.contains(&number.to_string()).into(),
            Json::Array(items) => items.iter().map(|item| self.equal_to_secrets(item)).collect(),
            _ => Json::object(
                json.members().iter().map(|(name, member)| (name, self.equal_to_secrets(member))),
            ),
        }
    }

    fn data(&self, json: &Json, mask: &Json) -> Json {
        match json {
            Json::Null => Json::Null,
            _ if mask.is_true() => MASK.into(),
            Json::Array(items) => {
                items.iter().enumerate().map(|(index, item)| self.data(item, &mask[index])).collect()
            }
            Json::Object(members) => Json::object(
                members.iter().map(|(name, member)| (name, self.data(member, &mask[name.as_str()]))),
            ),
            Json::String(text) => {
                let mut text = text.clone();
                self.scrub(&mut text);
                text.into()
            }
            _ => json.clone(),
        }
    }

    /// Strikes sensitive values out of all the free text of a report.
    pub fn scrub_report(&self, case: &mut CaseReport) {
        self.scrub(&mut case.log);
        self.scrub_findings(&mut case.failures, &mut case.warnings, &mut [], &mut []);
        for step in &mut case.steps {
            self.scrub_findings(
                &mut step.failures,
                &mut step.warnings,
                &mut step.diagnostics,
                &mut step.leaks,
            );
            for note in &mut step.notes {
                self.scrub(note);
            }
        }
        let teardown = &mut case.teardown;
        self.scrub_findings(
            &mut teardown.failures,
            &mut teardown.warnings,
            &mut teardown.diagnostics,
            &mut teardown.leaks,
        );
    }

    fn scrub_findings(
        &self,
        failures: &mut [Failure],
        warnings: &mut [String],
        diagnostics: &mut [DiagnosticReport],
        leaks: &mut [Leak],
    ) {
        let failures = failures.iter_mut().flat_map(|failure| [&mut failure.summary, &mut failure.detail]);
        let diagnostics = diagnostics
            .iter_mut()
            .flat_map(|d| [&mut d.summary, &mut d.detail].into_iter().chain(&mut d.source));
        let leaks = leaks
            .iter_mut()
            .flat_map(|leak| [&mut leak.survivor.name, &mut leak.survivor.details, &mut leak.why]);
        failures.chain(warnings).chain(diagnostics).chain(leaks).for_each(|text| self.scrub(text));
    }
}

/// Finds sensitive bools too, which leave no text to remember.
fn has_sensitive_part(json: &Json) -> bool {
    fn any_true(mask: &Json) -> bool {
        mask.is_true() || mask.items().iter().chain(mask.members().values()).any(any_true)
    }
    let member = |(name, member): (&String, &Json)| {
        mask_of(json, name).map_or_else(|| has_sensitive_part(member), any_true)
    };
    json.members().iter().any(member) || json.items().iter().any(has_sensitive_part)
}
