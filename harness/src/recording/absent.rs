//! Takes the place of a session where tfacc was built without the feature `record`.

use std::path::Path;

use super::diversion::Diversion;
use super::{Mode, Names, RequestCount};
use crate::report::findings::Findings;
use crate::report::secrets::Secrets;
use crate::report::{CaseReport, Report};

pub(crate) enum Session {}

impl Session {
    pub fn start(_: &Path, _: Mode, _: Names, _: &Path) -> Result<Self, String> {
        Err("a recording needs the feature \"record\" of tfacc; turn it on in Cargo.toml".into())
    }

    pub fn diversion(&self) -> Diversion {
        match *self {}
    }

    pub fn requests(&self) -> RequestCount {
        match *self {}
    }

    pub fn note_variables(&mut self, _: impl IntoIterator<Item = (String, String)>) {
        match *self {}
    }

    pub fn end_case(self, _: &Secrets, _: &CaseReport) -> Findings {
        match self {}
    }

    pub fn end_package(self, _: &Secrets, _: &Report) -> Findings {
        match self {}
    }
}
