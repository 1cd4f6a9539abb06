//! `env` in a `tfacc.hcl`. The environment holds credentials, so no message shows any value of it.

use std::collections::BTreeMap;

use tfacc_hcl::{Expr, Selector, did_you_mean};
use tfacc_value::{Marks, Value};

pub(super) const NAME: &str = "env";

fn variables() -> BTreeMap<String, String> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    std::env::vars_os().filter_map(as_text).collect()
}

/// Each value is marked, so that what is computed from it can be told.
pub(super) fn as_value() -> Value {
    Value::object(
        variables().into_iter().map(|(name, value)| (name, Value::from(value).with_marks(Marks::SENSITIVE))),
    )
}

pub(super) fn is_used_in(expr: &Expr) -> bool {
    expr.references().iter().any(|reference| &*reference.root == NAME)
}

/// The text in `value`, which `expr` gave, that comes from the environment.
pub(super) fn texts_in(value: &Value, expr: &Expr) -> Vec<String> {
    if !value.marks().has(Marks::SENSITIVE) {
        return value.children().flat_map(|child| texts_in(child, expr)).collect();
    }
    let Some(text) = value.as_str() else {
        let children = value.children().map(|child| child.clone().with_marks(Marks::SENSITIVE));
        return children.flat_map(|child| texts_in(&child, expr)).collect();
    };
    // Of a template, such as a whole configuration, only the variables are secret.
    let mut embedded = variables();
    embedded.retain(|name, value| {
        expr.span().text().contains(name) && !value.is_empty() && text.contains(&*value)
    });
    if embedded.is_empty() { vec![text.into()] } else { embedded.into_values().collect() }
}

fn names_in(expr: &Expr) -> Vec<String> {
    let mut names = Vec::new();
    for reference in expr.references().iter().filter(|reference| &*reference.root == NAME) {
        match reference.steps.first() {
            Some(Selector::Attribute(name)) => names.push(name.to_string()),
            Some(Selector::Index(key)) => names.extend(key.as_str().map(str::to_owned)),
            None => {}
        }
    }
    names
}

/// The values of the variables that `expr` reads by name.
pub(super) fn values_used_in(expr: &Expr) -> Vec<String> {
    let mut variables = variables();
    names_in(expr).iter().filter_map(|name| variables.remove(name)).collect()
}

/// Says which variable that `expr` reads is not set, if one is not.
pub(super) fn unset_in(expr: &Expr) -> Option<String> {
    let variables = variables();
    let name = names_in(expr).into_iter().find(|name| !variables.contains_key(name))?;
    let nearest = did_you_mean(&name, variables.keys().map(String::as_str));
    Some(format!("the environment variable {name} is not set.{nearest}"))
}
