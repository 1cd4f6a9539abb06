//! Running a `list` block.

use tfacc_proto::message::Listed;
use tfacc_value::{Block, Value};

use crate::address::{Key, Mode, ResourceName};
use crate::config::Resource;
use crate::operation::Activity;
use crate::plan::{Found, GeneratedImport, Listing};
use crate::provider::Kind;
use crate::show::generated::{import_block, resource_block};
use crate::support::{Fallible, fail, untyped_null};
use crate::walk::calls::{Instance, generate, list};

pub(super) async fn run(instance: &Instance<'_>, declared: &Resource) -> Fallible {
    let block = instance.configuration(declared).await?;
    if !block.is_wholly_known() {
        return fail("config is not known", "");
    }
    let request = list::validate(instance, block.unmarked_deep()).await?;
    let managed = ResourceName { mode: Mode::Managed, ..declared.name.clone() };
    let kind = instance.context.inputs.schemas.kind(&instance.provider_address.source, &managed).ok();
    let Some((kind, identity)) = kind.as_ref().and_then(|kind| Some((kind, kind.identity.as_ref()?))) else {
        let summary = format!(
            "Identity schema not found for resource type {}; this is a bug in the provider - please report it there",
            managed.kind
        );
        return fail(summary, "");
    };

    let sent_config = request.config.clone();
    let includes_objects = request.include_resource_object;
    let limit = usize::try_from(request.limit).unwrap_or(0);
    let listing = async {
        let response = instance.provider.list(request).await;
        list::warn_or_fail(instance, response.diagnostics)?;
        Ok(response.results)
    };
    let mut found = Vec::new();
    for listed in instance.during(Activity::List, listing).await?.into_iter().take(limit) {
        let mut one = read_result(instance, kind, listed, includes_objects)?;
        if instance.context.inputs.generated_file.is_some() {
            let name = generated_name(instance, &managed, found.len());
            one.generated = Some(generate_blocks(instance, &name, &kind.block, &identity.block, &one).await?);
        }
        found.push(one);
    }

    instance.publish(Value::object([
        ("data", Value::tuple(found.iter().map(as_value))),
        ("config", sent_config),
    ]));
    let config = instance.kind.marked(&block).get("config").cloned().unwrap_or_else(untyped_null);
    let listing = Listing { config, identity_version: identity.version, found };
    instance.context.ledger.results().query.lists.insert(instance.address.clone(), listing);
    Ok(())
}

fn read_result(instance: &Instance, kind: &Kind, listed: Listed, includes_objects: bool) -> Fallible<Found> {
    let Some(identity) = listed.identity else {
        return fail(format!("missing identity data in ListResource event for {}", instance.type_name()), "");
    };
    let object = listed.resource_object.filter(|_| includes_objects).unwrap_or_else(|| kind.null());
    Ok(Found { display_name: listed.display_name, identity, object, generated: None })
}

fn as_value(found: &Found) -> Value {
    Value::object([
        ("display_name", found.display_name.as_str().into()),
        ("identity", found.identity.clone()),
        ("state", found.object.clone()),
    ])
}

/// The list's name, the place of its instance if it has several, and the place of the result.
fn generated_name(instance: &Instance, managed: &ResourceName, index: usize) -> ResourceName {
    let keys = instance.evaluator.expansions.keys(&instance.address.resource).unwrap_or_default();
    let name = match keys.iter().position(|key| *key == instance.address.key && *key != Key::None) {
        Some(position) => format!("{}_{position}_{index}", managed.name),
        None => format!("{}_{index}", managed.name),
    };
    ResourceName { name: name.into(), ..managed.clone() }
}

async fn generate_blocks(
    instance: &Instance<'_>,
    name: &ResourceName,
    schema: &Block,
    identity_schema: &Block,
    found: &Found,
) -> Fallible<GeneratedImport> {
    let config = generate::configuration(instance, schema, &found.object).await?;
    let provider = generate::provider_argument(&instance.provider_address);
    Ok(GeneratedImport {
        resource: resource_block(name, Some(&provider), schema, &config),
        import: import_block(name, &provider, identity_schema, &found.identity),
    })
}
