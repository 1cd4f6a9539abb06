//! One run of a case: its start, its steps in order, and its teardown.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::fixtures::{self, LateVariables};
use super::{revival, step, teardown};
use crate::case::builder::Case;
use crate::case::config::{Config, Variables};
use crate::case::gate::Barred;
use crate::case::workspace_name::WorkspaceName;
use crate::check::{History, PastStep};
use crate::report::progress::{Event, Stage};
use crate::report::{DiagnosticReport, Status};
use crate::settings::Settings;
use crate::store::inventory::Entry;
use crate::store::state_file::StateFile;
use crate::testbed::clock::Limit;
use crate::testbed::{Halt, Testbed};
use crate::view::state::State;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Run,
    /// Only tear down, after a run that did not.
    Recover,
}

pub(crate) enum Ending {
    Finished,
    /// A call will not return, so another process must tear down.
    GaveUp,
}

/// A case, and what its steps leave for those that follow.
pub(crate) struct CaseRun<'a> {
    pub(super) case: &'a Case,
    pub(super) settings: &'a Settings,
    pub(super) purpose: Purpose,
    /// The state as it was before the latest destroy step.
    pub(super) destroyed: Option<State>,
    /// Of the workspaces that are not the current one.
    pub(super) left: BTreeMap<WorkspaceName, Left>,
    /// That of the latest step which expected no error, for steps that have none.
    pub(super) inherited: Option<(Config, Variables)>,
    pub(super) late_variables: LateVariables,
    pub(super) history: History,
    pub(super) ran_every_step: bool,
    /// The diagnostics of all its steps.
    pub(super) said: Vec<DiagnosticReport>,
}

/// A workspace as the case left it.
pub(super) struct Left {
    pub state: State,
    pub destroyed: Option<State>,
}

impl<'a> CaseRun<'a> {
    pub fn new(case: &'a Case, settings: &'a Settings, purpose: Purpose) -> Self {
        Self {
            case,
            settings,
            purpose,
            destroyed: None,
            left: BTreeMap::new(),
            inherited: None,
            late_variables: LateVariables::default(),
            history: History::default(),
            ran_every_step: false,
            said: Vec::new(),
        }
    }

    pub fn run(mut self, testbed: &mut Testbed) -> Ending {
        if self.purpose == Purpose::Run {
            let started = self.start(testbed);
            for failure in testbed.findings.take().failures {
                testbed.progress.tell(Event::Failed(failure));
            }
            let outcome = started.and_then(|()| self.run_steps(testbed));
            if self.settings.coverage {
                testbed.progress.tell(Event::Covered(testbed.calls().coverage.take()));
            }
            match outcome {
                Ok(()) => self.ran_every_step = true,
                Err(Halt::Stuck) => return Ending::GaveUp,
                Err(Halt::Skipped(reason)) => testbed.progress.tell(Event::Skipped(reason)),
                Err(Halt::Failed | Halt::Errors(_)) => {}
            }
        }
        teardown::run(&self, testbed)
    }

    /// All that comes before the first step.
    fn start(&mut self, testbed: &mut Testbed) -> Result<(), Halt> {
        if self.case.has_gates() {
            match self.case.gates.bar(&testbed.identity()?) {
                Some(Barred::Skip(reason)) => return Err(Halt::Skipped(reason)),
                Some(Barred::Fail(reason)) => return Err(testbed.fail(format!("the case {reason}"))),
                None => {}
            }
        }
        if self.settings.coverage {
            testbed.calls().coverage.begin();
        }
        if self.case.deny_logged_secrets {
            testbed.logs.record();
            testbed.calls().exposure.watch();
        }
        self.late_variables = self.run_hooks(testbed)?;
        revival::record(testbed, &self.late_variables.values)?;
        let selected = testbed.workspace.select(&self.case.workspace);
        testbed.or_fail(selected)?;
        testbed.calls().inventory().note(Entry::Began);
        if let Some(file) = &self.case.initial_state {
            testbed.calls().inventory().note_adoption();
            let copied = copy_state(file, &testbed.run.state());
            let state = testbed.or_fail(copied)?;
            testbed.set_state(state.shown());
        }
        Ok(())
    }

    pub(super) fn grace(&self) -> Duration {
        self.case.grace.unwrap_or(self.settings.grace)
    }

    /// From now on, the state and what came before the step are those of `workspace`.
    pub(super) fn select_workspace(
        &mut self,
        testbed: &mut Testbed,
        workspace: &WorkspaceName,
    ) -> Result<(), Halt> {
        let current = testbed.run.current_workspace();
        if current == *workspace {
            return Ok(());
        }
        let selected = testbed.workspace.select(workspace);
        testbed.or_fail(selected)?;
        let next =
            self.left.remove(workspace).unwrap_or(Left { state: testbed.empty_state(), destroyed: None });
        self.history.previous = next.state.clone();
        let destroyed = std::mem::replace(&mut self.destroyed, next.destroyed);
        self.left.insert(current, Left { state: testbed.swap_state(next.state), destroyed });
        Ok(())
    }

    /// Starts the fixtures and runs the case's `before` hooks. Returns the variables that they set.
    pub(super) fn run_hooks(&self, testbed: &mut Testbed) -> Result<LateVariables, Halt> {
        let mut variables = LateVariables::default();
        fixtures::start(self.case, testbed)?;
        variables.take_from_fixtures();
        for hook in &self.case.before {
            testbed.hook("a `before` hook", &hook.site, || (hook.item)(&()))?;
        }
        variables.take_from_hooks();
        Ok(variables)
    }

    /// Takes up the variables that hooks have set since this was last asked, and returns them.
    pub(super) fn take_variables_from_hooks(&mut self) -> Variables {
        let set = self.late_variables.take_from_hooks();
        if let Some((_, inherited)) = &mut self.inherited {
            inherited.extend(set.clone());
        }
        set
    }

    fn run_steps(&mut self, testbed: &mut Testbed) -> Result<(), Halt> {
        let mut case_limit =
            Limit::new("the case's", self.case.timeout.unwrap_or(self.settings.case_timeout));
        for (index, spec) in self.case.steps.iter().enumerate() {
            let step_limit = Limit::new("the step's", spec.timeout.unwrap_or(self.settings.step_timeout));
            testbed.clock.begin(Stage::Step(index), step_limit.earlier(case_limit.clone()));
            self.history.previous = testbed.state().clone();
            let (report, outcome) = step::run(self, testbed, spec, index);
            if report.status == Status::Passed {
                self.history.steps.push(PastStep {
                    number: index + 1,
                    name: report.name.clone(),
                    state: testbed.state().clone(),
                });
            }
            self.said.extend(report.diagnostics.iter().cloned());
            testbed.progress.tell(Event::Step(Box::new(report)));
            outcome?;
            case_limit.extend(testbed.clock.excused());
        }
        // A step that was skipped may be the one that declares it.
        if self.history.steps.len() == self.case.steps.len()
            && let Some(failure) = self.late_variables.failure_for_unused()
        {
            testbed.progress.tell(Event::Failed(failure));
        }
        Ok(())
    }
}

fn copy_state(from: &Path, to: &Path) -> Result<StateFile, String> {
    // To `StateFile`, a file that is missing is an empty state.
    from.metadata().map_err(|error| format!("cannot read the state {}: {error}", from.display()))?;
    let state = StateFile::read(from)?;
    state.write(to)?;
    Ok(state)
}
