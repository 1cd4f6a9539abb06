//! The files with which a leaking code base adopts tfacc: a suite's allowances, and the baseline.

use crate::case::case_file;
use crate::report::{CaseReport, Failure, Leak, Phase, Report, Status};
use crate::settings::Settings;
use crate::settings::baseline::{Baseline, Cases, Counts, Coverage, Identity};

/// Reads the files that `settings` name. An error is a wrong call.
pub(super) fn load(settings: &mut Settings, cases: Cases) -> Result<(), String> {
    if let Some(file) = &settings.allowances_file {
        settings.allowances = case_file::read_allowances(file)?;
    }
    match &settings.baseline_file {
        Some(file) => {
            if settings.write_baseline {
                Baseline::create(file)?;
            }
            settings.baseline = Some(Baseline::read(file, cases)?);
        }
        None if settings.write_baseline => {
            return Err(
                "there is no baseline to write; name its file with --baseline or TFACC_BASELINE".into()
            );
        }
        None => {}
    }
    Ok(())
}

/// Writes one case into the baseline if that was asked for, or else says where the baseline has grown too kind.
pub(super) fn conclude_case(settings: &Settings, name: &str, reports: &mut [CaseReport]) {
    let Some(baseline) = &settings.baseline else { return };
    if !settings.write_baseline {
        for report in reports.iter_mut().filter(|report| coverage(report) == Coverage::Whole) {
            let found = counts(report);
            let is_gone =
                |(identity, known): (&Identity, &usize)| *known > 0 && !found.contains_key(identity);
            if baseline.known(name, &report.engine).iter().any(is_gone) {
                report.warnings.push("a leak in the baseline is gone; write the baseline again".into());
            }
        }
        return;
    }
    let runs: Vec<_> =
        reports.iter().map(|report| (&*report.engine, counts(report), coverage(report))).collect();
    if let Err(error) = baseline.record(name, &runs) {
        for report in reports {
            report.failures.push(Failure::new(Phase::Census, &error));
            report.status = Status::Failed;
        }
    }
}

/// The leaks that were held against the baseline.
fn counts(report: &CaseReport) -> Counts {
    let mut counts = Counts::new();
    for leak in report.all_leaks().filter(|leak| leak.baseline.is_some()) {
        let total = counts.entry(Identity::of(&leak.survivor)).or_default();
        *total = total.saturating_add(leak.survivor.count);
    }
    counts
}

fn coverage(report: &CaseReport) -> Coverage {
    let measured =
        report.steps.iter().filter(|step| step.status == Status::Passed && step.not_checked.is_empty());
    let is_whole = report.status == Status::Passed
        && measured.count() == report.step_count
        && report.teardown.not_checked.is_empty();
    if is_whole { Coverage::Whole } else { Coverage::Partial }
}

/// Warns of the suite's allowances that no case needed. A case that was cut short might have needed any.
pub(super) fn warn_of_stale_allowances(settings: &Settings, report: &mut Report) {
    if report.cases.is_empty() || report.cases.iter().any(|case| coverage(case) == Coverage::Partial) {
        return;
    }
    for allowance in &settings.allowances {
        let selects = |leak: &Leak| allowance.selector.matches(&leak.survivor);
        if !report.cases.iter().flat_map(CaseReport::all_leaks).any(selects) {
            report
                .warnings
                .push(format!("no case of this run needed an allowance of the suite\n{allowance}"));
        }
    }
}
