//! What one operation of the engine has from start to end: connections, a hook, a stop signal and diagnostics.

mod event;
mod storage;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use tfacc_value::{Diagnostic, Diagnostics};
use tokio::sync::{Semaphore, watch};

pub(crate) use self::event::Hook;
pub use self::event::{Activity, Event};
pub(crate) use self::storage::{OpenStore, Storage};
use crate::provider::{Plugins, Session};
use crate::state::Workspace;
use crate::support::{EnvironmentVariables, Fallible, fail, fail_if_any, lock};

pub(crate) struct Operation {
    pub root: PathBuf,
    pub environment: EnvironmentVariables,
    pub storage: Storage,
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
        workspace: Workspace,
        environment: EnvironmentVariables,
        plugins: Plugins,
        hook: Option<Hook>,
        parallelism: usize,
        stops: watch::Receiver<u64>,
    ) -> Self {
        Self {
            storage: Storage::new(&root, workspace),
            root,
            environment,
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

    pub fn fail_if_stopping(&self) -> Fallible {
        if self.is_stopping() {
            return fail("execution halted", "The operation was asked to stop.");
        }
        Ok(())
    }

    pub async fn stop_requested(&self) {
        let _ = self.stops.clone().changed().await;
    }

    pub fn notify(&self, event: Event) {
        if let Some(hook) = &self.hook {
            hook(event);
        }
    }

    pub fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        lock(&self.diagnostics).extend(diagnostics);
    }

    /// Reports the errors of work whose failure does not end the operation.
    pub fn report_failure(&self, result: Fallible) {
        if let Err(errors) = result {
            self.report(errors);
        }
    }

    /// Reports the warnings, and fails with the errors.
    pub fn warn_or_fail(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Fallible {
        let (errors, warnings): (Vec<_>, Vec<_>) = diagnostics.into_iter().partition(Diagnostic::is_error);
        self.report(warnings);
        fail_if_any(errors)
    }

    /// Everything that was reported. What several walks or instances found alike is there once.
    pub fn into_diagnostics(self) -> Diagnostics {
        let mut diagnostics = self.diagnostics.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut seen = HashSet::new();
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
