//! Destroys all that a case made, whatever became of its steps.

use std::sync::atomic::Ordering;

use tfacc_value::Json;

use super::case_run::{CaseRun, Ending, Purpose};
use crate::census::After;
use crate::driver::{Operation, stored_address};
use crate::report::findings::Findings;
use crate::report::progress::{Event, Stage};
use crate::report::{Failure, Phase, Status, Teardown};
use crate::store::journal::{self, Created};
use crate::testbed::clock::Limit;
use crate::testbed::wiring::attach_plugins;
use crate::testbed::{Halt, Testbed};

pub(super) fn run(case_run: &CaseRun, testbed: &mut Testbed) -> Ending {
    if testbed.clock.was_cut_short() {
        testbed.start_over();
    }
    testbed.clock.begin(Stage::Teardown, Limit::new("teardown's", case_run.settings.step_timeout));
    let any_step_began = !testbed.workspace.kept.is_empty();
    let mut ending = Ending::Finished;
    if any_step_began {
        if destroy_everything(case_run, testbed) == Err(Halt::Stuck) {
            ending = Ending::GaveUp;
        } else {
            check_after_destroy(case_run, testbed);
            testbed.take_census(After::Teardown);
        }
    } else if case_run.purpose == Purpose::Run {
        // No step has touched a state that the case was given, so its objects are not the case's to destroy.
        let _ = std::fs::remove_file(testbed.run.state());
    }

    let Findings { failures, warnings, diagnostics, leaks, not_checked, .. } = testbed.findings.take();
    if case_run.ran_every_step && not_checked.is_empty() {
        for warning in testbed.stale_allowances() {
            testbed.progress.tell(Event::Warned(warning));
        }
    }
    let status = match failures.is_empty() {
        _ if !any_step_began => Status::Skipped,
        true => Status::Passed,
        false => Status::Failed,
    };
    let teardown =
        Teardown { status, failures, warnings, diagnostics, leaks, not_checked, ..Teardown::default() };
    testbed.progress.tell(Event::TornDown(Box::new(teardown)));
    ending
}

/// One try at destroying what the state holds.
#[derive(Clone, Copy)]
struct Attempt {
    /// The number of a kept configuration.
    configuration: usize,
    refresh: bool,
}

fn attempts(testbed: &Testbed) -> Vec<Attempt> {
    // Try applied configurations first, the latest first. An unapplied one may name another account,
    // where a delete succeeds and leaves the real object behind.
    let kept = &testbed.workspace.kept;
    let mut order: Vec<_> = (0..kept.len()).rev().collect();
    order.sort_by_key(|number| !kept[*number].applied);
    let mut attempts = Vec::new();
    for configuration in order {
        // Refreshing first would hide a read that wrongly reports an object as gone.
        attempts.push(Attempt { configuration, refresh: false });
        attempts.push(Attempt { configuration, refresh: true });
    }
    attempts
}

fn destroy_everything(case_run: &CaseRun, testbed: &mut Testbed) -> Result<(), Halt> {
    let restored = testbed.workspace.restore_state();
    testbed.or_fail(restored)?;
    let is_recovering = case_run.purpose == Purpose::Recover;
    if is_recovering {
        testbed.load_state();
        if let Some(state) = testbed.document(testbed.state().json()) {
            testbed.progress.tell(Event::Found(state));
        }
        case_run.run_hooks(testbed)?;
    }
    testbed.calls().a_delete_failed.store(false, Ordering::Relaxed);

    // The failures of attempts, which matter only if no later one succeeds.
    let mut setbacks = Vec::new();
    for attempt in attempts(testbed) {
        // With a backend, the copy of the state may be behind.
        let may_be_behind = is_recovering && testbed.run.pulled_state().exists();
        if (testbed.run.remaining().is_empty() && !may_be_behind) || testbed.clock.was_cut_short() {
            break;
        }
        let noted = testbed.findings.failures.len();
        let outcome = destroy(testbed, attempt);
        if outcome == Err(Halt::Stuck) {
            return outcome;
        }
        if !testbed.clock.was_cut_short() {
            setbacks.extend(testbed.findings.failures.drain(noted..));
        }
        testbed.report_exits();
        if outcome.is_ok() && testbed.run.remaining().is_empty() {
            break;
        }
    }
    if !testbed.run.remaining().is_empty() {
        setbacks.dedup();
        testbed.findings.failures.extend(setbacks);
    } else if testbed.calls().a_delete_failed.load(Ordering::Relaxed) && !is_recovering {
        testbed.note(Failure::new(Phase::Destroy, "a delete failed, though a later attempt left nothing"));
    } else if testbed.findings.failures.is_empty() {
        testbed.findings.diagnostics.retain(|diagnostic| !diagnostic.is_error());
    }
    Ok(())
}

fn destroy(testbed: &mut Testbed, attempt: Attempt) -> Result<(), Halt> {
    testbed.clock.enter(Phase::Setup);
    let installed = testbed.workspace.install(attempt.configuration, None);
    testbed.or_fail(installed)?;
    // An operation that ends in order drops the journal, so what is only there must be dealt with first.
    let unadopted = adopt_unrecorded(testbed)?;
    testbed.keep_in_journal(unadopted);
    let others: Vec<_> =
        testbed.workspace.kept.iter().rev().flat_map(|kept| kept.providers.clone()).collect();
    attach_plugins(testbed, &others)?;
    testbed.perform(Phase::Destroy, Operation::Destroy { refresh: attempt.refresh, target: None })?;
    Ok(())
}

/// Adds to the state the objects whose creation no engine recorded. Returns those that it cannot add, because
/// there is no telling which provider configuration made them.
fn adopt_unrecorded(testbed: &mut Testbed) -> Result<Vec<Created>, Halt> {
    if !testbed.run.journal().exists() {
        return Ok(Vec::new());
    }
    let state = testbed.run.read_state();
    let mut state = testbed.or_fail(state)?;
    let mut unadopted = Vec::new();
    for created in journal::unrecorded(&testbed.run, &state) {
        let inspection = &testbed.workspace.inspection;
        let need = inspection.providers.get(&created.provider);
        let source = need.and_then(|need| need.sources.first()).cloned();
        let Some(source) = source.filter(|_| !inspection.has_aliases && !inspection.has_backend) else {
            unadopted.push(created);
            continue;
        };
        let provider = stored_address(&source, &testbed.identity()?);
        state = state.adding(as_resource(created, &provider));
        let written = state.write(&testbed.run.state());
        testbed.or_fail(written)?;
    }
    Ok(unadopted)
}

fn as_resource(created: Created, provider: &str) -> Json {
    let instance = Json::object([
        ("schema_version", created.schema_version.into()),
        ("attributes", created.attributes),
        ("private", created.private.into()),
    ]);
    Json::object([
        ("mode", "managed".into()),
        ("type", created.type_name.into()),
        ("name", format!("recovered_{}", fastrand::u32(..)).into()),
        ("provider", format!("provider[\"{provider}\"]").into()),
        ("instances", [instance].into_iter().collect()),
    ])
}

fn check_after_destroy(case_run: &CaseRun, testbed: &mut Testbed) {
    if case_run.purpose == Purpose::Recover {
        return;
    }
    let holds_nothing = testbed.state().addresses().next().is_none();
    let before = match &case_run.destroyed {
        Some(destroyed) if holds_nothing => destroyed.clone(),
        _ => testbed.state().clone(),
    };
    for check in &case_run.case.after_destroy {
        testbed.clock.enter(Phase::Check);
        let _ = testbed.hook("a check after destroy", &check.site, || (check.item)(&before));
    }
}
