//! A step, and the methods that every kind of step has.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tfacc_value::Severity;

use super::config::{Config, Variables, to_json};
use super::expected::Expected;
use super::gate::{Gates, Rule};
use super::import::ImportSpec;
use super::provider::Provider;
use super::step_kinds::{DisappearsSpec, InterruptSpec};
use super::workspace_name::WorkspaceName;
use super::{Hook, Sited, caller};
use crate::check::matcher::Matcher;
use crate::check::snapshot::Snapshot;
use crate::check::{Check, Subject, Test};
use crate::report::StepReport;
use crate::support::hook_runtime::block_on;
use crate::support::{Callback, Result};
use crate::view::action::Action;
use crate::view::deferral::Deferral;
use crate::view::plan::Plan;
use crate::view::state::State;

/// One step of a [`Case`](crate::Case). `K`, from [`kind`](crate::kind), decides which options it has.
///
/// Checks see the step's *result*: the state after it, the planned values of a [`plan`](crate::plan) step, or
/// the imported state of an [`import`](crate::import). Every check runs, and all that fail are shown. A check
/// that cannot run fails.
#[must_use = "a step does nothing until it is added to a case"]
pub struct Step<K> {
    pub(crate) spec: StepSpec,
    kind: PhantomData<K>,
}

#[derive(Clone)]
pub(crate) enum Task {
    Apply,
    Plan,
    Refresh,
    Destroy,
    Import(ImportSpec),
    Interrupt(InterruptSpec),
    Disappears(DisappearsSpec),
    Growth {
        rounds: usize,
        max_bytes_per_round: Option<u64>,
    },
    /// The address of an action.
    Invoke(String),
    /// The text of a query file.
    Query(String),
}

impl Task {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Plan => "plan",
            Self::Refresh => "refresh",
            Self::Destroy => "destroy",
            Self::Import(_) => "import",
            Self::Interrupt(_) => "interrupt",
            Self::Disappears(_) => "disappears",
            Self::Growth { .. } => "growth",
            Self::Invoke(_) => "invoke",
            Self::Query(_) => "query",
        }
    }
}

#[derive(Clone)]
pub(crate) struct StepSpec {
    pub site: String,
    pub task: Task,
    pub name: Option<String>,
    pub config: Option<Config>,
    pub variables: Variables,
    pub providers: Vec<Provider>,
    pub workspace: Option<WorkspaceName>,
    pub allow_deferral: bool,
    pub taints: Vec<String>,
    pub before: Vec<Hook>,
    pub after: Vec<Hook>,
    pub skip_if: Vec<Sited<Callback<State, bool>>>,
    pub skip: Option<String>,
    pub gates: Gates,
    pub checks: Vec<Sited<Check>>,
    pub expected: Vec<(Severity, Expected)>,
    pub deny_warnings: bool,
    pub non_empty_plan: bool,
    pub timeout: Option<Duration>,
    pub faults: Vec<Sited<String>>,
}

impl StepSpec {
    pub fn new(site: String, task: Task, config: Option<Config>) -> Self {
        Self {
            site,
            task,
            config,
            name: None,
            variables: Variables::new(),
            providers: Vec::new(),
            workspace: None,
            allow_deferral: false,
            taints: Vec::new(),
            before: Vec::new(),
            after: Vec::new(),
            skip_if: Vec::new(),
            skip: None,
            gates: Gates::default(),
            checks: Vec::new(),
            expected: Vec::new(),
            deny_warnings: false,
            non_empty_plan: false,
            timeout: None,
            faults: Vec::new(),
        }
    }

    /// Its own name, or else its number.
    pub fn name_at(&self, index: usize) -> String {
        self.name.clone().unwrap_or_else(|| (index + 1).to_string())
    }

    /// The report of this step before anything is known of it.
    pub fn blank_report(&self, index: usize) -> StepReport {
        StepReport {
            name: self.name_at(index),
            kind: self.task.name().into(),
            site: self.site.clone(),
            ..StepReport::default()
        }
    }

    pub fn expects_error(&self) -> bool {
        self.expected.iter().any(|(severity, _)| *severity == Severity::Error)
    }
}

impl<K> Clone for Step<K> {
    fn clone(&self) -> Self {
        Self { spec: self.spec.clone(), kind: PhantomData }
    }
}

/// Setting up.
impl<K> Step<K> {
    #[track_caller]
    pub(crate) fn new(task: Task, config: Option<Config>) -> Self {
        Self { spec: StepSpec::new(caller(), task, config), kind: PhantomData }
    }

    /// Names the step in reports, in place of its number.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.spec.name = Some(name.into());
        self
    }

    /// Sets a variable, which the configuration must declare.
    #[track_caller]
    pub fn var(mut self, name: &str, value: impl Serialize) -> Self {
        match to_json(name, &value) {
            Ok(json) => self.spec.variables.insert(name.into(), json),
            Err(fault) => return self.with_fault(fault),
        };
        self
    }

    /// Uses another provider for this step alone, such as an older release.
    pub fn provider(mut self, provider: Provider) -> Self {
        self.spec.providers.push(provider);
        self
    }

    /// Selects this workspace, which has a state of its own, for this step and those after it. Teardown destroys
    /// what is in every workspace.
    #[track_caller]
    pub fn workspace(mut self, name: &str) -> Self {
        match name.parse() {
            Ok(name) => self.spec.workspace = Some(name),
            Err(fault) => return self.with_fault(fault),
        }
        self
    }

    /// Lets the step's plans put changes off. Of the CLIs, only an experimental build of Terraform can.
    pub fn allow_deferral(mut self) -> Self {
        self.spec.allow_deferral = true;
        self
    }

    /// Runs `hook` in the working directory before the step, with the state so far.
    #[track_caller]
    pub fn before(mut self, hook: impl Fn(&State) -> Result + Send + Sync + 'static) -> Self {
        self.spec.before.push(Sited::here(Arc::new(hook)));
        self
    }

    /// As [`before`](Self::before), with an async closure.
    #[track_caller]
    pub fn before_async(self, hook: impl AsyncFn(&State) -> Result + Send + Sync + 'static) -> Self {
        self.before(move |state| block_on(hook(state)))
    }

    /// Runs `hook` in the working directory once the step has passed, with the state that it left.
    #[track_caller]
    pub fn after(mut self, hook: impl Fn(&State) -> Result + Send + Sync + 'static) -> Self {
        self.spec.after.push(Sited::here(Arc::new(hook)));
        self
    }

    /// As [`after`](Self::after), with an async closure.
    #[track_caller]
    pub fn after_async(self, hook: impl AsyncFn(&State) -> Result + Send + Sync + 'static) -> Self {
        self.after(move |state| block_on(hook(state)))
    }

    /// Skips the step, and says why.
    pub fn skip(mut self, reason: impl Into<String>) -> Self {
        self.spec.skip = Some(reason.into());
        self
    }

    /// Skips the step if `condition`, given the state so far, returns true.
    #[track_caller]
    pub fn skip_if(mut self, condition: impl Fn(&State) -> Result<bool> + Send + Sync + 'static) -> Self {
        self.spec.skip_if.push(Sited::here(Arc::new(condition)));
        self
    }

    /// As [`Case::only_on`](crate::Case::only_on), for this step.
    #[track_caller]
    pub fn only_on(self, engine: &str) -> Self {
        self.gate(Rule::OnlyOn, engine)
    }

    /// As [`Case::skip_on`](crate::Case::skip_on), for this step.
    #[track_caller]
    pub fn skip_on(self, engine: &str) -> Self {
        self.gate(Rule::SkipOn, engine)
    }

    /// Limits the step's time, by default to 1 hour.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.spec.timeout = Some(limit);
        self
    }

    #[track_caller]
    fn gate(mut self, rule: Rule, engine: &str) -> Self {
        match self.spec.gates.add(rule, engine) {
            Ok(()) => self,
            Err(fault) => self.with_fault(fault),
        }
    }

    /// A builder method cannot return an error, so it is kept until the case is run.
    #[track_caller]
    pub(crate) fn with_fault(mut self, fault: String) -> Self {
        self.spec.faults.push(Sited::here(fault));
        self
    }
}

/// Checking.
impl<K> Step<K> {
    /// Checks a value in the result. `address` is in Terraform's own syntax:
    /// `module.m["k"].notes_note.a[0].text`, `data.notes_note.a.text`, `output.name`, or
    /// `identity.notes_note.a` for a resource's identity.
    #[track_caller]
    pub fn expect(self, address: &str, matcher: impl Into<Matcher>) -> Self {
        self.checking(Subject::Result, Test::value(address, matcher.into()))
    }

    /// Checks a value in the step's plan, where it may be [`unknown`](crate::matchers::unknown).
    #[track_caller]
    pub fn expect_planned(self, address: &str, matcher: impl Into<Matcher>) -> Self {
        self.checking(Subject::Plan, Test::value(address, matcher.into()))
    }

    /// Checks that an expression in the Terraform language is true of the result.
    #[track_caller]
    pub fn expect_that(self, condition: &str) -> Self {
        self.checking(Subject::Result, Test::condition(condition))
    }

    /// Checks what the step's plan does to a resource instance.
    #[track_caller]
    pub fn plans(self, address: &str, action: Action) -> Self {
        self.checking(Subject::Plan, Test::action(address, action))
    }

    /// Checks that the step's plan changes nothing.
    #[track_caller]
    pub fn plans_nothing(self) -> Self {
        self.checking(Subject::Plan, Ok(Test::Empty))
    }

    /// Checks that the step's plan invokes the action at `address`, such as `action.notes_append.a`.
    #[track_caller]
    pub fn invokes(self, address: &str) -> Self {
        self.checking(Subject::Plan, Test::invokes(address))
    }

    /// Checks that the step's plan invokes no action.
    #[track_caller]
    pub fn invokes_nothing(self) -> Self {
        self.checking(Subject::Plan, Ok(Test::Invokes(None)))
    }

    /// Checks that the step's plan puts off the resource or action at `address`, for this reason.
    #[track_caller]
    pub fn defers(self, address: &str, reason: Deferral) -> Self {
        self.checking(Subject::Plan, Test::defers(address, reason))
    }

    /// Checks that the step's plan puts nothing off, though it [may](Self::allow_deferral).
    #[track_caller]
    pub fn defers_nothing(self) -> Self {
        self.checking(Subject::Plan, Ok(Test::Defers(None)))
    }

    /// Checks the result with a function of your own.
    #[track_caller]
    pub fn check(self, check: impl Fn(&State) -> Result + Send + Sync + 'static) -> Self {
        self.checking(Subject::Result, Ok(Test::OfState(Arc::new(check))))
    }

    /// As [`check`](Self::check), with an async closure.
    #[track_caller]
    pub fn check_async(self, check: impl AsyncFn(&State) -> Result + Send + Sync + 'static) -> Self {
        self.check(move |state| block_on(check(state)))
    }

    /// Checks the step's plan with a function of your own. If a check on the plan fails, it is not applied.
    #[track_caller]
    pub fn check_plan(self, check: impl Fn(&Plan) -> Result + Send + Sync + 'static) -> Self {
        self.checking(Subject::Plan, Ok(Test::OfPlan(Arc::new(check))))
    }

    /// As [`check_plan`](Self::check_plan), with an async closure.
    #[track_caller]
    pub fn check_plan_async(self, check: impl AsyncFn(&Plan) -> Result + Send + Sync + 'static) -> Self {
        self.check_plan(move |plan| block_on(check(plan)))
    }

    /// Compares the result with the insta snapshot `snapshots/NAME.snap`, beside the calling file.
    ///
    /// The values at the `volatile` addresses are masked. So are sensitive values, timestamps, UUIDs, the
    /// working directory and the names from [`random_name`](crate::random_name).
    #[track_caller]
    pub fn snapshot(self, name: &str, volatile: &[&str]) -> Self {
        self.checking(Subject::Result, Snapshot::beside_caller(name, volatile).map(Test::Snapshot))
    }

    /// As [`snapshot`](Self::snapshot), of the step's plan.
    #[track_caller]
    pub fn snapshot_plan(self, name: &str, volatile: &[&str]) -> Self {
        self.checking(Subject::Plan, Snapshot::beside_caller(name, volatile).map(Test::Snapshot))
    }

    /// Requires that the engine or a provider give this error. A failed check never counts as one.
    #[track_caller]
    pub fn fails_with(mut self, error: impl Into<Expected>) -> Self {
        self.spec.expected.push((Severity::Error, error.into()));
        self
    }

    /// Requires that the engine or a provider give this warning.
    #[track_caller]
    pub fn warns_with(mut self, warning: impl Into<Expected>) -> Self {
        self.spec.expected.push((Severity::Warning, warning.into()));
        self
    }

    /// Fails the step on any warning that it does not expect.
    pub fn deny_warnings(mut self) -> Self {
        self.spec.deny_warnings = true;
        self
    }

    #[track_caller]
    pub(crate) fn checking(mut self, subject: Subject, test: std::result::Result<Test, String>) -> Self {
        match test {
            Ok(test) => self.spec.checks.push(Sited::here(Check { subject, test })),
            Err(fault) => return self.with_fault(fault),
        }
        self
    }
}
