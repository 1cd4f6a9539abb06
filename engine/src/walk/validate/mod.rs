//! What can be found wrong with a configuration before anything is known.

mod refactoring;

use tfacc_hcl::{Expr, Selector};
use tfacc_value::Value;

pub(super) use self::refactoring::refactoring;
use crate::address::reference::Reference;
use crate::address::{Key, ResourceAddress};
use crate::config::{Condition, IgnoreChanges, Provisioners, Resource};
use crate::provider::local_exec;
use crate::support::{Fallible, fail_if_any, with_default_place};
use crate::walk::calls::{Instance, Providers, provisioners};
use crate::walk::eval::references::{check_depends_on, refuse_self_references};
use crate::walk::eval::{Each, Site, expand};

/// Validates one instance that stands for all of the resource's.
pub(super) async fn resource(providers: &Providers<'_>, site: Site, resource: &Resource) -> Fallible {
    expand::instances(providers.evaluator, &site, &resource.repetition).await?;
    check_depends_on(providers.evaluator, &site, &resource.depends_on)?;
    let address = ResourceAddress { module: site.path, name: resource.name.clone() };
    let mut instance = providers.instance(&address.instance(Key::None))?;
    instance.site.each = Each::unknown(&resource.repetition);
    check_instance(&instance, resource).await.map_err(|errors| instance.locate(errors))
}

async fn check_instance(instance: &Instance<'_>, resource: &Resource) -> Fallible {
    refuse_self_references(resource, resource.repetition.references())?;
    check_conditions(resource)?;
    let config = instance.configuration(resource).await?;
    let triggers: Vec<_> = resource.replace_triggered_by.iter().flat_map(Expr::references).collect();
    instance.evaluator.check_declared(&instance.site, &triggers)?;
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
            let detail = format!("The conditions of {} may not name it.", resource.name);
            errors.push(used.span.error(format!("Invalid reference in {kind}"), detail));
        }
    }
    fail_if_any(errors)
}

fn check_ignore_changes(instance: &Instance, resource: &Resource) -> Fallible {
    let IgnoreChanges::Paths(paths) = &resource.ignore_changes else { return Ok(()) };
    for path in paths {
        let object = Value::unknown(instance.kind.ty.clone());
        let mut part = Selector::Attribute(path.root.clone()).select(&object, &path.span)?;
        for step in &path.steps {
            part = step.select(&part, &path.span)?;
        }
        let attribute = instance.kind.block.attributes.get(&*path.root);
        if attribute.is_some_and(|attribute| attribute.computed && !attribute.optional) {
            let detail =
                format!("Only the provider sets {}, so there is no configured value to ignore.", path.root);
            instance
                .context
                .operation
                .report([path.span.warning("Redundant ignore_changes element", detail)]);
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
        instance.warn_or_fail(with_default_place(diagnostics, None, Some(&provisioner.span)))?;
    }
    Ok(())
}
