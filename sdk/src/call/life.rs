//! The life of one call: its tasks, its cancellation, and what it notes on the way.

use std::any::Any;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Poll;
use std::time::{Duration, SystemTime};

use tfacc_proto::message::{ClientCapabilities, Deferred};
use tfacc_proto::{BoxFuture, plugin};
use tfacc_value::{Diagnostics, Json, Severity, Type, Value};

use super::logs;
use super::panics::caught;
use super::task::Tasks;
use crate::model::error::{Error, Result};

pub(crate) type AnyProvider = Arc<dyn Any + Send + Sync>;

/// A handler, over values.
pub(crate) type Handler<I, O> = fn(I, Arc<Call>) -> BoxFuture<'static, Result<O>>;

/// No lock in this crate guards anything that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the calls of one connection share.
#[derive(Default)]
pub(crate) struct Shared {
    pub tasks: Tasks,
    pub provider: Mutex<Configured>,
    pub terraform_version: OnceLock<String>,
}

#[derive(Default)]
pub(crate) enum Configured {
    #[default]
    No,
    /// Not before apply, since this attribute is unknown.
    Later(String),
    Yes(AnyProvider),
}

pub(crate) struct Call {
    pub wire: plugin::Context,
    pub type_name: Arc<str>,
    pub instance: Arc<Shared>,
    pub tasks: Tasks,
    shields: AtomicUsize,
    notes: Mutex<Notes>,
}

/// What a call gives back besides its value.
#[derive(Default)]
pub(crate) struct Notes {
    pub diagnostics: Diagnostics,
    pub recorded: Option<Value>,
    /// A JSON object. Bytes that another SDK left are passed on until something is set.
    pub private: Vec<u8>,
    pub renew_at: Option<SystemTime>,
    pub deferred: Option<Deferred>,
    may_defer: bool,
}

/// While one is held, a cancelled handler is not dropped.
pub(crate) struct Shield<'a>(&'a AtomicUsize);

impl Drop for Shield<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Call {
    pub fn new(
        instance: &Arc<Shared>,
        wire: &plugin::Context,
        type_name: &str,
        private: Vec<u8>,
    ) -> Arc<Self> {
        Arc::new(Self {
            wire: wire.clone(),
            type_name: type_name.into(),
            instance: instance.clone(),
            tasks: Tasks::default(),
            shields: AtomicUsize::new(0),
            notes: Mutex::new(Notes { private, ..Notes::default() }),
        })
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        lock(&self.notes)
    }

    pub fn finish(&self) -> Notes {
        std::mem::take(&mut self.notes())
    }

    /// For the calls whose answer can say that it is put off.
    pub fn for_host(self: Arc<Self>, host: ClientCapabilities) -> Arc<Self> {
        self.notes().may_defer = host.deferral_allowed;
        self
    }

    /// Puts the call off if there is a reason and the host allows it, and says whether it did.
    pub fn defer(&self, reason: Option<Deferred>) -> bool {
        let mut notes = self.notes();
        notes.deferred = reason.filter(|_| notes.may_defer);
        notes.deferred.is_some()
    }

    pub fn fail(&self, error: Error) {
        let is_deferred = self.defer(error.deferral());
        let (mut diagnostic, state) = error.into_parts();
        // Terraform allows deferral in every apply, and then does not say that it has left something out.
        if is_deferred {
            diagnostic.severity = Severity::Warning;
        }
        let mut notes = self.notes();
        notes.diagnostics.push(diagnostic);
        notes.recorded = state.or(notes.recorded.take());
    }

    pub fn shield(&self) -> Shield<'_> {
        self.shields.fetch_add(1, Ordering::SeqCst);
        Shield(&self.shields)
    }

    pub fn provider(&self) -> Result<AnyProvider> {
        match &*lock(&self.instance.provider) {
            Configured::Yes(provider) => Ok(provider.clone()),
            Configured::No => Err(Error::new("The provider is not configured")),
            Configured::Later(attribute) => Err(Error::new("The provider's configuration is not known yet")
                .detail(format!(
                    "Its {attribute} is known only after apply. Apply what it depends on first, with -target."
                ))
                .defer(Deferred::ProviderConfigUnknown)),
        }
    }

    pub fn private(&self, key: &str, ty: &Type) -> Result<Value, tfacc_value::Error> {
        let private = Json::from_slice(&self.notes().private).unwrap_or_default();
        Value::from_stored_json(&private[key], ty)
    }

    pub fn set_private(&self, key: &str, value: &Value, ty: &Type) -> Result<(), tfacc_value::Error> {
        let json = value.to_stored_json(ty)?;
        let mut notes = self.notes();
        let mut members = Json::from_slice(&notes.private).unwrap_or_default().members().clone();
        members.insert(key.into(), json);
        members.retain(|_, member| !member.is_null());
        notes.private = Json::Object(members).to_string().into();
        Ok(())
    }

    /// Runs the author's code, and ends the tasks that it began. After a failure, the notes say why.
    pub async fn run<T: Send>(
        &self,
        limit: Option<Duration>,
        work: impl Future<Output = Result<T>> + Send,
    ) -> Option<T> {
        let cancellable = Box::pin(self.until_cancelled(limit, Box::pin(work)));
        let outcome = logs::about(self, caught(cancellable)).await;
        self.tasks.end().await;
        match outcome.flatten() {
            Ok(value) => Some(value),
            Err(error) => {
                self.fail(error);
                None
            }
        }
    }

    async fn until_cancelled<T>(
        &self,
        limit: Option<Duration>,
        mut work: BoxFuture<'_, Result<T>>,
    ) -> Result<T> {
        let stopped = || {
            Error::new("Operation cancelled").detail("The provider was told to stop before it had finished.")
        };
        if self.wire.cancelled.is_set() {
            return Err(stopped());
        }
        let overdue = async {
            let Some(limit) = limit else { return pending().await };
            tokio::time::sleep(limit).await;
            self.wire.cancel();
            let detail = format!("It did not finish within {limit:?}. A `timeouts` block can allow more.");
            Error::new("Operation timed out").detail(detail)
        };
        let mut cancelling = pin!(async {
            tokio::select! {
                () = self.wire.cancelled.wait() => stopped(),
                error = overdue => error,
            }
        });
        let mut cause = None;
        poll_fn(|cx| {
            // The cancellation comes first, so that the handler sees the signal once before it is dropped.
            if cause.is_none()
                && let Poll::Ready(error) = cancelling.as_mut().poll(cx)
            {
                cause = Some(error);
            }
            match work.as_mut().poll(cx) {
                Poll::Pending => match cause.take_if(|_| self.shields.load(Ordering::SeqCst) == 0) {
                    Some(error) => Poll::Ready(Err(error)),
                    None => Poll::Pending,
                },
                ready => ready,
            }
        })
        .await
    }
}
