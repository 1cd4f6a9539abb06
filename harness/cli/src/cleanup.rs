//! `tfacc cleanup`.

use std::io;
use std::process::ExitCode;

use tfacc::command::{Printer, clean_up};
use tfacc::report::{CaseReport, Status};

use crate::arguments;
use crate::output::{exit_code, print, print_json};

pub fn run(arguments: &arguments::Cleanup) -> Result<ExitCode, String> {
    let printer = Printer::new(&io::stdout());
    let tell = |text: &str| if arguments.json { Ok(()) } else { print(text) };
    let announce = |found: &CaseReport| {
        let _ = tell(&leftovers(found, &printer));
    };
    let report = clean_up(&arguments.directories, &arguments.provider, arguments.dry_run, &announce)?;
    for case in report.cases.iter().filter(|case| case.status == Status::Failed) {
        tell(&printer.case(case))?;
    }
    for warning in &report.warnings {
        tell(&printer.text(warning))?;
    }
    let cleaned = report.cases.iter().filter(|case| case.status == Status::Passed).count();
    if arguments.json {
        print_json(&report)?;
    } else if report.cases.is_empty() {
        print("nothing to clean up")?;
    } else if arguments.dry_run {
        print("nothing was destroyed: this is a dry run")?;
    } else {
        print(&format!("cleaned up {cleaned} of {}", report.cases.len()))?;
    }
    Ok(exit_code(&report))
}

/// Names a dead case, and each resource that it left.
fn leftovers(case: &CaseReport, printer: &Printer) -> String {
    let remaining = &case.teardown.remaining;
    let unconfirmed = &case.teardown.unconfirmed;
    let ending = if remaining.is_empty() && unconfirmed.is_empty() { " no resources" } else { ":" };
    let mut lines = vec![printer.text(&format!("case {} in {} left{ending}", case.name, case.site))];
    for address in remaining {
        lines.push(printer.text(&format!("  {address}")));
    }
    for what in unconfirmed {
        lines.push(printer.text(&format!("  perhaps {what}, whose create never returned")));
    }
    lines.join("\n")
}
