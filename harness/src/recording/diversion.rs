//! What the process under test has to do with a proxy: send its traffic there, and say how far the case has got.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Names;
use crate::report::Phase;
use crate::report::progress::Stage;
use crate::support::files::write_json;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Diversion {
    /// They name the proxy and its certificate.
    pub variables: BTreeMap<String, String>,
    pub names: Names,
    pub(super) moment_file: PathBuf,
}

impl Diversion {
    /// An event could reach the supervisor after the requests that follow it. A file is there before them.
    pub fn announce(&self, stage: Stage, phase: Phase) {
        let _ = write_json(&self.moment_file, &(stage, phase));
    }
}
