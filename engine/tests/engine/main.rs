//! Tests of the engine: against recorded results, against the real CLIs, and of its own promises.

mod compare;
mod corpus;
mod generator;
mod library;
mod project;
mod rounds;
mod rules;
mod running;
mod served;

use std::process::ExitCode;

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some(rounds::ARGUMENT) {
        rounds::run();
        return ExitCode::SUCCESS;
    }
    tfacc_peers::run([
        library::trials(),
        running::trials(),
        rounds::trials(),
        corpus::trials(),
        rules::trials(),
        generator::trials(),
    ])
}
