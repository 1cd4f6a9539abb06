//! The signals that ask a process to end.

use std::io;
use std::mem::MaybeUninit;

use rustix::process::Signal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

/// While this lives, those signals no longer end the process.
pub(crate) struct EndRequests(Signals);

#[derive(PartialEq)]
pub(crate) enum EndRequest {
    /// The terminal has closed. Both it and the shell may say so, and nobody is there to be impatient.
    Hangup,
    Deliberate,
}

impl EndRequests {
    pub fn catch() -> io::Result<Self> {
        let mut signals = vec![SIGINT, SIGTERM, SIGQUIT];
        // Under nohup the run is meant to go on.
        if !is_ignored(SIGHUP) {
            signals.push(SIGHUP);
        }
        Signals::new(signals).map(Self)
    }

    /// Waits for the next, and says which signal it was.
    pub(super) fn next_signal(&mut self) -> Option<Signal> {
        Signal::from_named_raw(self.0.forever().next()?)
    }

    /// Waits for the next.
    pub fn wait(&mut self) -> Option<EndRequest> {
        match self.0.forever().next()? {
            SIGHUP => Some(EndRequest::Hangup),
            _ => Some(EndRequest::Deliberate),
        }
    }
}

#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only writes the current one, and all zeroes are a valid `sigaction` too.
    let action = unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init()
    };
    action.sa_sigaction == libc::SIG_IGN
}
