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
        let remaining = &found.teardown.remaining;
        let title = format!(
            "case {} in {} left{}",
            found.name,
            found.site,
            if remaining.is_empty() { " no resources" } else { ":" }
        );
        let lines = [title].into_iter().chain(remaining.iter().map(|address| format!("  {address}")));
        let _ = tell(&lines.map(|line| printer.text(&line)).collect::<Vec<_>>().join("\n"));
    };
    let report = clean_up(&arguments.directories, arguments.dry_run, &announce)?;
    for case in report.cases.iter().filter(|case| case.status == Status::Failed) {
        tell(&printer.case(case))?;
    }
    for case in report.cases.iter().filter(|case| case.status == Status::Passed) {
        for what in &case.teardown.unconfirmed {
            tell(
                &printer.text(&format!(
                    "may exist, since its create in case {} never returned: {what}",
                    case.name
                )),
            )?;
        }
    }
    let cleaned = report.cases.iter().filter(|case| case.status == Status::Passed).count();
    match report.cases.len() {
        _ if arguments.json => print_json(&report),
        0 => tell("nothing to clean up"),
        _ if arguments.dry_run => tell("nothing was destroyed: this is a dry run"),
        all => tell(&format!("cleaned up {cleaned} of {all}")),
    }?;
    Ok(exit_code(&report))
}
