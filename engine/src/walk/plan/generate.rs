//! Making the block of an object that is imported and not declared.

use std::fmt::Display;

use tfacc_hcl::{Body, Shape};
use tfacc_value::{Diagnostic, Value};

use crate::config::{ProviderName, Resource};
use crate::plan::Generated;
use crate::show::generated::resource_block;
use crate::support::{Fallible, fail, lock};
use crate::walk::calls::{Instance, generate};

/// The error for an import that has no block to go by, and that gets none generated.
pub(super) fn undeclared(instance: &Instance) -> Fallible {
    let name = &instance.name;
    let imports = &instance.context.config.root().imports;
    let import = imports.iter().find(|import| import.resource == instance.address.resource);
    if import.is_some_and(|import| import.for_each.is_some()) {
        return without_configuration(name);
    }
    let detail = format!(
        "The configuration for the given import target {name} does not exist. If you wish to automatically \
         generate config for this resource, use the -generate-config-out option within terraform plan. \
         Otherwise, make sure the target resource exists within your configuration. For example:\n\n  \
         terraform plan -generate-config-out=generated.tf"
    );
    let mut error = Diagnostic::error("Configuration for import target does not exist", detail);
    error.span = import.map(|import| import.to.span().clone());
    Err(error.into())
}

pub(crate) fn without_configuration<T>(name: impl Display) -> Fallible<T> {
    let detail = format!(
        "Terraform attempted to process a resource at {name} that has no configuration. This is a bug in \
         Terraform; please report it!"
    );
    fail("Resource has no configuration", detail)
}

/// `key` is the id or the identity by which `state` was imported.
pub(super) async fn block(instance: &Instance<'_>, key: &Value, state: &Value) -> Fallible<Resource> {
    let inputs = instance.context.inputs;
    let name = &instance.address.resource.name;
    let schema = &instance.kind.block;
    let config = generate::configuration(instance, schema, state).await?;
    let provider = generate::provider_argument(&instance.provider_address);
    let is_implied = provider == ProviderName::implied_by(&name.kind).to_string();
    let text = resource_block(name, Some(provider.as_str()).filter(|_| !is_implied), schema, &config);

    let file = Body::parse(inputs.generated_file.as_deref().unwrap_or_default(), &text)?;
    let Some(block) = file.matching(&Shape { blocks: &[("resource", 2)], ..Shape::default() }).blocks.pop()
    else {
        return fail(format!("No configuration could be generated for {name}"), "");
    };
    let generated = Generated { text, id: key.as_str().map(str::to_owned) };
    lock(&inputs.generated).insert(instance.address.clone(), generated);
    Ok(Resource::generated(name.clone(), &block))
}
