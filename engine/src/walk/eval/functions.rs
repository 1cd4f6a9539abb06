//! The functions that providers offer to expressions.

use std::sync::Arc;

use tfacc_hcl::{CallError, Environment, ProviderCall};
use tfacc_proto::Function;
use tfacc_proto::message::FunctionRequest;
use tfacc_value::Value;

use crate::config::{Module, ModuleId};
use crate::support::{Fallible, lock};
use crate::walk::context::{Context, Phase};

/// What the functions in a module's expressions depend on.
pub(super) fn environment(context: &Context, module: &Module) -> Arc<Environment> {
    let mut environment = Environment::new(&context.operation.root);
    environment.home = context.operation.environment.home();
    environment.pure_only = matches!(context.phase, Phase::Validate | Phase::Plan(_));
    if context.phase != Phase::Validate {
        environment.plan_timestamp = Some(context.inputs.timestamp.clone());
        environment.file_results = Some(context.inputs.file_results.clone());
    }
    for (local_name, requirement) in &module.settings.required {
        let Some(catalog) = context.inputs.schemas.providers.get(&requirement.source) else { continue };
        for (name, signature) in catalog.signatures() {
            environment
                .provider_functions
                .insert(format!("provider::{local_name}::{name}"), Arc::new(signature));
        }
    }
    Arc::new(environment)
}

/// The inner error is the function's own, which `try` can catch. The outer one means that the provider failed.
pub(super) async fn call(
    context: &Context<'_>,
    module: ModuleId,
    call: &ProviderCall,
) -> Fallible<Result<Value, CallError>> {
    let (local_name, name) = call.name.trim_start_matches("provider::").split_once("::").unwrap_or_default();
    let source = context.config.modules[module].module.source_of(local_name);
    if let Some(catalog) = context.inputs.schemas.providers.get(&source)
        && let Some(function) = catalog.schemas.functions.get(name)
        && must_wait_for_arguments(function, &call.arguments)
    {
        return Ok(Ok(Value::unknown(function.returns.clone())));
    }
    let request = FunctionRequest { name: name.into(), arguments: call.arguments.clone() };
    let provider = context.operation.session.unconfigured(&source).await?;
    let response = provider.call_function(request).await;
    if let Some(error) = response.error {
        return Ok(Err(match error.argument {
            Some(position) => CallError::argument(position, &error.text),
            None => CallError::new(&error.text),
        }));
    }
    if response.result.is_wholly_known() {
        let mut results = lock(&context.inputs.function_results);
        let key = format!("{source} {name}{:?}", call.arguments);
        let first_result = results.entry(key).or_insert_with(|| response.result.clone());
        if *first_result != response.result {
            return Ok(Err(CallError::new("function returned an inconsistent result")));
        }
    }
    Ok(Ok(response.result))
}

fn must_wait_for_arguments(function: &Function, arguments: &[Value]) -> bool {
    arguments.iter().enumerate().any(|(position, argument)| {
        !argument.is_wholly_known()
            && function.parameter(position).is_some_and(|parameter| !parameter.allow_unknown)
    })
}
