//! Function calls: finding the function, and checking the arguments against its parameters.

use std::collections::HashMap;
use std::sync::Arc;

use tfacc_value::{Marks, Span, Value};

use super::Evaluator;
use super::scope::Scope;
use crate::call::{Call, CallError, Evaluation, Function, Implementation, Outcome, Signature};
use crate::convert::convert;
use crate::functions;
use crate::support::suggest::did_you_mean;
use crate::support::unknown::{is_untyped, refined, untyped_unknown};
use crate::syntax::expr;

#[derive(Clone, Copy)]
struct Callee<'a> {
    scope: &'a Scope,
    signature: &'a Signature,
    /// `None` for a provider's function.
    builtin: Option<&'static Function>,
}

pub(super) fn call(evaluator: &mut Evaluator, call: &expr::Call, span: &Span) -> Value {
    let Some(callee) = find_callee(evaluator, call) else { return untyped_unknown() };
    if let Some(function) = callee.builtin {
        if let Some(error) = evaluator.in_template.and_then(|template| template.forbids(function.name)) {
            return evaluator.fail_call(callee.signature, error, call, span);
        }
        if let Implementation::Special(special) = function.implementation {
            let fits =
                call.expand_last || count_fits(evaluator, callee.signature, call.arguments.len(), call, span);
            return if fits { special(evaluator, call, span) } else { untyped_unknown() };
        }
    }
    match arguments(evaluator, call) {
        Ok(arguments) => apply(evaluator, callee, arguments, call, span),
        Err(marks) => untyped_unknown().with_marks(marks),
    }
}

fn find_callee<'a>(evaluator: &mut Evaluator<'a>, call: &expr::Call) -> Option<Callee<'a>> {
    let expr::Call { name, name_span, .. } = call;
    let Some(scope) = evaluator.scope else {
        evaluator.fail(name_span, "Function calls not allowed", "Functions may not be called here.");
        return None;
    };
    if let Some(function) = functions::find(name.strip_prefix("core::").unwrap_or(name)) {
        return Some(Callee { scope, signature: &function.signature, builtin: Some(function) });
    }
    let provided = &scope.environment.provider_functions;
    if let Some(signature) = provided.get(name) {
        return Some(Callee { scope, signature, builtin: None });
    }
    if let Some(advice) = functions::removed(name) {
        let detail = format!(
            "Call to function {name:?} failed: the {name:?} function was deprecated in Terraform v0.12 and \
             is no longer available; use {advice} syntax to write a literal {name}."
        );
        evaluator.fail(&call.head(), "Error in function call", &detail);
    } else if name.contains("::") {
        evaluator.fail(name_span, "Unknown provider function", &why_not_provided(name, provided));
    } else {
        let is_of_a_provider = |known: &&String| known.rsplit("::").next() == Some(name);
        let hint = match provided.keys().filter(is_of_a_provider).min() {
            Some(full_name) => format!(" Did you mean {full_name:?}?"),
            None => did_you_mean(name, functions::names()),
        };
        let detail = format!("There is no function named {name:?}.{hint}");
        evaluator.fail(name_span, "Call to unknown function", &detail);
    }
    None
}

fn why_not_provided(name: &str, provided: &HashMap<String, Arc<Signature>>) -> String {
    let (namespace, rest) = name.split_once("::").unwrap_or_default();
    if namespace != "provider" {
        return format!(
            "The function namespace {namespace:?} is not valid. Provider function calls must use the \
             \"provider::\" namespace prefix."
        );
    }
    let Some((provider, function)) = rest.split_once("::") else {
        return "The function call must include the provider name after the \"provider::\" prefix.".into();
    };
    let prefix = format!("provider::{provider}::");
    if provided.keys().any(|known| known.starts_with(&prefix)) {
        return format!("The function {function:?} is not available from the provider {provider:?}.");
    }
    format!(
        "There is no function named {name:?}. Ensure that provider name {provider:?} is declared in this \
         module's required_providers block, and that this provider offers a function named {function:?}."
    )
}

/// The arguments, with the last one expanded. Without them, the marks that the unknown result takes.
fn arguments(evaluator: &mut Evaluator, call: &expr::Call) -> Result<Vec<Value>, Marks> {
    let errors_before = evaluator.errors.len();
    let mut arguments = Vec::with_capacity(call.arguments.len());
    for argument in &call.arguments {
        arguments.push(evaluator.eval(argument));
    }
    if evaluator.errors.len() > errors_before || evaluator.gave_up() {
        return Err(Marks::NONE);
    }
    if call.expand_last
        && let Some(expr) = call.arguments.last()
        && let Some(last) = arguments.pop()
    {
        arguments.extend(evaluator.expand(&last, expr).ok_or(last.marks())?);
    }
    Ok(arguments)
}

/// Records an error unless the function takes `count` arguments.
fn count_fits(
    evaluator: &mut Evaluator,
    signature: &Signature,
    count: usize,
    call: &expr::Call,
    span: &Span,
) -> bool {
    let name = &call.name;
    let wanted = signature.parameters.len();
    if let Some(missing) = signature.parameters.get(count) {
        let at_least = if signature.variadic.is_some() { " at least" } else { "" };
        let missing = &missing.name;
        let detail = format!(
            "Function {name:?} expects{at_least} {wanted} argument(s). Missing value for {missing:?}."
        );
        let length = span.range().len();
        let closing_parenthesis = span.slice(length.saturating_sub(1)..length);
        evaluator.fail(&closing_parenthesis, "Not enough function arguments", &detail);
        return false;
    }
    if count > wanted && signature.variadic.is_none() {
        let detail = format!("Function {name:?} expects only {wanted} argument(s).");
        let extra = call.arguments.get(wanted).or(call.arguments.last());
        evaluator.fail(
            &extra.map_or_else(|| span.clone(), expr::Expr::start),
            "Too many function arguments",
            &detail,
        );
        return false;
    }
    true
}

/// Calls a function on arguments that are already evaluated.
fn apply(
    evaluator: &mut Evaluator,
    callee: Callee,
    mut arguments: Vec<Value>,
    call: &expr::Call,
    span: &Span,
) -> Value {
    if !count_fits(evaluator, callee.signature, arguments.len(), call, span) {
        return untyped_unknown();
    }
    let mut marks = Marks::NONE;
    for argument in &arguments {
        marks |= argument.marks_deep();
    }
    let errors = convert_all(callee.signature, &mut arguments);
    if !errors.is_empty() {
        for error in errors {
            evaluator.fail_call(callee.signature, error.for_marks(marks), call, span);
        }
        return untyped_unknown();
    }
    match invoke(evaluator, callee, &call.name, arguments) {
        Ok(value) => value,
        Err(error) => evaluator.fail_call(callee.signature, error.for_marks(marks), call, span),
    }
}

/// Gives each argument the type of its parameter. Returns an error for each that cannot have it.
fn convert_all(signature: &Signature, arguments: &mut [Value]) -> Vec<CallError> {
    let mut errors = Vec::new();
    for (position, argument) in arguments.iter_mut().enumerate() {
        let Some(parameter) = signature.parameter(position) else { break };
        match convert(argument, &parameter.ty) {
            Ok(converted) => *argument = converted,
            Err(error) => errors.push(CallError::argument(position, error.message)),
        }
    }
    errors
}

fn invoke(evaluator: &mut Evaluator, callee: Callee, name: &str, arguments: Vec<Value>) -> Outcome {
    let prepared = Prepared::new(callee.signature, arguments)?;
    let value = if prepared.has_untyped {
        untyped_unknown()
    } else if let Some(function) = callee.builtin {
        invoke_builtin(evaluator, callee.scope, function, &prepared)?
    } else if prepared.has_unknown {
        Value::unknown(callee.signature.returns.clone())
    } else {
        callee.scope.call_provider(name, &prepared.arguments).unwrap_or_else(|| Ok(untyped_unknown()))?
    };
    evaluator.count_making(&value);
    Ok(value.with_marks(prepared.marks))
}

fn invoke_builtin(
    evaluator: &mut Evaluator,
    scope: &Scope,
    function: &Function,
    prepared: &Prepared,
) -> Outcome {
    let arguments = &prepared.arguments;
    evaluator.count_work(arguments.iter().filter_map(Value::as_str).map(str::len).sum::<usize>() / 128);
    if !function.constant_time {
        evaluator.count_reading(arguments.iter().map(Value::parts).sum());
    }
    let returns = match function.return_type {
        Some(decide) => decide(arguments)?,
        None => function.signature.returns.clone(),
    };
    let mut call = Call { arguments, returns: &returns, environment: &scope.environment, evaluator };
    let value = match function.implementation {
        Implementation::Pure(run) if !prepared.has_unknown => run(&mut call)?,
        Implementation::Impure(run) if !prepared.has_unknown && !scope.environment.pure_only => {
            scope.call_impure(function.name, arguments, || run(&mut call))?
        }
        _ => Value::unknown(returns.clone()),
    };
    let reads_files = function.name.starts_with("file") || function.name == "templatefile";
    if let Some(results) = scope.environment.file_results.as_ref().filter(|_| reads_files)
        && value.is_wholly_known()
        && !results.agree_with(function.name, arguments, &value)
    {
        return Err(CallError::new("function returned an inconsistent result"));
    }
    Ok(if function.nullable { value } else { refined_as_not_null(value) })
}

fn refined_as_not_null(value: Value) -> Value {
    let Some(mut refinements) = value.refinements().cloned() else { return value };
    refinements.not_null = true;
    refined(value.ty(), refinements).with_marks(value.marks())
}

/// Converted arguments, and what they mean for the result where the function does not deal with that itself.
#[derive(Default)]
struct Prepared {
    arguments: Vec<Value>,
    marks: Marks,
    has_unknown: bool,
    has_untyped: bool,
}

impl Prepared {
    fn new(signature: &Signature, mut arguments: Vec<Value>) -> Result<Self, CallError> {
        let parameters = signature.parameters.iter().chain(signature.variadic.iter().cycle()).enumerate();
        let mut prepared = Self::default();
        for (argument, (position, parameter)) in arguments.iter_mut().zip(parameters) {
            if argument.is_null() && !parameter.allow_null && !prepared.has_untyped {
                return Err(CallError::argument(position, "argument must not be null"));
            }
            prepared.has_untyped |= is_untyped(argument) && !parameter.allow_untyped;
            prepared.has_unknown |= !argument.is_known() && !parameter.allow_unknown;
            if !parameter.allow_marked {
                prepared.marks |= argument.marks_deep();
                *argument = argument.unmarked_deep();
            }
        }
        Ok(Self { arguments, ..prepared })
    }
}
