//! The import step. It works on a scratch state that lacks the object.

use std::fs;

use tfacc_value::{Path, Step, Value, quote};

use super::generated;
use super::running::{Running, planning};
use crate::case::import::{ImportSpec, Key};
use crate::check::{Subject, imported};
use crate::driver::{Mode, Operation};
use crate::report::{Failure, Phase};
use crate::store::run_dir::RunDir;
use crate::store::state_file::StateFile;
use crate::store::workspace::{GENERATED, IMPORT_BLOCK};
use crate::testbed::Halt;
use crate::view::action::Action;
use crate::view::address;
use crate::view::diff::{Difference, describe_change};
use crate::view::state::{State, as_text};
use crate::view::typing::implied_value;

enum Identifier {
    Id(String),
    Identity(Value),
}

fn identity_of(path: &Path) -> Path {
    [Step::Attribute("identity".into())].into_iter().chain(path.steps().iter().cloned()).collect()
}

pub(super) fn run(step: &mut Running, import: &ImportSpec) -> Result<(), Halt> {
    step.testbed.clock.enter(Phase::Import);
    let path = address::parse(&import.address).unwrap_or_default();
    let original = step.testbed.state().clone();
    if import.verify
        && !import.persist
        && let Err(error) = original.at(&path)
    {
        let help = "if the case did not create it, make the import unverified";
        return Err(step
            .testbed
            .fail(format!("there is nothing to compare the import with\n{error}\n{help}")));
    }
    let identifier = identifier(step, import, &path, &original)?;
    let stored = step.testbed.run.read_state();
    let stored = step.testbed.or_fail(stored)?;
    // A generated configuration has another name, so its object can stay where it is too.
    let scratch =
        stored.retaining(|object| import.generate_config || !address::same(&object.address(), &path));

    let outcome = step.with_scratch_state(&scratch, |step| {
        let failures_before = step.testbed.findings.failures.len();
        let result = match &identifier {
            Identifier::Id(id) if !import.by_block => import_by_command(step, import, id)?,
            _ => import_by_block(step, import, &path, &identifier, &stored)?,
        };
        verify(step, import, &path, &original, &result);
        step.check(Subject::Result, &result, None);
        if import.persist && step.testbed.findings.failures.len() == failures_before {
            persist(step, import, &path, &stored)?;
        }
        Ok(())
    });
    for file in [IMPORT_BLOCK, GENERATED] {
        let _ = fs::remove_file(step.testbed.run.work().join(file));
    }
    outcome
}

fn identifier(
    step: &mut Running,
    import: &ImportSpec,
    path: &Path,
    state: &State,
) -> Result<Identifier, Halt> {
    let found = match &import.key {
        Key::Id(make_id) => {
            let id = step.testbed.hook("the `id_with` hook", &step.spec.site, || make_id(state))?;
            Ok(Identifier::Id(id))
        }
        Key::Identity(Some(json)) => Ok(Identifier::Identity(implied_value(json))),
        Key::Identity(None) => state.at(&identity_of(path)).map(Identifier::Identity),
        Key::Attribute(attribute) => {
            let whole: Path = path.steps().iter().chain(attribute.steps()).cloned().collect();
            let text = |value: Value| as_text(&value).ok_or_else(|| format!("{whole} is {value}"));
            state.at(&whole).and_then(text).map(Identifier::Id)
        }
    };
    found.map_err(|error| step.testbed.fail(format!("there is no ID or identity to import by\n{error}")))
}

fn import_by_command(step: &mut Running, import: &ImportSpec, id: &str) -> Result<State, Halt> {
    step.testbed.perform(Phase::Import, Operation::Import { address: &import.address, id })?;
    let shown = step.testbed.perform(Phase::Import, Operation::ShowState)?;
    Ok(step.testbed.state_from(shown.unwrap_or_default()))
}

fn import_by_block(
    step: &mut Running,
    import: &ImportSpec,
    path: &Path,
    identifier: &Identifier,
    stored: &StateFile,
) -> Result<State, Halt> {
    let argument = match identifier {
        Identifier::Id(id) => format!("id = {}", quote(id)),
        Identifier::Identity(identity) => format!("identity = {}", identity.unmarked_deep()),
    };
    let type_name = address::Instance::parse(&import.address).map(|it| it.type_name).unwrap_or_default();
    let target = if import.generate_config {
        generated::target(&type_name, path, stored)
    } else {
        format!("to = {path}")
    };
    let block = format!("import {{\n  {target}\n  {argument}\n}}\n");
    if let Err(error) = fs::write(step.testbed.run.work().join(IMPORT_BLOCK), block) {
        return Err(step.testbed.fail(format!("cannot write the import block: {error}")));
    }
    let json = if import.generate_config {
        generated::plan(step, &type_name, path)?
    } else {
        step.testbed.perform(Phase::Import, planning(Mode::Normal))?
    };
    let plan = step.adopt_plan(json);
    step.check_plan(Subject::Plan, &plan);
    let change = step.testbed.or_fail(plan.change(path))?;
    let problem = match change.action {
        _ if change.besides.is_none() => Some("does not import it"),
        Action::NoOp if step.spec.non_empty_plan => Some("only imports it, but the step expects changes"),
        Action::NoOp => None,
        _ if step.expects_change(Subject::Plan) => None,
        _ => Some("changes it, besides importing it"),
    };
    if let Some(problem) = problem {
        let detail = describe_change(&change, step.testbed.show);
        step.testbed
            .note(Failure::new(Phase::Import, format!("the plan for {path} {problem}")).detail(detail));
    }
    Ok(plan.prior())
}

fn verify(step: &mut Running, import: &ImportSpec, path: &Path, original: &State, result: &State) {
    // An import that persists is always compared, since another object in its place would leave this one with no state.
    if !import.verify && !import.persist {
        return;
    }
    let Ok(stored) = original.at(path) else { return };
    let show = step.testbed.show;
    let describe = |difference: &Difference| imported::describe(difference, "imported", show);
    let is_legacy = address::Instance::parse(&import.address)
        .is_ok_and(|it| step.testbed.calls().is_legacy(&it.type_name));
    let mut differences = Vec::new();
    match result.at(path) {
        Ok(arrived) => {
            for difference in imported::compare(&stored, &arrived, &import.ignored) {
                if is_legacy && imported::is_null_against_zero(&difference) {
                    let summary = "an import gives null for a zero value, or the reverse, which may show in the next plan";
                    step.testbed
                        .findings
                        .warnings
                        .push(format!("{summary}\n{path}.{}", describe(&difference)));
                } else {
                    differences.push(describe(&difference));
                }
            }
        }
        Err(error) => differences.push(error),
    }
    if let Ok(stored) = original.at(&identity_of(path))
        && let Ok(arrived) = result.at(&identity_of(path))
    {
        for difference in imported::compare(&stored, &arrived, &[]) {
            differences.push(format!("identity.{}", describe(&difference)));
        }
    }
    if !differences.is_empty() {
        let summary = format!("the imported {path} differs from the state");
        step.testbed.note(Failure::new(Phase::Import, summary).detail(differences.join("\n")));
    }
}

fn persist(step: &mut Running, import: &ImportSpec, path: &Path, earlier: &StateFile) -> Result<(), Halt> {
    step.mark_applied()?;
    let kept = step.testbed.workspace.keep_scratch_state();
    step.testbed.or_fail(kept)?;
    if !import.by_block {
        return step.testbed.reread_state(Ok(()));
    }
    let applied = step.change(Phase::Apply, Operation::Apply);
    // An apply that failed before it recorded the import must not lose the object that the state held.
    if applied.is_err() && step.testbed.state().at(path).is_err() {
        let lost = earlier.retaining(|object| address::same(&object.address(), path));
        let written = put_back(&step.testbed.run, &lost);
        step.testbed.or_fail(written)?;
    }
    applied
}

fn put_back(run: &RunDir, lost: &StateFile) -> Result<(), String> {
    let mut state = run.read_state()?;
    for object in lost.objects() {
        state = state.adding(object.resource.clone());
    }
    state.write(&run.state())
}
