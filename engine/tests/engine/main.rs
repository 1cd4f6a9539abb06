//! Tests of the engine: against recorded results, against the real CLIs, and of its own promises.

mod calls;
mod compare;
mod corpus;
mod deferral;
mod faults;
mod generator;
mod inspection;
mod layout;
mod legacy;
mod library;
mod mistakes;
mod novel;
mod printed;
mod project;
mod rounds;
mod rules;
mod running;
mod served;
mod storage;
mod unruly;
mod wording;

use std::process::ExitCode;

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some(rounds::ARGUMENT) {
        rounds::run();
        return ExitCode::SUCCESS;
    }
    tfacc_peers::run([
        library::trials(),
        inspection::trials(),
        layout::trials(),
        running::trials(),
        rounds::trials(),
        compare::trials(),
        corpus::trials(),
        rules::trials(),
        deferral::trials(),
        storage::trials(),
        faults::trials(),
        generator::trials(),
        wording::trials(),
    ])
}
