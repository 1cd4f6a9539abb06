//! A slow provider's schemas, and its verdict on its own configuration, as an earlier case of the run got them.
//!
//! aws takes seconds for each. A case takes part only while it has done nothing that could change an answer.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tfacc_proto::{Bytes, Rpc};

use crate::case::provider::Origin;
use crate::report::progress::SlowAnswer;
use crate::support::lock;

/// A provider that answers sooner gets every call, as it does from Terraform.
pub(super) const SLOW: Duration = Duration::from_millis(500);

/// The default takes no part.
#[derive(Default)]
pub(crate) struct SharedAnswers {
    known: &'static [SlowAnswer],
    is_open: AtomicBool,
    /// The new answers. None if later cases are not to have them.
    offered: Mutex<Option<Vec<SlowAnswer>>>,
}

/// A call, and the provider that it goes to.
pub(super) struct Question<'a> {
    pub origin: &'a Origin,
    pub rpc: Rpc,
    pub request: &'a [u8],
}

impl Question<'_> {
    /// A provider inherits this process's environment, so that is part of the question.
    fn text(&self) -> String {
        let mut environment: Vec<_> = std::env::vars_os().collect();
        environment.sort();
        format!("{} {} {:?} {environment:?}", self.rpc, BASE64_STANDARD.encode(self.request), self.origin)
    }
}

impl SharedAnswers {
    pub fn new(known: &'static [SlowAnswer]) -> Self {
        Self { known, is_open: AtomicBool::new(true), offered: Mutex::new(Some(Vec::new())) }
    }

    /// From now on the case neither takes nor offers an answer.
    pub fn close(&self) {
        self.is_open.store(false, Ordering::Relaxed);
    }

    pub(super) fn find(&self, question: &Question) -> Option<Bytes> {
        if self.known.is_empty() || !self.is_open.load(Ordering::Relaxed) {
            return None;
        }
        let text = question.text();
        let known = self.known.iter().find(|known| known.question == text)?;
        BASE64_STANDARD.decode(&known.answer).ok().map(Bytes::from)
    }

    /// Offers later cases an answer that was [`SLOW`], and holds no error.
    pub(super) fn offer(&self, question: &Question, answer: &[u8]) {
        if self.is_open.load(Ordering::Relaxed)
            && let Some(offered) = &mut *lock(&self.offered)
        {
            offered.push(SlowAnswer { question: question.text(), answer: BASE64_STANDARD.encode(answer) });
        }
    }

    /// Call it at a leak. These very calls may have caused it, and then every case must show it.
    pub fn withhold(&self) {
        *lock(&self.offered) = None;
    }

    pub fn take_offered(&self) -> Vec<SlowAnswer> {
        lock(&self.offered).take().unwrap_or_default()
    }
}
