//! One instance of an SDK provider, as the protocol sees it.

use std::sync::Arc;

use tfacc_proto::message::*;
use tfacc_proto::plugin::{self, Context};
use tfacc_value::{Diagnostics, Value};

use crate::call::life::{Call, Configured, Shared, lock};
use crate::model::environment;
use crate::model::validation::WriteOnly;
use crate::provider::catalog::{Catalog, find};
use crate::provider::{action, function, list, lookup, resource};

pub(super) struct Instance {
    catalog: Arc<Catalog>,
    shared: Arc<Shared>,
}

impl Instance {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, shared: Arc::default() }
    }

    fn call(&self, cx: &Context, type_name: &str, private: &[u8]) -> Arc<Call> {
        Call::new(&self.shared, cx, type_name, private.into())
    }
}

/// The entry that a request names; or else returns the response that says it has none.
macro_rules! entry {
    ($entries:expr, $name:expr, $response:ident) => {
        match find(&$entries, &$name) {
            Ok(entry) => entry,
            #[allow(clippy::needless_update)]
            Err(error) => return $response { diagnostics: error.into_parts().0.into(), ..Default::default() },
        }
    };
}

fn first_unknown(config: &Value) -> Option<String> {
    config.entries()?.iter().find(|(_, value)| !value.is_wholly_known()).map(|(name, _)| name.clone())
}

impl plugin::Provider for Instance {
    async fn validate_provider(
        &self,
        request: ValidateProviderRequest,
        cx: &Context,
    ) -> ValidateProviderResponse {
        // Terraform validates a provider that has no block with a configuration of nulls.
        if request.config.children().all(|value| value.is_null() || value.length() == Some(0)) {
            return ValidateProviderResponse { diagnostics: Diagnostics::new() };
        }
        let config = environment::left_unknown(&self.catalog.provider.shape, &request.config);
        let diagnostics =
            self.catalog.provider.validate(config, WriteOnly::Refused, self.call(cx, "", &[])).await;
        ValidateProviderResponse { diagnostics }
    }

    async fn configure(&self, request: ConfigureRequest, cx: &Context) -> Verdict {
        self.close().await;
        let entry = &self.catalog.provider;
        let config = request.config;
        let _ = self.shared.terraform_version.set(request.terraform_version);
        if let Some(attribute) = first_unknown(&config) {
            *lock(&self.shared.provider) = Configured::Later(attribute);
            return Verdict::default();
        }
        let config = match environment::filled_in(&entry.shape, &config) {
            Ok(config) => config,
            Err(diagnostics) => return Verdict { diagnostics },
        };
        let diagnostics = entry.errors_in(config.clone(), self.call(cx, "", &[])).await;
        if !diagnostics.is_empty() {
            return Verdict { diagnostics };
        }
        let call = self.call(cx, "", &[]);
        let configuring = (entry.handlers.configure)(entry.shape.with_defaults(&config), call.clone());
        match call.run(None, configuring).await {
            Some(provider) => *lock(&self.shared.provider) = Configured::Yes(provider),
            None => self.shared.tasks.end().await,
        }
        Verdict { diagnostics: call.finish().diagnostics }
    }

    async fn close(&self) {
        let configured = std::mem::take(&mut *lock(&self.shared.provider));
        if let Configured::Yes(provider) = configured {
            (self.catalog.provider.handlers.close)(provider).await;
        }
        self.shared.tasks.end().await;
    }

    async fn validate_resource(&self, request: ValidateResourceRequest, cx: &Context) -> Verdict {
        let ValidateResourceRequest { type_name, config, client_capabilities } = request;
        let call = self.call(cx, &type_name, &[]);
        let entry = entry!(self.catalog.resources, type_name, Verdict);
        let write_only = if client_capabilities.write_only_attributes_allowed {
            WriteOnly::Allowed
        } else {
            WriteOnly::Refused
        };
        Verdict { diagnostics: entry.validate(config, write_only, call).await }
    }

    async fn upgrade_state(&self, request: UpgradeRequest, cx: &Context) -> UpgradeResponse {
        let call = self.call(cx, &request.type_name, &[]);
        let entry = entry!(self.catalog.resources, call.type_name, UpgradeResponse);
        resource::upgrade(entry, request, call).await
    }

    async fn upgrade_identity(
        &self,
        request: UpgradeIdentityRequest,
        cx: &Context,
    ) -> UpgradeIdentityResponse {
        let call = self.call(cx, &request.type_name, &[]);
        let entry = entry!(self.catalog.resources, call.type_name, UpgradeIdentityResponse);
        resource::upgrade_identity(entry, request, call).await
    }

    async fn read(&self, request: ReadRequest, cx: &Context) -> ReadResponse {
        let call = self.call(cx, &request.type_name, &request.private).for_host(request.client_capabilities);
        let entry = entry!(self.catalog.resources, call.type_name, ReadResponse);
        resource::read(entry, request, call).await
    }

    async fn plan(&self, request: PlanRequest, cx: &Context) -> PlanResponse {
        let call =
            self.call(cx, &request.type_name, &request.prior_private).for_host(request.client_capabilities);
        let entry = entry!(self.catalog.resources, call.type_name, PlanResponse);
        resource::plan(entry, request, call).await
    }

    async fn apply(&self, request: ApplyRequest, cx: &Context) -> ApplyResponse {
        let call = self.call(cx, &request.type_name, &request.planned_private);
        let entry = entry!(self.catalog.resources, call.type_name, ApplyResponse);
        resource::apply(entry, request, call).await
    }

    async fn import(&self, request: ImportRequest, cx: &Context) -> ImportResponse {
        let call = self.call(cx, &request.type_name, &[]).for_host(request.client_capabilities);
        let entry = entry!(self.catalog.resources, call.type_name, ImportResponse);
        resource::import(entry, request, call).await
    }

    async fn move_state(&self, request: MoveRequest, cx: &Context) -> MoveResponse {
        let call = self.call(cx, &request.target_type_name, &[]);
        let entry = entry!(self.catalog.resources, call.type_name, MoveResponse);
        resource::move_state(entry, request, call).await
    }

    async fn validate_data_source(&self, request: ValidateRequest, cx: &Context) -> Verdict {
        let call = self.call(cx, &request.type_name, &[]);
        let entry = entry!(self.catalog.data_sources, call.type_name, Verdict);
        Verdict { diagnostics: entry.validate(request.config, WriteOnly::Refused, call).await }
    }

    async fn read_data_source(&self, request: ReadDataRequest, cx: &Context) -> ReadDataResponse {
        let call = self.call(cx, &request.type_name, &[]).for_host(request.client_capabilities);
        let entry = entry!(self.catalog.data_sources, call.type_name, ReadDataResponse);
        lookup::read(entry, request.config, call).await
    }

    async fn validate_ephemeral(&self, request: ValidateRequest, cx: &Context) -> Verdict {
        let call = self.call(cx, &request.type_name, &[]);
        let entry = entry!(self.catalog.ephemerals, call.type_name, Verdict);
        Verdict { diagnostics: entry.validate(request.config, WriteOnly::Refused, call).await }
    }

    async fn open_ephemeral(&self, request: OpenRequest, cx: &Context) -> OpenResponse {
        let call = self.call(cx, &request.type_name, &[]).for_host(request.client_capabilities);
        let entry = entry!(self.catalog.ephemerals, call.type_name, OpenResponse);
        lookup::open(entry, request.config, call).await
    }

    async fn renew_ephemeral(&self, request: LeaseRequest, cx: &Context) -> RenewResponse {
        let call = self.call(cx, &request.type_name, &request.private);
        let entry = entry!(self.catalog.ephemerals, call.type_name, RenewResponse);
        lookup::renew(entry, call).await
    }

    async fn close_ephemeral(&self, request: LeaseRequest, cx: &Context) -> Verdict {
        let call = self.call(cx, &request.type_name, &request.private);
        let entry = entry!(self.catalog.ephemerals, call.type_name, Verdict);
        lookup::close(entry, call).await
    }

    async fn validate_action(&self, request: ValidateRequest, cx: &Context) -> Verdict {
        let call = self.call(cx, &request.type_name, &[]);
        let entry = entry!(self.catalog.actions, call.type_name, Verdict);
        let config = entry.shape.or_empty(request.config);
        Verdict { diagnostics: entry.validate(config, WriteOnly::Allowed, call).await }
    }

    async fn plan_action(&self, request: ActionRequest, cx: &Context) -> PlanActionResponse {
        let call = self.call(cx, &request.action_type, &[]).for_host(request.client_capabilities);
        let entry = entry!(self.catalog.actions, call.type_name, PlanActionResponse);
        action::plan(entry, entry.shape.or_empty(request.config), call).await
    }

    async fn invoke_action(&self, request: ActionRequest, cx: &Context) -> InvokeResponse {
        let call = self.call(cx, &request.action_type, &[]);
        let entry = entry!(self.catalog.actions, call.type_name, InvokeResponse);
        action::invoke(entry, entry.shape.or_empty(request.config), call).await
    }

    async fn validate_list(&self, request: ValidateListRequest, cx: &Context) -> Verdict {
        let call = self.call(cx, &request.type_name, &[]);
        let entry = entry!(self.catalog.lists, call.type_name, Verdict);
        let config = entry.shape.or_empty(request.config);
        Verdict { diagnostics: entry.validate(config, WriteOnly::Refused, call).await }
    }

    async fn list(&self, request: ListRequest, cx: &Context) -> ListResponse {
        let call = self.call(cx, &request.type_name, &[]);
        let entry = entry!(self.catalog.lists, call.type_name, ListResponse);
        let listed = entry!(self.catalog.resources, call.type_name, ListResponse);
        list::list(entry, &listed.shape, request, call).await
    }

    async fn call_function(&self, request: FunctionRequest, cx: &Context) -> FunctionResponse {
        match find(&self.catalog.functions, &request.name) {
            Ok(entry) => function::call(entry, request.arguments, self.call(cx, &request.name, &[])).await,
            Err(error) => {
                let error = Some(FunctionError { text: error.to_string(), argument: None });
                FunctionResponse { error, ..Default::default() }
            }
        }
    }
}
