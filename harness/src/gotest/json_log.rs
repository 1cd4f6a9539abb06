//! The lines that a CLI prints with `-json`.

use std::fmt::Write;
use std::time::SystemTime;

use tfacc_engine::internal::diagnostic_json;
use tfacc_engine::{Outcome, Query, TERRAFORM_VERSION};
use tfacc_value::{Diagnostic, Json};

use super::messages::Reply;

pub(super) fn of_query(Outcome { value, diagnostics, .. }: Outcome<Query>) -> Reply {
    let mut stdout = String::new();
    write_line(&mut stdout, "info", &version());
    for message in value.iter().flat_map(Query::messages) {
        write_line(&mut stdout, "info", &message);
    }
    for diagnostic in diagnostics.iter() {
        write_diagnostic(&mut stdout, diagnostic);
    }
    Reply { status: diagnostics.has_errors().into(), ..Reply::saying(stdout) }
}

fn version() -> Json {
    Json::object([
        ("type", "version".into()),
        ("@message", format!("Terraform {TERRAFORM_VERSION}").into()),
        ("terraform", TERRAFORM_VERSION.into()),
        ("ui", "1.3".into()),
    ])
}

fn write_diagnostic(lines: &mut String, diagnostic: &Diagnostic) {
    let (level, heading) = if diagnostic.is_error() { ("error", "Error") } else { ("warn", "Warning") };
    let message = Json::object([
        ("type", "diagnostic".into()),
        ("@message", format!("{heading}: {}", diagnostic.summary).into()),
        ("diagnostic", diagnostic_json(diagnostic)),
    ]);
    write_line(lines, level, &message);
}

fn write_line(lines: &mut String, level: &str, message: &Json) {
    let now = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
    let mut members = message.members().clone();
    for (name, text) in [("@level", level), ("@module", "terraform.ui"), ("@timestamp", &now)] {
        members.insert(name.to_owned(), text.into());
    }
    let _ = writeln!(lines, "{}", Json::Object(members));
}
