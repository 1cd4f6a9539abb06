//! Function calls: finding the function, and checking the arguments against its parameters.

use tfacc_value::{Marks, Refinements, Span, Type, Value};

use super::Evaluator;
use crate::call::{Call, CallError, Function, Implementation, Signature};
use crate::convert::convert;
use crate::eval::scope::Scope;
use crate::functions;
use crate::support::suggest::did_you_mean;
use crate::support::unknown::{anything, is_untyped, refined};
use crate::syntax::expr::{self, Expr};

/// The signature, and the function if it is built in.
type Callee<'a> = (&'a Signature, Option<&'static Function>);

impl<'a> Evaluator<'a> {
    pub(super) fn call(&mut self, call: &expr::Call, span: &Span) -> Value {
        let Some((scope, callee)) = self.callee(call) else { return anything() };
        if let Some(error) =
            self.in_template.zip(callee.1).and_then(|(within, function)| within.forbids(function.name))
        {
            return self.failed_call(callee.0, error, call, span);
        }
        if let Some(Function { implementation: Implementation::Special(special), .. }) = callee.1 {
            let fits = call.expand_last || self.count_fits(callee.0, call.arguments.len(), call, span);
            return if fits { special(self, call, span) } else { anything() };
        }
        match self.arguments(call) {
            Ok(arguments) => self.apply(scope, callee, arguments, call, span),
            Err(marks) => anything().with_marks(marks),
        }
    }

    fn callee(&mut self, call: &expr::Call) -> Option<(&'a Scope, Callee<'a>)> {
        let (name, span) = (call.name.as_str(), &call.name_span);
        let Some(scope) = self.scope else {
            self.fail(span, "Function calls not allowed", "Functions may not be called here.");
            return None;
        };
        let provided = &scope.environment.provider_functions;
        let builtin = functions::find(name.strip_prefix("core::").unwrap_or(name));
        if let Some(signature) =
            builtin.map(|function| &function.signature).or(provided.get(name).map(|found| &**found))
        {
            return Some((scope, (signature, builtin)));
        }
        if name.contains("::") {
            let hint = did_you_mean(name, provided.keys().map(String::as_str));
            let detail = format!(
                "There is no function named {name:?}.{hint} A provider's function is called as provider::NAME::FUNCTION, \
                 where NAME is declared in this module's required_providers block."
            );
            self.fail(span, "Unknown provider function", detail);
        } else {
            let hint = did_you_mean(name, functions::names());
            self.fail(
                span,
                "Call to unknown function",
                format!("There is no function named {name:?}.{hint}"),
            );
        }
        None
    }

    /// The arguments, with the last one expanded. Without them, the marks that the unknown result takes.
    fn arguments(&mut self, call: &expr::Call) -> Result<Vec<Value>, Marks> {
        let before = self.errors.len();
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for argument in &call.arguments {
            arguments.push(self.eval(argument));
        }
        if self.errors.len() > before || self.gave_up() {
            return Err(Marks::NONE);
        }
        if let Some((last, expr)) = arguments.pop_if(|_| call.expand_last).zip(call.arguments.last()) {
            arguments.extend(self.expand(&last, expr).ok_or(last.marks())?);
        }
        Ok(arguments)
    }

    pub fn expand(&mut self, last: &Value, expr: &Expr) -> Option<Vec<Value>> {
        if let Some(elements) = last.elements() {
            return Some(elements.iter().map(|element| element.clone().with_marks(last.marks())).collect());
        }
        if last.is_null()
            || !matches!(last.ty(), Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_))
        {
            let detail =
                "The expanding argument (indicated by ...) must be a tuple, list, or set, and not null.";
            self.fail(expr.span(), "Invalid expanding argument value", detail);
        }
        None
    }

    fn count_fits(&mut self, signature: &Signature, count: usize, call: &expr::Call, span: &Span) -> bool {
        let (name, wanted) = (&call.name, signature.parameters.len());
        if let Some(missing) = signature.parameters.get(count) {
            let at_least = if signature.variadic.is_some() { " at least" } else { "" };
            let detail = format!(
                "Function {name:?} expects{at_least} {wanted} argument(s). Missing value for {:?}.",
                missing.name
            );
            self.fail(span, "Not enough function arguments", detail);
        } else if count > wanted && signature.variadic.is_none() {
            self.fail(
                span,
                "Too many function arguments",
                format!("Function {name:?} expects only {wanted} argument(s)."),
            );
        } else {
            return true;
        }
        false
    }

    /// Calls a function on arguments that are already evaluated.
    pub fn apply(
        &mut self,
        scope: &'a Scope,
        callee: Callee<'_>,
        mut arguments: Vec<Value>,
        call: &expr::Call,
        span: &Span,
    ) -> Value {
        if !self.count_fits(callee.0, arguments.len(), call, span) {
            return anything();
        }
        let result = prepare(callee.0, &mut arguments).and_then(|prepared| {
            let value = match callee.1 {
                _ if prepared.untyped => anything(),
                Some(function) => self.builtin(scope, function, &arguments, prepared.unknown)?,
                None if prepared.unknown => Value::unknown(callee.0.returns.clone()),
                None => scope.call_provider(&call.name, &arguments).unwrap_or_else(|| Ok(anything()))?,
            };
            self.charge(&value);
            Ok(value.with_marks(prepared.marks))
        });
        result.unwrap_or_else(|error| self.failed_call(callee.0, error, call, span))
    }

    fn builtin(
        &mut self,
        scope: &'a Scope,
        function: &Function,
        arguments: &[Value],
        unknown: bool,
    ) -> Result<Value, CallError> {
        self.spend(arguments.iter().filter_map(Value::as_str).map(str::len).sum::<usize>() / 128);
        if !function.picks {
            self.read(arguments.iter().map(Value::parts).sum());
        }
        let returns = function
            .return_type
            .map_or_else(|| Ok(function.signature.returns.clone()), |decide| decide(arguments))?;
        let mut call =
            Call { arguments, returns: &returns, environment: &scope.environment, evaluator: self };
        let value = match function.implementation {
            Implementation::Pure(run) if !unknown => run(&mut call)?,
            Implementation::Impure(run) if !unknown && !scope.environment.pure_only => {
                scope.call_impure(function.name, arguments, || run(&mut call))?
            }
            _ => Value::unknown(returns.clone()),
        };
        let Some(known) = value.refinements().filter(|_| !function.nullable) else { return Ok(value) };
        let mut known: Refinements = known.clone();
        known.not_null = true;
        Ok(refined(value.ty(), known).with_marks(value.marks()))
    }

    pub fn failed_call(
        &mut self,
        signature: &Signature,
        error: CallError,
        call: &expr::Call,
        span: &Span,
    ) -> Value {
        let CallError { argument, message, over_limit } = error;
        if let Some(limit) = over_limit {
            return self.give_up(limit(span));
        }
        match argument.and_then(|position| Some((position, signature.parameter(position)?))) {
            Some((position, parameter)) => {
                let span = call.arguments.get(position).or(call.arguments.last()).map_or(span, Expr::span);
                let detail = format!("Invalid value for {:?} parameter: {message}.", parameter.name);
                self.fail(span, "Invalid function argument", detail)
            }
            None => self.fail(
                span,
                "Error in function call",
                format!("Call to function {:?} failed: {message}.", call.name),
            ),
        }
    }
}

/// What the arguments mean for the result, where the function does not deal with that itself.
#[derive(Default)]
struct Prepared {
    marks: Marks,
    unknown: bool,
    untyped: bool,
}

fn prepare(signature: &Signature, arguments: &mut [Value]) -> Result<Prepared, CallError> {
    let mut prepared = Prepared::default();
    let parameters = || signature.parameters.iter().chain(signature.variadic.iter().cycle()).enumerate();
    for (argument, (position, parameter)) in arguments.iter_mut().zip(parameters()) {
        *argument = convert(argument, &parameter.ty).map_err(|error| CallError::argument(position, error))?;
    }
    for (argument, (position, parameter)) in arguments.iter_mut().zip(parameters()) {
        if argument.is_null() && !parameter.allow_null && !prepared.untyped {
            return Err(CallError::argument(position, "argument must not be null"));
        }
        prepared.untyped |= is_untyped(argument) && !parameter.allow_untyped;
        prepared.unknown |= !argument.is_known() && !parameter.allow_unknown;
        if !parameter.allow_marked {
            prepared.marks |= argument.marks_deep();
            *argument = argument.unmarked_deep();
        }
    }
    Ok(prepared)
}
