//! The steps that plan, apply, refresh and destroy.

use std::collections::HashSet;

use super::step::Running;
use crate::case::Hook;
use crate::check::{Subject, Test};
use crate::driver::{Mode, Operation, Wanted};
use crate::report::{Failure, Phase};
use crate::store::state_file::Stored;
use crate::testbed::Halt;
use crate::view::action::Action;
use crate::view::address;
use crate::view::diff::describe_plan;
use crate::view::plan::Plan;

pub(crate) fn planning(mode: Mode) -> Operation<'static> {
    Operation::Plan { mode, refresh: true, json: Wanted::Always }
}

impl Running<'_, '_> {
    /// Makes the step's own plan, and checks it. A failed check halts, so that nothing is applied.
    pub fn make_plan(&mut self, mode: Mode) -> Result<Plan, Halt> {
        let json = self.session.perform(Phase::Plan, planning(mode))?;
        let plan = self.adopt_plan(json.unwrap_or_default());
        if self.check(Subject::Plan, plan.values(), Some(&plan)) { Ok(plan) } else { Err(Halt::Failed) }
    }

    pub fn adopt_plan(&mut self, json: tfacc_value::Json) -> Plan {
        let plan = self.session.plan_from(json);
        self.report.plan = self.session.document(plan.json());
        plan
    }

    /// Runs an operation on the case's own state.
    pub fn change(&mut self, phase: Phase, operation: Operation) -> Result<(), Halt> {
        let marked = self.session.workspace.mark_applied();
        self.session.or_fail(marked)?;
        let outcome = self.session.perform(phase, operation);
        self.session.reread_state(outcome)
    }

    /// Teardown destroys what the state holds, so whatever leaves the state in another way is worth a word.
    fn warn_of_untracked(&mut self, plan: &Plan) {
        self.warn_of_losing("a refresh reports as gone", plan.found_gone());
        self.warn_of_losing("the plan forgets", plan.forgotten());
    }

    fn warn_of_losing(&mut self, how: &str, addresses: Vec<&str>) {
        if !addresses.is_empty() {
            self.session.notes.warnings.push(format!(
                "teardown will not destroy what {how}\n{}",
                crate::support::text::listed(addresses)
            ));
        }
    }

    pub fn apply(&mut self) -> Result<(), Halt> {
        let plan = self.make_plan(Mode::Normal)?;
        self.warn_of_untracked(&plan);
        drop(plan);
        self.apply_and_replan()
    }

    fn apply_and_replan(&mut self) -> Result<(), Halt> {
        self.change(Phase::Apply, Operation::Apply)?;
        self.check_state();
        let expects_change = self.expects_change(Subject::Replan { refreshed: true });
        for refreshed in [false, true] {
            let subject = Subject::Replan { refreshed };
            let json =
                if self.checks_on(subject).next().is_some() { Wanted::Always } else { Wanted::UnlessEmpty };
            let json = self
                .session
                .perform(Phase::Replan, Operation::Plan { mode: Mode::Normal, refresh: refreshed, json })?;
            let plan = json.map(|json| self.session.plan_from(json));
            if let Some(plan) = &plan {
                self.check(subject, plan.values(), Some(plan));
            }
            let name = if refreshed { "the plan after apply and refresh" } else { "the plan after apply" };
            // Drift shows only with refresh, so only the last plan can be required to have changes.
            if (refreshed || !expects_change)
                && !self.check_emptiness(Phase::Replan, name, plan.as_ref(), expects_change)
            {
                return Err(Halt::Failed);
            }
        }
        Ok(())
    }

    pub fn expects_change(&self, subject: Subject) -> bool {
        self.spec.non_empty_plan || self.checks_on(subject).any(Test::expects_change)
    }

    /// No plan stands for an empty one.
    fn check_emptiness(
        &mut self,
        phase: Phase,
        name: &str,
        plan: Option<&Plan>,
        expects_change: bool,
    ) -> bool {
        let failure = match plan.filter(|plan| !plan.is_empty()) {
            Some(plan) if !expects_change && (phase != Phase::Replan || !plan.is_settled()) => {
                Failure::new(phase, format!("{name} is not empty")).detail(describe_plan(plan, self.show))
            }
            None if expects_change => {
                Failure::new(phase, format!("{name} is empty, but the step expects changes"))
            }
            _ => return true,
        };
        self.session.note(failure);
        false
    }

    /// Makes a plan that will not be applied, and so need not pass its checks before others run.
    fn look_ahead(&mut self) -> Result<Plan, Halt> {
        let json = self.session.perform(Phase::Plan, planning(Mode::Normal))?;
        let plan = self.adopt_plan(json.unwrap_or_default());
        self.check(Subject::Plan, plan.values(), Some(&plan));
        if !self.spec.expects_error() {
            self.check_emptiness(Phase::Plan, "the plan", Some(&plan), self.expects_change(Subject::Plan));
        }
        Ok(plan)
    }

    pub fn plan_only(&mut self) -> Result<(), Halt> {
        let plan = self.look_ahead()?;
        self.check(Subject::Result, plan.values(), Some(&plan));
        Ok(())
    }

    pub fn refresh(&mut self) -> Result<(), Halt> {
        let before = self.session.state.clone();
        self.change(Phase::Refresh, Operation::Refresh)?;
        let after = self.session.state.clone();
        let kept: HashSet<_> = after.addresses().collect();
        self.warn_of_losing(
            "a refresh reports as gone",
            before.addresses().filter(|address| !kept.contains(address)).collect(),
        );
        self.check_state();
        self.look_ahead().map(drop)
    }

    pub fn destroy(&mut self) -> Result<(), Halt> {
        let plan = self.make_plan(Mode::Destroy)?;
        self.warn_of_untracked(&plan);
        self.session.destroyed.push(self.session.state.clone());
        self.change(Phase::Destroy, Operation::Apply)?;
        let remaining = self.session.run.remaining();
        if !remaining.is_empty() {
            self.session.fail(format!("the state is not empty after destroy\n{}", remaining.join("\n")));
        }
        self.check_state();
        Ok(())
    }

    pub fn disappears(&mut self, text: &str, by: Option<&Hook>) -> Result<(), Halt> {
        let state = self.session.state.clone();
        let path =
            self.session.or_fail(address::parse(text).and_then(|path| state.at(&path).map(|_| path)))?;
        match by {
            Some(hook) => self.session.hook("the `by` hook", &hook.site, || (hook.item)(&state))?,
            None => self.delete_unseen(text)?,
        }
        let plan = self.make_plan(Mode::Normal)?;
        let action = self.session.or_fail(plan.change(&path))?.action;
        if action != Action::Create {
            let summary = format!("{text} was deleted, but its plan is {action}, not create");
            return Err(self.session.note(
                Failure::new(Phase::Plan, summary)
                    .detail("the provider's read must report an object that is gone"),
            ));
        }
        self.apply_and_replan()
    }

    /// Has the provider delete one object, over a scratch state that holds nothing which depends on it.
    fn delete_unseen(&mut self, text: &str) -> Result<(), Halt> {
        let (stored, path) = (self.session.run.read_state(), address::parse(text).unwrap_or_default());
        let stored = self.session.or_fail(stored)?;
        let is_target = |object: &Stored| address::same(&object.address(), &path);
        let Some(target) = stored.objects().find(|object| is_target(object) && object.is_managed()) else {
            return Err(self.session.fail(format!("{text} is not a managed resource instance")));
        };
        let needed: Vec<_> =
            target.instance["dependencies"].items().iter().filter_map(|name| name.as_str()).collect();
        let scratch = stored.retaining(|object| {
            is_target(&object) || needed.contains(&&*address::without_keys(&object.address()))
        });
        let held = self.session.workspace.hold_state(&scratch);
        self.session.or_fail(held)?;
        let noted = self.session.notes.diagnostics.len();
        let deleted =
            self.session.perform(Phase::Setup, Operation::Destroy { refresh: false, target: Some(text) });
        let restored = self.session.workspace.restore_state();
        match deleted {
            // Its warnings are about our use of a target.
            Ok(_) => self.session.notes.diagnostics.truncate(noted),
            Err(Halt::Errors(_)) => {
                return Err(self.session.fail(format!("the provider could not delete {text}")));
            }
            Err(halt) => return Err(halt),
        }
        self.session.or_fail(restored)
    }
}
