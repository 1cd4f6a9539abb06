//! Checks on plans and states. They see the JSON that a driver returns, typed by the schemas.

mod besides;
pub(crate) mod condition;
pub(crate) mod imported;
pub(crate) mod matcher;
pub mod matchers;
mod mismatch;
pub(crate) mod snapshot;

use std::collections::BTreeMap;

use tfacc_value::{Path, Value};

use self::condition::Condition;
use self::matcher::{Matcher, When};
use self::snapshot::Snapshot;
use crate::report::progress::SharedSecrets;
use crate::report::{Failure, Phase};
use crate::support::text::listed;
use crate::support::{Callback, guarded};
use crate::view::action::Action;
use crate::view::address;
use crate::view::deferral::Deferral;
use crate::view::diff::{Show, describe_change, describe_plan};
use crate::view::plan::Plan;
use crate::view::state::State;

#[derive(Clone)]
pub(crate) struct Check {
    pub subject: Subject,
    pub test: Test,
}

/// What a check looks at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Subject {
    Result,
    Plan,
    Replan { refreshed: bool },
}

#[derive(Clone)]
pub(crate) enum Test {
    Value(Path, Matcher),
    Condition(Condition),
    Action(Path, Action),
    Empty,
    /// This action, or else none.
    Invokes(Option<Path>),
    /// This address for this reason, or else nothing.
    Defers(Option<(Path, Deferral)>),
    OfState(Callback<State>),
    OfPlan(Callback<Plan>),
    Snapshot(Snapshot),
}

/// The states that earlier steps left.
#[derive(Default)]
pub(crate) struct History {
    pub previous: State,
    pub steps: Vec<PastStep>,
}

pub(crate) struct PastStep {
    /// Counted from 1.
    pub number: usize,
    pub name: String,
    pub state: State,
}

impl History {
    /// A name wins over a number.
    fn state_after(&self, wanted: &str) -> Result<&State, String> {
        let by_name = self.steps.iter().find(|step| step.name == wanted);
        let by_number = self.steps.iter().find(|step| step.number.to_string() == wanted);
        if let Some(step) = by_name.or(by_number) {
            return Ok(&step.state);
        }
        let names = listed(self.steps.iter().map(|step| format!("{:?}", step.name)));
        Err(format!("no step {wanted:?} has run; there is {names}"))
    }
}

/// All that a check can see.
pub(crate) struct CheckContext<'a> {
    pub show: Show,
    pub now: &'a State,
    /// The plan whose values `now` holds, where that is the subject.
    pub plan: Option<&'a Plan>,
    pub history: &'a History,
    pub secrets: &'a SharedSecrets,
    pub variables: &'a BTreeMap<String, Value>,
}

impl CheckContext<'_> {
    pub fn value(&self, path: &Path, when: &When) -> Result<Value, String> {
        match when {
            When::Now => self.now.at(path),
            When::PreviousStep => {
                self.history.previous.at(path).map_err(|error| format!("before this step, {error}"))
            }
            When::Step(wanted) => {
                let state = self.history.state_after(wanted)?;
                state.at(path).map_err(|error| format!("after step {wanted:?}, {error}"))
            }
        }
    }
}

fn failure(summary: impl Into<String>, detail: impl ToString) -> Failure {
    Failure::new(Phase::Check, summary).detail(detail)
}

impl Test {
    pub fn value(address: &str, matcher: Matcher) -> Result<Self, String> {
        if let Some(fault) = matcher.fault() {
            return Err(fault);
        }
        Ok(Self::Value(address::parse(address)?, matcher))
    }

    pub fn condition(text: &str) -> Result<Self, String> {
        Condition::parse(text).map(Self::Condition)
    }

    pub fn action(address: &str, action: Action) -> Result<Self, String> {
        Ok(Self::Action(address::Instance::parse(address)?.path, action))
    }

    pub fn invokes(action: &str) -> Result<Self, String> {
        Ok(Self::Invokes(Some(address::of_action(action)?)))
    }

    pub fn defers(address: &str, reason: Deferral) -> Result<Self, String> {
        Ok(Self::Defers(Some((address::parse(address)?, reason))))
    }

    /// Whether only a plan with changes can pass.
    pub fn expects_change(&self) -> bool {
        match self {
            Self::Action(_, action) => *action != Action::NoOp,
            Self::Invokes(Some(_)) | Self::Defers(Some(_)) => true,
            _ => false,
        }
    }

    pub fn is_users_code(&self) -> bool {
        matches!(self, Self::OfState(_) | Self::OfPlan(_))
    }

    pub fn run(&self, context: &CheckContext) -> Result<(), Failure> {
        // A matcher may hold a user's closure.
        guarded(|| Ok(self.run_unguarded(context)))
            .unwrap_or_else(|panic| Err(failure("a check failed", panic)))
    }

    fn run_unguarded(&self, context: &CheckContext) -> Result<(), Failure> {
        let plan = || context.plan.ok_or_else(|| failure("a check could not run", "there is no plan"));
        let failed = |error| failure("a check failed", error);
        match self {
            Self::Value(path, matcher) => check_value(path, matcher, context),
            Self::Condition(condition) => condition.check(context),
            Self::Snapshot(snapshot) => snapshot.check(context),
            Self::OfState(check) => guarded(|| check(context.now)).map_err(failed),
            Self::OfPlan(check) => {
                let plan = plan()?;
                guarded(|| check(plan)).map_err(failed)
            }
            Self::Invokes(action) => besides::check_invoked(plan()?, action.as_ref()),
            Self::Defers(wanted) => besides::check_deferred(plan()?, wanted.as_ref()),
            Self::Empty => check_empty(plan()?, context.show),
            Self::Action(path, wanted) => check_action(plan()?, path, *wanted, context.show),
        }
    }
}

fn check_empty(plan: &Plan, show: Show) -> Result<(), Failure> {
    if plan.is_empty() { Ok(()) } else { Err(failure("the plan is not empty", describe_plan(plan, show))) }
}

fn check_action(plan: &Plan, path: &Path, wanted: Action, show: Show) -> Result<(), Failure> {
    let summary = format!("the plan for {path} is not as expected");
    let change = plan.change(path).map_err(|error| failure(&summary, error))?;
    if wanted.admits(change.action) {
        return Ok(());
    }
    Err(failure(summary, format!("expected: {wanted}\n  actual: {}", describe_change(&change, show))))
}

fn check_value(path: &Path, matcher: &Matcher, context: &CheckContext) -> Result<(), Failure> {
    let summary =
        format!("{}{path} is not as expected", if context.plan.is_some() { "the planned " } else { "" });
    let value = context.now.at(path).map_err(|error| failure(&summary, error))?;
    let why = match matcher.test(&value, path, context) {
        Ok(true) => return Ok(()),
        Ok(false) => String::new(),
        Err(why) => format!("\nthere is no telling: {why}"),
    };
    let mut lines = mismatch::differing_parts(matcher, &value, path, context);
    if lines.is_empty() {
        lines = mismatch::expected_and_actual(matcher, &value, path, context).into();
    }
    Err(failure(summary, lines.join("\n") + &why))
}
