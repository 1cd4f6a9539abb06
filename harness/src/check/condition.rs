//! Checks written in the Terraform language.

use std::collections::BTreeSet;

use tfacc_hcl::{Environment, Expr, Scope};
use tfacc_value::Value;

use super::{Around, failure};
use crate::report::Failure;
use crate::view::address;

/// An expression over the resources and outputs of a step, and over `var`, `previous` and `step`.
#[derive(Clone)]
pub(crate) struct Condition {
    pub expr: Expr,
    pub message: Option<Expr>,
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(Self { expr: Expr::parse("condition", text).map_err(|errors| errors.to_string())?, message: None })
    }

    pub fn check(&self, around: &Around) -> Result<(), Failure> {
        let text = self.expr.span().text().split_whitespace().collect::<Vec<_>>().join(" ");
        let scope = self.scope(around);
        let value = self.expr.evaluate(&scope).map_err(|errors| {
            failure(
                format!("cannot evaluate {text}"),
                self.missing(around).unwrap_or_else(|| errors.to_string()),
            )
        })?;
        let problem = match value.as_bool() {
            Some(true) => return Ok(()),
            Some(false) => "is false",
            None if !value.is_known() => "is not known until apply",
            None => "is neither true nor false",
        };
        let message = self.message.as_ref().map(|message| match message.evaluate(&scope) {
            Ok(message) => message
                .as_str()
                .filter(|_| !around.show.hides(&message))
                .map_or_else(|| around.show.value(&message), Into::into),
            Err(errors) => errors.to_string(),
        });
        let used: BTreeSet<_> = self.expr.references().iter().map(ToString::to_string).collect();
        let values = used.into_iter().filter_map(|reference| {
            let value = Expr::parse("", &reference).ok()?.evaluate(&scope).ok()?;
            Some(format!("{reference} is {}", around.show.value(&value)))
        });
        Err(failure(
            format!("{text} {problem}"),
            message.into_iter().chain(values).collect::<Vec<_>>().join("\n"),
        ))
    }

    fn scope(&self, around: &Around) -> Scope {
        let mut scope = Scope::new(Environment::new("."));
        let references =
            self.expr.references().into_iter().chain(self.message.iter().flat_map(Expr::references));
        for root in references.map(|reference| reference.root).collect::<BTreeSet<_>>() {
            let value = match &*root {
                "var" => Some(Value::object(around.variables.clone())),
                "previous" => Some(around.history.previous.tree().clone()),
                "step" => Some(Value::object(
                    around.history.steps.iter().map(|(_, name, state)| (name, state.tree().clone())),
                )),
                _ => around.now.tree().get(&root).cloned(),
            };
            value.into_iter().for_each(|value| scope.define(&*root, value));
        }
        scope
    }

    /// Says what does exist, if the expression names something that does not.
    fn missing(&self, around: &Around) -> Option<String> {
        let references = self.expr.references();
        let own =
            references.iter().filter(|reference| !matches!(&*reference.root, "var" | "previous" | "step"));
        own.filter_map(address::of_traversal).find_map(|path| around.now.at(&path).err())
    }
}
