//! Turns the report of a trial into that of its scenario.

use super::example::{Example, Unfit};
use super::scenario::Planned;
use crate::report::{CaseReport, Failure, Phase, Scenario, Status};

pub(super) fn of_unfit(name: &str, engine: &str, unfit: Unfit) -> CaseReport {
    let mut report = CaseReport { engine: engine.into(), ..CaseReport::default() };
    match unfit {
        Unfit::Skipped(why) => report.reason = Some(why),
        Unfit::Broken(why) => {
            report.failures.push(Failure::new(Phase::Setup, "the example cannot be explored").detail(why));
        }
    }
    as_example(report.conclude(), name)
}

pub(crate) fn as_example(report: CaseReport, name: &str) -> CaseReport {
    let scenario = Some(Scenario { example: name.into(), ..Scenario::default() });
    placed(CaseReport { name: name.into(), scenario, ..report }, name)
}

/// `report` under the name of its scenario.
pub(super) fn titled(report: CaseReport, example: &Example, planned: &Planned, engine: &str) -> CaseReport {
    let scenario = Scenario {
        example: example.name.clone(),
        check: Some(planned.check),
        resource: planned.subject(),
        attribute: planned.attribute(),
        ..Scenario::default()
    };
    let subject: Vec<_> = scenario.resource.iter().chain(&scenario.attribute).map(String::as_str).collect();
    let name = format!("{}: {} {}", example.name, planned.check, subject.join(".")).trim_end().into();
    let engine = engine.into();
    placed(
        CaseReport { name, engine, scenario: Some(scenario), rerun: String::new(), ..report },
        &example.name,
    )
}

/// A trial's directory is gone by the time that its report is read.
fn placed(mut report: CaseReport, example: &str) -> CaseReport {
    report.site = example.into();
    for step in &mut report.steps {
        step.site = example.into();
    }
    report
}

/// The report of a trial whose failures have been judged to be no fault of the provider's.
pub(super) fn excused(mut report: CaseReport) -> CaseReport {
    if !report.teardown.remaining.is_empty() || !report.teardown.unconfirmed.is_empty() {
        return report;
    }
    report.failures.clear();
    for step in report.steps.iter_mut().filter(|step| step.status == Status::Failed) {
        step.reason = step.failures.drain(..).next().map(|failure| failure.summary);
        step.status = Status::Skipped;
    }
    if report.teardown.status == Status::Failed {
        let setbacks = report.teardown.failures.drain(..).filter(|failure| failure.about.is_none());
        report.teardown.warnings.extend(setbacks.map(|failure| failure.summary));
        report.teardown.status = Status::Passed;
    }
    CaseReport { status: Status::Passed, reason: None, log: String::new(), ..report }
}

pub(super) fn skipped(report: CaseReport, why: String) -> CaseReport {
    if report.status == Status::Failed {
        return report;
    }
    CaseReport { status: Status::Skipped, reason: Some(why), ..report }
}
