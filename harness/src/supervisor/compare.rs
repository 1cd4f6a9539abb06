//! Fails a case whose engines disagree.
//!
//! They must agree on each step's status, planned actions, which values are unknown, and the values that a plan
//! knows. Values that a provider or a function makes up differ from run to run on any engine, so a value that
//! any plan had as unknown is never compared. If other values differ, the first engine runs once more, and only
//! those on which it agrees with itself count.

use std::collections::{BTreeMap, BTreeSet};

use tfacc_value::{Json, quote};

use crate::report::{CaseReport, Failure, Phase, Status, StepReport};
use crate::view::action::Action;
use crate::view::document::{PlanDocument, StateDocument, Transition};

const SHOWN: usize = 20;

/// Something about one step on which engines must agree, such as the action on a resource.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Subject {
    step: usize,
    aspect: Aspect,
    /// The address of a resource or an output, or a path within one.
    path: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Aspect {
    Status,
    Action,
    Planned,
    Presence,
    Value,
}

impl Subject {
    fn title(&self) -> String {
        let path = &self.path;
        match self.aspect {
            Aspect::Status => "status".into(),
            Aspect::Action => format!("action on {path}"),
            Aspect::Planned => format!("planned {path}"),
            Aspect::Presence => path.clone(),
            Aspect::Value => format!("value of {path}"),
        }
    }

    /// What it means that a run has no fact about this.
    fn by_default(&self) -> &'static str {
        match self.aspect {
            Aspect::Status => "did not run",
            Aspect::Action => "no change",
            Aspect::Planned => "known",
            Aspect::Presence => "not in the state",
            Aspect::Value => "no known value",
        }
    }

    /// Whether this differs only because `cause` does.
    fn follows_from(&self, cause: &Self) -> bool {
        let is_within =
            || self.path.strip_prefix(&cause.path).is_some_and(|rest| rest.starts_with(['.', '[']));
        let is_of_same = || self.step == cause.step && (self.path == cause.path || is_within());
        match (cause.aspect, self.aspect) {
            (Aspect::Status, _) => self > cause,
            (Aspect::Action, Aspect::Planned) | (Aspect::Presence, Aspect::Value) => is_of_same(),
            _ => false,
        }
    }
}

/// What one run showed.
#[derive(Default)]
struct Facts {
    values: BTreeMap<Subject, String>,
    /// The paths that some plan so far had as unknown.
    made_up: BTreeSet<String>,
}

/// Holds each report against the first.
pub(super) fn compare(reports: &mut [CaseReport], run_first_again: impl Fn() -> CaseReport) {
    let [first, others @ ..] = reports else { return };
    let mut second_run = None;
    for other in others {
        if !comparable(first, other) {
            continue;
        }
        let ours = Facts::of(first);
        let theirs = Facts::of(other);
        let mut differing = ours.differences(&theirs);
        if !differing.is_empty() && first.status == Status::Passed && other.status == Status::Passed {
            let again = second_run.get_or_insert_with(|| facts_of_second_run(first, run_first_again()));
            differing.retain(|subject| again.get(subject) == ours.get(subject));
        }
        if differing.is_empty() {
            continue;
        }
        let differing = without_consequences(differing);
        let mut detail = String::new();
        for subject in differing.iter().take(SHOWN) {
            detail += &format!("step {}, {}\n", subject.step + 1, subject.title());
            detail += &row(first, &ours, subject);
            detail += &row(other, &theirs, subject);
        }
        if differing.len() > SHOWN {
            detail += &format!("and {} more", differing.len() - SHOWN);
        }
        let summary = format!("{} and {} disagree", first.engine, other.engine);
        let failure = Failure::new(Phase::Compare, summary).detail(detail);
        fail(first, failure.clone());
        fail(other, failure);
    }
}

/// A step that fails on one engine has no values there, and no steps after it. Those rows would say nothing.
fn without_consequences(differing: BTreeSet<Subject>) -> Vec<Subject> {
    let mut causes = Vec::new();
    for subject in differing {
        // Only so many are shown, and a plan may differ in thousands.
        if !causes.iter().take(SHOWN).any(|cause| subject.follows_from(cause)) {
            causes.push(subject);
        }
    }
    causes
}

/// What one engine has to say about `subject`.
fn row(report: &CaseReport, facts: &Facts, subject: &Subject) -> String {
    let mut row = format!("    {}: {}\n", report.engine, facts.get(subject).unwrap_or(subject.by_default()));
    let step = report.steps.get(subject.step).filter(|_| subject.aspect == Aspect::Status);
    for failure in step.iter().flat_map(|step| &step.failures).filter(|it| it.phase == Phase::Check) {
        for line in failure.summary.lines().chain(failure.detail.lines()) {
            row += &format!("        {line}\n");
        }
    }
    row
}

fn facts_of_second_run(first: &mut CaseReport, again: CaseReport) -> Facts {
    if again.status == Status::Failed {
        let summary = "the case passed, then failed when run again to tell chance from disagreement";
        fail(first, Failure::new(Phase::Compare, summary).detail(&again));
    }
    Facts::of(&again)
}

fn fail(report: &mut CaseReport, failure: Failure) {
    report.failures.push(failure);
    report.status = Status::Failed;
}

/// Gates make engines differ on purpose.
fn comparable(a: &CaseReport, b: &CaseReport) -> bool {
    let skipped = |step: &StepReport| step.status == Status::Skipped;
    !a.steps.is_empty()
        && !b.steps.is_empty()
        && !super::signals::interrupted()
        && a.steps.iter().zip(&b.steps).all(|(a, b)| skipped(a) == skipped(b))
}

impl Facts {
    fn of(report: &CaseReport) -> Self {
        let mut facts = Self::default();
        for (index, step) in report.steps.iter().enumerate() {
            facts.add_step(index, step);
        }
        facts
    }

    fn get(&self, subject: &Subject) -> Option<&str> {
        self.values.get(subject).map(String::as_str)
    }

    fn differences(&self, other: &Self) -> BTreeSet<Subject> {
        let subjects = self.values.keys().chain(other.values.keys());
        subjects.filter(|subject| self.get(subject) != other.get(subject)).cloned().collect()
    }

    fn add(&mut self, step: usize, aspect: Aspect, path: &str, value: impl Into<String>) {
        self.values.insert(Subject { step, aspect, path: path.into() }, value.into());
    }

    fn add_step(&mut self, index: usize, step: &StepReport) {
        if step.status == Status::Failed {
            let errors = step.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
            let summaries: BTreeSet<_> = errors.map(|error| &error.summary).collect();
            let status = if summaries.is_empty() { "failed".into() } else { format!("failed {summaries:?}") };
            self.add(index, Aspect::Status, "", status);
            return;
        }
        self.add(index, Aspect::Status, "", "passed");
        if let Some(plan) = &step.plan {
            self.add_plan(index, &PlanDocument::read(&plan.to_json()));
        }
        if let Some(state) = &step.state {
            self.add_state(index, &StateDocument::read(&state.to_json()));
        }
    }

    fn add_plan(&mut self, step: usize, plan: &PlanDocument) {
        for change in plan.resource_changes.iter().filter(|change| !change.object.is_deposed) {
            self.add_transition(step, change.object.address, change.transition);
        }
        for change in &plan.output_changes {
            self.add_transition(step, &format!("output.{}", change.name), change.transition);
        }
    }

    fn add_transition(&mut self, step: usize, address: &str, transition: Transition) {
        if transition.action != Action::NoOp {
            self.add(step, Aspect::Action, address, transition.action_names.to_string());
        }
        for (path, is_unknown) in leaves(transition.after.unknown, address) {
            if is_unknown.is_true() {
                self.add(step, Aspect::Planned, &path, "(known after apply)");
                self.made_up.insert(path);
            }
        }
    }

    fn add_state(&mut self, step: usize, state: &StateDocument) {
        for resource in &state.resources {
            self.add_stored(step, resource.object.address, resource.values.value);
        }
        for output in &state.outputs {
            self.add_stored(step, &format!("output.{}", output.name), output.value.value);
        }
    }

    fn add_stored(&mut self, step: usize, address: &str, value: &Json) {
        self.add(step, Aspect::Presence, address, "in the state");
        for (path, leaf) in leaves(value, address) {
            if !leaf.is_null() && !self.is_made_up(&path) {
                self.add(step, Aspect::Value, &path, leaf.to_string());
            }
        }
    }

    /// Whether a plan had the value at `path` as unknown, or one that holds it.
    fn is_made_up(&self, path: &str) -> bool {
        let mut holders = path.match_indices(['.', '[']).map(|(end, _)| &path[..end]);
        self.made_up.contains(path) || holders.any(|holder| self.made_up.contains(holder))
    }
}

/// The values within `json` that have no parts, each with its path.
fn leaves<'a>(json: &'a Json, path: &str) -> Vec<(String, &'a Json)> {
    let mut found = Vec::new();
    for (name, member) in json.members() {
        let is_plain = name.chars().all(|character| character.is_alphanumeric() || character == '_');
        let member_path =
            if is_plain { format!("{path}.{name}") } else { format!("{path}[{}]", quote(name)) };
        found.extend(leaves(member, &member_path));
    }
    for (index, item) in json.items().iter().enumerate() {
        found.extend(leaves(item, &format!("{path}[{index}]")));
    }
    if found.is_empty() {
        found.push((path.into(), json));
    }
    found
}
