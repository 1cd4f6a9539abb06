//! What can be found wrong with a configuration before anything is known.

mod actions;
mod imports;
mod refactoring;

use tfacc_hcl::{Expr, Selector};
use tfacc_value::Value;

use crate::address::reference::{Reference, Subject};
use crate::address::{Key, ResourceAddress};
use crate::config::{Condition, IgnoreChanges, Provisioners, Resource};
use crate::plan::Inputs;
use crate::provider::local_exec;
use crate::support::{Fallible, all_succeeded, fail_at, fail_if_any, with_default_place};
use crate::walk::calls::{Instance, Providers, provisioners};
use crate::walk::eval::misused::check_steps;
use crate::walk::eval::references::{check_depends_on, refuse_self_references};
use crate::walk::eval::{Each, Site, expand};

/// What must hold before any block is validated.
pub(super) fn whole(inputs: &Inputs) -> Fallible {
    let config = &inputs.config;
    actions::check_types_exist(inputs)?;
    all_succeeded([actions::check_all_exist(config), refactoring::refactoring(config)])
}

/// Validates one instance that stands for all of the resource's.
pub(super) async fn resource(providers: &Providers<'_>, site: Site, resource: &Resource) -> Fallible {
    let imported = imports::check_all(providers, site.module, resource).await;
    if resource.awaits_generation() {
        return imported;
    }
    all_succeeded([imported, check_block(providers, site, resource).await])
}

async fn check_block(providers: &Providers<'_>, site: Site, resource: &Resource) -> Fallible {
    expand::instances(providers.evaluator, &site, &resource.repetition).await?;
    check_depends_on(providers.evaluator, &site, &resource.depends_on)?;
    let address = ResourceAddress { module: site.path, name: resource.name.clone() };
    let mut instance = providers.instance(&address.instance(Key::None))?;
    instance.site.each = Each::unknown(&resource.repetition);
    check_instance(&instance, resource).await.map_err(|errors| instance.locate(errors))
}

async fn check_instance(instance: &Instance<'_>, resource: &Resource) -> Fallible {
    refuse_self_references(&instance.address, resource.repetition.references())?;
    check_conditions(resource)?;
    if !resource.has_body {
        actions::check_needs_no_config(&instance.kind.block)?;
    }
    let config = instance.configuration(resource).await?;
    check_triggers(instance, resource)?;
    check_ignore_changes(instance, resource)?;
    instance.validate(&config).await?;
    instance.test_preconditions().await?;
    instance.finish(Value::unknown(instance.kind.ty.clone())).await?;
    check_provisioners(instance, &resource.provisioners).await
}

/// A condition cannot name its own resource. A postcondition has `self` for that.
fn check_conditions(resource: &Resource) -> Fallible {
    let mut errors = Vec::new();
    for (kind, conditions) in
        [("precondition", &resource.preconditions), ("postcondition", &resource.postconditions)]
    {
        let uses = Reference::all(conditions.iter().flat_map(Condition::references));
        for used in uses.filter(|used| used.is_to(&resource.name)) {
            let detail = format!("Configuration for {} may not refer to itself.", resource.name);
            errors.push(used.span.error(format!("Invalid reference in {kind}"), detail));
        }
    }
    fail_if_any(errors)
}

fn check_triggers(instance: &Instance, resource: &Resource) -> Fallible {
    let uses = resource.replace_triggered_by.iter().flat_map(Expr::references);
    let placed = &instance.context.config.modules[instance.site.module];
    for used in Reference::all(uses) {
        if let Subject::Resource(name, _) = &used.subject
            && !placed.module.resources.contains_key(name)
        {
            let detail = format!("A resource {name} has not been declared in {}", placed.path.in_words());
            return fail_at(&used.span, "Reference to undeclared resource", detail);
        }
    }
    Ok(())
}

fn check_ignore_changes(instance: &Instance, resource: &Resource) -> Fallible {
    let IgnoreChanges::Paths(paths) = &resource.ignore_changes else { return Ok(()) };
    for path in paths {
        let root = Selector::Attribute(path.root.clone());
        let mut steps = vec![(&root, &path.span)];
        steps.extend(path.steps.iter().zip(&path.step_spans));
        check_steps(&instance.kind.block, &steps)?;
        let attribute = instance.kind.block.attributes.get(&*path.root);
        if attribute.is_some_and(|attribute| attribute.computed && !attribute.optional) {
            let detail = format!(
                "Adding an attribute name to ignore_changes tells Terraform to ignore future changes to the \
                 argument in configuration after the object has been created, retaining the value \
                 originally configured.\n\nThe attribute {} is decided by the provider alone and therefore \
                 there can be no configured value to compare with. Including this attribute in \
                 ignore_changes has no effect. Remove the attribute from ignore_changes to quiet this \
                 warning.",
                path.root
            );
            instance
                .context
                .operation
                .report([resource.kind_span.warning("Redundant ignore_changes element", detail)]);
        }
    }
    Ok(())
}

async fn check_provisioners(instance: &Instance<'_>, declared: &Provisioners) -> Fallible {
    let site = instance.site.with_self(Value::unknown(instance.kind.ty.clone()));
    for provisioner in &declared.all {
        let config =
            provisioners::arguments(instance, &site, declared, provisioner).await?.config.unmarked_deep();
        if &*provisioner.kind == local_exec::NAME {
            continue;
        }
        let session = &instance.context.operation.session;
        let diagnostics = session
            .with_provisioner(&provisioner.kind, |plugin| async move { Ok(plugin.validate(&config).await) })
            .await?;
        instance.warn_or_fail(with_default_place(
            diagnostics,
            Some(&instance.name),
            Some(&provisioner.span),
        ))?;
    }
    Ok(())
}
