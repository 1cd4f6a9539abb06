//! `templatefile` and `templatestring`.

use tfacc_value::{Span, Type, Value};

use super::files::read;
use crate::call::{Call, CallError, Function, Implementation, Outcome, Parameter, Signature, Template};
use crate::convert::convert;
use crate::eval::Evaluator;
use crate::support::unknown::{anything, present};
use crate::syntax::expr::{self, Expr, ExprKind};
use crate::syntax::lexer::is_identifier;

pub(super) fn functions() -> Vec<Function> {
    let variables = || Parameter::dynamic("vars");
    let signature = Signature::new([Parameter::anything("template"), variables()], None, Type::String);
    vec![
        Function::new(
            "templatefile",
            [Parameter::new("path", Type::String), variables()],
            Type::Dynamic,
            template_file,
        )
        .nullable(),
        Function::with("templatestring", signature, Implementation::Special(template_string)),
    ]
}

fn template_file(call: &mut Call) -> Outcome {
    let (path, bytes) = (call.text(0), read(call).map_err(|error| CallError::argument(0, error))?);
    let text = String::from_utf8(bytes).map_err(|_| CallError::new("the template is not valid UTF-8"))?;
    render(call.evaluator, Template::File, path, &text, &call.arguments[1])
}

fn template_string(evaluator: &mut Evaluator, call: &expr::Call, span: &Span) -> Value {
    let (Some(function), [template, variables], false) =
        (super::find("templatestring"), &call.arguments[..], call.expand_last)
    else {
        return evaluator.fail(
            span,
            "Invalid function argument",
            "The template must be a direct reference to a string.",
        );
    };
    let Some(variables) = evaluator.succeed(variables) else { return anything() };
    render_reference(evaluator, template, &variables)
        .unwrap_or_else(|error| evaluator.failed_call(&function.signature, error, call, span))
}

fn render_reference(evaluator: &mut Evaluator, template: &Expr, variables: &Value) -> Outcome {
    if variables.is_null() {
        return Err(CallError::argument(1, "argument must not be null"));
    }
    // A template written in place would be evaluated twice, which Terraform takes for a mistake.
    if !is_reference(template) {
        return Err(CallError::argument(
            0,
            "invalid template expression: must be a direct reference to a single string",
        ));
    }
    let (text, errors) = evaluator.attempt(template);
    if let Some(error) = errors.first() {
        return Err(CallError::argument(0, error.detail.trim_end_matches('.')));
    }
    if !text.is_known() || !variables.is_known() {
        return Ok(present(Type::String).with_marks(variables.marks_deep()));
    }
    let source = text
        .as_str()
        .ok_or_else(|| CallError::argument(0, "invalid template value: a string is required"))?;
    let rendered =
        render(evaluator, Template::String, "<templatestring argument>", source, &variables.unmarked_deep())?;
    let rendered = convert(&rendered, &Type::String)
        .map_err(|error| CallError::new(format_args!("invalid template result: {error}")))?;
    Ok(rendered.with_marks(text.marks() | variables.marks_deep()))
}

fn is_reference(expr: &Expr) -> bool {
    match expr.kind() {
        ExprKind::Access { base, .. } => is_reference(base),
        kind => matches!(kind, ExprKind::Variable(_)),
    }
}

fn render(evaluator: &mut Evaluator, kind: Template, name: &str, text: &str, variables: &Value) -> Outcome {
    let failure = |error: &tfacc_value::Diagnostic| CallError::new(error.to_string().trim_end_matches('.'));
    let template = Expr::parse_template(name, text).map_err(|error| CallError {
        argument: (kind == Template::String).then_some(0),
        ..failure(&error)
    })?;
    let entries =
        variables.entries().ok_or_else(|| CallError::argument(1, "invalid vars value: must be a map"))?;
    if let Some(name) = entries.keys().find(|name| !is_identifier(name)) {
        return Err(CallError::argument(1, format_args!("invalid template variable name {name:?}")));
    }
    if let Some(missing) = template.references().iter().find(|used| !entries.contains_key(&*used.root)) {
        let message =
            format!("vars map does not contain key {:?}, referenced at {}", missing.root, missing.span);
        return Err(CallError::argument(1, message));
    }
    let bound = entries.iter().map(|(name, value)| (name.as_str().into(), value.clone())).collect();
    let outer = (std::mem::replace(&mut evaluator.bound, bound), evaluator.in_template.replace(kind));
    let (value, errors) = evaluator.attempt(&template);
    (evaluator.bound, evaluator.in_template) = outer;
    match errors.first() {
        Some(error) => Err(failure(error)),
        None if value.is_null() => Err(CallError::new("the result of the template is null")),
        None => Ok(value),
    }
}
