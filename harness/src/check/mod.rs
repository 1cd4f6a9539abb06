//! Checks on plans and states. They see only the JSON that a driver returns.

pub(crate) mod condition;
pub(crate) mod imported;
pub(crate) mod matcher;
pub mod matchers;
pub(crate) mod snapshot;

use std::collections::BTreeMap;

use tfacc_value::{Path, Value};

use self::condition::Condition;
use self::matcher::{Matcher, When};
use self::snapshot::Snapshot;
use crate::report::progress::SharedSecrets;
use crate::report::{Failure, Phase};
use crate::support::{Callback, guarded};
use crate::view::action::Action;
use crate::view::address;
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
    OfState(Callback<State>),
    OfPlan(Callback<Plan>),
    Snapshot(Snapshot),
}

/// The states that earlier steps left.
#[derive(Default)]
pub(crate) struct History {
    pub previous: State,
    /// With each step's index and name.
    pub steps: Vec<(usize, String, State)>,
}

/// All that a check can see.
pub(crate) struct Around<'a> {
    pub show: Show,
    pub now: &'a State,
    /// The plan whose values `now` holds, where that is the subject.
    pub plan: Option<&'a Plan>,
    pub history: &'a History,
    pub secrets: &'a SharedSecrets,
    pub variables: &'a BTreeMap<String, Value>,
}

impl Around<'_> {
    pub fn value(&self, path: &Path, when: &When) -> Result<Value, String> {
        match when {
            When::Now => self.now.at(path),
            When::PreviousStep => {
                self.history.previous.at(path).map_err(|error| format!("before this step, {error}"))
            }
            When::Step(wanted) => {
                let steps = || self.history.steps.iter();
                let found = steps()
                    .find(|(_, name, _)| name == wanted)
                    .or(steps().find(|(index, ..)| (index + 1).to_string() == *wanted));
                let ran = || crate::support::text::listed(steps().map(|(_, name, _)| format!("{name:?}")));
                let (_, _, state) =
                    found.ok_or_else(|| format!("no step {wanted:?} has run; there is {}", ran()))?;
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
        matcher.fault().map_or(Ok(()), Err)?;
        Ok(Self::Value(address::parse(address)?, matcher))
    }

    pub fn condition(text: &str) -> Result<Self, String> {
        Condition::parse(text).map(Self::Condition)
    }

    pub fn action(address: &str, action: Action) -> Result<Self, String> {
        Ok(Self::Action(address::Instance::parse(address)?.path, action))
    }

    /// Whether only a plan with changes can pass.
    pub fn expects_change(&self) -> bool {
        matches!(self, Self::Action(_, action) if *action != Action::NoOp)
    }

    pub fn is_users_code(&self) -> bool {
        matches!(self, Self::OfState(_) | Self::OfPlan(_))
    }

    pub fn run(&self, around: &Around) -> Result<(), Failure> {
        // A matcher may hold a user's closure.
        guarded(|| Ok(self.run_unguarded(around)))
            .unwrap_or_else(|panic| Err(failure("a check failed", panic)))
    }

    fn run_unguarded(&self, around: &Around) -> Result<(), Failure> {
        let plan = || around.plan.ok_or_else(|| failure("a check could not run", "there is no plan"));
        let own = |outcome: Result<(), String>| outcome.map_err(|error| failure("a check failed", error));
        match self {
            Self::Value(path, matcher) => check_value(path, matcher, around),
            Self::Condition(condition) => condition.check(around),
            Self::Snapshot(snapshot) => snapshot.check(around),
            Self::OfState(check) => own(guarded(|| check(around.now))),
            Self::OfPlan(check) => plan().and_then(|plan| own(guarded(|| check(plan)))),
            Self::Empty => match plan()? {
                plan if plan.is_empty() => Ok(()),
                plan => Err(failure("the plan is not empty", describe_plan(plan, around.show))),
            },
            Self::Action(path, wanted) => {
                let summary = format!("the plan for {path} is not as expected");
                let change = plan()?.change(path).map_err(|error| failure(&summary, error))?;
                let detail =
                    || format!("expected: {wanted}\n  actual: {}", describe_change(&change, around.show));
                if wanted.admits(change.action) { Ok(()) } else { Err(failure(summary, detail())) }
            }
        }
    }
}

fn check_value(path: &Path, matcher: &Matcher, around: &Around) -> Result<(), Failure> {
    let summary =
        format!("{}{path} is not as expected", if around.plan.is_some() { "the planned " } else { "" });
    let value = around.now.at(path).map_err(|error| failure(&summary, error))?;
    let why = match matcher.test(&value, path, around) {
        Ok(true) => return Ok(()),
        Ok(false) => String::new(),
        Err(why) => format!("\nthere is no telling: {why}"),
    };
    // What a sensitive value should have been is as good as the value.
    let expected = if around.show.hides(&value) && matcher.reveals() {
        "(sensitive value)".into()
    } else {
        matcher.describe(path, around)
    };
    Err(failure(summary, format!("expected: {expected}\n  actual: {}{why}", around.show.value(&value))))
}
