//! A case that is a directory: one configuration, the folders `1/`, `2/`, ..., or a `tfacc.hcl`.

mod checks;
mod command;
mod environment;
mod reader;
pub(crate) mod skipped_check;
mod step;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use leakcheck::{Allowance, Selector, at_most};
use tfacc_hcl::{Body, Shape};

use self::reader::{Arguments, Reader};
use super::Sited;
use super::builder::Case;
use super::gate::Rule;
use super::step::{StepSpec, Task};
use crate::settings::random::random_name;
use crate::support::files::{absolute, holds_configuration};
use crate::view::state::State;

pub(crate) const FILE: &str = "tfacc.hcl";

pub(super) const SHAPE: Shape = Shape {
    required: &[],
    optional: &[
        "live",
        "skip",
        "only_on",
        "skip_on",
        "requires",
        "skip_on_error",
        "strict",
        "deny_warnings",
        "deny_logged_secrets",
        "destroyed",
        "timeout",
        "grace",
        "state",
        "recording",
        "workspace",
        "variables",
        "random_names",
        "providers",
    ],
    blocks: &[("step", 1), ("allow", 0), ("before", 0), ("after", 0), ("skip_check", 1)],
};

const ALLOW: Shape =
    Shape { required: &["at_most", "reason"], optional: &["kind", "name", "site"], blocks: &[] };

const SUITE_ALLOWANCES: Shape = Shape { required: &[], optional: &[], blocks: &[("allow", 0)] };

/// Reads a file that holds only `allow` blocks.
pub(crate) fn read_allowances(file: &Path) -> Result<Vec<Allowance>, String> {
    let reader = Reader::new(absolute(file).with_file_name(""));
    let mut allowances = Vec::new();
    match Body::read(file, &file.to_string_lossy()) {
        Ok(body) => {
            let arguments = reader.arguments(&body, &SUITE_ALLOWANCES);
            allowances.extend(arguments.blocks("allow", &ALLOW).filter_map(|allow| read_allowance(&allow)));
        }
        Err(errors) => reader.note(errors),
    }
    match reader.faults(file).first() {
        Some(fault) => Err(format!("cannot read the allowances at {}: {}", fault.site, fault.item)),
        None => Ok(allowances),
    }
}

/// A directory that a case was read from, with the names in its `tfacc.hcl` that some configuration must have.
#[derive(Clone)]
pub(crate) struct CaseDirectory {
    /// As given.
    pub path: PathBuf,
    pub variables: Vec<Sited<String>>,
    pub providers: Vec<Sited<String>>,
}

/// Adds what `directory` says to `case`. Whatever is wrong becomes one of the case's faults.
pub(crate) fn load(mut case: Case, directory: &Path) -> Case {
    let file = directory.join(FILE);
    let steps_before = case.steps.len();
    let faults_before = case.faults.len();
    let reader = Reader::new(absolute(directory));
    if file.symlink_metadata().is_ok() {
        match Body::read(&file, &file.to_string_lossy()) {
            Ok(body) => read_case(&reader.arguments(&body, &SHAPE), &mut case),
            Err(errors) => reader.note(errors),
        }
        case.faults.extend(reader.faults(&file));
    }
    if case.steps.len() == steps_before && case.faults.len() == faults_before {
        match steps_of_folders(directory) {
            Ok(steps) => case.steps.extend(steps),
            Err(fault) => case.faults.push(Sited::at(directory.display().to_string(), fault)),
        }
    }
    case.environment_values.extend(reader.environment_values.take());
    case.directories.push(CaseDirectory {
        path: directory.into(),
        variables: reader.shared_variables.take(),
        providers: reader.providers.take(),
    });
    case
}

fn read_case(file: &Arguments, case: &mut Case) {
    case.live |= file.flag("live");
    case.strict |= file.flag("strict");
    case.deny_warnings |= file.flag("deny_warnings");
    case.deny_logged_secrets |= file.flag("deny_logged_secrets");
    case.destroyed |= file.flag("destroyed");
    for Sited { site, item: hook } in command::hooks(file, "before") {
        case.before.push(Sited::at(site, Arc::new(move |(): &()| hook(&State::default()))));
    }
    case.after_destroy.extend(command::hooks(file, "after"));
    case.skipped_checks.extend(skipped_check::read_all(file));
    case.skip = file.words("skip").or(case.skip.take());
    case.timeout = file.duration("timeout").or(case.timeout);
    case.grace = file.duration("grace").or(case.grace);
    case.initial_state = file.path("state").or(case.initial_state.take());
    case.recording = file.path("recording").or(case.recording.take());
    if let Some(name) = file.parsed("workspace", str::parse) {
        case.workspace = name;
    }
    case.providers.extend(file.providers());
    let variables = file.variables();
    for (name, value) in variables.clone() {
        file.note_shared_variable("variables", &name);
        case.variables.insert(name, value);
    }
    for (name, prefix) in file.string_map("random_names") {
        if variables.contains_key(&name) {
            file.refuse("random_names", format!("{name:?} is under `variables` too"));
        }
        file.note_shared_variable("random_names", &name);
        case.variables.insert(name, random_name(&prefix).into());
    }
    case.skip_on_errors.extend(file.phrases("skip_on_error"));
    file.gates(
        &mut case.gates,
        &[("only_on", Rule::OnlyOn), ("skip_on", Rule::SkipOn), ("requires", Rule::Requires)],
    );
    case.allowances.extend(file.blocks("allow", &ALLOW).filter_map(|allow| read_allowance(&allow)));
    case.steps.extend(file.blocks("step", &step::SHAPE).map(|block| step::read(&block)));
}

fn read_allowance(allow: &Arguments) -> Option<Allowance> {
    let selector = match allow.one_of(&["kind", "name", "site"])? {
        "kind" => Selector::Kind(allow.parsed("kind", str::parse)?),
        "name" => Selector::Name(allow.words("name")?),
        _ => Selector::Site(allow.words("site")?),
    };
    let reason = allow.string("reason")?;
    if reason.trim().is_empty() {
        allow.refuse("reason", "an allowance needs a reason");
    }
    Some(Allowance::new(selector, at_most(allow.count("at_most")?), reason))
}

fn steps_of_folders(directory: &Path) -> Result<Vec<StepSpec>, String> {
    let entries =
        fs::read_dir(directory).map_err(|error| format!("cannot read {}: {error}", directory.display()))?;
    let mut numbered = BTreeMap::new();
    for entry in entries.flatten().filter(|entry| entry.path().is_dir()) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some(number) =
            name.parse::<u64>().ok().filter(|_| name.bytes().all(|byte| byte.is_ascii_digit()))
        else {
            continue;
        };
        if let Some(other) = numbered.insert(number, name.clone()) {
            return Err(format!("the folders {other}/ and {name}/ are both step {number}"));
        }
    }
    let step = |folder: &Path| {
        StepSpec::new(folder.display().to_string(), Task::Apply, Some(super::config::path(folder)))
    };
    let gap = (1..).zip(&numbered).find(|(wanted, (number, _))| wanted != *number);
    match (holds_configuration(directory), numbered.values().next(), gap) {
        (true, None, _) => Ok(vec![step(directory)]),
        (true, Some(first), _) => Err(format!(
            "it holds both a configuration and the step folder {first}/; list the steps in a {FILE}"
        )),
        (false, None, _) => {
            Err(format!("it holds no .tf file, no step folder 1/, and no {FILE} with a step"))
        }
        (false, _, Some((wanted, (_, found)))) => {
            Err(format!("step folders count up from 1, but where {wanted}/ should be there is {found}/"))
        }
        (false, ..) => Ok(numbered.values().map(|name| step(&directory.join(name))).collect()),
    }
}
