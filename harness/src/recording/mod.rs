//! Records a provider's HTTP traffic, and replays it. docs/recording.md has the rules.
//!
//! ```text
//! provider ── proxy ── traffic ─┬─ upstream ── the API     then: credentials ── redaction ── format
//!                               └─ player ── pattern       then: complaint
//! ```
//!
//! The proxy runs in the supervisor, or in a Go suite's host, where no census looks.

pub(crate) mod diversion;

cfg_select! {
    feature = "record" => {
        mod complaint;
        mod credentials;
        mod format;
        mod message;
        mod pattern;
        mod placeholder;
        mod player;
        mod proxy;
        mod redaction;
        mod session;
        mod syntax;
        mod traffic;
        mod upstream;
        pub(crate) use self::session::Session;
    }
    _ => {
        mod absent;
        pub(crate) use self::absent::Session;
    }
}

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};

use crate::settings::Http;

/// What is done with a recording.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Record,
    Replay,
    /// Replay a recording that holds nothing.
    Refuse,
}

impl Mode {
    /// For something that has a recording. None means that it is left aside.
    pub fn of(choice: Option<Http>) -> Option<Self> {
        match choice {
            Some(Http::Record) => Some(Self::Record),
            Some(Http::Replay) | None => Some(Self::Replay),
            Some(Http::Live) => None,
        }
    }
}

/// What a case's random names come from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Names {
    pub seed: u64,
    /// The case's name when it was recorded.
    pub case: String,
}

/// How many requests have reached a proxy. Clones share the count.
#[derive(Clone, Default)]
pub(crate) struct RequestCount(Arc<AtomicUsize>);

impl RequestCount {
    pub fn so_far(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}
