//! The scenarios in tests/rules, each held against terraform.
//!
//! A line `### NAME` starts a scenario, and a line `--- FLAGS` its next step. A step without text keeps the
//! configuration of the one before. `--- import ADDRESS ID` runs that command in place of plan and apply,
//! and so does `--- query`.

use std::fs;
use std::path::Path;

use tfacc_peers::{Trial, peer_trial};

use crate::compare::{Step, compare_with};
use crate::legacy::legacy;
use crate::novel::novel;

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rules")).unwrap() {
        let path = file.unwrap().path();
        for (name, steps) in scenarios(&fs::read_to_string(&path).unwrap()) {
            trials.push(peer_trial(
                format!("rules::{}::{name}", path.file_stem().unwrap().display()),
                move || run(&steps),
            ));
        }
    }
    trials
}

/// The name and the steps of each scenario in a file.
pub fn scenarios(text: &str) -> Vec<(String, Vec<Step>)> {
    let read = |scenario: &str| {
        scenario.split_once('\n').map(|(name, text)| (name.to_owned(), steps(text))).unwrap()
    };
    format!("\n{text}").split("\n### ").skip(1).map(read).collect()
}

fn run(steps: &[Step]) {
    if steps.iter().any(|step| step.config.contains("\"legacy_")) {
        compare_with(steps, &[("legacy", &legacy)], &[]);
    } else if steps
        .iter()
        .any(|step| step.config.contains("\"novel_") || step.config.contains("novel_thing."))
    {
        let has_other_calls = steps.iter().any(|step| step.config.contains("# Terraform makes more calls"));
        compare_with(steps, &[("novel", &novel)], if has_other_calls { &["calls for novel_"] } else { &[] });
    } else {
        compare_with(steps, &[], &[]);
    }
}

pub fn steps(text: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for step in format!("\n{text}").split("\n---").skip(text.starts_with("---").into()) {
        let (flags, config) = step.split_once('\n').unwrap_or((step, ""));
        let config =
            steps.last().filter(|_| config.trim().is_empty()).map_or(config, |last| &last.config).to_owned();
        steps.push(Step { config, flags: flags.split_whitespace().map(str::to_owned).collect() });
    }
    steps
}
