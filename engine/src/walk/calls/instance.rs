//! One resource instance, with all that a call about it needs.

use std::sync::{Arc, OnceLock};

use tfacc_proto::message::{Deferred, ValidateRequest, ValidateResourceRequest};
use tfacc_value::{Block, Cause, Diagnostic, Diagnostics, Marks, Path, Step, Value};

use super::{Bug, Stage};
use crate::address::{InstanceAddress, Key, Mode, ProviderAddress};
use crate::config::{Condition, Resource};
use crate::graph::Relations;
use crate::operation::{Activity, Event};
use crate::plan::{Action, Change, Deferral};
use crate::provider::{Kind, Provider};
use crate::state::checks::Checked;
use crate::state::{CURRENT, Deposed, Object};
use crate::support::{Fallible, fail_at, fail_if_any, untyped_unknown, with_default_place};
use crate::walk::context::{Context, Phase};
use crate::walk::eval::conditions::{self, ConditionKind};
use crate::walk::eval::{Evaluator, Site};

pub(crate) struct Instance<'a> {
    pub context: &'a Context<'a>,
    pub evaluator: &'a Evaluator<'a>,
    pub address: InstanceAddress,
    /// The address as text.
    pub name: String,
    /// `None` if the block is gone.
    pub block: Option<&'a Resource>,
    pub site: Site,
    pub kind: Arc<Kind>,
    pub provider: Provider,
    pub provider_address: ProviderAddress,
    pub relations: Arc<Relations>,
    /// The first reason for which its provider has put it off.
    pub(super) deferred: OnceLock<Deferred>,
}

/// The attribute that `path` leads into, with the blocks around it.
fn attribute_at(block: &Block, path: &Path) -> String {
    let mut block = Some(block);
    let mut steps = Vec::new();
    for step in path.steps() {
        let Some(within) = block else { break };
        if let Step::Attribute(name) = step {
            block = within.blocks.get(name).map(|nested| &nested.block);
        }
        steps.push(step.to_string());
    }
    steps.concat().trim_start_matches('.').to_owned()
}

/// Its configuration.
impl Instance<'_> {
    pub fn type_name(&self) -> String {
        self.address.kind().to_owned()
    }

    /// The value of the instance's block, with its marks.
    pub async fn configuration(&self, resource: &Resource) -> Fallible<Value> {
        let config = self.evaluator.decode(&self.site, &resource.body, &self.kind.block).await?;
        if !matches!(resource.name.mode, Mode::Ephemeral | Mode::List)
            && config.marks_deep().has(Marks::EPHEMERAL)
        {
            let error = |path: Path| {
                let detail = format!(
                    "Ephemeral values are not valid for {:?}, because it is not a write-only attribute and \
                     must be persisted to state.",
                    attribute_at(&self.kind.block, &path)
                );
                Diagnostic::error("Invalid use of ephemeral value", detail).with_attribute(path)
            };
            let stored_paths = self.kind.without_write_only(&config).paths_marked(Marks::EPHEMERAL);
            fail_if_any(stored_paths.into_iter().map(error))?;
        }
        Ok(config)
    }

    /// Has the provider validate a configuration.
    pub async fn validate(&self, config: &Value) -> Fallible {
        let type_name = self.type_name();
        let config = config.unmarked_deep();
        let verdict = match self.address.mode() {
            Mode::Managed => {
                let client_capabilities = self.context.client_capabilities();
                let request = ValidateResourceRequest { type_name, config, client_capabilities };
                self.provider.validate_resource(request).await
            }
            Mode::Data => self.provider.validate_data_source(ValidateRequest { type_name, config }).await,
            Mode::Action => self.provider.validate_action(ValidateRequest { type_name, config }).await,
            Mode::List => return Box::pin(super::list::validate(self, config)).await.map(drop),
            Mode::Ephemeral => self.provider.validate_ephemeral(ValidateRequest { type_name, config }).await,
        };
        self.warn_or_fail(verdict.diagnostics)
    }

    /// The `provider_meta` block of the instance's module, for a provider that has a schema for one.
    pub async fn provider_meta(&self) -> Fallible<Option<Value>> {
        let source = &self.provider_address.source;
        let body = self.context.config.modules[self.site.module].module.provider_meta(source);
        let catalog = self.context.inputs.schemas.providers.get(source);
        let schema = catalog.and_then(|catalog| catalog.schemas.provider_meta.as_ref());
        match (body, schema) {
            (None, None) => Ok(None),
            (None, Some(schema)) => Ok(Some(Value::null(schema.block.implied_type()))),
            (Some(body), None) => {
                let summary = format!("Provider {source} doesn't support provider_meta");
                fail_at(
                    body.span(),
                    summary,
                    format!(
                        "The resource {} belongs to a provider that doesn't support provider_meta blocks",
                        self.address.resource.name
                    ),
                )
            }
            (Some(body), Some(schema)) => {
                let value = Box::pin(self.evaluator.decode(&self.site, body, &schema.block)).await?;
                Ok(Some(value.unmarked_deep()))
            }
        }
    }

    /// Whether a managed resource that the instance waits for is about to change.
    pub fn has_pending_dependencies(&self) -> bool {
        let module = &self.address.resource.module;
        self.relations.waits_for.iter().any(|awaited| self.context.ledger.is_changing(awaited, module))
    }

    pub async fn test_preconditions(&self) -> Fallible {
        let Some(block) = self.block else { return Ok(()) };
        self.test(&self.site, &block.preconditions, ConditionKind::Precondition).await
    }

    /// Makes `value` what expressions see of the instance.
    pub fn publish(&self, value: Value) {
        if self.context.phase != Phase::Validate {
            self.evaluator.values().set_instance(&self.address, value);
        }
    }

    /// Publishes the instance's final value, and holds it against the postconditions.
    pub async fn finish(&self, value: Value) -> Fallible {
        self.publish(value.clone());
        let Some(block) = self.block else { return Ok(()) };
        self.test(&self.site.with_self(value), &block.postconditions, ConditionKind::Postcondition).await
    }

    async fn test(&self, site: &Site, conditions: &[Condition], kind: ConditionKind) -> Fallible {
        if conditions.is_empty() {
            return Ok(());
        }
        let checked = Checked::resource(&self.address);
        Box::pin(conditions::test_all(self.evaluator, site, conditions, kind, &checked)).await
    }
}

/// Its objects and changes.
impl Instance<'_> {
    pub fn stored(&self, deposed: &Deposed) -> Option<Arc<Object>> {
        self.context.ledger.object(&self.address, deposed)
    }

    /// The value of the current object, as far as the state tells it.
    pub fn stored_value(&self) -> Value {
        self.stored(CURRENT).and_then(|object| object.decode(&self.kind)).unwrap_or_else(untyped_unknown)
    }

    /// Stores an object, or with `None` removes it.
    pub fn store(&self, deposed: &Deposed, object: Option<Arc<Object>>) -> Fallible {
        self.context
            .ledger
            .change_state(|state| state.set(&self.address, deposed, &self.provider_address, object))
    }

    /// An object that holds what the provider gave.
    pub fn new_object(&self, value: Value, identity: Option<&Value>, private: Vec<u8>) -> Fallible<Object> {
        if identity.is_some_and(|identity| !identity.is_wholly_known()) {
            return self.blame(Bug::UnknownIdentity);
        }
        Object::new(&self.kind, value, identity, private).or_else(|error| self.blame(Bug::Unstorable(error)))
    }

    /// The value of an object that has been upgraded or was just made; null for none.
    pub fn value_of(&self, object: Option<&Object>) -> Value {
        object.and_then(|object| object.value.clone()).unwrap_or_else(|| self.kind.null())
    }

    pub fn new_change(&self, action: Action, before: Value, after: Value) -> Change {
        Change::new(self.provider_address.clone(), self.kind.clone(), action, before, after)
    }
}

/// What is reported about it.
impl Instance<'_> {
    /// Runs `work`, and tells the hook of its start and end.
    pub async fn during<T>(
        &self,
        activity: Activity,
        work: impl Future<Output = Fallible<T>>,
    ) -> Fallible<T> {
        let operation = self.context.operation;
        operation.notify(Event::Started { address: &self.name, activity });
        let result = work.await;
        operation.notify(Event::Finished { address: &self.name, activity, failed: result.is_err() });
        result
    }

    /// `diagnostics`, each pointing at its attribute in this instance's block.
    pub fn locate(&self, mut diagnostics: Diagnostics) -> Diagnostics {
        for diagnostic in diagnostics.iter_mut() {
            if diagnostic.span.is_some() && diagnostic.address.is_none() {
                diagnostic.cause.get_or_insert(Cause::Configuration);
            } else if let (None, Some(block)) = (&diagnostic.span, self.block) {
                diagnostic.span = block.body.locate(&self.kind.block, &diagnostic.attribute);
            }
        }
        with_default_place(diagnostics, Some(&self.name), self.block.map(|block| &block.body_span))
    }

    /// Reports a provider's warnings about the instance, and fails with its errors.
    pub fn warn_or_fail(&self, diagnostics: Diagnostics) -> Fallible {
        if diagnostics.is_empty() {
            return Ok(());
        }
        self.context.operation.warn_or_fail(self.locate(diagnostics))
    }

    /// Fails for something that the provider should not have done.
    pub fn blame<T>(&self, bug: Bug) -> Fallible<T> {
        Err(bug.error(&self.address, &self.provider_address).into())
    }

    pub fn blame_each(&self, bugs: impl IntoIterator<Item = Bug>) -> Fallible {
        fail_if_any(bugs.into_iter().map(|bug| bug.error(&self.address, &self.provider_address)))
    }

    pub fn refuse_write_only(&self, stage: Stage, value: &Value) -> Fallible {
        self.blame_each(
            self.kind.write_only_paths(value).into_iter().map(|path| Bug::WriteOnlyValue(stage, path)),
        )
    }

    /// Notes that the provider has put the instance off, or fails if it may not.
    pub fn accept_deferral(&self, deferred: Option<Deferred>) -> Fallible {
        let Some(reason) = deferred else { return Ok(()) };
        if !self.context.may_defer() {
            return self.blame(Bug::UnaskedDeferral);
        }
        self.deferred.get_or_init(|| reason);
        Ok(())
    }

    pub fn is_deferred_by_provider(&self) -> bool {
        self.deferred.get().is_some()
    }

    /// Why its change is left to a later plan, if it is.
    pub fn deferral(&self) -> Option<Deferral> {
        if self.address.key == Key::Unknown {
            return Some(Deferral::InstanceCountUnknown);
        }
        let by_provider = self.deferred.get().copied().map(Deferral::ByProvider);
        by_provider.or_else(|| {
            self.context.ledger.has_deferred_among(&self.relations).then_some(Deferral::Prerequisite)
        })
    }

    /// Puts `change` off. Expressions still see its result.
    pub fn defer(&self, deferral: Deferral, change: Change) {
        self.publish(change.after.clone());
        self.context.ledger.record_deferral(&self.address, deferral, change);
    }
}
