//! Fails a case whose provider has put a sensitive value in its log or in a diagnostic.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::report::log::readable;
use crate::report::secrets::MASK;
use crate::report::{About, DiagnosticReport, Failure, Phase};
use crate::testbed::Testbed;

/// How an entry of `not_checked` begins for a secret that cannot be searched for.
pub(crate) const TOO_ORDINARY: &str = "the logging of";

/// Call it once the providers have ended, and so have written all that they will.
pub(super) fn check(testbed: &mut Testbed, of_steps: &[DiagnosticReport]) {
    let log = testbed.logs.take_recorded();
    if log.is_cut_short {
        testbed.findings.not_checked.push("secrets in the end of the log, which is too long to keep".into());
    }
    let said = of_steps.iter().chain(&testbed.findings.diagnostics);
    let said: Vec<_> =
        said.map(|diagnostic| format!("{}: {}", diagnostic.summary, diagnostic.detail)).collect();
    // A JSON line hides a quoted secret behind a second layer of escapes.
    let log = readable(&log.text);

    let mut reported = BTreeSet::new();
    for secret in testbed.calls().exposure.secrets() {
        let attribute = secret.attribute;
        let Some(searcher) = secret.forms.and_then(|forms| searcher_for(&forms)) else {
            let why = "its value is short, or is also given in the open";
            testbed.findings.not_checked.push(format!("{TOO_ORDINARY} {attribute}: {why}"));
            continue;
        };
        let in_diagnostic = said.iter().find(|text| searcher.is_match(text));
        let (place, text) = match (in_diagnostic, log.lines().find(|line| searcher.is_match(line))) {
            (Some(text), _) => ("a diagnostic", text.as_str()),
            (None, Some(line)) => ("the provider's log", line),
            (None, None) => continue,
        };
        if reported.insert(attribute.clone()) {
            let masked = searcher.replace_all(text, &vec![MASK; searcher.patterns_len()]);
            let summary = format!("the sensitive value of {attribute} is in {place}");
            testbed.note(Failure::new(Phase::Check, summary).detail(masked).about(About::Secret(attribute)));
        }
    }
}

/// A match of part of a secret would leave the rest unmasked.
fn searcher_for(forms: &[String]) -> Option<AhoCorasick> {
    AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(forms).ok()
}
