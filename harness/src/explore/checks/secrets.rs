//! `secret-in-log`. An example's secret is often a plain word, so trials give it one that nothing else has.

use tfacc_value::{Block, Type, quote};

use super::Tally;
use super::changes::refers_to;
use crate::explore::arguments::{Argument, Form};
use crate::explore::edit::Edits;
use crate::explore::lab::{Ending, Finding, Lab, Outcome};
use crate::explore::trial::{Import, Stage, Trial, Way};
use crate::plugins::contents::has_secrets;
use crate::report::{About, Check, Status};

pub(super) fn run(lab: &mut Lab) -> Outcome {
    let resources = &lab.example.resources;
    let schemas = resources.iter().flat_map(|it| [&it.schema, &it.schemas.provider.block]);
    if !schemas.into_iter().any(|schema: &Block| has_secrets(schema)) {
        return Err(Ending::Skipped("no attribute is sensitive".into()));
    }
    let all: Vec<_> = resources.iter().flat_map(|it| &it.arguments).filter(|it| is_replaceable(it)).collect();
    let written: Vec<_> = all.iter().copied().filter(|argument| argument.is_written()).collect();

    let mut tally = Tally::default();
    let mut choices = vec![&all[..], &written[..], &[]];
    choices.dedup_by_key(|choice| choice.len());
    for chosen in choices {
        let mut stages = vec![Stage::Variant(assigning(chosen, "Tfacc-s3cret-A"))];
        if !chosen.is_empty() {
            stages.push(Stage::Variant(assigning(chosen, "Tfacc-s3cret-B")));
        }
        stages.extend(import_stage(lab));
        if tally.add(attempt(lab, stages))? {
            break;
        }
    }
    if !written.is_empty() {
        // An error about a value is apt to quote it.
        tally.add(attempt(lab, vec![Stage::Variant(assigning(&written, "? tfacc s3cret ?"))]))?;
    }
    tally.outcome()
}

/// A secret that comes from another resource, such as a key, has a form that ours would not.
fn is_replaceable(argument: &Argument) -> bool {
    let is_own = match &argument.form {
        Form::Set { expr, .. } => !refers_to(expr, &|root| !matches!(root, "var" | "local")),
        Form::Unset { schema, .. } => schema.optional && !schema.computed,
        _ => false,
    };
    is_own && argument.is_secret() && argument.attribute().is_some_and(|it| it.implied_type() == Type::String)
}

fn assigning(arguments: &[&Argument], secret: &str) -> Edits {
    let numbered = arguments.iter().enumerate();
    numbered.flat_map(|(number, argument)| argument.assign(&quote(&format!("{secret}{number}x")))).collect()
}

fn import_stage(lab: &Lab) -> Option<Stage> {
    let resource = lab.example.resources.first()?;
    let key = lab.importable.get(&resource.address)?.key.clone();
    let ignored = resource.schema.attributes.keys().chain(resource.schema.blocks.keys()).cloned().collect();
    Some(Stage::Import(Import {
        address: lab.instance(resource).ok()?.address,
        key,
        way: Way::Command,
        ignored,
    }))
}

fn attempt(lab: &mut Lab, stages: Vec<Stage>) -> Outcome {
    let trial = Trial { deny_logged_secrets: true, ..Trial::of(stages) };
    let report = lab.attempt(&trial)?;
    for failure in &report.teardown.failures {
        let Some(About::Secret(place)) = &failure.about else { continue };
        let attribute = place.split_once('.').map_or(place.as_str(), |(_, attribute)| attribute);
        if lab.example.case.skips(Check::SecretInLog, attribute) {
            continue;
        }
        let harm = if failure.summary.ends_with("diagnostic") {
            format!("A user who meets an error or a warning has `{attribute}` printed, in CI too.")
        } else {
            format!(
                "A user who turns on `TF_LOG`, or sends a log with a bug report, gives `{attribute}` away."
            )
        };
        let message: String = failure.detail.chars().take_while(|character| *character != '=').collect();
        let trial = shortest(lab, trial.up_to(report.steps.len().saturating_sub(1)), place)?;
        return Err(Finding {
            trial,
            cause: format!("{place} {message}"),
            harm,
            attribute: Some(attribute.into()),
        }
        .into());
    }
    match report.steps.first() {
        Some(first) if first.status == Status::Passed => Ok(()),
        _ => {
            let why = report.all_failures().next().map(|failure| failure.summary.as_str());
            Err(Ending::Skipped(format!("the example did not apply: {}", why.unwrap_or_default())))
        }
    }
}

/// The first step of `trial` alone, if that gives the secret at `place` away.
fn shortest(lab: &mut Lab, trial: Trial, place: &str) -> Result<Trial, Ending> {
    if trial.stages.len() == 1 {
        return Ok(trial);
    }
    let first = trial.up_to(0);
    let about = Some(About::Secret(place.into()));
    let is_enough = lab.attempt(&first)?.all_failures().any(|failure| failure.about == about);
    Ok(if is_enough { first } else { trial })
}
