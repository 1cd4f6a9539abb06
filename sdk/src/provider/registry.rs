//! The list of what a provider offers.

use std::marker::PhantomData;

use super::catalog::{Catalog, Entry};
use super::traits::{Action, DataSource, Ephemeral, Function, ListResource, Provider, Resource};
use super::{action, function, list, lookup, resource};
use crate::model::shape::Shape;

/// What a provider offers. Names are given without the provider's own: `note` registers `notes_note`.
/// An empty name registers the provider's name alone.
pub struct Registry<P> {
    pub(crate) catalog: Catalog,
    pub(crate) provider: PhantomData<fn(P)>,
}

impl<P: Provider> Registry<P> {
    /// Adds a resource.
    pub fn resource<R: Resource<P>>(&mut self, name: &str) -> &mut Self {
        self.resource_with::<R>(name, R::shape())
    }

    /// Adds a resource whose schema is built at run time. `R` is usually [`Value`](crate::value::Value), and
    /// [`Context::type_name`](crate::Context::type_name) tells its resources apart.
    pub fn resource_with<R: Resource<P>>(&mut self, name: &str, shape: Shape) -> &mut Self {
        let entry = Entry::new(shape, <R as Resource<P>>::validate, resource::Handlers::of::<P, R>());
        self.catalog.resources.push((self.catalog.type_name(name), entry));
        self
    }

    /// Adds a data source.
    pub fn data_source<D: DataSource<P>>(&mut self, name: &str) -> &mut Self {
        self.data_source_with::<D>(name, D::shape())
    }

    /// Adds a data source whose schema is built at run time.
    pub fn data_source_with<D: DataSource<P>>(&mut self, name: &str, shape: Shape) -> &mut Self {
        let entry = Entry::new(shape, <D as DataSource<P>>::validate, lookup::data_source::<P, D>());
        self.catalog.data_sources.push((self.catalog.type_name(name), entry));
        self
    }

    /// Adds an ephemeral resource.
    pub fn ephemeral<E: Ephemeral<P>>(&mut self, name: &str) -> &mut Self {
        self.ephemeral_with::<E>(name, E::shape())
    }

    /// Adds an ephemeral resource whose schema is built at run time.
    pub fn ephemeral_with<E: Ephemeral<P>>(&mut self, name: &str, shape: Shape) -> &mut Self {
        let entry = Entry::new(shape, <E as Ephemeral<P>>::validate, lookup::Lease::of::<P, E>());
        self.catalog.ephemerals.push((self.catalog.type_name(name), entry));
        self
    }

    /// Adds an action.
    pub fn action<A: Action<P>>(&mut self, name: &str) -> &mut Self {
        self.action_with::<A>(name, A::shape())
    }

    /// Adds an action whose schema is built at run time.
    pub fn action_with<A: Action<P>>(&mut self, name: &str, shape: Shape) -> &mut Self {
        let entry = Entry::new(shape, <A as Action<P>>::validate, action::Handlers::of::<P, A>());
        self.catalog.actions.push((self.catalog.type_name(name), entry));
        self
    }

    /// Adds the list of the resource that is registered under the same name.
    pub fn list<L: ListResource<P>>(&mut self, name: &str) -> &mut Self {
        self.list_with::<L>(name, L::shape())
    }

    /// Adds a list whose schema is built at run time.
    pub fn list_with<L: ListResource<P>>(&mut self, name: &str, shape: Shape) -> &mut Self {
        let entry = Entry::new(shape, <L as ListResource<P>>::validate, list::lister::<P, L>());
        self.catalog.lists.push((self.catalog.type_name(name), entry));
        self
    }

    /// Adds a function, which users call as `provider::NAME::name`.
    pub fn function<F: Function>(&mut self, name: &str) -> &mut Self {
        let entry = Entry::new(F::shape(), |_, _| Ok(()), function::Handler::of::<F>());
        self.catalog.functions.push((name.into(), entry));
        self
    }

    /// Gives the `provider` block a schema built at run time, in place of its model's.
    pub fn config_with(&mut self, shape: Shape) -> &mut Self {
        self.catalog.provider.shape = shape;
        self
    }
}
