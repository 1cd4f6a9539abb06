//! The recording of one package. Its tests share a process, so they share a recording too.

use std::path::Path;
use std::process::Command;

use super::messages::Job;
use crate::recording::{Mode, Names, Session};
use crate::report::{Report, Status};
use crate::settings::Http;

const FILE: &str = "testdata/tfacc-recording.json";

/// They make `math/rand`, and so acctest's names, give the same numbers in each run.
const FIXED_SEED: &str = "randautoseed=0,randseednop=1";

/// What a run does with the package in `directory`, if anything.
pub(super) fn mode_in(directory: &Path, job: &Job) -> Option<Mode> {
    match job.settings.http? {
        Http::Record => Some(Mode::Record),
        Http::Replay if directory.join(FILE).symlink_metadata().is_ok() => Some(Mode::Replay),
        Http::Replay => Some(Mode::Refuse),
        Http::Live => None,
    }
}

/// Starts a proxy, and points the test binary at it. `go_debug` is the binary's `GODEBUG` so far.
pub(super) fn start(
    directory: &Path,
    mode: Mode,
    scratch: &Path,
    command: &mut Command,
    go_debug: &str,
) -> Result<Session, String> {
    let names = Names { seed: 1, case: "math/rand".into() };
    let session = Session::start(&directory.join(FILE), mode, names, scratch)?;
    command.envs(session.diversion().variables).env("GODEBUG", format!("{go_debug},{FIXED_SEED}"));
    match mode {
        Mode::Record => command,
        Mode::Replay => command.env("TF_ACC", "1"),
        // Tests that were never recorded may touch real things by other ways than HTTP.
        Mode::Refuse => command.env_remove("TF_ACC"),
    };
    Ok(session)
}

pub(super) fn note_mode(report: &mut Report, mode: Mode, package: &str) {
    for case in &mut report.cases {
        case.replayed = mode == Mode::Replay;
    }
    if mode == Mode::Refuse && report.count(Status::Skipped) > 0 {
        report
            .warnings
            .push(format!("a package has no {FILE}, so its acceptance tests are skipped\n{package}"));
    }
}
