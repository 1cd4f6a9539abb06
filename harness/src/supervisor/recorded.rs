//! How a run differs when its case has a recording.

use crate::case::builder::Case;
use crate::recording::{Mode, Names, Session};
use crate::report::secrets::Secrets;
use crate::report::{CaseReport, Failure, Phase, Status, Teardown};
use crate::settings::Settings;
use crate::store::remains::Remains;
use crate::store::run_dir::{Record, RunDir};
use crate::support::text::{counted, listed};

pub(super) fn recording_mode(case: &Case, settings: &Settings) -> Option<Mode> {
    case.recording.as_ref().and(Mode::of(settings.http))
}

pub(crate) fn needs_tf_acc(case: &Case, settings: &Settings) -> bool {
    case.live && recording_mode(case, settings) != Some(Mode::Replay)
}

/// Starts the proxy, if there is to be one. A replay gives `record` the seed of the recording.
pub(super) fn start(case: &Case, mode: Option<Mode>, record: &mut Record) -> Result<Option<Session>, String> {
    let Some((file, mode)) = case.recording.as_ref().zip(mode) else { return Ok(None) };
    let names = Names { seed: record.seed, case: record.name.clone() };
    let mut session = Session::start(file, mode, names, &record.sockets)?;
    session.note_variables(case.all_providers().flat_map(|provider| provider.origin.env.clone()));
    if mode == Mode::Replay {
        record.seed = session.diversion().names.seed;
        // This process has built its case before it could know the seed, and so with other names than the worker's.
        record.launcher.recipe.fingerprint = None;
        record.launcher.recipe.second_opinion = None;
    }
    Ok(Some(session))
}

pub(super) fn end(session: Session, secrets: &Secrets, report: &mut CaseReport) {
    let findings = session.end_case(secrets, &report.clone().conclude());
    report.failures.extend(findings.failures);
    report.warnings.extend(findings.warnings);
}

/// For a replay that sent the proxy no request. Its objects cannot have come from the recording.
pub(crate) fn take_for_real(run: &RunDir, report: &mut CaseReport) -> Result<(), String> {
    let Remains { objects, unconfirmed } = Remains::on_disk(run);
    if !objects.is_empty() || !unconfirmed.is_empty() {
        report.warnings.push("a replay sent the proxy no request, so what it left is taken for real".into());
    }
    run.reclaim()
}

/// What a replay leaves is not real, so nobody is asked to destroy it.
pub(super) fn forget(Remains { objects, .. }: Remains, report: &mut CaseReport) {
    let steps_ended_early =
        report.reason.is_some() || report.steps.iter().any(|step| step.status == Status::Failed);
    let teardown = &mut report.teardown;
    if steps_ended_early && !objects.is_empty() {
        let what =
            format!("the teardown of {}, since a replay can only end as its recording did", listed(objects));
        *teardown = Teardown { not_checked: vec![what], ..Teardown::default() };
    } else if !objects.is_empty() {
        let summary = format!("the replay did not destroy {}", counted(objects.len(), "resource"));
        teardown.failures.insert(0, Failure::new(Phase::Destroy, summary).detail(objects.join("\n")));
        teardown.status = Status::Failed;
    }
}
