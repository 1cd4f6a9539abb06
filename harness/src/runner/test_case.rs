//! One case of a test binary, whether in a suite or in a plain `#[test]`.

use super::replay::Recorded;
use super::{adoption, rerun, second_opinion};
use crate::case::builder::Case;
use crate::report::CaseReport;
use crate::settings::Settings;
use crate::store::run_dir::{Launcher, Recipe};
use crate::supervisor::{Assignment, cleanup};
use crate::support::environment::switch;
use crate::worker;
use crate::worker::messages::Job;

pub(super) struct TestCase<'a> {
    pub name: &'a str,
    pub case: &'a Case,
    pub settings: &'a Settings,
    /// The arguments with which this binary reaches the case again.
    pub arguments: Vec<String>,
    /// The calls that came before the case.
    pub recorded: &'a [Recorded],
    /// What the case must hash to in its own process.
    pub fingerprint: Option<u64>,
    /// Whether the user asked for ignored tests, and so for live cases.
    pub forced: bool,
}

impl TestCase<'_> {
    /// Runs the case or, under `TFACC_CLEANUP`, destroys what its earlier runs left.
    pub fn supervise(self) -> Result<Vec<CaseReport>, String> {
        let Self { name, case, settings, arguments, recorded, fingerprint, forced } = self;
        let replay = recorded.iter().map(|call| call.json.clone()).collect();
        let mut launcher =
            Launcher::this_program(arguments, Recipe { replay, fingerprint, ..Recipe::default() })?;
        if switch("TFACC_CLEANUP") {
            return Ok(cleanup::of_test(name, &launcher, settings));
        }
        let service = if recorded.iter().any(|call| call.may_be_a_mock) {
            second_opinion::Service::start(case)
                .map_err(|error| format!("cannot run the checks in the test's own process: {error}"))?
        } else {
            None
        };
        launcher.recipe.second_opinion = service.as_ref().map(|service| service.socket.clone());
        let assignment = Assignment {
            name,
            case,
            settings,
            launcher,
            forced,
            rerun: &|engines| rerun::with_cargo(settings, name, case, engines),
            retry: &|directory| rerun::cleanup_with_cargo(name, directory),
            progress: &|_| (),
        };
        let mut reports = assignment.run();
        adoption::conclude_case(settings, name, &mut reports);
        Ok(reports)
    }
}

/// Is the case's own process, and ends it.
pub(super) fn serve(job: &'static Job, mut case: Case) -> ! {
    // A worker that only tears down may run long after the test's process has gone.
    if let Some(socket) = job.recipe.second_opinion.as_ref().filter(|_| !job.recover) {
        second_opinion::consult(&mut case, socket);
    }
    worker::serve(job, case)
}
