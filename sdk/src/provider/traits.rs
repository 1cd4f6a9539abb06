//! What a provider's author implements. Write each method that returns a future as an `async fn`.

use tfacc_proto::Protocol;

use super::action::Progress;
use super::list::Results;
use super::registry::Registry;
use crate::call::context::Context;
use crate::call::session::Session;
use crate::model::attributes::{Attributes, Plan, Stored};
use crate::model::convert::{Convert, Model};
use crate::model::error::{Error, Result};

/// A configured provider: what its resources share, such as a client. Each `provider` block gets its own.
pub trait Provider: Sized + Send + Sync + 'static {
    /// The name that starts each of its type names, as `notes` does `notes_note`.
    const NAME: &str;

    /// Its namespace in the registry, for debug mode and for tests.
    const NAMESPACE: &str = "hashicorp";

    /// Holds it to one protocol version. By default it speaks the newest that the host has.
    const PROTOCOL: Option<Protocol> = None;

    /// The `provider` block; `()` if it is empty.
    type Config: Model;

    /// Lists its resources, data sources, ephemeral resources, actions, lists and functions.
    fn register(registry: &mut Registry<Self>);

    /// Checks the `provider` block, beyond its validators.
    fn validate(_config: &Attributes, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Makes an instance. While part of the configuration is unknown this is not called, and only what needs
    /// no provider works: validating, and planning.
    fn configure(config: Self::Config, cx: &Context) -> impl Future<Output = Result<Self>> + Send;

    /// Runs once, when the host has finished with the instance. Its background tasks are ended afterwards.
    fn close(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// An object whose life Terraform manages.
pub trait Resource<P: Provider>: Model {
    /// Creates the object, and gives every [`Computed`](crate::Computed) field its value.
    fn create(self, cx: &Context<P>) -> impl Future<Output = Result<Self>> + Send;

    /// The object as it is now, or `None` if it is gone.
    fn read(self, cx: &Context<P>) -> impl Future<Output = Result<Option<Self>>> + Send;

    /// Changes the object from `prior` to `self`. Needless if every change forces a replacement.
    fn update(self, _prior: Self, cx: &Context<P>) -> impl Future<Output = Result<Self>> + Send {
        let detail = "It needs an `update` method, or `forces_replacement` on the attribute that changed.";
        async move { Err(Error::new(format!("{} cannot be updated", cx.type_name())).detail(detail)) }
    }

    /// Deletes the object. After an error, a panic or a cancellation it stays in the state.
    fn delete(self, cx: &Context<P>) -> impl Future<Output = Result<()>> + Send;

    /// The existing object with this id, or `None` if there is none. `read` runs next.
    fn import(_id: &str, cx: &Context<P>) -> impl Future<Output = Result<Option<Self>>> + Send {
        async { Err(Error::new(format!("{} cannot be imported", cx.type_name()))) }
    }

    /// The existing object with these `#[tf(identity)]` fields. A single one is by default taken as the id.
    fn import_identity(
        identity: &Attributes,
        cx: &Context<P>,
    ) -> impl Future<Output = Result<Option<Self>>> + Send {
        async { Self::import(&super::resource::sole_part(identity)?, cx).await }
    }

    /// Checks the configuration, beyond its validators. It runs before the provider is configured.
    fn validate(_config: &Attributes, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Refines each plan but a destroy. There is no `provider` while part of its configuration is unknown.
    fn plan(
        _plan: &mut Plan,
        _provider: Option<&P>,
        _cx: &Context,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Converts state that was stored with an older `#[tf(version = ..)]`.
    fn upgrade(old: &Stored, _cx: &Context) -> Result<Self> {
        Err(Error::new(format!("{} cannot upgrade state of version {}", old.type_name, old.version)))
    }

    /// Converts the state of another resource type, for a `moved` block. `None` refuses the move.
    fn move_from(_source: &Stored, _cx: &Context) -> Result<Option<Self>> {
        Ok(None)
    }
}

/// Something that Terraform looks up.
pub trait DataSource<P: Provider>: Model {
    /// Gives every [`Computed`](crate::Computed) field its value.
    fn read(self, cx: &Context<P>) -> impl Future<Output = Result<Self>> + Send;

    /// Checks the configuration, beyond its validators.
    fn validate(_config: &Attributes, _cx: &Context) -> Result<()> {
        Ok(())
    }
}

/// Something that lasts for one plan or apply and is never stored, such as a token.
pub trait Ephemeral<P: Provider>: Model {
    /// Gives every [`Computed`](crate::Computed) field its value. It may ask to be renewed with
    /// [`Context::renew_in`].
    fn open(self, cx: &Context<P>) -> impl Future<Output = Result<Self>> + Send;

    /// Extends what `open` gave. To be renewed once more it must ask again.
    fn renew(self, _cx: &Context<P>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Ends what `open` gave.
    fn close(self, _cx: &Context<P>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Checks the configuration, beyond its validators.
    fn validate(_config: &Attributes, _cx: &Context) -> Result<()> {
        Ok(())
    }
}

/// Something that is done and leaves no state, such as a restart. The model is the action's `config` block.
pub trait Action<P: Provider>: Model {
    /// Does it. What it [says](Progress::say) is shown as it comes.
    fn invoke(self, progress: &Progress, cx: &Context<P>) -> impl Future<Output = Result<()>> + Send;

    /// Checks the configuration, beyond its validators. It runs before the provider is configured.
    fn validate(_config: &Attributes, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Fails the plan if the action could not succeed. There is no `provider` while part of its configuration is
    /// unknown.
    fn plan(
        _config: &Attributes,
        _provider: Option<&P>,
        _cx: &Context,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

/// Finds the existing objects of a resource type, for `terraform query`. The model is the list's `config` block.
pub trait ListResource<P: Provider>: Model {
    /// What it finds. It needs `#[tf(identity)]` fields.
    type Resource: Resource<P>;

    /// [Adds](Results::add) each object that matches.
    fn list(
        self,
        results: &Results<Self::Resource>,
        cx: &Context<P>,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Checks the configuration, beyond its validators.
    fn validate(_config: &Attributes, _cx: &Context) -> Result<()> {
        Ok(())
    }
}

/// A function, whose parameters are the model's fields in their order. An `Option` takes null.
pub trait Function: Model {
    /// What it returns.
    type Output: Convert;

    /// Computes the result, always the same for the same arguments. An error [at](Error::at) a field points at
    /// that argument.
    fn call(self, cx: &Context) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// A provisioner, whose model is its block. Its binary must be named `terraform-provisioner-NAME`.
pub trait Provisioner: Model {
    /// Runs. What it [says](Session::say) is shown as it comes.
    fn provision(self, session: &Session, cx: &Context) -> impl Future<Output = Result<()>> + Send;

    /// Checks the configuration, beyond its validators.
    fn validate(_config: &Attributes, _cx: &Context) -> Result<()> {
        Ok(())
    }
}
