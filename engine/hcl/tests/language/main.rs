//! The language, through its public API.

mod bodies;
mod corpus;
mod hostile;
mod properties;
mod values;

use tfacc_hcl::{Expr, Scope};
use tfacc_value::{Diagnostics, Value};

fn evaluate(text: &str, scope: &Scope) -> Result<Value, Diagnostics> {
    Expr::parse("test", text)?.evaluate(scope)
}

fn summary<T: std::fmt::Debug>(result: Result<T, Diagnostics>) -> String {
    result.expect_err("an error is expected")[0].summary.clone()
}
