//! `env` in a `tfacc.hcl`. The environment holds credentials, so no message shows any value of it.

use std::collections::BTreeMap;

use tfacc_hcl::{Body, Expr, Selector, did_you_mean};
use tfacc_value::Value;

pub(super) const NAME: &str = "env";

fn variables() -> BTreeMap<String, String> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    std::env::vars_os().filter_map(as_text).collect()
}

pub(super) fn as_value() -> Value {
    Value::object(variables().into_iter().map(|(name, value)| (name, Value::from(value))))
}

pub(super) fn is_used_in(expr: &Expr) -> bool {
    expr.references().iter().any(|reference| &*reference.root == NAME)
}

/// The values of the variables that the file names, as in `env.NAME` or `lookup(env, "NAME")`.
pub(super) fn values_named_in(file: &Body) -> Vec<String> {
    let mut values = Vec::new();
    for expr in file.all_expressions().iter().filter(|expr| is_used_in(expr)) {
        let words: Vec<_> = expr.span().text().split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        values.extend(
            variables()
                .into_iter()
                .filter(|(name, _)| words.contains(&name.as_str()))
                .map(|(_, value)| value),
        );
    }
    values
}

/// Says which variable that `expr` reads is not set, if one is not.
pub(super) fn unset_in(expr: &Expr) -> Option<String> {
    let variables = variables();
    for reference in expr.references().iter().filter(|reference| &*reference.root == NAME) {
        let name = match reference.steps.first() {
            Some(Selector::Attribute(name)) => name,
            Some(Selector::Index(key)) => key.as_str()?,
            None => continue,
        };
        if !variables.contains_key(name) {
            let nearest = did_you_mean(name, variables.keys().map(String::as_str));
            return Some(format!("the environment variable {name} is not set.{nearest}"));
        }
    }
    None
}
