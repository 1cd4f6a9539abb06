//! `templatefile` and `templatestring`.

use tfacc_value::{Span, Type, Value};

use super::files::read_text;
use crate::call::{
    Attempt, Call, CallError, Evaluation, Function, Implementation, Outcome, Parameter, Signature, Template,
};
use crate::convert::convert;
use crate::support::place::{in_one_line, place};
use crate::support::unknown::{unknown_not_null, untyped_unknown};
use crate::syntax::expr::{self, Expr, ExprKind};
use crate::syntax::lexer::is_identifier;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::new(
            "templatefile",
            [Parameter::new("path", Type::String), Parameter::dynamic("vars")],
            Type::Dynamic,
            template_file,
        )
        .nullable(),
        Function::with(
            "templatestring",
            template_string_signature(),
            Implementation::Special(template_string),
        ),
    ]
}

fn template_file(call: &mut Call) -> Outcome {
    let path = call.text(0);
    let text = read_text(call)?;
    render(call.evaluator, Template::File, path, &text, &call.arguments[1])
}

fn template_string_signature() -> Signature {
    Signature::new([Parameter::anything("template"), Parameter::dynamic("vars")], None, Type::String)
}

fn template_string(evaluator: &mut dyn Evaluation, call: &expr::Call, span: &Span) -> Value {
    let Some([template, variables]) = call.exact_arguments() else {
        let detail = "The template must be a direct reference to a string.";
        return evaluator.fail(span, "Invalid function argument", detail);
    };
    let Some(variables) = evaluator.try_eval(variables) else { return untyped_unknown() };
    render_reference(evaluator, template, &variables)
        .unwrap_or_else(|error| evaluator.fail_call(&template_string_signature(), error, call, span))
}

fn render_reference(evaluator: &mut dyn Evaluation, template: &Expr, variables: &Value) -> Outcome {
    if variables.is_null() {
        return Err(CallError::argument(1, "argument must not be null"));
    }
    if let Some(reason) = why_not_a_reference(template) {
        return Err(CallError::argument(0, format_args!("invalid template expression: {reason}")));
    }
    let Attempt { value: text, errors } = evaluator.attempt(template);
    if let Some(error) = errors.first() {
        return Err(CallError::argument(
            0,
            format_args!("invalid template expression: {}", in_one_line(error)),
        ));
    }
    if !text.is_known() || !variables.is_known() {
        return Ok(unknown_not_null(Type::String).with_marks(variables.marks_deep()));
    }
    let source = text
        .as_str()
        .ok_or_else(|| CallError::argument(0, "invalid template value: a string is required"))?;
    let rendered =
        render(evaluator, Template::String, "<templatestring argument>", source, &variables.unmarked_deep())
            .map_err(|error| error.for_marks(text.marks() | variables.marks_deep()))?;
    let rendered = convert(&rendered, &Type::String)
        .map_err(|error| CallError::new(format_args!("invalid template result: {error}")))?;
    Ok(rendered.with_marks(text.marks() | variables.marks_deep()))
}

/// A template written in place would be evaluated twice, which Terraform takes for a mistake.
fn why_not_a_reference(template: &Expr) -> Option<String> {
    const PURPOSE: &str =
        "templatestring is only for rendering templates retrieved dynamically from elsewhere";
    Some(match template.kind() {
        _ if is_reference(template) => return None,
        ExprKind::Interpolated(_) => format!(
            "{PURPOSE}; to treat the inner expression as template syntax, write the reference expression \
             directly without any template interpolation syntax"
        ),
        ExprKind::Template(_) => {
            format!(
                "{PURPOSE}; to render an inline template, consider using a plain template string expression"
            )
        }
        _ if template.is_quoted() => format!(
            "{PURPOSE}, and so does not support providing a literal template; consider using a template \
             string expression instead"
        ),
        _ => "must be a direct reference to a single string from elsewhere, containing valid Terraform \
              template syntax"
            .into(),
    })
}

fn is_reference(expr: &Expr) -> bool {
    match expr.kind() {
        ExprKind::Access { base, .. } => is_reference(base),
        kind => matches!(kind, ExprKind::Variable(_)),
    }
}

fn render(
    evaluator: &mut dyn Evaluation,
    kind: Template,
    name: &str,
    text: &str,
    variables: &Value,
) -> Outcome {
    let template = Expr::parse_template(name, text).map_err(|error| match kind {
        Template::File => CallError::quoting(in_one_line(&error)),
        Template::String => {
            CallError::quoting(format_args!("invalid template: {}", in_one_line(&error))).at(0)
        }
    })?;
    let entries =
        variables.entries().ok_or_else(|| CallError::argument(1, "invalid vars value: must be a map"))?;
    if let Some(name) = entries.keys().find(|name| !is_identifier(name)) {
        let rule = "must start with a letter, followed by zero or more letters, digits, and underscores";
        return Err(CallError::quoting(format_args!("invalid template variable name {name:?}: {rule}")).at(1));
    }
    if let Some(missing) = template.references().iter().find(|used| !entries.contains_key(&*used.root)) {
        let message = format!(
            "vars map does not contain key {:?}, referenced at {}",
            missing.root,
            place(&missing.span.slice(0..missing.root.len()))
        );
        return Err(CallError::argument(1, message));
    }
    let Attempt { value, errors } = evaluator.attempt_template(kind, &template, entries);
    match errors.first() {
        Some(error) => Err(CallError::quoting(in_one_line(error))),
        None if value.is_null() => {
            let detail =
                "The result of the template is null, which is not a valid result for a templatestring call.";
            Err(CallError::new(in_one_line(&template.span().error("Template result is null", detail))))
        }
        None => Ok(value),
    }
}
