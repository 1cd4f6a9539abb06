//! The values of the root module's variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tfacc_hcl::{Attribute, Body, Expr, TypeConstraint};
use tfacc_value::{Diagnostic, Diagnostics, Value};

use crate::address::Name;
use crate::config::Module;
use crate::config::files::Directory;
use crate::support::{EnvironmentVariables, Fallible, fail_if_any};

const UNDECLARED: &str = "Value for undeclared variable";

/// Each variable's value before conversion. The environment gives way to files, and those to `given`.
pub(crate) fn collect(
    root: &Path,
    environment: &EnvironmentVariables,
    module: &Module,
    given: &BTreeMap<String, Value>,
    diagnostics: &mut Diagnostics,
) -> BTreeMap<Name, Value> {
    let undeclared = |name: &str| format!("The root module does not declare a variable named {name:?}.");
    let mut settings = Vec::new();
    for (name, variable) in &module.variables {
        if let Some(value) = from_environment(environment, name, variable.constraint.as_ref()) {
            settings.push((name.clone(), value));
        } else if let Some(default) = &variable.default {
            settings.push((name.clone(), Ok(default.clone())));
        }
    }
    for Attribute { name, name_span, expr, .. } in in_files(root, diagnostics) {
        if module.variables.contains_key(&name) {
            settings.push((name, expr.constant()));
        } else {
            diagnostics.push(name_span.warning(UNDECLARED, undeclared(&name)));
        }
    }
    for (name, value) in given {
        match module.variables.get(name.as_str()) {
            Some(variable) => settings.push((variable.name.clone(), Ok(value.clone()))),
            None => diagnostics.push(Diagnostic::error(UNDECLARED, undeclared(name))),
        }
    }
    let mut values = BTreeMap::new();
    for (name, value) in settings {
        match value {
            Ok(value) => {
                values.insert(name, value);
            }
            Err(errors) => diagnostics.extend(errors),
        }
    }
    values
}

/// Fails for each variable that has no value.
pub(crate) fn require_all(module: &Module, values: &BTreeMap<Name, Value>) -> Fallible {
    let missing = module.variables.values().filter(|variable| !values.contains_key(&variable.name));
    fail_if_any(missing.map(|variable| {
        let name = &variable.name;
        let detail = format!("The root module input variable {name:?} is not set, and has no default value.");
        variable.span.error("No value for required variable", detail)
    }))
}

/// The assignments in the variable files of `root`. Later ones win.
pub(crate) fn in_files(root: &Path, diagnostics: &mut Diagnostics) -> Vec<Attribute> {
    let mut assignments = Vec::new();
    for name in Directory::list(root).unwrap_or_default().variable_files() {
        match Body::read(&root.join(name), name) {
            Ok(body) => assignments.extend(body.attributes(diagnostics)),
            Err(errors) => diagnostics.extend(errors),
        }
    }
    assignments
}

/// The value of `TF_VAR_name`, if it is set. It is an expression unless the variable takes plain text.
pub(crate) fn from_environment(
    environment: &EnvironmentVariables,
    name: &str,
    constraint: Option<&TypeConstraint>,
) -> Option<Fallible<Value>> {
    let text = environment_text(environment, name)?;
    if constraint.is_none_or(|constraint| constraint.ty().is_primitive()) {
        return Some(Ok(text.into()));
    }
    Some(Expr::parse(&format!("<value for var.{name}>"), &text).and_then(|expr| expr.constant()))
}

pub(crate) fn environment_text(environment: &EnvironmentVariables, name: &str) -> Option<String> {
    environment.get(&format!("TF_VAR_{name}"))
}

/// The variables that the variable files of `root` set.
pub fn names_in_variable_files(root: &Path) -> BTreeSet<String> {
    in_files(root, &mut Diagnostics::new()).iter().map(|assignment| assignment.name.to_string()).collect()
}
