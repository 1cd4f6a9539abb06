//! A plugin whose process runs, and whose handshake has not been read.

use super::launch::{Launch, LaunchError};
use super::running::{Plugin, Running};
use crate::os;

/// What [`Launch::begin`] gives. Dropping it kills the process.
pub struct Starting {
    pub(super) launch: Launch,
    pub(super) running: Running,
}

impl Starting {
    /// The process id.
    pub fn pid(&self) -> u32 {
        self.running.process.with(|state| state.pid)
    }

    /// The host's descriptors for it.
    pub fn fds(&self) -> Vec<os::Descriptor> {
        self.running.process.with(|state| state.fds.clone())
    }

    /// Kills it with its process group.
    pub fn kill(&self) {
        self.running.process.kill();
    }

    /// Waits for its handshake.
    pub async fn finish(self) -> Result<Plugin, LaunchError> {
        self.launch.complete(self.running).await
    }
}
