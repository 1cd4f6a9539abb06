//! Variables, locals and outputs.

use tfacc_value::{Marks, Span, Value};

use crate::address::Key;
use crate::address::reference::{Reference, Subject};
use crate::config::{Local, Output, Variable};
use crate::plan::{Action, OutputChange};
use crate::state::checks::Checked;
use crate::support::{Fallible, anything, nothing, same};
use crate::walk::eval::conditions::VALIDATION;
use crate::walk::{Phase, Site, Walk};

const NOT_EPHEMERAL: &str = "Ephemeral value not allowed";

pub(crate) fn marks(sensitive: bool, ephemeral: bool) -> Marks {
    (if sensitive { Marks::SENSITIVE } else { Marks::NONE })
        | if ephemeral { Marks::EPHEMERAL } else { Marks::NONE }
}

impl Walk<'_> {
    /// The value that a variable is given, and where.
    async fn given(&self, site: &Site, variable: &Variable) -> Fallible<(Value, Span)> {
        let Some((parent, call)) = &self.config.modules[site.module].caller else {
            let value = self.inputs.variables.get(&variable.name).filter(|_| self.phase != Phase::Validate);
            return Ok((value.cloned().unwrap_or_else(anything), variable.span.clone()));
        };
        let Some(expr) = call.argument(&variable.name) else {
            return Ok((variable.default.clone().unwrap_or_else(nothing), call.span.clone()));
        };
        let caller =
            Site { module: *parent, path: site.path.parent(), each: site.call.clone(), ..Site::default() };
        let value = self.evaluate(&caller, &expr).await?;
        if value.marks_deep().has(Marks::EPHEMERAL) && !variable.ephemeral {
            return Err(expr
                .span()
                .error(
                    NOT_EPHEMERAL,
                    format!("The variable {:?} is not declared as ephemeral.", variable.name),
                )
                .into());
        }
        let deprecated = variable.deprecated.as_ref().filter(|_| !value.is_null());
        self.operation
            .report(deprecated.map(|why| expr.span().warning("Deprecated variable got a value", why)));
        Ok((value, expr.span().clone()))
    }

    pub(crate) async fn variable(&self, site: Site, variable: &Variable) -> Fallible {
        let ((given, span), name) = (self.given(&site, variable).await?, format!("var.{}", variable.name));
        let mut value = variable.convert(&given).map_err(|error| {
            span.error(
                "Invalid value for input variable",
                format!("The given value is not suitable for {}: {error}.", site.path.qualify(&name)),
            )
        })?;
        if value.is_null() && !variable.nullable {
            let refusal = || {
                span.error(
                    "Required variable not set",
                    format!("{} may not be null, and has no default.", site.path.qualify(&name)),
                )
            };
            value = variable.default.clone().ok_or_else(refusal)?;
        }
        let value = value.with_marks(marks(variable.sensitive, variable.ephemeral));
        self.shared().values.variables.insert((site.path.clone(), variable.name.clone()), value);
        let checked = Checked { kind: "var", module: site.path.clone(), name, key: Key::None };
        let site = Site { validating: Some(variable.name.clone()), ..site };
        self.test(&site, &variable.validations, VALIDATION, &checked).await
    }

    pub(crate) async fn local(&self, site: Site, local: &Local) -> Fallible {
        if let Some(own) = Reference::all(local.expr.references())
            .find(|used| used.subject == Subject::Local(local.name.clone()))
        {
            return Err(own
                .span
                .error(
                    "Self-referencing local value",
                    format!("local.{} cannot use its own result.", local.name),
                )
                .into());
        }
        let value = self.evaluate(&site, &local.expr).await?;
        self.shared().values.locals.insert((site.path, local.name.clone()), value);
        Ok(())
    }

    pub(crate) async fn output(&self, site: Site, output: &Output) -> Fallible {
        let refuse = |summary, detail: &str| Err(output.span.error(summary, detail).into());
        let is_root = site.path.is_root();
        if is_root && output.ephemeral {
            return refuse(
                "Ephemeral output not allowed",
                "The outputs of the root module are stored, so they cannot be ephemeral.",
            );
        }
        if is_root && output.deprecated.is_some() {
            return refuse(
                "Root module output deprecated",
                "Only the outputs of a called module can be deprecated.",
            );
        }
        self.check_depends_on(&site, &output.depends_on)?;
        let checked = Checked {
            kind: "output",
            module: site.path.clone(),
            name: format!("output.{}", output.name),
            key: Key::None,
        };
        self.test(&site, &output.preconditions, "Module output value precondition failed", &checked).await?;
        let mut value = self.evaluate(&site, &output.expr).await?;
        if let Some(constraint) = &output.constraint {
            let unsuitable = |error| {
                output.expr.span().error(
                    "Invalid output value",
                    format!("The value does not match the output's type: {error}."),
                )
            };
            value = constraint.convert(&value).map_err(unsuitable)?;
        }
        if value.marks_deep().has(Marks::EPHEMERAL) && !output.ephemeral {
            return refuse(
                NOT_EPHEMERAL,
                "This output is not declared as ephemeral, so it cannot hold an ephemeral value.",
            );
        }
        if is_root && value.marks_deep().has(Marks::SENSITIVE) && !output.sensitive {
            return refuse(
                "Output refers to sensitive values",
                "An output of the root module that holds sensitive data must say sensitive = true.",
            );
        }
        let marks = marks(output.sensitive, output.ephemeral);
        match is_root {
            true => self.root_output(output, value.unmarked_deep().with_marks(marks)),
            false => {
                self.shared().values.set_output(&site.path, &output.name, value.with_marks(marks));
                Ok(())
            }
        }
    }

    fn root_output(&self, output: &Output, after: Value) -> Fallible {
        let results = &mut self.shared().results;
        let stored = match self.phase {
            Phase::Validate => return Ok(()),
            Phase::Evaluate | Phase::Apply { .. } => after.unknown_as_null(),
            Phase::Plan(_) => {
                let before = results.previous.outputs.get(&output.name).cloned();
                let action = match &before {
                    _ if after.is_null() && before.as_ref().is_none_or(Value::is_null) => Action::NoOp,
                    None => Action::Create,
                    Some(before) if same(before, &after) && before.marks() == after.marks() => Action::NoOp,
                    Some(_) => Action::Update,
                };
                results.outputs.insert(
                    output.name.clone(),
                    OutputChange { action, before: before.unwrap_or_else(nothing), after: after.clone() },
                );
                if !after.is_wholly_known() {
                    return Ok(());
                }
                after.clone()
            }
        };
        stored.to_json().map_err(|error| {
            output
                .expr
                .span()
                .error("Failed to serialize output value", format!("The value cannot be stored: {error}."))
        })?;
        match after.is_null() {
            true => results.state.outputs.remove(&output.name),
            false => results.state.outputs.insert(output.name.clone(), stored),
        };
        Ok(())
    }
}
