//! Starts and stops a case's fixtures, and keeps the variables that they and hooks set.

use std::collections::BTreeSet;

use super::case_run::CaseRun;
use crate::case::builder::Case;
use crate::case::config::Variables;
use crate::case::fixture;
use crate::report::{Failure, Phase};
use crate::support::text::listed;
use crate::support::{guarded, hook_runtime};
use crate::testbed::{Halt, Testbed};

/// The variables that fixtures and hooks have set.
#[derive(Default)]
pub(super) struct LateVariables {
    pub values: Variables,
    /// Those of hooks that no configuration has declared since.
    unused: BTreeSet<String>,
}

impl LateVariables {
    /// Takes up what hooks have set since this was last asked, and returns that.
    pub fn take_from_hooks(&mut self) -> Variables {
        let set = fixture::take_variables();
        self.unused.extend(set.keys().cloned());
        self.values.extend(set.clone());
        set
    }

    /// A fixture may serve many cases, so its variables need not all be used.
    pub fn take_from_fixtures(&mut self) {
        self.values.extend(fixture::take_variables());
    }

    /// Notes the variables that the configuration in the working directory declares.
    pub fn note_declared(&mut self, testbed: &Testbed) {
        self.unused.retain(|name| !testbed.workspace.inspection.variables.contains_key(name));
    }

    /// A misspelt name would leave a step with the variable's default, and it might pass.
    pub fn failure_for_unused(&mut self) -> Option<Failure> {
        self.take_from_hooks();
        if self.unused.is_empty() {
            return None;
        }
        let names = listed(self.unused.iter().map(|name| format!("{name:?}")));
        let failure = Failure::new(Phase::Check, "a hook set a variable that no step went on to declare");
        Some(failure.detail(format!("it set {names}")))
    }
}

pub(super) fn start(case: &Case, testbed: &mut Testbed) -> Result<(), Halt> {
    fixture::accept_variables();
    for fixture in &case.fixtures {
        testbed.hook("the start of a fixture", fixture.site(), || fixture.start())?;
    }
    Ok(())
}

/// Drops the fixtures, the last first.
pub(super) fn stop(case_run: &CaseRun, testbed: &mut Testbed) {
    for fixture in case_run.case.fixtures.iter().rev() {
        let stopped = guarded(|| {
            fixture.stop();
            Ok(())
        });
        // A mock may verify its calls as it is dropped, and after a failure some are bound to be missing.
        if let Err(panic) = stopped
            && case_run.ran_every_step
        {
            let failure = Failure::new(Phase::Check, "a fixture failed as it was dropped");
            testbed.note(failure.detail(panic).at(fixture.site()));
        }
    }
    report_panics(testbed);
}

pub(super) fn report_panics(testbed: &mut Testbed) {
    for panic in hook_runtime::take_panics() {
        testbed.note(Failure::new(Phase::Check, "a task of a fixture or a hook panicked").detail(panic));
    }
}
