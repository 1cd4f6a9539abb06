//! `ignore_changes`: putting prior values in the place of configured ones.

use tfacc_hcl::Selector;
use tfacc_value::{Block, Data, Step, Type, Value};

use crate::config::IgnoreChanges;

/// `config` with the ignored parts taken from `prior`. With a schema, what no configuration can set stays null.
pub(crate) fn ignore_changes(
    ignored: &IgnoreChanges,
    schema: Option<&Block>,
    prior: &Value,
    config: &Value,
) -> Value {
    match (ignored, schema) {
        _ if prior.is_null() => config.clone(),
        (IgnoreChanges::All, None) => prior.clone(),
        (IgnoreChanges::All, Some(schema)) => {
            schema.replace_where(prior, &|attribute| attribute.computed && !attribute.optional, &|part| {
                Value::null(part.ty())
            })
        }
        (IgnoreChanges::Paths(paths), _) => paths.iter().fold(config.clone(), |config, path| {
            let steps = std::iter::once(Some(Step::Attribute(path.root.to_string())))
                .chain(path.steps.iter().map(Selector::to_step));
            steps
                .collect::<Option<Vec<_>>>()
                .map_or_else(|| config.clone(), |steps| restore(&steps, prior, &config))
        }),
    }
}

fn restore(steps: &[Step], prior: &Value, config: &Value) -> Value {
    let [step, rest @ ..] = steps else { return prior.clone() };
    if let (Step::Key(key), []) = (step, rest) {
        // Terraform takes only maps apart by key. Of anything else, such as an object, it ignores the whole.
        let Type::Map(element) = config.ty() else { return prior.clone() };
        return restore_key(key, &element, prior, config);
    }
    // A key in brackets does not select an object's attribute here, nor a name after a dot a map's element.
    let fits = matches!(
        (step, config.data()),
        (Step::Attribute(_), Data::Object(_)) | (Step::Key(_), Data::Map(..)) | (Step::Index(_), _)
    );
    match prior.child(step).filter(|_| fits) {
        Some(before) => {
            config.map_children(
                |at, part| if at == Some(step) { restore(rest, before, part) } else { part.clone() },
            )
        }
        None => config.clone(),
    }
}

/// One key of a map is ignored also when it is added or removed.
fn restore_key(key: &str, element: &Type, prior: &Value, config: &Value) -> Value {
    if !config.is_known() {
        return config.clone();
    }
    let mut entries = config.entries().cloned().unwrap_or_default();
    match prior.get(key) {
        Some(before) if before.ty() == *element => entries.insert(key.to_owned(), before.clone()),
        Some(_) => None,
        None => entries.remove(key),
    };
    if entries.is_empty() && config.is_null() {
        config.clone()
    } else {
        Value::map(element.clone(), entries).with_marks(config.marks())
    }
}
