//! Record and replay.

mod cases;
mod go;
mod secrecy;
mod servers;
mod vault;

use std::process::Command;

pub use self::secrecy::{Courier, case_with_variables_of_its_own};
use crate::bookmarks_api::mock;
use crate::outside::Place;
use crate::support::provider_binary;

const FILE: &str = "case/recording.json";

pub fn trials() -> Vec<tfacc_peers::Trial> {
    let long_ones = vault::trials().into_iter().map(|trial| trial.with_ignored_flag(!crate::load::is_long()));
    [cases::trials(), secrecy::trials(), go::trials(), long_ones.collect()].into_iter().flatten().collect()
}

/// `tfacc run` on the folder `case`, with the providers that talk HTTP.
fn run(place: &Place, engine: &str, options: &[&str]) -> Command {
    let mut command = place.run(engine, options);
    for name in ["bookmarks", "courier"] {
        command.arg("--provider").arg(format!("{name}={}", provider_binary(name).display()));
    }
    command.args(["--grace", "200ms", "case"]);
    command
}

#[track_caller]
fn lacks(text: &str, secrets: &[&str]) {
    for secret in secrets {
        assert!(!text.contains(secret), "{secret:?} is in:\n{text}");
    }
}
