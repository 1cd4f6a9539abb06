//! The recorded errors of expressions, in tests/conformance/errors.jsonl.

use std::fs;
use std::path::Path;

use tfacc_engine::Options;
use tfacc_peers::Trial;
use tfacc_value::{Diagnostic, Json};

use crate::corpus::files;
use crate::project::{Project, block_on};

pub fn trials() -> Vec<Trial> {
    vec![Trial::test("wording::expressions_fail_in_terraforms_words_and_at_its_place", || {
        block_on(expressions_fail_in_terraforms_words_and_at_its_place());
        Ok(())
    })]
}

fn described(error: &Diagnostic) -> String {
    let site = error.span.as_ref().map(ToString::to_string).unwrap_or_default();
    format!("{site}: {}: {}", error.summary, error.detail)
}

async fn expressions_fail_in_terraforms_words_and_at_its_place() {
    let folder = tfacc_peers::workspace().join("tests/conformance");
    let recorded = fs::read_to_string(folder.join("errors.jsonl")).unwrap();
    let mut project = Project::new();
    project.set_files(files(&folder, Path::new("files")));
    let mut differences = Vec::new();
    for line in recorded.split_terminator('\n') {
        let case: Json = line.parse().unwrap();
        let [expr, site, summary, detail] =
            ["expr", "site", "error", "detail"].map(|key| case[key].as_str().unwrap_or_default());
        let config = format!("locals {{\ne = {expr}\n}}\noutput \"e\" {{ value = [local.e] }}\n");
        fs::write(project.root().join("main.tf"), config).unwrap();
        let found: Vec<_> =
            project.engine.plan(&Options::new()).await.diagnostics.iter().map(described).collect();
        let wanted = format!("{site}: {summary}: {detail}");
        if !found.contains(&wanted) {
            differences.push(format!("{expr}\n  terraform: {wanted}\n  ours:      {}", found.join("\n")));
        }
    }
    assert!(recorded.lines().count() > 800);
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
}
