//! What a handler can do besides answering.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use leakcheck::{Guard, Kind, Label};
use tfacc_proto::Broker;
use tfacc_proto::plugin::Signal;
use tfacc_value::{Diagnostic, Path};

use super::life::Call;
use super::task::Task;
use crate::model::convert::{Convert, Model};
use crate::model::error::{Error, Result};

/// One call to the provider. It dereferences to the configured provider `P`.
// A new method would hide a provider's own of that name. Add associated functions instead, as `Arc` does.
pub struct Context<P = ()> {
    call: Arc<Call>,
    provider: Arc<P>,
}

impl<P> Deref for Context<P> {
    type Target = P;

    fn deref(&self) -> &P {
        &self.provider
    }
}

impl Context {
    pub(crate) fn bare(call: Arc<Call>) -> Self {
        Self { call, provider: Arc::new(()) }
    }
}

impl<P: Send + Sync + 'static> Context<P> {
    pub(crate) fn configured(call: Arc<Call>) -> Result<Self> {
        let provider =
            call.provider()?.downcast().map_err(|_| Error::new("The provider is of another type"))?;
        Ok(Self { call, provider })
    }
}

/// Tasks and clients.
impl<P> Context<P> {
    /// Runs `work` beside the handler. It is ended, at the latest, when the call returns.
    #[track_caller]
    pub fn spawn<T: Send + 'static>(
        &self,
        name: impl Into<Cow<'static, str>>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        Task::start(&self.call, Label::new(Kind::Task, name), work)
    }

    /// Runs `work` until the provider instance closes.
    #[track_caller]
    pub fn background(
        &self,
        name: impl Into<Cow<'static, str>>,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        self.call.instance.tasks.spawn(Label::new(Kind::Task, name), Box::pin(work));
    }

    /// Labels a client. If it outlives the provider instance, the leak report gives this name and this line.
    #[track_caller]
    pub fn hold<T>(&self, name: impl Into<Cow<'static, str>>, client: T) -> Held<T> {
        Held { client, _guard: Label::new(Kind::RpcClient, name).guard() }
    }

    /// The provider, for a task to keep.
    pub fn provider(&self) -> Arc<P> {
        self.provider.clone()
    }

    /// The broker, for further connections to and from the host.
    pub fn broker(&self) -> &Broker {
        &self.call.wire.broker
    }
}

/// Cancellation. Stop, a timeout or a host that hangs up cancels a call. Its handler is then dropped at the
/// next `.await` that waits outside [`uninterrupted`](Self::uninterrupted).
impl<P> Context<P> {
    /// Lets `work` finish even if the call is cancelled. Use it for a request whose answer says what now exists.
    pub async fn uninterrupted<T>(&self, work: impl Future<Output = T>) -> T {
        let _shield = self.call.shield();
        work.await
    }

    /// Set when this call is cancelled. Clone it for a thread or a task.
    pub fn cancelled(&self) -> &Signal {
        &self.call.wire.cancelled
    }

    /// Set by the next Stop, even after this call. A normal run sends none, so what waits only for this leaks.
    pub fn stopped(&self) -> &Signal {
        &self.call.wire.stopped
    }

    /// Says what exists so far. If the create, update or delete then fails, panics or is cancelled, this is
    /// stored, and Terraform can still destroy it.
    pub fn record(&self, state: &impl Model) {
        self.call.notes().recorded = Some(state.to_value());
    }
}

/// Facts and side results.
impl<P> Context<P> {
    /// The resource type, data source or function that the call is about.
    pub fn type_name(&self) -> &str {
        &self.call.type_name
    }

    /// The version of Terraform or OpenTofu, from the time that the provider is being configured.
    pub fn terraform_version(&self) -> Option<&str> {
        self.call.instance.terraform_version.get().map(String::as_str)
    }

    /// Shows a warning.
    pub fn warn(&self, summary: impl Into<String>, detail: impl Into<String>) {
        self.warn_at(Path::default(), summary, detail);
    }

    /// Shows a warning at an attribute.
    pub fn warn_at(&self, attribute: impl Into<Path>, summary: impl Into<String>, detail: impl Into<String>) {
        self.call.notes().diagnostics.push(Diagnostic::warning(summary, detail).with_attribute(attribute));
    }

    /// What an earlier call about this resource kept under `key`.
    pub fn private<T: Convert>(&self, key: &str) -> Result<Option<T>> {
        let value = self.call.private(key, &T::ty());
        let read = value.and_then(|value| Option::<T>::from_value(&value));
        read.map_err(|error| {
            Error::new(format!("Cannot read the private state {key:?}")).detail(error.to_string())
        })
    }

    /// Keeps `value` with the resource, in the state file but out of the user's sight. `None` removes it.
    pub fn set_private<T: Convert>(&self, key: &str, value: &T) -> Result<()> {
        Ok(self.call.set_private(key, &value.to_value(), &T::ty())?)
    }

    /// In an ephemeral resource's `open` or `renew`: asks for a `renew` after this time.
    pub fn renew_in(&self, time: Duration) {
        self.call.notes().renew_at = SystemTime::now().checked_add(time);
    }
}

/// A client under a label. It dereferences to the client. See [`Context::hold`].
#[derive(Debug)]
pub struct Held<T> {
    client: T,
    _guard: Guard,
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.client
    }
}

impl<T> DerefMut for Held<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.client
    }
}
