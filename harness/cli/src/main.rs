//! The `tfacc` command.

mod arguments;
mod cleanup;
mod new;
mod progress;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tfacc::Report;
use tfacc::command::{self, Printer};
use tfacc::report::Status;

use crate::arguments::{Arguments, Command};

fn main() -> ExitCode {
    command::serve_if_worker();
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::run(*arguments),
        Command::Cleanup(arguments) => cleanup::run(&arguments),
        Command::New(arguments) => new::run(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "tfacc", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {}", Printer::new(&io::stderr()).text(&error));
        ExitCode::from(2)
    })
}

/// A reader that has seen enough is no error.
fn print(text: &str) -> Result<(), String> {
    match writeln!(io::stdout(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}"))
        }
        _ => Ok(()),
    }
}

fn print_json(report: &Report) -> Result<(), String> {
    print(&serde_json::to_string(report).map_err(|error| error.to_string())?)
}

fn exit_code(report: &Report) -> ExitCode {
    if report.status() == Status::Failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
