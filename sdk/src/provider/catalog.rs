//! Everything that a provider has registered.

use std::sync::Arc;

use tfacc_proto::{BoxFuture, Schemas};
use tfacc_value::{Diagnostic, Diagnostics, Error, Value};

use super::{action, function, list, lookup, resource};
use crate::call::context::Context;
use crate::call::life::{AnyProvider, Call, Handler};
use crate::model::attributes::Attributes;
use crate::model::check::{Role, check_schema};
use crate::model::convert::Convert;
use crate::model::error::Result;
use crate::model::shape::Shape;
use crate::model::validation::{WriteOnly, validate_config};

pub(crate) type Validate = fn(&Attributes, &Context) -> Result<()>;

/// One thing that is registered: its schema, and its handlers `H`.
pub(crate) struct Entry<H> {
    pub shape: Shape,
    validate: Validate,
    pub handlers: H,
}

impl<H> Entry<H> {
    pub fn new(shape: Shape, validate: Validate, handlers: H) -> Self {
        Self { shape: shape.with_timeouts_block(), validate, handlers }
    }
}

impl<H: Sync> Entry<H> {
    pub async fn validate(&self, config: Value, write_only: WriteOnly, call: Arc<Call>) -> Diagnostics {
        let validating = async {
            let found = validate_config(&self.shape, &config, write_only);
            let is_valid = !found.has_errors();
            call.notes().diagnostics.extend(found);
            if is_valid { (self.validate)(&Attributes(config), &Context::bare(call.clone())) } else { Ok(()) }
        };
        call.run(None, validating).await;
        call.finish().diagnostics
    }

    /// Validates a configuration again, now that it is known. Its warnings were shown the first time.
    pub async fn errors_in(&self, config: Value, call: Arc<Call>) -> Diagnostics {
        let mut found = self.validate(config, WriteOnly::Allowed, call).await;
        found.retain(Diagnostic::is_error);
        found
    }
}

/// A handler's input as its model.
pub(crate) fn input<T: Convert>(value: &Value) -> Result<T> {
    T::from_value(value).map_err(|error| {
        crate::model::error::Error::of_value("Value does not fit the provider's model", error)
    })
}

pub(crate) struct Lifecycle {
    pub configure: Handler<Value, AnyProvider>,
    pub close: fn(AnyProvider) -> BoxFuture<'static, ()>,
}

type Entries<H> = Vec<(String, Entry<H>)>;

pub(crate) struct Catalog {
    pub name: &'static str,
    pub provider: Entry<Lifecycle>,
    pub resources: Entries<resource::Handlers>,
    pub data_sources: Entries<Handler<Value, Value>>,
    pub ephemerals: Entries<lookup::Lease>,
    pub actions: Entries<action::Handlers>,
    pub lists: Entries<list::Lister>,
    pub functions: Entries<function::Handler>,
}

pub(crate) fn invalid_schema(subject: &str, error: Error) -> Diagnostic {
    Diagnostic::error("Invalid schema", format!("In {subject}: {error}."))
}

/// The entry of this name. The entries are sorted.
pub(crate) fn find<'a, H>(entries: &'a Entries<H>, name: &str) -> Result<&'a Entry<H>> {
    let found = entries.binary_search_by(|(own, _)| own.as_str().cmp(name));
    found
        .map(|at| &entries[at].1)
        .map_err(|_| crate::model::error::Error::new(format!("The provider has no {name:?}")))
}

fn sort_and_check<H>(
    entries: &mut Entries<H>,
    check: impl Fn(&Shape) -> Result<(), Error>,
    found: &mut Diagnostics,
) {
    entries.sort_by(|(a, _), (b, _)| a.cmp(b));
    for (at, (name, entry)) in entries.iter().enumerate() {
        let repeated = at > 0 && entries[at - 1].0 == *name;
        let checked = if repeated { Err(Error::new("it is registered twice")) } else { check(&entry.shape) };
        found.extend(checked.err().map(|error| invalid_schema(name, error)));
    }
}

impl Catalog {
    pub fn new(name: &'static str, provider: Entry<Lifecycle>) -> Self {
        Self {
            name,
            provider,
            resources: Vec::new(),
            data_sources: Vec::new(),
            ephemerals: Vec::new(),
            actions: Vec::new(),
            lists: Vec::new(),
            functions: Vec::new(),
        }
    }

    pub fn type_name(&self, name: &str) -> String {
        if name.is_empty() { self.name.into() } else { format!("{}_{name}", self.name) }
    }

    /// Sorts the entries, and declares them. A mistake in any leaves only the errors.
    pub fn seal(&mut self) -> Schemas {
        let mut schemas = Schemas::default();
        let found = &mut schemas.diagnostics;
        let provider = check_schema(&self.provider.shape, Role::Provider);
        found.extend(provider.err().map(|error| invalid_schema("the provider block", error)));
        sort_and_check(&mut self.resources, |shape| check_schema(shape, Role::Resource), found);
        sort_and_check(&mut self.data_sources, |shape| check_schema(shape, Role::Lookup), found);
        sort_and_check(&mut self.ephemerals, |shape| check_schema(shape, Role::Lookup), found);
        sort_and_check(&mut self.functions, function::check, found);
        sort_and_check(&mut self.actions, |shape| check_schema(shape, Role::Action), found);
        sort_and_check(&mut self.lists, |shape| check_schema(shape, Role::List), found);
        for (name, _) in &self.lists {
            if !find(&self.resources, name).is_ok_and(|listed| listed.shape.identity_schema().is_some()) {
                let error = Error::new("a list needs a resource of the same name that has `identity` fields");
                found.push(invalid_schema(name, error));
            }
        }
        if found.has_errors() {
            return schemas;
        }
        schemas.provider = self.provider.shape.to_schema();
        for (name, Entry { shape, .. }) in &self.resources {
            schemas.resources.insert(name.clone(), shape.to_schema());
            schemas.identities.extend(shape.identity_schema().map(|identity| (name.clone(), identity)));
        }
        for (name, entry) in &self.data_sources {
            schemas.data_sources.insert(name.clone(), entry.shape.to_schema());
        }
        for (name, entry) in &self.ephemerals {
            schemas.ephemeral_resources.insert(name.clone(), entry.shape.to_schema());
        }
        for (name, entry) in &self.actions {
            schemas.actions.insert(name.clone(), entry.shape.to_schema());
        }
        for (name, entry) in &self.lists {
            schemas.list_resources.insert(name.clone(), entry.shape.to_schema());
        }
        for (name, entry) in &self.functions {
            schemas.functions.insert(name.clone(), function::signature(entry));
        }
        schemas.capabilities.get_provider_schema_optional = true;
        schemas.capabilities.move_resource_state = true;
        schemas
    }
}
