//! Variables, locals and outputs.

use tfacc_value::{Marks, Span, Value};

use super::conditions::{self, ConditionKind};
use super::references::check_depends_on;
use super::{Evaluator, Site};
use crate::address::reference::{Reference, Subject};
use crate::config::{Local, Output, Variable};
use crate::plan::OutputChange;
use crate::state::checks::{Checked, CheckedKind};
use crate::support::{Fallible, fail_at, untyped_null, untyped_unknown};
use crate::walk::context::{Context, Phase};

const NOT_EPHEMERAL: &str = "Ephemeral value not allowed";

pub(crate) async fn variable(evaluator: &Evaluator<'_>, site: Site, variable: &Variable) -> Fallible {
    let (given, span) = given_value(evaluator, &site, variable).await?;
    let address = || site.path.qualify(format_args!("var.{}", variable.name));
    let mut value = variable.convert(&given).map_err(|error| {
        let detail = format!("The given value is not suitable for {}: {error}.", address());
        span.error("Invalid value for input variable", detail)
    })?;
    if value.is_null() && !variable.nullable {
        let Some(default) = &variable.default else {
            let detail = format!("{} may not be null, and has no default.", address());
            return fail_at(&span, "Required variable not set", detail);
        };
        value = default.clone();
    }
    evaluator
        .values()
        .variables
        .insert((site.path.clone(), variable.name.clone()), value.with_marks(variable.marks()));
    let checked = Checked::named(CheckedKind::Variable, &site.path, &variable.name);
    let site = Site { validating: Some(variable.name.clone()), ..site };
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
        return Ok((value, variable.span.clone()));
    };
    let Some(expr) = call.body.argument(&variable.name) else {
        return Ok((variable.default.clone().unwrap_or_else(untyped_null), call.span.clone()));
    };
    let caller = Site {
        module: *parent,
        path: site.path.parent(),
        each: site.each_of_call.clone(),
        ..Site::default()
    };
    let value = evaluator.evaluate(&caller, &expr).await?;
    if value.marks_deep().has(Marks::EPHEMERAL) && !variable.ephemeral {
        let detail = format!("The variable {:?} is not declared as ephemeral.", variable.name);
        return fail_at(expr.span(), NOT_EPHEMERAL, detail);
    }
    if let Some(why) = &variable.deprecated
        && !value.is_null()
    {
        context.operation.report([expr.span().warning("Deprecated variable got a value", why)]);
    }
    Ok((value, expr.span().clone()))
}

pub(crate) async fn local(evaluator: &Evaluator<'_>, site: Site, local: &Local) -> Fallible {
    let itself = Subject::Local(local.name.clone());
    if let Some(used) = Reference::all(local.expr.references()).find(|used| used.subject == itself) {
        let detail = format!("local.{} cannot use its own result.", local.name);
        return fail_at(&used.span, "Self-referencing local value", detail);
    }
    let value = evaluator.evaluate(&site, &local.expr).await?;
    evaluator.values().locals.insert((site.path, local.name.clone()), value);
    Ok(())
}

pub(crate) async fn output(evaluator: &Evaluator<'_>, site: Site, output: &Output) -> Fallible {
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
    let mut value = evaluator.evaluate(&site, &output.expr).await?;
    if let Some(constraint) = &output.constraint {
        value = constraint.convert(&value).map_err(|error| {
            let detail = format!("The value does not match the output's type: {error}.");
            output.expr.span().error("Invalid output value", detail)
        })?;
    }
    if value.marks_deep().has(Marks::EPHEMERAL) && !output.ephemeral {
        let detail = "This output is not declared as ephemeral, so it cannot hold an ephemeral value.";
        return fail_at(&output.span, NOT_EPHEMERAL, detail);
    }
    if !site.path.is_root() {
        evaluator.values().set_output(&site.path, &output.name, value.with_marks(output.marks()));
        return Ok(());
    }
    if value.marks_deep().has(Marks::SENSITIVE) && !output.sensitive {
        let detail = "An output of the root module that holds sensitive data must say sensitive = true.";
        return fail_at(&output.span, "Output refers to sensitive values", detail);
    }
    record_root_output(evaluator.context, output, value.unmarked_deep().with_marks(output.marks()))
}

fn check_allowed_in_root(output: &Output) -> Fallible {
    if output.ephemeral {
        let detail = "The outputs of the root module are stored, so they cannot be ephemeral.";
        return fail_at(&output.span, "Ephemeral output not allowed", detail);
    }
    if output.deprecated.is_some() {
        let detail = "Only the outputs of a called module can be deprecated.";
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
