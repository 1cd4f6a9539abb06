//! How a function is described. The evaluator does the common work from the description: it converts
//! arguments, refuses nulls, answers unknown for unknown, and carries marks from arguments to the result.

use std::fmt::Display;

use tfacc_value::{Number, Span, Type, Value};

use crate::eval::Evaluator;
use crate::limits::{MAX_VALUE_BYTES, MAX_VALUE_PARTS};
use crate::scope::Environment;
use crate::syntax::expr;

/// One parameter of a function.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) allow_null: bool,
    pub(crate) allow_unknown: bool,
    pub(crate) allow_untyped: bool,
    pub(crate) allow_marked: bool,
}

impl Parameter {
    /// A parameter whose argument is converted to `ty`, and must not be null.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            allow_null: false,
            allow_unknown: false,
            allow_untyped: false,
            allow_marked: false,
        }
    }

    /// Lets the argument be null.
    #[must_use]
    pub fn allow_null(self) -> Self {
        Self { allow_null: true, ..self }
    }

    /// Calls the function even if the argument is unknown. Its parts may be unknown in any case.
    #[must_use]
    pub fn allow_unknown(self) -> Self {
        Self { allow_unknown: true, ..self }
    }

    /// Accepts a null or unknown that has no type, which would otherwise make the result an untyped unknown.
    #[must_use]
    pub fn allow_untyped(self) -> Self {
        Self { allow_untyped: true, ..self }
    }

    /// Leaves the marks on the argument; the function must then put them on its result.
    pub(crate) fn allow_marked(self) -> Self {
        Self { allow_marked: true, ..self }
    }

    /// A parameter that takes any value as it is.
    pub(crate) fn anything(name: &str) -> Self {
        Self::new(name, Type::Dynamic).allow_null().allow_unknown().allow_untyped().allow_marked()
    }
}

/// The parameters and the result type of a function.
#[derive(Clone, Debug)]
pub struct Signature {
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) variadic: Option<Parameter>,
    pub(crate) returns: Type,
}

impl Signature {
    /// A signature. `variadic` takes any number of arguments after those of `parameters`.
    pub fn new(
        parameters: impl IntoIterator<Item = Parameter>,
        variadic: Option<Parameter>,
        returns: Type,
    ) -> Self {
        Self { parameters: parameters.into_iter().collect(), variadic, returns }
    }

    pub(crate) fn parameter(&self, position: usize) -> Option<&Parameter> {
        self.parameters.get(position).or(self.variadic.as_ref())
    }
}

/// Why a function failed. The message starts in lower case and has no full stop.
#[derive(Clone, Debug)]
pub struct CallError {
    pub(crate) argument: Option<usize>,
    pub(crate) message: String,
    pub(crate) over_limit: bool,
}

impl CallError {
    /// Reported as `Error in function call`.
    pub fn new(message: impl Display) -> Self {
        Self { argument: None, message: message.to_string(), over_limit: false }
    }

    /// Reported as `Invalid function argument`, at the argument in this position.
    pub fn argument(position: usize, message: impl Display) -> Self {
        Self { argument: Some(position), ..Self::new(message) }
    }
}

/// Refuses a result of this many parts and bytes before it is built. `try` does not catch the refusal.
pub(crate) fn check_size(parts: usize, bytes: usize) -> Result<(), CallError> {
    let fits = parts <= MAX_VALUE_PARTS && bytes <= MAX_VALUE_BYTES;
    if fits {
        Ok(())
    } else {
        Err(CallError { over_limit: true, ..CallError::new("the result is too large") })
    }
}

pub(crate) type Outcome = Result<Value, CallError>;
type Run = fn(&mut Call) -> Outcome;
type DecideType = fn(&[Value]) -> Result<Type, CallError>;

pub(crate) enum Implementation {
    Pure(Run),
    /// Unknown until apply.
    Impure(Run),
    /// Gets its arguments unevaluated.
    Special(fn(&mut Evaluator, &expr::Call, &Span) -> Value),
}

/// A built-in function.
pub(crate) struct Function {
    pub name: &'static str,
    pub signature: Signature,
    pub return_type: Option<DecideType>,
    pub nullable: bool,
    pub implementation: Implementation,
}

impl Function {
    /// A pure function whose result is never null.
    pub fn new(
        name: &'static str,
        parameters: impl IntoIterator<Item = Parameter>,
        returns: Type,
        run: Run,
    ) -> Self {
        Self::with(name, Signature::new(parameters, None, returns), Implementation::Pure(run))
    }

    pub fn with(name: &'static str, signature: Signature, implementation: Implementation) -> Self {
        Self { name, signature, return_type: None, nullable: false, implementation }
    }

    pub fn variadic(mut self, parameter: Parameter) -> Self {
        self.signature.variadic = Some(parameter);
        self
    }

    /// Decides the result's type from the arguments. It runs on unknown arguments too, so its errors come
    /// as early as validation.
    pub fn returning(self, decide: DecideType) -> Self {
        Self { return_type: Some(decide), ..self }
    }

    /// Does not promise that an unknown result will not be null.
    pub fn nullable(self) -> Self {
        Self { nullable: true, ..self }
    }
}

/// One call of a built-in function.
pub(crate) struct Call<'a, 'scope> {
    pub arguments: &'a [Value],
    /// The type that the function declared or decided on.
    pub returns: &'a Type,
    pub environment: &'a Environment,
    pub evaluator: &'a mut Evaluator<'scope>,
}

impl<'a> Call<'a, '_> {
    /// The argument of a string parameter that allows neither null nor unknown.
    pub fn text(&self, position: usize) -> &'a str {
        self.arguments[position].as_str().unwrap_or_default()
    }

    /// The argument of a number parameter that allows neither null nor unknown.
    pub fn number(&self, position: usize) -> Number {
        self.arguments[position].as_number().cloned().unwrap_or_else(|| 0.into())
    }
}
