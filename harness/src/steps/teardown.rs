//! The end of a case, whatever became of its steps: destroying, checking and the last census.

use super::case_run::{CaseRun, Ending, Left, Purpose};
use super::{destroyed, destruction, fixtures, logged_secrets, revival};
use crate::census::After;
use crate::report::findings::Findings;
use crate::report::progress::{Event, Stage};
use crate::report::{Phase, Status, Teardown};
use crate::testbed::clock::Limit;
use crate::testbed::{Halt, Testbed};
use crate::view::state::State;

pub(super) fn run(case_run: &CaseRun, testbed: &mut Testbed) -> Ending {
    if testbed.clock.was_cut_short() {
        testbed.start_over();
    }
    testbed.clock.begin(Stage::Teardown, Limit::new("teardown's", case_run.settings.step_timeout));
    let any_step_began =
        !testbed.workspace.kept.is_empty() || !testbed.calls().inventory().existing().is_empty();
    let mut ending = Ending::Finished;
    if any_step_began {
        if destroy_everything(case_run, testbed) == Err(Halt::Stuck) {
            ending = Ending::GaveUp;
        } else {
            check_after_destroy(case_run, testbed);
            testbed.take_census(After::Teardown);
            if case_run.purpose == Purpose::Run && case_run.case.deny_logged_secrets {
                logged_secrets::check(testbed, &case_run.said);
            }
        }
    } else if case_run.purpose == Purpose::Run {
        // No step has touched a state that the case was given, so its objects are not the case's to destroy.
        let _ = std::fs::remove_file(testbed.run.state_in(&case_run.case.workspace));
    }
    testbed.dismiss_spares();
    // The worker that takes over may need what a fixture keeps outside this process.
    if matches!(ending, Ending::Finished) {
        fixtures::stop(case_run, testbed);
    }

    let Findings { failures, warnings, diagnostics, leaks, not_checked, .. } = testbed.findings.take();
    if case_run.ran_every_step && not_checked.is_empty() {
        for warning in testbed.stale_allowances() {
            testbed.progress.tell(Event::Warned(warning));
        }
    }
    if case_run.ran_every_step && failures.is_empty() {
        for answer in testbed.calls().shared_answers.take_offered() {
            testbed.progress.tell(Event::Answered(answer));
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

fn destroy_everything(case_run: &CaseRun, testbed: &mut Testbed) -> Result<(), Halt> {
    testbed.allow_deferral = false;
    let _ = testbed.workspace.set_query(None);
    let restored = testbed.workspace.restore_state();
    testbed.or_fail(restored)?;
    if case_run.purpose == Purpose::Recover {
        testbed.load_state();
        if let Some(state) = testbed.document(testbed.state().json()) {
            testbed.progress.tell(Event::Found(state));
        }
        let variables = case_run.run_hooks(testbed)?;
        revival::revive(testbed, &variables.values);
    }
    destruction::run(testbed, case_run.purpose)?;
    if case_run.purpose == Purpose::Run && case_run.case.destroyed && !testbed.clock.was_cut_short() {
        destroyed::check(testbed, case_run.grace())?;
    }
    Ok(())
}

fn check_after_destroy(case_run: &CaseRun, testbed: &mut Testbed) {
    if case_run.purpose == Purpose::Recover {
        return;
    }
    let current = Left { state: testbed.state().clone(), destroyed: case_run.destroyed.clone() };
    // A workspace that a case only passed through has nothing to check.
    let used = case_run.left.values().filter(|left| left.destroyed.is_some() || !holds_nothing(&left.state));
    for Left { state, destroyed } in [&current].into_iter().chain(used) {
        let before = destroyed.as_ref().filter(|_| holds_nothing(state)).unwrap_or(state);
        for check in &case_run.case.after_destroy {
            testbed.clock.enter(Phase::Check);
            let _ = testbed.hook("a check after destroy", &check.site, || (check.item)(before));
        }
    }
}

fn holds_nothing(state: &State) -> bool {
    state.addresses().next().is_none()
}
