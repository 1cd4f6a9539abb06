//! Evaluation with unknowns and marks, which a recorded result cannot show. Each answer is Terraform's.

use std::sync::Arc;

use tfacc_hcl::{Environment, Expr, Parameter, Scope, Signature, Traversal, TypeConstraint};
use tfacc_value::{Type, Value};

use crate::{evaluate, summary};

fn before_apply(text: &str) -> Value {
    let mut environment = Environment::default();
    environment.pure_only = true;
    evaluate(text, &Scope::new(environment)).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn refinements_decide_what_they_can() {
    for text in [
        r#""a${uuid()}" != null"#,
        r#""a-${uuid()}" != "b""#,
        r#"(uuid() == "" ? 1 : 2) > 0"#,
        r#"(uuid() == "" ? 1 : 2) != 3"#,
        r#"(uuid() == "" ? 4 : 4) == 4"#,
        r#"length(uuid() == "" ? tolist(["a"]) : tolist(["b"])) == 1"#,
        r#"length(toset([uuid(), "a"])) > 0"#,
        r#"uuid() != 1"#,
        r#"uuid() == "" || true"#,
        r#"try({ a = uuid(), b = true }.b, false)"#,
    ] {
        assert_eq!(before_apply(text), true.into(), "{text}");
    }
    for text in [
        r#""a${uuid()}" == "b""#,
        r#"length(uuid()) >= 0"#,
        r#"(uuid() == "" ? 1 : 2) + 1 > 0"#,
        r#"uuid() == "" ? "a" : "a""#,
        r#"[uuid(), 1] == [uuid(), 2]"#,
        r#"try([uuid()], 1)"#,
        r#"can([uuid()])"#,
        r#"issensitive(uuid())"#,
    ] {
        assert!(!before_apply(text).is_known(), "{text}");
    }
}

#[test]
fn characters_are_counted_as_in_unicode_15() {
    assert_eq!(before_apply(r#"length("\u0915\u094d\u0937\u093f\U0001F468\u200d\U0001F469")"#), 3.into());
}

#[test]
fn marks_follow_values() {
    for (text, sensitive) in [
        ("true ? 1 : sensitive(2)", true),
        ("true ? [1] : [sensitive(2)]", false),
        ("false && sensitive(true)", true),
        ("{ a = 1 }[sensitive(\"a\")]", false),
        ("tomap({ a = 1 })[sensitive(\"a\")]", true),
        ("\"a${sensitive(uuid())}\"", true),
        ("[for x in [1] : x if sensitive(true)]", true),
        ("abs(sensitive([1])...)", true),
    ] {
        assert_eq!(before_apply(&format!("issensitive({text})")), sensitive.into(), "{text}");
    }
}

#[test]
fn optional_attributes_take_their_defaults() {
    let ty = Expr::parse(
        "type",
        "map(object({ a = optional(number, 1), b = optional(object({ c = optional(bool, true) }), {}) }))",
    );
    let constraint = TypeConstraint::from_expr(&ty.unwrap()).unwrap();
    let value = constraint.convert(&before_apply("{ x = {}, y = { a = \"2\", b = null } }")).unwrap();
    assert_eq!(value.to_string(), "{ x = { a = 1, b = { c = true } }, y = { a = 2, b = { c = true } } }");
    assert_eq!(
        summary(TypeConstraint::from_expr(&Expr::parse("type", "list(text)").unwrap())),
        "Invalid type specification"
    );
}

#[test]
fn provider_calls_settle_even_with_impure_arguments() {
    let mut environment = Environment::default();
    let signature = Signature::new([Parameter::new("text", Type::String)], None, Type::String);
    environment.provider_functions.insert("provider::p::echo".into(), Arc::new(signature));
    let scope = Scope::new(environment);
    let text = "length(provider::p::echo(provider::p::echo(\"${uuid()}!\")))";
    for _ in 0..2 {
        assert!(!evaluate(text, &scope).unwrap().is_known());
        let [call] = &scope.pending_calls()[..] else { panic!("one call is expected") };
        scope.answer(call, Ok(format!("{}?", call.arguments[0].as_str().unwrap()).into()));
    }
    assert_eq!(evaluate(text, &scope).unwrap(), 39.into());
    assert!(scope.pending_calls().is_empty());
}

#[test]
fn an_address_prints_as_it_was_parsed() {
    let address = r#"module.m["k"].x.y[0].attr"#;
    assert_eq!(Traversal::parse(address).unwrap().to_string(), address);
    assert_eq!(summary(Traversal::parse("a[b]")), "Invalid address");
}

#[test]
fn references_end_at_a_computed_step_and_leave_out_bound_names() {
    let references =
        Expr::parse("test", "[for x in a.b[0][c.d].e : { k = x.y, (f) = g[*].h }]").unwrap().references();
    assert_eq!(references.iter().map(Traversal::to_string).collect::<Vec<_>>(), ["a.b[0]", "c.d", "f", "g"]);
}
