//! Holding `import` blocks against the resource that they name.

use crate::address::{Key, Target};
use crate::config::{Import, ModuleId, Repetition, Resource};
use crate::support::{Fallible, fail_at};
use crate::walk::calls::{Providers, import_key};
use crate::walk::eval::Site;

pub(super) async fn check_all(providers: &Providers<'_>, module: ModuleId, resource: &Resource) -> Fallible {
    let config = providers.context.config;
    let address = config.address_of(module, resource);
    for import in config.root().imports.iter().filter(|import| import.resource == address) {
        for each in import_key::repetitions(providers.evaluator, import).await? {
            let site = Site { each, ..Site::root() };
            // A key that is unknown yet is left to the plan.
            if let Ok(Target { resource: Some((_, key)), .. }) =
                import_key::target(providers.evaluator, &site, import).await
            {
                check_key(import, resource, &key)?;
            }
            import_key::evaluate(&providers.instance(&address.instance(Key::None))?, &site, import).await?;
        }
    }
    Ok(())
}

fn check_key(import: &Import, resource: &Resource, key: &Key) -> Fallible {
    let fault = match (key, &resource.repetition) {
        (Key::Index(_), Repetition::Count(_)) | (Key::Name(_), Repetition::ForEach(_)) => return Ok(()),
        (Key::Index(_), _) => "does not use count",
        (Key::Name(_), _) => "does not use for_each",
        (_, Repetition::Count(_)) => "is using count",
        (_, Repetition::ForEach(_)) => "is using for_each",
        (_, Repetition::Single) => return Ok(()),
    };
    fail_at(import.to.span(), "Invalid import 'to' expression", format!("The target resource {fault}."))
}
