//! The values of the root module's variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tfacc_hcl::{Attribute, Body, Expr, TypeConstraint};
use tfacc_value::{Diagnostic, Diagnostics, Span, Value};

use crate::address::Name;
use crate::config::Module;
use crate::config::files::Directory;
use crate::support::{EnvironmentVariables, Fallible, fail_if_any, ok_or_report};

const UNDECLARED: &str = "Value for undeclared variable";

/// The values of the root's variables, before conversion.
#[derive(Default)]
pub(crate) struct Settings {
    pub values: BTreeMap<Name, Value>,
    /// Where those from files were written.
    pub places: BTreeMap<Name, Span>,
}

/// The environment gives way to files, and those to `given`.
pub(crate) fn collect(
    root: &Path,
    environment: &EnvironmentVariables,
    module: &Module,
    given: &BTreeMap<String, Value>,
    diagnostics: &mut Diagnostics,
) -> Settings {
    let mut found = Vec::new();
    for (name, variable) in &module.variables {
        found.extend(
            from_environment(environment, name, variable.constraint.as_ref())
                .map(|value| (variable, value, None)),
        );
    }
    let mut undeclared = Vec::new();
    for assignment in in_files(root, diagnostics) {
        match module.variables.get(&assignment.name) {
            Some(variable) => {
                found.push((variable, assignment.expr.constant(), Some(assignment.expr.span().clone())))
            }
            None => undeclared.push(assignment),
        }
    }
    diagnostics.extend(warnings_of_undeclared(&undeclared));
    for (name, value) in given {
        match module.variables.get(name.as_str()) {
            Some(variable) => found.push((variable, Ok(value.clone()), None)),
            None => diagnostics.push(given_undeclared(name)),
        }
    }
    let mut settings = Settings::default();
    for (name, variable) in &module.variables {
        settings.values.extend(variable.default.clone().map(|default| (name.clone(), default)));
    }
    for (variable, value, place) in found {
        let Some(value) = ok_or_report(value, diagnostics) else { continue };
        diagnostics.extend(variable.deprecation(&value, place.as_ref().unwrap_or(&variable.span)));
        settings.values.insert(variable.name.clone(), value);
        settings.places.remove(&variable.name);
        settings.places.extend(place.map(|place| (variable.name.clone(), place)));
    }
    settings
}

fn given_undeclared(name: &str) -> Diagnostic {
    let detail = format!(
        "A variable named {name:?} was assigned on the command line, but the root module does not declare a \
         variable of that name. To use this value, add a \"variable\" block to the configuration."
    );
    Diagnostic::error(UNDECLARED, detail)
}

fn warnings_of_undeclared(assignments: &[Attribute]) -> Vec<Diagnostic> {
    const MOST_NAMED: usize = 2;
    let mut warnings = Vec::new();
    for Attribute { name, name_span, .. } in assignments.iter().take(MOST_NAMED) {
        let detail = format!(
            "The root module does not declare a variable named {name:?} but a value was found in file {:?}. \
             If you meant to use this value, add a \"variable\" block to the configuration.\n\nTo silence \
             these warnings, use TF_VAR_... environment variables to provide certain \"global\" settings \
             to all configurations in your organization. To reduce the verbosity of these warnings, use \
             the -compact-warnings option.",
            name_span.file()
        );
        warnings.push(Diagnostic::warning(UNDECLARED, detail));
    }
    if let others @ 1.. = assignments.len().saturating_sub(MOST_NAMED) {
        let detail = format!(
            "In addition to the other similar warnings shown, {others} other variable(s) defined without \
             being declared."
        );
        warnings.push(Diagnostic::warning("Values for undeclared variables", detail));
    }
    warnings
}

/// Fails for each variable that has no value.
pub(crate) fn require_all(module: &Module, values: &BTreeMap<Name, Value>) -> Fallible {
    let missing = module.variables.values().filter(|variable| !values.contains_key(&variable.name));
    fail_if_any(missing.map(|variable| {
        let name = &variable.name;
        let detail = format!(
            "The root module input variable {name:?} is not set, and has no default value. \
                              Use a -var or -var-file command line argument to provide a value for this \
                              variable."
        );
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
