//! Running a resource's provisioners.

use std::collections::BTreeMap;

use tfacc_hcl::convert;
use tfacc_value::{Type, Value};

use crate::config::{Provisioner, Provisioners, When};
use crate::operation::{Activity, Event};
use crate::provider::local_exec;
use crate::support::{Fallible, secrecy, with_default_place};
use crate::walk::calls::Instance;
use crate::walk::calls::provisioners::{Arguments, arguments};

/// Runs those for creating, or those for destroying, in order. `object` is what they see as `self`.
pub(super) async fn provision(
    instance: &Instance<'_>,
    provisioners: &Provisioners,
    object: &Value,
    when: When,
) -> Fallible {
    let operation = instance.context.operation;
    let site = instance.site.with_self(object.clone());
    for provisioner in &provisioners.all {
        if provisioner.when != when {
            continue;
        }
        operation.fail_if_stopping()?;
        let arguments = arguments(instance, &site, provisioners, provisioner).await?;
        let result = instance.during(Activity::Provision, run(instance, provisioner, arguments)).await;
        if !provisioner.continue_on_failure || operation.is_stopping() {
            result.map_err(|errors| {
                with_default_place(errors, Some(&instance.name), Some(&provisioner.span))
            })?;
        }
    }
    Ok(())
}

async fn run(instance: &Instance<'_>, provisioner: &Provisioner, arguments: Arguments) -> Fallible {
    let operation = instance.context.operation;
    let suppressed = secrecy(arguments.config.marks_deep())
        .map(|secrecy| format!("(output suppressed due to {secrecy} value in config)"));
    let print_line = |line: &str| {
        let line = suppressed.as_deref().unwrap_or(line);
        operation.notify(Event::Output { address: &instance.name, provisioner: &provisioner.kind, line });
    };
    let print = |text: &str| {
        if text.is_empty() {
            print_line("");
        }
        for line in text.lines() {
            print_line(line);
        }
    };
    let config = arguments.config.unmarked_deep();
    if &*provisioner.kind == local_exec::NAME {
        let stop = operation.stop_requested();
        let mut result =
            local_exec::run(&operation.root, &operation.environment, &config, &print, stop).await;
        if let (Err(errors), Some(notice)) = (&mut result, &suppressed) {
            for error in errors.iter_mut() {
                error.detail = format!("The command failed. {notice}");
            }
        }
        return result;
    }
    let connection = arguments.connection.as_ref().and_then(Value::entries).map(as_texts);
    let running = operation.session.with_provisioner(&provisioner.kind, |plugin| async move {
        Ok(plugin.provision(&config, connection.as_ref(), print).await)
    });
    instance.warn_or_fail(with_default_place(running.await?, Some(&instance.name), Some(&provisioner.span)))
}

/// A plugin is given the settings of a connection as strings, and not those that are null.
fn as_texts(connection: &BTreeMap<String, Value>) -> BTreeMap<String, String> {
    let text = |value| Some(convert(value, &Type::String).ok()?.as_str()?.to_owned());
    connection.iter().filter_map(|(name, value)| Some((name.clone(), text(value)?))).collect()
}
