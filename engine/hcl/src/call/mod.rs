//! How a function is described. The evaluator does the common work from the description: it converts
//! arguments, refuses nulls, answers unknown for unknown, and carries marks from arguments to the result.

use std::fmt::Display;

use tfacc_value::{Diagnostic, Marks, Number, Span, Type, Value};

use crate::convert::convert;
use crate::eval::Evaluator;
use crate::eval::scope::Environment;
use crate::support::limits::{MAX_NESTING, MAX_VALUE_BYTES, MAX_VALUE_PARTS, too_deep, too_large};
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

    /// A string parameter.
    pub(crate) fn text(name: &str) -> Self {
        Self::new(name, Type::String)
    }

    /// A number parameter.
    pub(crate) fn number(name: &str) -> Self {
        Self::new(name, Type::Number)
    }

    /// A parameter whose type the function checks itself.
    pub(crate) fn dynamic(name: &str) -> Self {
        Self::new(name, Type::Dynamic)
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
    pub(crate) over_limit: Option<fn(&Span) -> Diagnostic>,
}

impl CallError {
    /// Reported as `Error in function call`.
    pub fn new(message: impl Display) -> Self {
        Self { argument: None, message: message.to_string(), over_limit: None }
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
        Err(CallError { over_limit: Some(too_large), ..CallError::new("the result is too large") })
    }
}

/// Refuses a result that nests this deep, in the same way.
pub(crate) fn check_depth(depth: usize) -> Result<(), CallError> {
    if depth > MAX_NESTING {
        return Err(CallError {
            over_limit: Some(too_deep),
            ..CallError::new("the result nests too deeply")
        });
    }
    Ok(())
}

/// Refuses a result that will hold all these values.
pub(crate) fn check_total<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<(), CallError> {
    let (mut parts, mut size) = (0, 0);
    values.into_iter().try_for_each(|value| {
        (parts, size) = (parts + value.parts(), size + value.size());
        check_size(parts, size.saturating_sub(MAX_VALUE_PARTS))
    })
}

/// Appends to a result, unless that would make it too large.
pub(crate) fn push_text(result: &mut String, text: &str) -> Result<(), CallError> {
    check_size(0, result.len() + text.len())?;
    result.push_str(text);
    Ok(())
}

/// The value as an integer, or why the `role` that it plays needs one.
pub(crate) fn whole(value: &Value, role: &str) -> Result<i64, String> {
    let integer = value.as_number().and_then(Number::to_i64);
    integer.ok_or_else(|| format!("invalid {role}: value must be a whole number that fits in 64 bits"))
}

/// A list of strings.
pub(crate) fn strings<T: Into<String>>(texts: impl IntoIterator<Item = T>) -> Value {
    Value::list(Type::String, texts.into_iter().map(Value::string))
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
    pub picks: bool,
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

    /// A pure function from strings to a string.
    pub fn textual(name: &'static str, parameters: &[&str], run: Run) -> Self {
        Self::new(name, parameters.iter().map(|name| Parameter::text(name)), Type::String, run)
    }

    pub fn with(name: &'static str, signature: Signature, implementation: Implementation) -> Self {
        Self { name, signature, return_type: None, nullable: false, picks: false, implementation }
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

    /// Takes the same time however large a collection it is given.
    pub fn picking(self) -> Self {
        Self { picks: true, ..self }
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

    /// The elements of a list, set or tuple argument.
    pub fn items(&self, position: usize) -> &'a [Value] {
        self.arguments[position].elements().unwrap_or_default()
    }

    /// The marks on the arguments themselves, not on their parts.
    pub fn marks(&self) -> Marks {
        self.arguments.iter().fold(Marks::NONE, |marks, argument| marks | argument.marks())
    }

    /// Whether no part of any argument is unknown.
    pub fn wholly_known(&self) -> bool {
        self.arguments.iter().all(Value::is_wholly_known)
    }

    /// The result of a call that has to wait for apply.
    pub fn unknown(&self) -> Outcome {
        Ok(Value::unknown(self.returns.clone()))
    }

    /// A list, set or tuple, whichever the result's type asks for.
    pub fn sequence(&self, elements: impl IntoIterator<Item = Value>) -> Value {
        match self.returns {
            Type::List(element) => Value::list((**element).clone(), elements),
            Type::Set(element) => Value::set((**element).clone(), elements),
            _ => Value::tuple(elements),
        }
    }

    /// Like [`sequence`](Self::sequence), for elements from several arguments. Where the result's type is
    /// partly dynamic, they decide it, and must agree.
    pub fn gathered(&self, elements: Vec<Value>) -> Outcome {
        let Some(declared) = self.returns.element().filter(|ty| ty.has_dynamic()) else {
            return Ok(self.sequence(elements));
        };
        let element = Value::element_type(declared, &elements).map_err(CallError::new)?;
        let elements = elements
            .iter()
            .map(|value| convert(value, &element))
            .collect::<Result<Vec<_>, _>>()
            .map_err(CallError::new)?;
        Ok(if matches!(self.returns, Type::Set(_)) {
            Value::set(element, elements)
        } else {
            Value::list(element, elements)
        })
    }

    /// A map or an object, whichever the result's type asks for.
    pub fn mapping<K: Into<String>>(&self, entries: impl IntoIterator<Item = (K, Value)>) -> Value {
        match self.returns {
            Type::Map(element) => Value::map((**element).clone(), entries),
            _ => Value::object(entries),
        }
    }

    /// The argument of a number parameter that allows neither null nor unknown.
    pub fn number(&self, position: usize) -> Number {
        self.arguments[position].as_number().cloned().unwrap_or_else(|| 0.into())
    }
}
