//! The import step. It works on a scratch state that lacks the object.

use std::fs;

use tfacc_value::{Path, Step, Value, quote};

use super::step::Running;
use crate::case::import::{ImportSpec, Key};
use crate::check::{Subject, imported};
use crate::driver::{Mode, Operation};
use crate::report::{Failure, Phase};
use crate::store::state_file::StateFile;
use crate::store::workspace::IMPORT_BLOCK;
use crate::testbed::Halt;
use crate::view::action::Action;
use crate::view::address;
use crate::view::diff::describe_change;
use crate::view::state::{State, as_text};

enum Identifier {
    Id(String),
    Identity(Value),
}

fn identity_of(path: &Path) -> Path {
    [Step::Attribute("identity".into())].into_iter().chain(path.steps().iter().cloned()).collect()
}

impl Running<'_, '_> {
    pub fn import(&mut self, import: &ImportSpec) -> Result<(), Halt> {
        self.session.enter(Phase::Import);
        let path = address::parse(&import.address).unwrap_or_default();
        let original = self.session.state.clone();
        if import.verify
            && !import.persist
            && let Err(error) = original.at(&path)
        {
            return Err(self.session.fail(format!("there is nothing to compare the import with\n{error}\nif the case did not create it, make the import unverified")));
        }
        let identifier = self.identifier(import, &path, &original)?;
        let stored = self.session.run.read_state();
        let stored = self.session.or_fail(stored)?;
        let held = self
            .session
            .workspace
            .hold_state(&stored.retaining(|object| !address::same(&object.address(), &path)));
        self.session.or_fail(held)?;

        let failures_before = self.session.notes.failures.len();
        let mut outcome = match (&identifier, import.by_block) {
            (Identifier::Id(id), false) => self.import_by_command(import, id),
            _ => self.import_by_block(&path, &identifier),
        }
        .map(|result| {
            self.verify(import, &path, &original, &result);
            self.check(Subject::Result, &result, None);
        });
        if import.persist && outcome.is_ok() && self.session.notes.failures.len() == failures_before {
            outcome = self.persist(import, &path, &stored);
        }
        let _ = fs::remove_file(self.session.run.work().join(IMPORT_BLOCK));
        let restored = self.session.workspace.restore_state();
        self.session.or_fail(restored).and(outcome)
    }

    fn identifier(&mut self, import: &ImportSpec, path: &Path, state: &State) -> Result<Identifier, Halt> {
        let found = match &import.key {
            Key::Id(id) => {
                return self
                    .session
                    .hook("the `id_with` hook", &self.spec.site, || id(state))
                    .map(Identifier::Id);
            }
            Key::Identity(Some(json)) => Ok(Identifier::Identity(crate::view::typing::implied_value(json))),
            Key::Identity(None) => state.at(&identity_of(path)).map(Identifier::Identity),
            Key::Attribute(attribute) => {
                let whole: Path = path.steps().iter().chain(attribute.steps()).cloned().collect();
                let text = |value: Value| as_text(&value).ok_or_else(|| format!("{whole} is {value}"));
                state.at(&whole).and_then(text).map(Identifier::Id)
            }
        };
        self.session
            .or_fail(found.map_err(|error| format!("there is no ID or identity to import by\n{error}")))
    }

    fn import_by_command(&mut self, import: &ImportSpec, id: &str) -> Result<State, Halt> {
        self.session.perform(Phase::Import, Operation::Import { address: &import.address, id })?;
        let shown = self.session.perform(Phase::Import, Operation::ShowState)?;
        Ok(self.session.state_from(shown.unwrap_or_default()))
    }

    fn import_by_block(&mut self, path: &Path, identifier: &Identifier) -> Result<State, Halt> {
        let argument = match identifier {
            Identifier::Id(id) => format!("id = {}", quote(id)),
            Identifier::Identity(identity) => format!("identity = {}", identity.unmarked_deep()),
        };
        let written = fs::write(
            self.session.run.work().join(IMPORT_BLOCK),
            format!("import {{\n  to = {path}\n  {argument}\n}}\n"),
        );
        self.session.or_fail(written.map_err(|error| format!("cannot write the import block: {error}")))?;
        let json = self.session.perform(Phase::Import, super::tasks::planning(Mode::Normal))?;
        let plan = self.adopt_plan(json.unwrap_or_default());
        self.check(Subject::Plan, plan.values(), Some(&plan));
        let change = self.session.or_fail(plan.change(path))?;
        let problem = match (change.action, self.expects_change(Subject::Plan)) {
            _ if change.besides.is_none() => Some("does not import it"),
            (Action::NoOp, true) if self.spec.non_empty_plan => {
                Some("only imports it, but the step expects changes")
            }
            (Action::NoOp, _) | (_, true) => None,
            _ => Some("changes it, besides importing it"),
        };
        if let Some(problem) = problem {
            self.session.note(
                Failure::new(Phase::Import, format!("the plan for {path} {problem}"))
                    .detail(describe_change(&change, self.show)),
            );
        }
        Ok(plan.prior())
    }

    fn verify(&mut self, import: &ImportSpec, path: &Path, original: &State, result: &State) {
        let (arrived, Ok(stored)) = (result.at(path), original.at(path)) else { return };
        let mut differences = match arrived {
            // Another object in its place would leave this one with no state.
            _ if !import.verify && !import.persist => return,
            Ok(arrived) => imported::compare(&stored, &arrived, &import.ignored, self.show),
            Err(error) => vec![error],
        };
        if let (Ok(stored), Ok(arrived)) = (original.at(&identity_of(path)), result.at(&identity_of(path))) {
            differences.extend(
                imported::compare(&stored, &arrived, &[], self.show)
                    .iter()
                    .map(|line| format!("identity.{line}")),
            );
        }
        if !differences.is_empty() {
            self.session.note(
                Failure::new(Phase::Import, format!("the imported {path} differs from the state"))
                    .detail(differences.join("\n")),
            );
        }
    }

    fn persist(&mut self, import: &ImportSpec, path: &Path, earlier: &StateFile) -> Result<(), Halt> {
        let workspace = &mut self.session.workspace;
        let kept = workspace.mark_applied().and_then(|()| workspace.keep_scratch_state());
        self.session.or_fail(kept)?;
        if !import.by_block {
            return self.session.reread_state(Ok(()));
        }
        let applied = self.change(Phase::Apply, Operation::Apply);
        // An apply that failed before it recorded the import must not lose the object that the state held.
        if applied.is_err() && self.session.state.at(path).is_err() {
            let lost = earlier.retaining(|object| address::same(&object.address(), path));
            let state = self.session.run.read_state().map(|state| {
                lost.objects().fold(state, |state, object| state.adding(object.resource.clone()))
            });
            let written = state.and_then(|state| state.write(&self.session.run.state()));
            self.session.or_fail(written)?;
        }
        applied
    }
}
