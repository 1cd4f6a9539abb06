//! The `tfacc` command.

mod arguments;
mod cleanup;
mod docs;
mod doctor;
mod explore;
mod go;
mod new;
mod output;
mod progress;
mod release;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tfacc::command::{self, Printer};

use crate::arguments::{Arguments, Command};
use crate::output::print;

fn main() -> ExitCode {
    command::serve_if_worker();
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::run(*arguments),
        Command::Explore(arguments) => explore::run(*arguments),
        Command::Go(arguments) => go::run(*arguments),
        Command::Cleanup(arguments) => cleanup::run(&arguments),
        Command::New(arguments) => new::run(arguments),
        Command::Docs(arguments) => docs::run(arguments),
        Command::Release(arguments) => release::run(arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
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
