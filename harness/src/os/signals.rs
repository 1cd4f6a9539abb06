//! The signals that ask a process to end.

use std::io;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// While this lives, those signals no longer end the process.
pub(crate) struct EndRequests(Signals);

impl EndRequests {
    pub fn catch() -> io::Result<Self> {
        Signals::new([SIGINT, SIGTERM]).map(Self)
    }

    /// Waits for the next.
    pub fn wait(&mut self) -> Option<()> {
        self.0.forever().next().map(drop)
    }
}
