//! End-to-end tests of the harness and the `tfacc` command.
//!
//! This binary also plays other parts, which saves a link for each: started under a provider's name it is that
//! provider, and with `E2E_SUITE` set it is a user's test binary.

mod absence;
mod actions;
mod adoption;
mod bookmarks_api;
mod careless;
mod case_files;
mod checks;
mod command;
mod coverage;
mod deferral;
mod diagnostics;
mod docs;
mod doctor;
mod explore;
mod explore_command;
mod false_passes;
mod fixtures;
mod found;
mod go_dumps;
mod go_leaks;
mod go_library;
mod go_suite;
mod habits;
mod hashicorp;
mod hooks;
mod imports;
mod layout;
mod lives;
mod load;
mod lost;
mod manual;
mod mocks;
mod modules;
mod outside;
mod recording;
mod recovery;
mod release;
mod reports;
mod rust_leaks;
mod secrets;
mod simulation;
mod sites;
mod stacks;
mod state_stores;
mod steps;
mod suite;
mod support;
mod tls;
mod windows;
mod workspaces;

use std::process::ExitCode;

fn main() -> ExitCode {
    let program = std::env::args().next().unwrap_or_default();
    match program.rsplit_once("/terraform-provider-").map(|(_, name)| name) {
        // A release adds its version to the name.
        Some("bookmarks" | "bookmarks_v1.2.3") => tfacc_sdk::serve::<bookmarks::Bookmarks>(),
        Some("courier") => tfacc_sdk::serve::<recording::Courier>(),
        Some("faulty") => tfacc_sdk::serve::<faulty::Faulty>(),
        Some("habits") => tfacc_sdk::serve::<habits::Habits>(),
        Some("lax") => tfacc_sdk::serve::<absence::Lax>(),
        Some("leaky") => tfacc_sdk::serve::<leaky::Leaky>(),
        Some("notes") => tfacc_sdk::serve::<notes::Notes>(),
        Some("pair") => found::serve_pair(),
        Some("planter") => tfacc_sdk::serve::<sites::Planter>(),
        Some("quay") => tfacc_sdk::serve::<deferral::quay::Quay>(),
        Some("shelf") => state_stores::serve_shelf(),
        Some("zoo") => docs::serve_zoo(),
        _ if std::env::var_os(suite::VARIABLE).is_some() => suite::main(),
        _ => tfacc_peers::run([
            absence::trials(),
            actions::trials(),
            adoption::trials(),
            careless::trials(),
            case_files::trials(),
            checks::trials(),
            command::trials(),
            deferral::trials(),
            coverage::trials(),
            diagnostics::trials(),
            docs::trials(),
            doctor::trials(),
            explore::trials(),
            explore_command::trials(),
            false_passes::trials(),
            fixtures::trials(),
            found::trials(),
            go_dumps::trials(),
            go_leaks::trials(),
            go_library::trials(),
            go_suite::trials(),
            hashicorp::trials(),
            hooks::trials(),
            imports::trials(),
            layout::trials(),
            lives::trials(),
            load::trials(),
            lost::trials(),
            manual::trials(),
            mocks::trials(),
            modules::trials(),
            recording::trials(),
            recovery::trials(),
            release::trials(),
            reports::trials(),
            rust_leaks::trials(),
            secrets::trials(),
            simulation::trials(),
            sites::trials(),
            state_stores::trials(),
            steps::trials(),
            suite::trials(),
            tls::trials(),
            windows::trials(),
            workspaces::trials(),
        ]),
    }
}
