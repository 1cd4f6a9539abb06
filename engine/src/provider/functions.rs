//! The built-in provider's functions, which turn values into source text and back.

use std::collections::BTreeMap;

use tfacc_hcl::{Body, is_identifier};
use tfacc_proto::message::{FunctionError, FunctionRequest, FunctionResponse};
use tfacc_proto::{Function, Parameter};
use tfacc_value::{Diagnostics, Refinements, Type, Value, quote};

use crate::support::{Fallible, fail_if_any};

pub(super) fn declared() -> BTreeMap<String, Function> {
    let mut any = Parameter::new("value", Type::Dynamic);
    any.allow_null = true;
    any.allow_unknown = true;
    BTreeMap::from([
        ("encode_tfvars".into(), Function::new(vec![any.clone()], Type::String)),
        ("encode_expr".into(), Function::new(vec![any], Type::String)),
        ("decode_tfvars".into(), Function::new(vec![Parameter::new("src", Type::String)], Type::Dynamic)),
    ])
}

pub(super) fn call(request: FunctionRequest) -> FunctionResponse {
    let result = match (request.name.as_str(), &request.arguments[..]) {
        ("decode_tfvars", [text]) => decode_tfvars(text.as_str().unwrap_or_default()),
        (_, [value]) if !value.is_wholly_known() => Ok(Value::refined(Type::String, Refinements::not_null())),
        ("encode_tfvars", [value]) => encode_tfvars(value),
        (_, values) => Ok(values.iter().map(|value| expression(value, 0)).collect::<String>().into()),
    };
    match result {
        Ok(result) => FunctionResponse { result, error: None },
        Err(error) => FunctionResponse { error: Some(error), ..Default::default() },
    }
}

fn decode_tfvars(text: &str) -> Result<Value, FunctionError> {
    let refuse = |errors| FunctionError { text: format!("invalid tfvars content: {errors}"), argument: None };
    read_assignments(text).map_err(refuse)
}

fn read_assignments(text: &str) -> Fallible<Value> {
    let mut errors = Diagnostics::new();
    let attributes = Body::parse("<decode_tfvars argument>", text)?.attributes(&mut errors);
    fail_if_any(errors)?;
    let mut values = BTreeMap::new();
    for attribute in attributes {
        values.insert(attribute.name.to_string(), attribute.expr.constant()?);
    }
    Ok(Value::object(values))
}

fn encode_tfvars(value: &Value) -> Result<Value, FunctionError> {
    let refuse = |text: String| FunctionError { text, argument: Some(0) };
    let entries = value
        .entries()
        .ok_or_else(|| refuse("an object whose attributes are variables is required".into()))?;
    match entries.keys().find(|name| !is_identifier(name)) {
        Some(name) => Err(refuse(format!("invalid variable name {name:?}: must be a valid identifier"))),
        None => Ok(assignments(entries, 0).into()),
    }
}

fn expression(value: &Value, depth: usize) -> String {
    match (value.elements(), value.entries()) {
        (Some(elements), _) => {
            let items: Vec<_> = elements.iter().map(|element| expression(element, depth)).collect();
            format!("[{}]", items.join(", "))
        }
        (_, Some(entries)) if !entries.is_empty() => {
            format!("{{\n{}{}}}", assignments(entries, depth + 1), "  ".repeat(depth))
        }
        _ => value.to_string(),
    }
}

/// One entry to a line. As in `terraform fmt`, neighbours that each fit on a line align their equals signs.
fn assignments(entries: &BTreeMap<String, Value>, depth: usize) -> String {
    let name = |key: &String| if is_identifier(key) { key.clone() } else { quote(key) };
    let lines: Vec<_> = entries.iter().map(|(key, value)| (name(key), expression(value, depth))).collect();
    let indent = "  ".repeat(depth);
    let mut text = String::new();
    for run in lines.chunk_by(|(_, first), (_, second)| !first.contains('\n') && !second.contains('\n')) {
        let width = run.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        for (name, value) in run {
            let padding = " ".repeat(width - name.chars().count());
            text += &format!("{indent}{name}{padding} = {value}\n");
        }
    }
    text
}
