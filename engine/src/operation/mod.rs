//! One operation of the engine, from reading its inputs to its result.

pub(crate) mod event;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use tfacc_value::{Diagnostic, Diagnostics};
use tokio::sync::{Semaphore, watch};

use crate::operation::event::{Event, Hook};
use crate::provider::Session;
use crate::provider::plugins::Plugins;
use crate::support::{Fallible, lock, unless};

pub(crate) struct Operation {
    pub root: PathBuf,
    pub session: Session,
    pub parallelism: usize,
    /// One for each resource instance that is being worked on.
    pub permits: Semaphore,
    hook: Option<Hook>,
    stops: watch::Receiver<u64>,
    diagnostics: Mutex<Diagnostics>,
}

impl Operation {
    pub fn new(
        root: PathBuf,
        plugins: Plugins,
        hook: Option<Hook>,
        parallelism: usize,
        stops: watch::Receiver<u64>,
    ) -> Self {
        Self {
            root,
            session: Session::new(plugins),
            parallelism,
            permits: Semaphore::new(parallelism),
            hook,
            stops,
            diagnostics: Mutex::default(),
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stops.has_changed().unwrap_or(true)
    }

    pub async fn stop_requested(&self) {
        let _ = self.stops.clone().changed().await;
    }

    pub fn tell(&self, event: Event) {
        self.hook.iter().for_each(|hook| hook(event));
    }

    pub fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        lock(&self.diagnostics).extend(diagnostics);
    }

    /// Reports the warnings, and fails with the errors.
    pub fn accept(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Fallible {
        let (errors, warnings): (Vec<_>, Vec<_>) = diagnostics.into_iter().partition(Diagnostic::is_error);
        self.report(warnings);
        unless(errors)
    }

    /// Everything that was reported. What several walks or instances found alike is there once.
    pub fn into_diagnostics(self) -> Diagnostics {
        let (mut diagnostics, mut seen) =
            (self.diagnostics.into_inner().unwrap_or_else(PoisonError::into_inner), HashSet::new());
        diagnostics.retain(|found| {
            let place = found.span.as_ref().map(|span| (span.file().to_owned(), span.range()));
            seen.insert((
                found.severity,
                found.summary.clone(),
                found.detail.clone(),
                found.address.clone(),
                place,
            ))
        });
        diagnostics
    }
}
