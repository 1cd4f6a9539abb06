//! The host's end of the census service.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use leakcheck::{Detail, Probe, Rules, Snapshot};

use super::Plugin;
use crate::census::{Question, SOCKET};
use crate::grpc::MAX_MESSAGE;
use crate::os::BlockingStream;

/// How long an answer may take beyond the grace period. Naming survivors loads the debug info.
const PATIENCE: Duration = Duration::from_secs(60);

/// Takes the census of a plugin's process, from within it. It holds no descriptor between looks.
///
/// A plugin that does not answer gives a snapshot that says what was not checked, and why.
#[derive(Clone, Debug)]
pub struct CensusProbe(PathBuf);

impl Plugin {
    /// The plugin's census service, if it was [asked for one](crate::host::Launch::with_census) and has it.
    #[doc(hidden)]
    pub fn census(&self) -> Option<CensusProbe> {
        Some(self.socket_dir().join(SOCKET)).filter(|socket| socket.exists()).map(CensusProbe)
    }
}

impl CensusProbe {
    /// Has the plugin keep each instance until it is released. Returns whether it will.
    #[doc(hidden)]
    pub fn hold_instances(&self) -> bool {
        self.ask(&Question::Hold, Duration::ZERO).not_checked.is_empty()
    }

    /// Closes the instances that are held. Returns whether their close hooks returned within `limit`.
    #[doc(hidden)]
    pub fn release_instances(&self, limit: Duration) -> bool {
        self.ask(&Question::Release { limit }, limit).not_checked.is_empty()
    }

    fn ask(&self, question: &Question, grace: Duration) -> Snapshot {
        let asking = || {
            let mut stream = BlockingStream::connect(&self.0)?;
            stream.set_write_timeout(Some(PATIENCE))?;
            stream.set_read_timeout(Some(grace.saturating_add(PATIENCE)))?;
            stream.write_all((serde_json::to_string(question)? + "\n").as_bytes())?;
            let mut answer = Vec::new();
            stream.take(MAX_MESSAGE as u64).read_to_end(&mut answer)?;
            io::Result::Ok(serde_json::from_slice(&answer)?)
        };
        asking().unwrap_or_else(|error| {
            Snapshot::unchecked(format!("everything: the provider's census service did not answer: {error}"))
        })
    }
}

impl Probe for CensusProbe {
    fn look(&mut self, detail: Detail) -> Snapshot {
        self.ask(&Question::Look(detail), Duration::ZERO)
    }

    fn settle(&mut self, grace: Duration, rules: &Rules) -> Snapshot {
        self.ask(&Question::Settle { grace, rules: rules.clone() }, grace)
    }
}
