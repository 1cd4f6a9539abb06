//! The values of the root module's variables.

use std::collections::BTreeMap;
use std::path::Path;

use tfacc_hcl::{Body, Expr};
use tfacc_value::{Diagnostic, Diagnostics, Value};

use crate::address::Name;
use crate::config::{Module, Variable, variable_files};
use crate::support::Fallible;

/// Each variable's value before conversion. The environment gives way to files, and those to `given`.
pub(crate) fn collect(
    root: &Path,
    module: &Module,
    given: &BTreeMap<String, Value>,
    diagnostics: &mut Diagnostics,
) -> BTreeMap<Name, Value> {
    let mut values = BTreeMap::new();
    let mut set = |name: &Name, value: Fallible<Value>, diagnostics: &mut Diagnostics| match value {
        Ok(value) => drop(values.insert(name.clone(), value)),
        Err(errors) => diagnostics.extend(errors),
    };
    for (name, variable) in &module.variables {
        match (std::env::var(format!("TF_VAR_{name}")), &variable.default) {
            (Ok(text), _) => set(name, from_text(variable, &text), diagnostics),
            (_, Some(default)) => set(name, Ok(default.clone()), diagnostics),
            _ => {}
        }
    }
    const UNDECLARED: &str = "Value for undeclared variable";
    let undeclared = |name: &str| format!("The root module does not declare a variable named {name:?}.");
    for file in variable_files(root) {
        let Ok(body) = Body::read(&root.join(&file), &file).map_err(|errors| diagnostics.extend(errors))
        else {
            continue;
        };
        for attribute in body.attributes(diagnostics) {
            match module.variables.contains_key(&attribute.name) {
                true => set(&attribute.name, attribute.expr.constant(), diagnostics),
                false => {
                    diagnostics.push(attribute.name_span.warning(UNDECLARED, undeclared(&attribute.name)))
                }
            }
        }
    }
    for (name, value) in given {
        match module.variables.get(name.as_str()) {
            Some(variable) => set(&variable.name, Ok(value.clone()), diagnostics),
            None => diagnostics.push(Diagnostic::error(UNDECLARED, undeclared(name))),
        }
    }
    values
}

/// An error for each variable that has no value.
pub(crate) fn missing<'a>(
    module: &'a Module,
    values: &'a BTreeMap<Name, Value>,
) -> impl Iterator<Item = Diagnostic> + 'a {
    module.variables.values().filter(|variable| !values.contains_key(&variable.name)).map(|variable| {
        let detail = format!(
            "The root module input variable {:?} is not set, and has no default value.",
            variable.name
        );
        variable.span.error("No value for required variable", detail)
    })
}

fn from_text(variable: &Variable, text: &str) -> Fallible<Value> {
    if variable.constraint.is_none() || variable.ty().is_primitive() {
        return Ok(text.into());
    }
    Expr::parse(&format!("<value for var.{}>", variable.name), text)?.constant()
}
