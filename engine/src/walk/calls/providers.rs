//! Configuring providers.

use tfacc_hcl::Body;
use tfacc_proto::message::{ClientCapabilities, ConfigureRequest, ValidateProviderRequest};
use tfacc_value::{Diagnostics, Source, Span, Value};

use crate::address::ProviderAddress;
use crate::support::TERRAFORM_VERSION;
use crate::support::{Fallible, fail};
use crate::walk::calls::instance::{Instance, placed};
use crate::walk::{Phase, Site, Walk};

impl Walk<'_> {
    /// Terraform tells providers that they may defer in every apply, though never in a plan.
    pub(crate) fn capabilities(&self) -> ClientCapabilities {
        let mut capabilities = ClientCapabilities::default();
        capabilities.deferral_allowed = matches!(self.phase, Phase::Apply { .. });
        capabilities
    }

    pub(crate) async fn configure(&self, address: &ProviderAddress) -> Fallible {
        let (declared, name) = (self.config.provider_block(address), address.to_string());
        let expected = |placed: &crate::config::Placed| {
            placed
                .module
                .settings
                .required
                .values()
                .flat_map(|required| &required.aliases)
                .any(|name| name.alias == address.alias)
        };
        // A module that expects an alias from its caller can still be validated by itself.
        let excused = self.phase == Phase::Validate && expected(&self.config.modules[0]);
        if declared.is_none() && (address.alias.is_some() || !address.module.is_root()) && !excused {
            let detail = format!(
                "A resource needs {name}, but the configuration has no such provider block. If the block was removed, put it back until its objects are destroyed."
            );
            return fail("Provider configuration not present", detail);
        }
        let session = &self.operation.session;
        let provider = if self.phase == Phase::Validate {
            session.unconfigured(&address.source).await
        } else {
            session.connect(&address.source).await
        }?;
        self.shared().providers.insert(address.clone(), provider.clone());
        if self.phase == Phase::Validate && declared.is_none_or(|(_, block)| block.body.is_empty()) {
            return Ok(());
        }
        let catalog = session.catalog(&address.source).await?;
        let schema = &catalog.schemas.provider.block;
        let config = match declared {
            Some((module, block)) => {
                let site = Site { module, path: address.module.clone(), ..Site::default() };
                self.decode(&site, &block.body, schema).await?.unmarked_deep()
            }
            None => self
                .decode(&Site::root(), &Body::empty(Span::new(&Source::new("<empty>", ""), 0..0)), schema)
                .await
                .or_else(|errors| {
                    let missing: Vec<_> = errors.iter().map(|error| error.detail.as_str()).collect();
                    fail(
                        "Invalid provider configuration",
                        format!(
                            "The provider {} needs a provider block. {}",
                            address.source,
                            missing.join(" ")
                        ),
                    )
                })?,
        };
        let heed = |mut diagnostics: Diagnostics| {
            for diagnostic in diagnostics.iter_mut() {
                diagnostic.span =
                    declared.and_then(|(_, block)| block.body.locate(schema, &diagnostic.attribute));
            }
            self.operation.accept(placed(diagnostics, Some(&name), declared.map(|(_, block)| &block.span)))
        };
        if self.phase == Phase::Evaluate && !config.is_wholly_known() {
            return fail(
                "Invalid provider configuration",
                format!("The configuration of {name} depends on values that are not known until apply."),
            );
        }
        let provider = provider.about(&name);
        heed(
            provider.validate_provider(ValidateProviderRequest { config: config.clone() }).await.diagnostics,
        )?;
        if self.phase == Phase::Validate {
            return Ok(());
        }
        heed(
            provider
                .configure(ConfigureRequest {
                    terraform_version: TERRAFORM_VERSION.into(),
                    config,
                    client_capabilities: self.capabilities(),
                })
                .await
                .diagnostics,
        )
    }

    /// The `provider_meta` block of the instance's module, for a provider that has a schema for one.
    pub(crate) async fn provider_meta(&self, instance: &Instance<'_>) -> Fallible<Option<Value>> {
        let (module, source) =
            (&self.config.modules[instance.site.module].module, &instance.provider_address.source);
        let body = module
            .settings
            .provider_meta
            .iter()
            .find(|(name, _)| module.source_of(name) == *source)
            .map(|(_, body)| body);
        match (
            body,
            self.inputs
                .schemas
                .providers
                .get(source)
                .and_then(|catalog| catalog.schemas.provider_meta.as_ref()),
        ) {
            (None, schema) => Ok(schema.map(|schema| Value::null(schema.block.implied_type()))),
            (Some(body), None) => Err(body
                .span()
                .error(
                    format!("Provider {source} doesn't support provider_meta"),
                    "It has no schema for such a block.",
                )
                .into()),
            (Some(body), Some(schema)) => {
                Ok(Some(Box::pin(self.decode(&instance.site, body, &schema.block)).await?.unmarked_deep()))
            }
        }
    }
}
