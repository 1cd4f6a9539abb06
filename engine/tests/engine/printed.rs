//! What one step printed, on the engine or on terraform.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Output;

use tfacc_engine::internal::cli_diagnostics;
use tfacc_value::{Diagnostics, Json};

use crate::compare::without_uuids;

#[derive(Default)]
pub struct Seen {
    pub summaries: BTreeSet<String>,
    /// Or what a query has said.
    pub plan: Json,
    /// From the engine alone.
    pub plan_text: String,
    /// Each with its summary, address, line and detail, and then without its line, and without its address too.
    errors: BTreeMap<String, [String; 2]>,
    /// From the engine, the detail of each warning. From terraform, the standard output of each command.
    outputs: Vec<String>,
}

impl Seen {
    fn note_summaries(&mut self, text: &str) {
        for line in text.lines().filter(|line| line.starts_with("Error: ") || line.starts_with("Warning: ")) {
            if line.starts_with("Error: Cycle") {
                // A cycle's summary lists the nodes of each engine's own graph.
                self.summaries.insert("Error: Cycle".to_owned());
            } else if !is_about_init(line) && !follows_from_another(line) {
                self.summaries.insert(line.to_owned());
            }
        }
    }

    fn note_errors(&mut self, text: &str) {
        self.note_summaries(text);
        for error in format!("\n{text}").split("\nError: ").skip(1) {
            if !is_about_init(error) && !follows_from_another(error) && !error.starts_with("Cycle") {
                let without_line = without_lines(error, "  on ");
                let without_address = without_lines(&without_line, "  with ");
                self.errors.insert(steady(error), [steady(&without_line), steady(&without_address)]);
            }
        }
    }

    pub fn hear(&mut self, diagnostics: &Diagnostics) {
        for found in diagnostics.iter() {
            let text = cli_diagnostics(std::slice::from_ref(found));
            if found.is_error() {
                self.note_errors(&text);
            } else {
                self.note_summaries(&text);
                self.outputs.push(steady(&found.detail));
            }
        }
    }

    /// The command ran in `folder`, which the import command prints before the name of a file.
    pub fn succeeded(&mut self, output: Output, folder: &Path) -> bool {
        let printed = String::from_utf8(output.stdout).unwrap();
        self.note_summaries(&printed);
        self.outputs.push(steady(&printed));
        let errors = String::from_utf8(output.stderr).unwrap();
        self.note_errors(&errors.replace(&format!("{}/", folder.display()), ""));
        output.status.success()
    }

    /// `output` is that of `terraform query -json`.
    pub fn hear_query(&mut self, output: &[u8]) {
        let mut messages = Vec::new();
        let mut diagnostics = Vec::new();
        for line in str::from_utf8(output).unwrap().lines() {
            let mut message = line.parse::<Json>().unwrap().members().clone();
            message.retain(|name, _| !["@level", "@module", "@timestamp"].contains(&name.as_str()));
            if let Some(diagnostic) = message.get("diagnostic") {
                let mut diagnostic = diagnostic.members().clone();
                diagnostic.remove("snippet");
                diagnostics.push(Json::Object(diagnostic));
            } else if message["type"].as_str().is_some_and(|kind| kind.starts_with("list_")) {
                messages.push(Json::Object(message));
            }
        }
        self.note_query(messages, diagnostics);
    }

    pub fn note_query(&mut self, mut messages: Vec<Json>, diagnostics: Vec<Json>) {
        let mut said = BTreeSet::new();
        for diagnostic in &diagnostics {
            let line = &diagnostic["range"]["start"]["line"];
            said.insert(format!("{} at line {line}: {}", diagnostic["summary"], diagnostic["detail"]));
        }
        // After an error the engine gives no results.
        if diagnostics.iter().any(|diagnostic| diagnostic["severity"].as_str() == Some("error")) {
            messages.clear();
        }
        // Lists run side by side.
        messages.sort_by_key(|message| message[message["type"].as_str().unwrap()]["address"].to_string());
        self.plan = Json::object([
            ("messages", Json::Array(messages)),
            ("said", said.into_iter().map(Json::from).collect()),
        ]);
    }

    /// How this text of the engine's departs from terraform's.
    pub fn differences_in_text(&self, terraform: &Self) -> Vec<String> {
        let mut found = Vec::new();
        // The engine may name a place where terraform names none.
        let as_theirs = |(error, shorter): (&String, &[String; 2])| {
            shorter.iter().find(|form| terraform.errors.contains_key(*form)).unwrap_or(error).clone()
        };
        let ours: BTreeSet<String> = self.errors.iter().map(as_theirs).collect();
        let theirs: BTreeSet<String> = terraform.errors.keys().cloned().collect();
        found.extend(ours.difference(&theirs).map(|error| format!("only ours: {error}")));
        found.extend(theirs.difference(&ours).map(|error| format!("only theirs: {error}")));
        let printed = terraform.outputs.concat();
        // A deposed object has a random key.
        if !self.plan_text.contains("(deposed object") && !printed.contains(&steady(&self.plan_text)) {
            found.push(format!("our plan: {}\ntheir output: {printed}", steady(&self.plan_text)));
        }
        for warning in self.outputs.iter().filter(|warning| !printed.contains(*warning)) {
            let theirs = printed.rfind("Warning: ").map_or("", |start| &printed[start..]);
            found.push(format!("our warning: {warning}\ntheir last: {theirs}"));
        }
        found
    }
}

fn without_lines(text: &str, start: &str) -> String {
    text.split_inclusive('\n').filter(|line| !line.starts_with(start)).collect()
}

/// After a wrong reference in a condition, terraform evaluates it all the same, with no names defined.
fn follows_from_another(error: &str) -> bool {
    error.trim_start_matches("Error: ").starts_with("Unknown variable")
}

fn is_about_init(text: &str) -> bool {
    text.contains("encountered problems during init") || text.contains("Incomplete lock file")
}

/// The text on one line, without the source that it quotes, the block around that, and the values in it.
fn steady(text: &str) -> String {
    let is_quoted = |line: &str| {
        let is_source = line.split_once(':').is_some_and(|(number, _)| number.trim().parse::<u32>().is_ok());
        // The objects that a plan forgets are listed in the order in which parallel work ends.
        is_source || line.starts_with(" - ") || line.starts_with("    ├") || line.starts_with("    │")
    };
    let mut words = Vec::new();
    for line in text.lines().filter(|line| !is_quoted(line)) {
        let kept = if line.starts_with("  on ") { line.split([',', ':']).next().unwrap() } else { line };
        words.extend(kept.split_whitespace());
    }
    without_uuids(&words.join(" "))
}
