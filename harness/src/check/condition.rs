//! Checks written in the Terraform language.

use std::collections::BTreeSet;

use tfacc_hcl::{Environment, Expr, Scope};
use tfacc_value::Value;

use super::{CheckContext, failure};
use crate::report::Failure;
use crate::view::address;
use crate::view::diff::Show;

/// An expression over the resources and outputs of a step, and over `var`, `previous` and `step`.
#[derive(Clone)]
pub(crate) struct Condition {
    pub expr: Expr,
    pub message: Option<Expr>,
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self, String> {
        let expr = Expr::parse("condition", text).map_err(|errors| errors.to_string())?;
        Ok(Self { expr, message: None })
    }

    pub fn check(&self, context: &CheckContext) -> Result<(), Failure> {
        let text = self.expr.span().text().split_whitespace().collect::<Vec<_>>().join(" ");
        let scope = self.scope(context);
        let value = self.expr.evaluate(&scope).map_err(|errors| {
            let why = self.missing(context).unwrap_or_else(|| errors.to_string());
            failure(format!("cannot evaluate {text}"), why)
        })?;
        let problem = match value.as_bool() {
            Some(true) => return Ok(()),
            Some(false) => "is false",
            None if !value.is_known() => "is not known until apply",
            None => "is neither true nor false",
        };
        let mut lines = Vec::from_iter(self.message(&scope, context.show));
        let references: BTreeSet<_> = self.expr.references().iter().map(ToString::to_string).collect();
        for reference in references {
            if let Ok(value) = Expr::parse("", &reference).and_then(|expr| expr.evaluate(&scope)) {
                lines.push(format!("{reference} is {}", context.show.value(&value)));
            }
        }
        Err(failure(format!("{text} {problem}"), lines.join("\n")))
    }

    fn message(&self, scope: &Scope, show: Show) -> Option<String> {
        let message = match self.message.as_ref()?.evaluate(scope) {
            Ok(message) => message,
            Err(errors) => return Some(errors.to_string()),
        };
        match message.as_str() {
            Some(text) if !show.hides(&message) => Some(text.into()),
            _ => Some(show.value(&message)),
        }
    }

    /// Defines only the names that are used, since to type a large state takes time.
    fn scope(&self, context: &CheckContext) -> Scope {
        let mut references = self.expr.references();
        references.extend(self.message.iter().flat_map(Expr::references));
        let roots: BTreeSet<_> = references.into_iter().map(|reference| reference.root).collect();
        let mut scope = Scope::new(Environment::new("."));
        for root in roots {
            if let Some(value) = value_named(&root, context) {
                scope.define(&*root, value);
            }
        }
        scope
    }

    /// Says what does exist, if the expression names something that does not.
    fn missing(&self, context: &CheckContext) -> Option<String> {
        let references = self.expr.references();
        let own =
            references.iter().filter(|reference| !matches!(&*reference.root, "var" | "previous" | "step"));
        own.filter_map(address::of_traversal).find_map(|path| context.now.at(&path).err())
    }
}

fn value_named(root: &str, context: &CheckContext) -> Option<Value> {
    let history = context.history;
    match root {
        "var" => Some(Value::object(context.variables.clone())),
        "previous" => Some(history.previous.tree().clone()),
        "step" => {
            Some(Value::object(history.steps.iter().map(|step| (&step.name, step.state.tree().clone()))))
        }
        _ => context.now.tree().get(root).cloned(),
    }
}
