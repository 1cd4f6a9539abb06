//! Any text parses or is refused with a place, and whatever parses gives a value or an error.
#![no_main]

use tfacc_hcl::{Body, Environment, Expr, Scope, Shape, Traversal, TypeConstraint};
use tfacc_value::{Diagnostics, Type, Value, msgpack};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut exprs: Vec<Expr> = checked(Expr::parse("fuzz", text)).into_iter().collect();
    for name in ["a.tf", "a.tf.json"] {
        exprs.extend(checked(Body::parse(name, text)).iter().flat_map(arguments));
    }
    let _ = Traversal::parse(text);
    // File functions would read this machine. In JSON, an escape could spell their names.
    let reads_files = text.contains("file") || (text.contains("\\u006") && text.contains(':'));
    let mut environment = Environment::default();
    environment.pure_only = true;
    let scope = Scope::new(environment);
    for expr in exprs.iter().filter(|_| !reads_files) {
        let _ = (expr.references(), TypeConstraint::from_expr(expr));
        if let Some(value) = checked(expr.evaluate(&scope)) {
            assert_well_typed(&value);
            let _ = msgpack::encode(&value.unmarked_deep(), &Type::Dynamic);
        }
    }
});

fn checked<T>(result: Result<T, Diagnostics>) -> Option<T> {
    result
        .inspect_err(|errors| {
            assert!(errors.iter().all(|error| error.span.is_some()), "{errors}");
            assert!(!errors.to_string().is_empty());
        })
        .ok()
}

fn arguments(body: &Body) -> Vec<Expr> {
    let shape = Shape { optional: &["a", "b"], blocks: &[("c", 0), ("d", 1)], ..Shape::default() };
    let content = body.content(&shape, &mut Diagnostics::new());
    let own = content.attributes.iter().map(|attribute| attribute.expr.clone());
    own.chain(content.blocks.iter().flat_map(|block| arguments(&block.body))).collect()
}

fn assert_well_typed(value: &Value) {
    let ty = value.ty();
    for child in value.children() {
        assert!(ty.element().is_none_or(|element| *element == child.ty()), "{value:?}");
        assert_well_typed(child);
    }
}
