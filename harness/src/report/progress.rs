//! How a case tells that it is getting on.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::secrets::{Secret, Secrets};
use super::{Document, Failure, Phase, StepReport, Teardown};
use crate::coverage::Coverage;
use crate::support::lock;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum Stage {
    Starting,
    Step(usize),
    Teardown,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    /// The case has begun something that should end within the time given.
    Entered(Stage, Phase, Duration),
    Secrets(Vec<Secret>),
    UsedSeed,
    /// A provider of this name has started.
    Started(String),
    Step(Box<StepReport>),
    /// The state that a recovering worker found.
    Found(Document),
    Skipped(String),
    Failed(Failure),
    Warned(String),
    Covered(Coverage),
    Answered(SlowAnswer),
    TornDown(Box<Teardown>),
    /// The worker has nothing more to do.
    Done,
    /// The worker cannot go on, has said why, and leaves teardown to another.
    GaveUp,
}

/// What a provider took long to say, kept for later cases.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SlowAnswer {
    pub question: String,
    /// In base64.
    pub answer: String,
}

/// Hears each event at once, since the process that runs the case may die at any time.
pub(crate) trait Progress: Sync {
    fn tell(&self, event: Event);
}

/// The secrets of one case. Clones share them.
#[derive(Clone)]
pub(crate) struct SharedSecrets {
    secrets: Arc<Mutex<Secrets>>,
    progress: &'static dyn Progress,
}

impl SharedSecrets {
    pub fn new(progress: &'static dyn Progress) -> Self {
        Self { secrets: Arc::default(), progress }
    }

    /// Tells of each secret that `work` adds, since this process may die with it in its last words.
    pub fn with<T>(&self, work: impl FnOnce(&mut Secrets) -> T) -> T {
        let mut secrets = lock(&self.secrets);
        let outcome = work(&mut secrets);
        let news = secrets.news();
        if !news.is_empty() {
            self.progress.tell(Event::Secrets(news));
        }
        outcome
    }
}
