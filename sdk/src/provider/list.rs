//! The calls about a list resource.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tfacc_proto::message::{ListRequest, ListResponse, Listed};
use tfacc_value::Value;
use tokio::sync::Notify;

use super::catalog::{Entry, input};
use super::traits::{ListResource, Provider};
use crate::call::context::Context;
use crate::call::life::{Call, Handler};
use crate::model::convert::Model;
use crate::model::error::{Error, Result};
use crate::model::shape::Shape;

/// Takes the objects of type `R` that a list finds, and sends each to the host at once.
pub struct Results<R> {
    listing: Arc<Listing>,
    resource: PhantomData<fn(R)>,
}

impl<R: Model> Results<R> {
    /// Adds an object, under the name that people know it by. At the [limit](Self::limit), the list ends here.
    pub async fn add(&self, display_name: impl Into<String>, resource: R) -> Result<()> {
        let shape = &self.listing.resource;
        let state = shape.storable(&resource.to_value().unknown_as_null(), &Value::null(shape.ty()));
        self.listing.send(display_name.into(), &state, self.wants_resources().then(|| state.clone())).await
    }

    /// Adds an object of which only the identity is at hand: a model with the resource's `identity` fields. It is
    /// an error if the host [wants more](Self::wants_resources).
    pub async fn add_identity(&self, display_name: impl Into<String>, identity: impl Model) -> Result<()> {
        if self.wants_resources() {
            let detail = "The query has include_resource = true. This is a bug in the provider.";
            return Err(Error::new("The provider listed only an identity").detail(detail));
        }
        self.listing.send(display_name.into(), &identity.to_value(), None).await
    }

    /// Whether the host wants each object's attributes, and not only its identity.
    pub fn wants_resources(&self) -> bool {
        self.listing.wants_resources
    }

    /// The most results that the host takes.
    pub fn limit(&self) -> usize {
        self.listing.limit
    }
}

/// One list under way. It is free of generics, so that it is compiled only once.
pub(crate) struct Listing {
    call: Arc<Call>,
    resource: Shape,
    wants_resources: bool,
    limit: usize,
    sent: AtomicUsize,
    full: Notify,
}

impl Listing {
    async fn send(&self, display_name: String, object: &Value, resource_object: Option<Value>) -> Result<()> {
        let Some(identity) = self.resource.identity_of(object) else {
            let detail = format!("{display_name:?} has none. This is a bug in the provider.");
            return Err(Error::new("The provider listed an object without its identity").detail(detail));
        };
        let listed = Listed { identity: Some(identity), display_name, resource_object };
        let sent = self.call.wire.listed(&self.call.type_name, listed).await;
        sent.map_err(|error| {
            Error::of_value("Provider produced a value that does not fit its schema", error)
        })?;
        if self.sent.fetch_add(1, Ordering::Relaxed) + 1 >= self.limit {
            self.full.notify_one();
            return std::future::pending().await;
        }
        Ok(())
    }
}

pub(crate) type Lister = Handler<(Value, Arc<Listing>), ()>;

pub(crate) fn lister<P: Provider, L: ListResource<P>>() -> Lister {
    |(config, listing), call| {
        Box::pin(async move {
            let results = Results { listing, resource: PhantomData };
            L::list(input(&config)?, &results, &Context::configured(call)?).await
        })
    }
}

pub(crate) async fn list(
    entry: &Entry<Lister>,
    resource: &Shape,
    request: ListRequest,
    call: Arc<Call>,
) -> ListResponse {
    let listing = Arc::new(Listing {
        call: call.clone(),
        resource: resource.clone(),
        wants_resources: request.include_resource_object,
        limit: usize::try_from(request.limit).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX),
        sent: AtomicUsize::new(0),
        full: Notify::new(),
    });
    let config = entry.shape.with_defaults(&entry.shape.or_empty(request.config));
    let until_full = async {
        tokio::select! {
            outcome = (entry.handlers)((config, listing.clone()), call.clone()) => outcome,
            () = listing.full.notified() => Ok(()),
        }
    };
    call.run(None, until_full).await;
    ListResponse { results: Vec::new(), diagnostics: call.finish().diagnostics }
}
