//! Variables, locals and outputs.

use std::collections::HashSet;

use tfacc_hcl::{Expr, place};
use tfacc_value::{Marks, Span, Value};

use super::conditions::{self, ConditionKind};
use super::references::check_depends_on;
use super::site::Validating;
use super::{Evaluator, Site, deprecation};
use crate::address::reference::{Reference, Subject};
use crate::config::{Local, Module, Output, Variable};
use crate::plan::OutputChange;
use crate::state::checks::{Checked, CheckedKind};
use crate::support::{Fallible, fail_at, untyped_null, untyped_unknown, with_path};
use crate::walk::context::{Context, Phase};

const NOT_EPHEMERAL: &str = "Ephemeral value not allowed";

pub(crate) async fn variable(evaluator: &Evaluator<'_>, site: Site, variable: &Variable) -> Fallible {
    let (given, span) = given_value(evaluator, &site, variable).await?;
    let address = || site.path.qualify(format_args!("var.{}", variable.name));
    let mut value = variable.convert(&given).map_err(|error| {
        let declared = place(&variable.span);
        let detail = format!(
            "The given value is not suitable for {} declared at {declared}: {}.",
            address(),
            error.message
        );
        span.error("Invalid value for input variable", detail)
    })?;
    if value.is_null() && !variable.nullable {
        let Some(default) = &variable.default else {
            let detail = format!(
                "The given value is not suitable for {} defined at {}: required variable may not be set to \
                 null.",
                address(),
                place(&variable.span)
            );
            return fail_at(&span, "Required variable not set", detail);
        };
        value = default.clone();
    }
    evaluator
        .values()
        .variables
        .insert((site.path.clone(), variable.name.clone()), value.with_marks(variable.marks()));
    let checked = Checked::named(CheckedKind::Variable, &site.path, &variable.name);
    let site =
        Site { validating: Some(Validating { variable: variable.name.clone(), given_at: span }), ..site };
    conditions::test_all(evaluator, &site, &variable.validations, ConditionKind::Validation, &checked).await
}

/// The value that a variable is given, and where.
async fn given_value(evaluator: &Evaluator<'_>, site: &Site, variable: &Variable) -> Fallible<(Value, Span)> {
    let context = evaluator.context;
    let Some((parent, call)) = &context.config.modules[site.module].caller else {
        let value = match context.inputs.variables.get(&variable.name) {
            Some(value) if context.phase != Phase::Validate => value.clone(),
            _ => untyped_unknown(),
        };
        let span = context.inputs.variable_places.get(&variable.name).unwrap_or(&variable.span);
        return Ok((value, span.clone()));
    };
    let Some(expr) = call.body.argument(&variable.name) else {
        return Ok((variable.default.clone().unwrap_or_else(untyped_null), variable.span.clone()));
    };
    let caller = Site {
        module: *parent,
        path: site.path.parent(),
        each: site.each_of_call.clone(),
        ..Site::default()
    };
    let value = evaluator.evaluate(&caller, &expr).await?;
    if value.marks_deep().has(Marks::EPHEMERAL) && !variable.ephemeral {
        let detail = "This input variable is not declared as accepting a ephemeral values, so it cannot be \
                      set to a result derived from an ephemeral value.";
        return fail_at(expr.span(), NOT_EPHEMERAL, detail);
    }
    if variable.is_const && !is_constant(&context.config.modules[*parent].module, &expr) {
        let detail = "Only a constant value can be passed into a constant module variable.";
        return fail_at(expr.span(), "Const variables must be known", detail);
    }
    if !context.config.ignores_deprecations(*parent) {
        context.operation.report(variable.deprecation(&value, expr.span()));
    }
    Ok((value, expr.span().clone()))
}

/// Whether `expr` depends on nothing but constant variables.
fn is_constant(module: &Module, expr: &Expr) -> bool {
    let mut seen = HashSet::new();
    let mut uses = expr.references();
    while let Some(used) = uses.pop() {
        match Reference::parse(&used).map(|reference| reference.subject) {
            Ok(Subject::Local(name)) if seen.insert(name.clone()) => {
                uses.extend(module.locals.get(&name).into_iter().flat_map(|local| local.expr.references()));
            }
            Ok(Subject::Variable(name))
                if module.variables.get(&name).is_some_and(|found| found.is_const) => {}
            Ok(Subject::Local(_) | Subject::Builtin(..)) => {}
            _ => return false,
        }
    }
    true
}

pub(crate) async fn local(evaluator: &Evaluator<'_>, site: Site, local: &Local) -> Fallible {
    let itself = Subject::Local(local.name.clone());
    if let Some(used) = Reference::all(local.expr.references()).find(|used| used.subject == itself) {
        let detail =
            format!("Local value local.{} cannot use its own result as part of its expression.", local.name);
        return fail_at(&used.span, "Self-referencing local value", detail);
    }
    let value = evaluator.evaluate(&site, &local.expr).await?;
    evaluator.values().locals.insert((site.path, local.name.clone()), value);
    Ok(())
}

/// `planned` is a value that the plan has settled, which an apply keeps.
pub(crate) async fn output(
    evaluator: &Evaluator<'_>,
    site: Site,
    output: &Output,
    planned: Option<&Value>,
) -> Fallible {
    if site.path.is_root() {
        check_allowed_in_root(output)?;
    }
    check_depends_on(evaluator, &site, &output.depends_on)?;
    let checked = Checked::named(CheckedKind::Output, &site.path, &output.name);
    conditions::test_all(
        evaluator,
        &site,
        &output.preconditions,
        ConditionKind::OutputPrecondition,
        &checked,
    )
    .await?;
    let mut value = if let Some(planned) = planned {
        planned.clone()
    } else if output.deprecated.is_some() {
        // Its own users get the warning.
        evaluator.evaluate_without_warnings(&site, &output.expr).await?
    } else {
        deprecation::warn_of_members(evaluator.context, site.module, &output.expr);
        evaluator.evaluate(&site, &output.expr).await?
    };
    if let Some(constraint) = &output.constraint {
        value = constraint.convert(&value).map_err(|error| {
            let detail = format!(
                "The value expression does not match this output value's type constraint: {}.",
                with_path(&error)
            );
            output.expr.span().error("Invalid output value", detail)
        })?;
    }
    if value.marks_deep().has(Marks::EPHEMERAL) && !output.ephemeral {
        let detail = "This output value is not declared as returning an ephemeral value, so it cannot be \
                      set to a result derived from an ephemeral value.";
        return fail_at(output.expr.span(), NOT_EPHEMERAL, detail);
    }
    if !site.path.is_root() {
        if evaluator.context.phase.is_plan() && !value.is_null() && !site.path.has_unknown_key() {
            evaluator.context.ledger.results().inner_outputs.push((site.path.clone(), output.name.clone()));
        }
        evaluator.values().set_output(&site.path, &output.name, value.with_marks(output.marks()));
        return Ok(());
    }
    if value.marks_deep().has(Marks::SENSITIVE) && !output.sensitive {
        let detail = "To reduce the risk of accidentally exporting sensitive data that was intended to be \
                      only internal, Terraform requires that any root module output containing sensitive \
                      data be explicitly marked as sensitive, to confirm your intent.\n\nIf you do intend \
                      to export this data, annotate the output value as sensitive by adding the following \
                      argument:\n    sensitive = true";
        return fail_at(&output.span, "Output refers to sensitive values", detail);
    }
    record_root_output(evaluator.context, output, value.unmarked_deep().with_marks(output.marks()))
}

fn check_allowed_in_root(output: &Output) -> Fallible {
    if output.ephemeral {
        let detail = "Ephemeral outputs are not allowed in context of a root module";
        return fail_at(&output.span, "Ephemeral output not allowed", detail);
    }
    if output.deprecated.is_some() {
        let detail = "Root module outputs cannot be deprecated, as there is no higher-level module to \
                      inform of the deprecation.";
        return fail_at(&output.span, "Root module output deprecated", detail);
    }
    Ok(())
}

fn record_root_output(context: &Context, output: &Output, value: Value) -> Fallible {
    let mut results = context.ledger.results();
    let stored = match context.phase {
        Phase::Validate => return Ok(()),
        Phase::Evaluate | Phase::Apply { .. } => value.unknown_as_null(),
        Phase::Plan(_) => {
            let change = OutputChange::between(results.previous.outputs.get(&output.name), &value);
            results.outputs.insert(output.name.clone(), change);
            if !value.is_wholly_known() {
                return Ok(());
            }
            value.clone()
        }
    };
    if let Err(error) = stored.to_json() {
        let detail = format!("The value cannot be stored: {error}.");
        return fail_at(output.expr.span(), "Failed to serialize output value", detail);
    }
    if value.is_null() {
        results.state.outputs.remove(&output.name);
    } else {
        results.state.outputs.insert(output.name.clone(), stored);
    }
    Ok(())
}
