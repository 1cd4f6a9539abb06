//! The parts of a report that others wrote, which may hold a secret or be of any length.

use super::{CaseReport, DiagnosticReport, Failure, Leak};

/// In bytes.
const LONGEST_MESSAGE: usize = 32 << 10;
const LONGEST_LOG_LINE: usize = 2 << 10;

/// All but the log.
pub(super) fn of(case: &mut CaseReport) -> Vec<&mut String> {
    let mut texts = Vec::new();
    texts.extend(&mut case.reason);
    texts.extend(&mut case.warnings);
    texts.extend(case.failures.iter_mut().flat_map(of_failure));
    for step in &mut case.steps {
        texts.extend(&mut step.reason);
        texts.extend(&mut step.warnings);
        texts.extend(&mut step.notes);
        texts.extend(step.failures.iter_mut().flat_map(of_failure));
        texts.extend(step.diagnostics.iter_mut().flat_map(of_diagnostic));
        texts.extend(step.leaks.iter_mut().flat_map(of_leak));
        texts.extend(&mut step.not_checked);
    }
    let teardown = &mut case.teardown;
    texts.extend(&mut teardown.remaining);
    texts.extend(&mut teardown.unconfirmed);
    texts.extend(&mut teardown.warnings);
    texts.extend(teardown.failures.iter_mut().flat_map(of_failure));
    texts.extend(teardown.diagnostics.iter_mut().flat_map(of_diagnostic));
    texts.extend(teardown.leaks.iter_mut().flat_map(of_leak));
    texts.extend(&mut teardown.not_checked);
    texts
}

fn of_failure(failure: &mut Failure) -> [&mut String; 2] {
    [&mut failure.summary, &mut failure.detail]
}

fn of_diagnostic(diagnostic: &mut DiagnosticReport) -> Vec<&mut String> {
    let mut texts = vec![&mut diagnostic.summary, &mut diagnostic.detail];
    texts.extend(&mut diagnostic.source);
    // These may have a key in them.
    texts.extend(
        diagnostic.attribute.iter_mut().chain(&mut diagnostic.address).filter(|path| path.contains('[')),
    );
    texts
}

fn of_leak(leak: &mut Leak) -> [&mut String; 3] {
    [&mut leak.survivor.name, &mut leak.survivor.details, &mut leak.why]
}

/// Cuts each message that is too long to read. Strike secrets out first, since half of one is not recognised.
pub(crate) fn shorten(case: &mut CaseReport) {
    for text in of(case) {
        cut(text, LONGEST_MESSAGE);
    }
    let mut log = String::new();
    for mut line in case.log.lines().map(str::to_owned) {
        cut(&mut line, LONGEST_LOG_LINE);
        log.extend([&line, "\n"]);
    }
    case.log = log;
}

fn cut(text: &mut String, longest: usize) {
    let end = text.floor_char_boundary(longest);
    if end < text.len() {
        let note = format!(" [cut short: {} more bytes]", text.len() - end);
        text.replace_range(end.., &note);
    }
}
