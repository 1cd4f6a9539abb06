//! The provider configurations of one walk.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use tfacc_hcl::Body;
use tfacc_proto::message::{ConfigureRequest, ValidateProviderRequest};
use tfacc_value::{Block, Diagnostic, Diagnostics, Source, Span, Value};

use super::instance::Instance;
use crate::address::{InstanceAddress, ProviderAddress};
use crate::config::ROOT;
use crate::provider::Provider;
use crate::support::{Fallible, TERRAFORM_VERSION, fail, lock, with_default_place};
use crate::walk::context::{Context, Phase};
use crate::walk::eval::{Each, Evaluator, Site};

const NOT_PRESENT: &str = "Provider configuration not present";
const INVALID: &str = "Invalid provider configuration";

pub(crate) struct Providers<'a> {
    pub context: &'a Context<'a>,
    pub evaluator: &'a Evaluator<'a>,
    connected: Mutex<HashMap<ProviderAddress, Provider>>,
}

impl<'a> Providers<'a> {
    pub fn new(evaluator: &'a Evaluator<'a>) -> Self {
        Self { context: evaluator.context, evaluator, connected: Mutex::default() }
    }

    /// Connects to a provider, has it validate its configuration and, after validation, configures it.
    pub async fn configure(&self, address: &ProviderAddress) -> Fallible {
        let Context { operation, config, phase, .. } = *self.context;
        let block = config.provider_block(address).map(|(_, block)| block);
        if block.is_none() {
            self.check_needs_no_block(address)?;
        }
        let provider = match phase {
            Phase::Validate => operation.session.unconfigured(&address.source).await?,
            _ => operation.session.connect(&address.source).await?,
        };
        lock(&self.connected).insert(address.clone(), provider.clone());
        if phase == Phase::Validate && block.is_none_or(|block| block.body.is_empty()) {
            return Ok(());
        }

        let catalog = operation.session.catalog(&address.source).await?;
        let schema = &catalog.schemas.provider.block;
        let config = self.configuration(address, schema).await?;
        let name = address.to_string();
        if phase == Phase::Evaluate && !config.is_wholly_known() {
            let detail = format!(
                "The configuration for {name} depends on values that cannot be determined until apply."
            );
            return fail(INVALID, detail);
        }
        let warn_or_fail = |mut diagnostics: Diagnostics| {
            for diagnostic in diagnostics.iter_mut() {
                diagnostic.span = block.and_then(|block| block.body.locate(schema, &diagnostic.attribute));
            }
            operation.warn_or_fail(with_default_place(
                diagnostics,
                Some(&name),
                block.map(|block| &block.span),
            ))
        };
        let provider = provider.about(&name);
        let response = provider.validate_provider(ValidateProviderRequest { config: config.clone() }).await;
        warn_or_fail(response.diagnostics)?;
        if phase == Phase::Validate {
            return Ok(());
        }
        let request = ConfigureRequest {
            terraform_version: TERRAFORM_VERSION.into(),
            config,
            client_capabilities: self.context.client_capabilities(),
        };
        warn_or_fail(provider.configure(request).await.diagnostics)
    }

    fn check_needs_no_block(&self, address: &ProviderAddress) -> Fallible {
        let is_default = address.alias.is_none() && address.module.is_root();
        // A module that expects an alias from its caller can still be validated by itself.
        let is_expected = self.context.phase == Phase::Validate
            && self.context.config.root().settings.expected_aliases().any(|name| name.alias == address.alias);
        if is_default || is_expected {
            return Ok(());
        }
        let Some(user) = self.first_user_of(address) else {
            return fail(format!("missing provider {address}"), "");
        };
        let detail = format!(
            "To work with {user} its original provider configuration at {address} is required, but it has \
             been removed. This occurs when a provider configuration is removed while objects created by \
             that provider still exist in the state. Re-add the provider configuration to destroy {user}, \
             after which you can remove the provider configuration again."
        );
        fail(NOT_PRESENT, detail)
    }

    /// A resource that is declared or stored with this provider configuration.
    fn first_user_of(&self, provider: &ProviderAddress) -> Option<String> {
        let Context { config, inputs, ledger, .. } = self.context;
        let declared =
            inputs.graph.resources.keys().filter(|user| config.provider_of(user).as_ref() == Some(provider));
        if let Some(user) = declared.min() {
            return Some(user.to_string());
        }
        let results = ledger.results();
        let entry = results.state.entries().find(|entry| entry.provider == provider)?;
        Some(format!("{} (orphan)", entry.address))
    }

    /// The value of a provider's block, or of an empty one if there is none.
    async fn configuration(&self, address: &ProviderAddress, schema: &Block) -> Fallible<Value> {
        if let Some((module, block)) = self.context.config.provider_block(address) {
            let site = Site { module, path: address.module.clone(), ..Site::default() };
            return Ok(self.evaluator.decode(&site, &block.body, schema).await?.unmarked_deep());
        }
        let empty = Body::empty(Span::new(&Source::new("<empty>", ""), 0..0));
        self.evaluator.decode(&Site::root(), &empty, schema).await.map_err(|errors| {
            let detail = format!(
                "Provider \"{}\" requires explicit configuration. Add a provider block to the root module \
                 and configure the provider's required arguments as described in the provider \
                 documentation.\n",
                address.source
            );
            [Diagnostic::error(INVALID, detail)].into_iter().chain(errors).collect()
        })
    }

    /// The instance at `address`. Its provider is that of its block, or else the one that it was stored with.
    pub fn instance(&self, address: &InstanceAddress) -> Fallible<Instance<'a>> {
        let Context { config, ledger, .. } = self.context;
        let provider =
            config.provider_of(&address.resource).or_else(|| ledger.provider_of(&address.resource));
        self.instance_with(address, provider)
    }

    /// The instance at `address`, whichever provider its block or the state names.
    pub fn instance_with(
        &self,
        address: &InstanceAddress,
        provider_address: Option<ProviderAddress>,
    ) -> Fallible<Instance<'a>> {
        let Context { config, inputs, .. } = self.context;
        let name = address.to_string();
        let provider =
            provider_address.as_ref().and_then(|address| lock(&self.connected).get(address).cloned());
        let Some((provider, provider_address)) = provider.zip(provider_address) else {
            return fail(NOT_PRESENT, format!("No provider is configured for {name}."));
        };
        let block = config.resource(&address.resource).map(|(_, block)| &**block);
        let kind = inputs.schemas.kind(&provider_address.source, &address.resource.name);
        let kind = kind
            .map_err(|errors| with_default_place(errors, Some(&name), block.map(|block| &block.kind_span)))?;
        let site = Site {
            module: config.find(&address.resource.module).unwrap_or(ROOT),
            path: address.resource.module.clone(),
            each: self.evaluator.expansions.each_of(address).unwrap_or_else(|| Each::of_key(&address.key)),
            check: block.and_then(|block| block.check.clone()),
            ..Site::default()
        };
        Ok(Instance {
            context: self.context,
            evaluator: self.evaluator,
            relations: inputs.graph.relations_of(&address.resource).cloned().unwrap_or_default(),
            provider: provider.about(&name),
            address: address.clone(),
            name,
            block,
            site,
            kind,
            provider_address,
            deferred: OnceLock::new(),
        })
    }

    /// Closes the configured providers. Those of a validation are the session's, and stay open.
    pub async fn release_all(&self) {
        if self.context.phase == Phase::Validate {
            return;
        }
        let providers = std::mem::take(&mut *lock(&self.connected));
        for provider in providers.into_values() {
            self.context.operation.session.release(provider).await;
        }
    }
}
