//! The recorded answers of the real Terraform, in tests/conformance.

use std::fs;
use std::path::{Path, PathBuf};

use tfacc_hcl::{Body, Environment, Expr, Scope, Shape, function_names};
use tfacc_value::{Diagnostics, Json, Marks, Type, Value, msgpack};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance")
}

fn cases(file: &str) -> Vec<Json> {
    let text = fs::read_to_string(folder().join(file)).unwrap();
    text.split_terminator('\n').map(|line| line.parse().unwrap()).collect()
}

fn first_summary(errors: Diagnostics) -> String {
    errors[0].summary.clone()
}

/// Parses the expression where it was recorded: as a local value, in a module that declares nothing else.
fn parse(text: &str) -> Result<Expr, String> {
    let file = Body::parse("main.tf", &format!("locals {{\ne = {text}\n}}\n")).map_err(first_summary)?;
    let mut errors = Diagnostics::new();
    let blocks = file.content(&Shape { blocks: &[("locals", 0)], ..Shape::default() }, &mut errors).blocks;
    let content = blocks[0].body.content(&Shape { required: &["e"], ..Shape::default() }, &mut errors);
    let expr = content.attributes[0].expr.clone();
    // References are the engine's to resolve, before anything is evaluated.
    match expr.references().first() {
        Some(reference) if &*reference.root == "var" => Err("Reference to undeclared input variable".into()),
        Some(_) => Err("Invalid reference".into()),
        None => Ok(expr),
    }
}

fn evaluate(expr: &Expr, before_apply: bool) -> Result<Value, String> {
    let mut environment = Environment::new(folder());
    environment.pure_only = before_apply;
    environment.plan_timestamp = Some(tfacc_hcl::timestamp());
    expr.evaluate(&Scope::new(environment)).map_err(first_summary)
}

fn applied(expr: &Expr) -> Result<Json, String> {
    let value = evaluate(expr, true).and_then(|_| evaluate(expr, false))?;
    if value.marks_deep().has(Marks::SENSITIVE) {
        return Err("Output refers to sensitive values".into());
    }
    let ty = value.ty().to_json();
    // An output is stored in msgpack on its way to the state, which drops the sign of a zero.
    let value = msgpack::decode(&msgpack::encode(&value, &Type::Dynamic).unwrap(), &Type::Dynamic).unwrap();
    let json = value.to_json().map_err(|error| error.to_string())?;
    Ok(Json::object([("value", json), ("type", ty)]))
}

/// The value with a word in the place of each unknown, and a wrapper around each sensitive part.
fn sketch(value: &Value) -> Json {
    let bare = match (value.elements(), value.entries()) {
        _ if !value.is_known() => "(unknown)".into(),
        (Some(elements), _) => elements.iter().map(sketch).collect(),
        (_, Some(entries)) => Json::object(entries.iter().map(|(key, entry)| (key, sketch(entry)))),
        _ => value.to_json().unwrap(),
    };
    if value.marks().has(Marks::SENSITIVE) { Json::object([("(sensitive)", bare)]) } else { bare }
}

fn planned(expr: &Expr) -> Result<Json, String> {
    Ok(Json::object([("value", sketch(&evaluate(expr, true)?))]))
}

fn all_match(file: &str, at_least: usize, answer: fn(&Expr) -> Result<Json, String>) {
    let cases = cases(file);
    let mut differences = Vec::new();
    assert!(cases.len() >= at_least, "{file} has only {} cases", cases.len());
    for case in &cases {
        let text = case["expr"].as_str().unwrap();
        let recorded =
            case.members().iter().filter(|(key, _)| ["value", "type", "error"].contains(&key.as_str()));
        let expected = Json::object(recorded.map(|(key, member)| (key, member.clone())));
        let actual = std::panic::catch_unwind(|| answer(&parse(text)?))
            .unwrap_or_else(|_| Err("(panic)".into()))
            .unwrap_or_else(|summary| Json::object([("error", summary.into())]));
        let expected = expected.to_string();
        let actual = actual.to_string();
        if actual != expected {
            differences
                .push(format!("{}: {text}\n  terraform: {expected}\n  ours:      {actual}", case["id"]));
        }
    }
    assert!(
        differences.is_empty(),
        "{} of {} differ:\n{}",
        differences.len(),
        cases.len(),
        differences.join("\n")
    );
}

#[test]
fn expressions_give_terraforms_answers() {
    all_match("expressions.jsonl", 535, applied);
}

#[test]
fn corner_cases_give_terraforms_answers() {
    all_match("corners.jsonl", 500, applied);
}

#[test]
fn unknowns_marks_and_files_are_planned_as_by_terraform() {
    all_match("planned.jsonl", 200, planned);
}

#[test]
fn every_function_has_a_recorded_case() {
    let cases = ["expressions.jsonl", "corners.jsonl", "planned.jsonl"].map(cases).concat();
    let words = || {
        cases
            .iter()
            .flat_map(|case| case["expr"].as_str().unwrap().split_inclusive(|c: char| !c.is_alphanumeric()))
    };
    let untried: Vec<_> =
        function_names().filter(|name| !words().any(|word| word.strip_suffix('(') == Some(name))).collect();
    assert_eq!((function_names().count(), untried), (119, vec![]));
}
