//! The values that a configuration's variables will have, worked out as the engines do.

use std::collections::BTreeMap;
use std::path::Path;

use tfacc_hcl::{Body, Expr, TypeConstraint};
use tfacc_value::{Marks, Type, Value};

use crate::case::config::Variables;
use crate::view::typing::implied_value;

/// A variable of the root module, as declared.
#[derive(Default)]
pub(crate) struct Variable {
    pub sensitive: bool,
    pub default: Option<Value>,
    pub constraint: Option<TypeConstraint>,
}

impl Variable {
    fn value_in_environment(&self, name: &str) -> Option<Value> {
        let text = std::env::var(format!("TF_VAR_{name}")).ok()?;
        match self.constraint.as_ref().map(TypeConstraint::ty) {
            None | Some(Type::String | Type::Number | Type::Bool) => Some(text.into()),
            Some(_) => Expr::parse(name, &text).ok()?.constant().ok(),
        }
    }
}

pub(crate) fn is_variables_file(name: &str) -> bool {
    name.strip_suffix(".json").unwrap_or(name).ends_with(".tfvars")
}

/// Each variable that has a value, converted to its type and marked if it is sensitive.
pub(crate) fn resolve(
    declared: &BTreeMap<String, Variable>,
    directory: &Path,
    given: &Variables,
) -> BTreeMap<String, Value> {
    let from_files = if declared.is_empty() { BTreeMap::new() } else { read_files(directory) };
    let resolve_one = |(name, variable): (&String, &Variable)| {
        let value = (given.get(name).map(implied_value))
            .or_else(|| from_files.get(name).cloned())
            .or_else(|| variable.value_in_environment(name))
            .or_else(|| variable.default.clone())?;
        let value = variable
            .constraint
            .as_ref()
            .and_then(|constraint| constraint.convert(&value).ok())
            .unwrap_or(value);
        Some((
            name.clone(),
            value.with_marks(if variable.sensitive { Marks::SENSITIVE } else { Marks::NONE }),
        ))
    };
    declared.iter().filter_map(resolve_one).collect()
}

fn read_files(directory: &Path) -> BTreeMap<String, Value> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut automatic: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    automatic.retain(|name| name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json"));
    automatic.sort();
    let names = ["terraform.tfvars", "terraform.tfvars.json"].map(String::from).into_iter().chain(automatic);
    let settings = names
        .filter_map(|name| Body::read(&directory.join(&name), &name).ok())
        .flat_map(|body| body.attributes(&mut Vec::new()));
    settings.filter_map(|setting| Some((setting.name.to_string(), setting.expr.constant().ok()?))).collect()
}
