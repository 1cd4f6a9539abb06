//! `ignore_changes`: putting prior values in the place of configured ones.

use tfacc_hcl::Traversal;
use tfacc_value::{Attribute, Block, Data, Step, Type, Value};

use crate::config::IgnoreChanges;

/// `config` with the ignored parts taken from `prior`. With a schema, what no configuration can set stays null.
pub(crate) fn ignore_changes(
    ignored: &IgnoreChanges,
    schema: Option<&Block>,
    prior: &Value,
    config: &Value,
) -> Value {
    if prior.is_null() {
        return config.clone();
    }
    match (ignored, schema) {
        (IgnoreChanges::All, None) => prior.clone(),
        (IgnoreChanges::All, Some(schema)) => {
            let is_read_only = |attribute: &Attribute| attribute.computed && !attribute.optional;
            schema.replace_where(prior, &is_read_only, &|part| Value::null(part.ty()))
        }
        (IgnoreChanges::Paths(paths), _) => {
            let mut config = config.clone();
            for steps in paths.iter().filter_map(steps_of) {
                config = restore(&steps, prior, &config);
            }
            config
        }
    }
}

fn steps_of(path: &Traversal) -> Option<Vec<Step>> {
    let mut steps = vec![Step::Attribute(path.root.to_string())];
    for selector in &path.steps {
        steps.push(selector.to_step()?);
    }
    Some(steps)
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
    match prior.child(step) {
        Some(before) if fits => {
            config.map_children(
                |at, part| if at == Some(step) { restore(rest, before, part) } else { part.clone() },
            )
        }
        _ => config.clone(),
    }
}

/// One key of a map is ignored also when it is added or removed.
fn restore_key(key: &str, element: &Type, prior: &Value, config: &Value) -> Value {
    if !config.is_known() {
        return config.clone();
    }
    let mut entries = config.entries().cloned().unwrap_or_default();
    match prior.get(key) {
        Some(before) if before.ty() == *element => {
            entries.insert(key.to_owned(), before.clone());
        }
        Some(_) => {}
        None => {
            entries.remove(key);
        }
    }
    if entries.is_empty() && config.is_null() {
        config.clone()
    } else {
        Value::map(element.clone(), entries).with_marks(config.marks())
    }
}
