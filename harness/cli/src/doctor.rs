//! `tfacc doctor`.

use std::process::{Command, ExitCode, Stdio};
use std::{env, io};

use clap::Args;
use tfacc::command::{Health, Printer, diagnose};

use crate::output::print;

pub const EXIT_STATUS: &str =
    "Exit status: 0 tests can run, perhaps with fewer checks; 1 something is broken.";

#[derive(Args)]
pub struct Doctor {
    /// Be the child that is looked at, until standard input ends
    #[arg(long, hide = true)]
    idle: bool,
}

pub fn run(arguments: &Doctor) -> Result<ExitCode, String> {
    if arguments.idle {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        return Ok(ExitCode::SUCCESS);
    }
    let start = |own| Command::new(own).args(["doctor", "--idle"]).stdin(Stdio::piped()).spawn();
    let mut child = env::current_exe()
        .and_then(start)
        .map_err(|error| format!("cannot start tfacc again, as every run must: {error}"))?;
    let found = diagnose(child.id());
    // Waiting closes its standard input.
    let _ = child.wait();

    let printer = Printer::new(&io::stdout());
    for diagnosis in &found {
        let mut word = match diagnosis.health {
            Health::Fine => "ok",
            Health::Limited => "limited",
            Health::Broken => "broken",
        };
        for line in format!("{}: {}", diagnosis.subject, diagnosis.text).lines() {
            print(&printer.text(&format!("{word:9}{line}")))?;
            word = "";
        }
    }
    let is_broken = found.iter().any(|diagnosis| diagnosis.health == Health::Broken);
    Ok(if is_broken { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
