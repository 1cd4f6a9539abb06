//! Write and serve Terraform and OpenTofu providers in Rust.
//!
//! A struct that derives [`Model`](macro@Model) is a schema. A [`Provider`] registers its [`Resource`]s, whose
//! handlers get the model and a [`Context`], and return the model. [`serve`] does the rest. This is a whole
//! provider, with import:
//!
//! ```no_run
//! use tfacc_sdk::prelude::*;
//! use tokio::fs;
//!
//! struct Notes;
//!
//! impl Provider for Notes {
//!     const NAME: &str = "notes";
//!     type Config = ();
//!     fn register(registry: &mut Registry<Self>) {
//!         registry.resource::<Note>("note");
//!     }
//!     async fn configure(_: (), _: &Context) -> Result<Self> {
//!         Ok(Notes)
//!     }
//! }
//!
//! #[derive(Model)]
//! struct Note {
//!     #[tf(forces_replacement)]
//!     path: String,
//!     #[tf(forces_replacement)]
//!     text: String,
//! }
//!
//! impl Resource<Notes> for Note {
//!     async fn create(self, _: &Context<Notes>) -> Result<Self> {
//!         fs::write(&self.path, &self.text).await.at("path")?;
//!         Ok(self)
//!     }
//!     async fn read(self, cx: &Context<Notes>) -> Result<Option<Self>> {
//!         Self::import(&self.path, cx).await
//!     }
//!     async fn delete(self, _: &Context<Notes>) -> Result<()> {
//!         Ok(fs::remove_file(self.path).await?)
//!     }
//!     async fn import(id: &str, _: &Context<Notes>) -> Result<Option<Self>> {
//!         let path = id.to_owned();
//!         let text = fs::read_to_string(id).await.found()?;
//!         Ok(text.map(|text| Self { path, text }))
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     tfacc_sdk::serve::<Notes>()
//! }
//! ```
//!
//! Every task has an owner: [`Context::spawn`] ends with the call, and [`Context::background`] with the
//! provider instance. Stop cancels a call by dropping its handler, and what it had
//! [recorded](Context::record) is kept.

mod call;
mod model;
mod provider;
mod serve;

pub use call::context::{Context, Held};
pub use call::session::Session;
pub use call::task::Task;
pub use leakcheck::NamingAllocator;
pub use model::attributes::{Attributes, Plan, Stored};
pub use model::computed::Computed;
pub use model::convert::{Convert, Model};
pub use model::error::{Error, Explain, Found, Result};
pub use model::field::Field;
pub use model::shape::Shape;
pub use model::validate;
pub use provider::action::Progress;
pub use provider::list::Results;
pub use provider::registry::Registry;
pub use provider::traits::{
    Action, DataSource, Ephemeral, Function, ListResource, Provider, Provisioner, Resource,
};
pub use serve::entry::{serve, serve_provisioner};
#[doc(inline)]
pub use tfacc_proto::message::Deferred;
pub use tfacc_proto::{Broker, Offer, Protocol, Signal, Stream};
/// Makes a struct a schema, a fieldless enum a choice of strings, or a newtype the same as what it wraps.
///
/// Doc comments become descriptions, in Markdown. A field's type says who sets it:
///
/// | Field | Attribute |
/// |---|---|
/// | `T` | required |
/// | `Option<T>` | optional |
/// | `#[tf(default = 1)] T` | optional, with a default |
/// | [`Computed<T>`] | set by the provider |
/// | `#[tf(optional)] Computed<T>` | set by the provider unless it is configured |
///
/// Each other option in `#[tf(..)]` is the method of that name: of [`Field`] on a field, and of [`Shape`] on the
/// struct. Besides those, `rename = "name"` goes on a field or variant, `flatten` and `skip` on a field,
/// and `timeouts(create = "10m")` on the struct.
pub use tfacc_sdk_macros::Model;
pub use tfacc_value as value;

/// What nearly every provider needs.
pub mod prelude {
    pub use crate::{
        Attributes, Computed, Context, DataSource, Ephemeral, Error, Explain, Found, Function, Model, Plan,
        Provider, Provisioner, Registry, Resource, Result, Session, Stored,
    };
}

/// For the derive macro and the harness. Not a stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::call::logs::route_logs;
    pub use crate::model::convert::{attribute, expect_object, flattened, none_of, object, type_of};
    pub use crate::serve::entry::{provisioner_server, server};
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/sdk.md")]
struct Manual;
