//! A case within a plain `#[test]`, or within `main`.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::test_case::{self, TestCase};
use super::{not_begun, replay, test_settings};
use crate::case::builder::Case;
use crate::report::text::{Detail, Style};
use crate::report::{CaseReport, Report, Status, digest};
use crate::settings;
use crate::supervisor::signals::{self, Hold};
use crate::support::{lock, say};
use crate::worker;
use crate::worker::fingerprint::fingerprint;

impl Case {
    /// Runs the case within a plain `#[test]`, and panics with the report if it fails.
    ///
    /// The case's process is this test started again, so whatever the test does before this call happens in
    /// both processes. Wrap anything that must happen only once in [`once`](crate::once).
    #[track_caller]
    pub fn assert(self) {
        assert(&self.run());
    }

    /// Like [`assert`](Self::assert), but returns the report, whatever it says.
    #[must_use]
    pub fn run(self) -> Report {
        run(self)
    }
}

fn run(case: Case) -> Report {
    if let Some(report) = replay::next() {
        return report;
    }
    if let Some(job) = worker::link::job() {
        test_case::serve(job, case);
    }
    let hold = Hold::new();
    let name = std::thread::current().name().unwrap_or_default().to_owned();
    let report = Report::new(supervise(&name, &case).unwrap_or_else(|why| not_begun(&name, &case.site, why)));
    if signals::interrupted() {
        say(&report.to_string());
        drop(hold);
        // Another case is still tearing down, and the last to finish ends the process.
        loop {
            std::thread::park();
        }
    }
    replay::record_report(&report);
    report
}

fn supervise(name: &str, case: &Case) -> Result<Vec<CaseReport>, String> {
    let own_arguments =
        || std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let arguments = match name {
        "" => {
            return Err(
                "a case must be run from its test's own thread, whose name says which test it is".into()
            );
        }
        "main" => own_arguments().collect(),
        _ => ["--exact", name, "--include-ignored", "--nocapture"].map(String::from).into(),
    };
    let test_case = TestCase {
        name,
        case,
        settings: &test_settings()?,
        arguments,
        recorded: &replay::recorded(),
        fingerprint: Some(fingerprint(case)),
        forced: own_arguments().any(|argument| argument == "--ignored" || argument == "--include-ignored"),
    };
    test_case.supervise()
}

#[track_caller]
fn assert(report: &Report) {
    if worker::link::is_worker() {
        return;
    }
    super::annotate(report);
    assert!(report.status() != Status::Failed, "\n{report}\n");
    for case in report.cases.iter().filter(|case| case.status == Status::Skipped) {
        let reason = case.reason.as_deref().unwrap_or_default();
        // libtest would print "ok" for a case that never ran.
        assert!(
            reason != settings::NEEDS_TF_ACC,
            "this case {reason}, or mark its test #[tfacc::live] to have it ignored"
        );
        say(&format!("note: case {} on {} was skipped: {reason}", case.name, case.engine));
    }
    say_remarks(report);
}

/// A plain test does not know when the run ends. So each remark is made by the first test that has it.
fn say_remarks(report: &Report) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let detail = if settings::verbose() { Detail::Verbose } else { Detail::Brief };
    let pages = report.render(Style::Plain, detail);
    if !pages.is_empty() {
        say(&pages);
    }
    if detail == Detail::Brief {
        for remark in digest::remarks(report, Style::Plain) {
            if lock(&SAID).insert(remark.topic) {
                say(&remark.text);
            }
        }
    }
}
