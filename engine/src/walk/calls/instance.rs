//! One resource instance, with all that a call about it needs.

use std::sync::Arc;

use tfacc_proto::message::Deferred;
use tfacc_value::{Diagnostic, Diagnostics, Error, Span, Value};

use crate::address::{InstanceAddress, ProviderAddress};
use crate::config::Resource;
use crate::graph::Relations;
use crate::operation::event::{Activity, Event};
use crate::plan::{Action, Change};
use crate::provider::{Kind, Provider};
use crate::state::{Deposed, Object};
use crate::support::Fallible;
use crate::walk::eval::expand::Each;
use crate::walk::{Site, Walk};

pub(crate) struct Instance<'a> {
    pub address: InstanceAddress,
    /// The address as text.
    pub name: String,
    /// `None` if the block is gone.
    pub config: Option<&'a Resource>,
    pub site: Site,
    pub kind: Arc<Kind>,
    pub provider: Provider,
    pub provider_address: ProviderAddress,
    pub relations: Arc<Relations>,
}

/// `diagnostics`, with an address and a span for those that have none.
pub(crate) fn placed(
    mut diagnostics: Diagnostics,
    address: Option<&str>,
    span: Option<&Span>,
) -> Diagnostics {
    for diagnostic in diagnostics.iter_mut() {
        diagnostic.address = diagnostic.address.take().or(address.map(str::to_owned));
        diagnostic.span = diagnostic.span.take().or(span.cloned());
    }
    diagnostics
}

impl Instance<'_> {
    pub fn type_name(&self) -> String {
        self.address.kind().to_owned()
    }

    /// `diagnostics`, each pointing at its attribute in this instance's block.
    pub fn locate(&self, mut diagnostics: Diagnostics) -> Diagnostics {
        for diagnostic in diagnostics.iter_mut().filter(|diagnostic| diagnostic.span.is_none()) {
            diagnostic.span = self
                .config
                .and_then(|resource| resource.body.locate(&self.kind.block, &diagnostic.attribute));
        }
        placed(diagnostics, Some(&self.name), self.config.map(|resource| &resource.span))
    }

    /// An error for something that the provider should not have done.
    pub fn blame(&self, summary: &str, deed: impl std::fmt::Display) -> Diagnostic {
        let detail = format!(
            "For {}, the provider {} {deed}.\n\nThis is a bug in the provider.",
            self.name, self.provider_address.source
        );
        Diagnostic::error(summary, detail)
    }

    pub fn blame_each(&self, summary: &str, deed: &str, faults: Vec<Error>) -> Fallible {
        crate::support::unless(
            faults
                .into_iter()
                .map(|fault| self.blame(summary, format_args!("{deed}: {fault}")).with_attribute(fault.path)),
        )
    }

    pub fn refuse_write_only(&self, summary: &str, value: &Value) -> Fallible {
        crate::support::unless(
            self.kind
                .holds_write_only(value)
                .then(|| self.blame(summary, "returned a value for a write-only attribute")),
        )
    }

    pub fn refuse_deferral(&self, deferred: Option<Deferred>) -> Fallible {
        let summary = "Provider deferred changes when Terraform did not allow deferrals";
        crate::support::unless(deferred.map(|_| self.blame(summary, "put the work off")))
    }

    /// An object that holds what the provider gave.
    pub fn object(&self, value: Value, identity: Option<&Value>, private: Vec<u8>) -> Fallible<Object> {
        if identity.is_some_and(|identity| !identity.is_wholly_known()) {
            return Err(self
                .blame("Provider produced invalid identity", "returned an identity with unknown values")
                .into());
        }
        let invalid = |error| {
            self.blame(
                "Provider produced invalid object",
                format_args!("returned a value that cannot be stored: {error}"),
            )
            .into()
        };
        Object::new(&self.kind, value, identity, private).map_err(invalid)
    }

    pub fn change(&self, action: Action, before: Value, after: Value) -> Change {
        Change::new(self.provider_address.clone(), self.kind.clone(), action, before, after)
    }
}

impl<'a> Walk<'a> {
    /// The instance at `address`. Its provider is that of its block, or else the one that it was stored with.
    pub(crate) fn instance(&self, address: &InstanceAddress) -> Fallible<Instance<'a>> {
        let (declared, name) = (self.config.resource(&address.resource), address.to_string());
        let provider_address = match declared {
            Some((module, resource)) => Some(self.config.resolve_provider(module, &resource.provider)),
            None => self
                .shared()
                .results
                .state
                .resources
                .get(&address.resource)
                .map(|stored| stored.provider.clone()),
        };
        let provider =
            provider_address.as_ref().and_then(|address| self.shared().providers.get(address).cloned());
        let Some((provider, provider_address)) = provider.zip(provider_address) else {
            return Err(Diagnostic::error(
                "Provider configuration not present",
                format!("No provider is configured for {name}."),
            )
            .into());
        };
        let (config, path) = (declared.map(|(_, resource)| &**resource), &address.resource.module);
        let kind = self.inputs.schemas.kind(&provider_address.source, &address.resource.name);
        let site = Site {
            module: self.config.find(path).unwrap_or(0),
            path: path.clone(),
            each: self.declared(address).unwrap_or_else(|| Each::of_key(&address.key)),
            check: config.and_then(|resource| resource.check.clone()),
            ..Site::default()
        };
        Ok(Instance {
            kind: kind
                .map_err(|errors| placed(errors, Some(&name), config.map(|resource| &resource.span)))?,
            relations: self
                .inputs
                .graph
                .resources
                .get(&address.resource.in_config())
                .map(|(_, relations)| relations.clone())
                .unwrap_or_default(),
            provider: provider.about(&name),
            address: address.clone(),
            name,
            config,
            site,
            provider_address,
        })
    }

    /// Reports a provider's warnings about an instance, and fails with its errors.
    pub(crate) fn heed(&self, instance: &Instance, diagnostics: Diagnostics) -> Fallible {
        if diagnostics.is_empty() { Ok(()) } else { self.operation.accept(instance.locate(diagnostics)) }
    }

    /// Runs `work`, and tells the hook of its start and end.
    pub(crate) async fn during<T>(
        &self,
        instance: &Instance<'_>,
        activity: Activity,
        work: impl Future<Output = Fallible<T>>,
    ) -> Fallible<T> {
        self.operation.tell(Event::Started { address: &instance.name, activity });
        let result = work.await;
        self.operation.tell(Event::Finished { address: &instance.name, activity, failed: result.is_err() });
        result
    }

    pub(crate) fn stored_object(&self, address: &InstanceAddress, deposed: &Deposed) -> Option<Arc<Object>> {
        self.shared().results.state.get(address, deposed).cloned()
    }

    pub(crate) fn store(
        &self,
        instance: &Instance,
        deposed: &Deposed,
        object: Option<Arc<Object>>,
    ) -> Fallible {
        self.shared().results.state.set(&instance.address, deposed, &instance.provider_address, object);
        self.state_changed()
    }

    pub(crate) fn record(&self, address: &InstanceAddress, deposed: &Deposed, change: Change) {
        let mut shared = self.shared();
        if change.action != Action::NoOp && address.mode() == crate::address::Mode::Managed {
            shared.pending.entry(address.resource.in_config()).or_default().insert(address.resource.clone());
        }
        if change.action == Action::Update || change.action.is_replace() {
            shared.updated.insert(address.resource.clone());
        }
        shared.results.changes.insert((address.clone(), deposed.clone()), Arc::new(change));
    }
}
