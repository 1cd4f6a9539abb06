//! A step under way, and what every kind of step does with it: plan, change the state, and run checks.

use std::collections::BTreeMap;

use tfacc_value::{Json, Value};

use super::case_run::CaseRun;
use crate::case::step::StepSpec;
use crate::check::{CheckContext, Subject, Test};
use crate::driver::{Mode, Operation, Wanted};
use crate::report::{Phase, StepReport};
use crate::testbed::{Halt, Testbed};
use crate::view::plan::Plan;
use crate::view::state::State;

pub(super) struct Running<'s, 'c> {
    pub case_run: &'s mut CaseRun<'c>,
    pub testbed: &'s mut Testbed,
    pub spec: &'c StepSpec,
    /// Its place among the case's steps.
    pub index: usize,
    pub report: StepReport,
    pub variables: BTreeMap<String, Value>,
    /// For each check, whether it has run.
    pub ran: Vec<bool>,
}

pub(super) fn planning(mode: Mode) -> Operation<'static> {
    Operation::Plan { mode, refresh: true, json: Wanted::Always }
}

impl Running<'_, '_> {
    /// Makes the step's own plan, and checks it. A failed check halts, so that nothing is applied.
    pub fn make_plan(&mut self, mode: Mode) -> Result<Plan, Halt> {
        let json = self.testbed.perform(Phase::Plan, planning(mode))?;
        let plan = self.adopt_plan(json);
        self.check_plan(Subject::Plan, &plan).or_halt()?;
        Ok(plan)
    }

    /// Makes `json` the plan that the report shows.
    pub fn adopt_plan(&mut self, json: Option<Json>) -> Plan {
        let plan = self.testbed.plan_from(json.unwrap_or_default());
        self.report.plan = self.testbed.document(plan.json());
        plan
    }

    /// Notes that the configuration is about to change the state, so that teardown tries it first.
    pub fn mark_applied(&mut self) -> Result<(), Halt> {
        let marked = self.testbed.workspace.mark_applied();
        self.testbed.or_fail(marked)
    }

    /// Runs an operation on the case's own state.
    pub fn change(&mut self, phase: Phase, operation: Operation) -> Result<(), Halt> {
        self.mark_applied()?;
        let outcome = self.testbed.perform(phase, operation);
        self.testbed.reread_state(outcome)?;
        Ok(())
    }

    /// Runs `work` with `scratch` in the place of the case's state.
    pub fn with_scratch_state<T>(
        &mut self,
        scratch: &crate::store::state_file::StateFile,
        work: impl FnOnce(&mut Self) -> Result<T, Halt>,
    ) -> Result<T, Halt> {
        let held = self.testbed.workspace.hold_state(scratch);
        let outcome = self.testbed.or_fail(held).and_then(|()| work(self));
        let restored = self.testbed.workspace.restore_state();
        self.testbed.or_fail(restored)?;
        outcome
    }

    pub fn checks_on(&self, subject: Subject) -> impl Iterator<Item = &Test> {
        let checks = self.spec.checks.iter().map(|check| &check.item);
        checks.filter(move |check| check.subject == subject).map(|check| &check.test)
    }

    pub fn expects_change(&self, subject: Subject) -> bool {
        self.spec.non_empty_plan || self.checks_on(subject).any(Test::expects_change)
    }

    pub fn check_state(&mut self) -> Checked {
        let state = self.testbed.result();
        self.check(Subject::Result, &state, None)
    }

    pub fn check_plan(&mut self, subject: Subject, plan: &Plan) -> Checked {
        self.check(subject, plan.values(), Some(plan))
    }

    /// Runs every check on `subject`.
    pub fn check(&mut self, subject: Subject, now: &State, plan: Option<&Plan>) -> Checked {
        let secrets = self.testbed.secrets.clone();
        let context = CheckContext {
            show: self.testbed.show,
            now,
            plan,
            history: &self.case_run.history,
            secrets: &secrets,
            variables: &self.variables,
        };
        let mut checked = Checked::Passed;
        for (check, ran) in self.spec.checks.iter().zip(&mut self.ran) {
            if check.item.subject != subject {
                continue;
            }
            *ran = true;
            if self.testbed.clock.phase() != Phase::Check {
                self.testbed.clock.enter(Phase::Check);
            }
            let test = &check.item.test;
            let outcome = if test.is_users_code() {
                self.testbed.as_users_code(|| test.run(&context))
            } else {
                test.run(&context)
            };
            if let Err(failure) = outcome {
                self.testbed.note(failure.at(&check.site));
                checked = Checked::Failed;
            }
        }
        checked
    }
}

/// How some checks went. Their failures are among the findings either way, so a caller may go on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Checked {
    Passed,
    Failed,
}

impl Checked {
    pub fn or_halt(self) -> Result<(), Halt> {
        match self {
            Self::Passed => Ok(()),
            Self::Failed => Err(Halt::Failed),
        }
    }
}
