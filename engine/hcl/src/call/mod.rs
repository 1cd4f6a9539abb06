//! How a function is described. The evaluator does the common work from the description: it converts
//! arguments, refuses nulls, answers unknown for unknown, and carries marks from arguments to the result.

mod environment;
mod error;
mod evaluation;
mod signature;

use tfacc_value::{Marks, Number, Span, Type, Value};

pub use self::environment::{Environment, FileResults};
pub use self::error::CallError;
pub(crate) use self::error::{check_depth, check_size, check_total, push_text};
pub(crate) use self::evaluation::{Attempt, Evaluation, Template};
pub use self::signature::{Parameter, Signature};
use crate::convert::convert;

use crate::syntax::expr;

pub(crate) fn whole_number(value: &Value) -> Result<i64, CallError> {
    let integer = value.as_number().and_then(Number::to_i64);
    integer.ok_or_else(|| {
        CallError::new(format_args!("value must be a whole number, between {} and {}", i64::MIN, i64::MAX))
    })
}

/// Like [`whole_number`], with an error that names the `role` that the value plays.
pub(crate) fn whole_number_for(role: &str, value: &Value) -> Result<i64, CallError> {
    whole_number(value).map_err(|error| CallError::new(format_args!("invalid {role}: {}", error.message)))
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
    Special(fn(&mut dyn Evaluation, &expr::Call, &Span) -> Value),
}

/// A built-in function.
pub(crate) struct Function {
    pub name: &'static str,
    pub signature: Signature,
    pub return_type: Option<DecideType>,
    pub nullable: bool,
    pub constant_time: bool,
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
        Self { name, signature, return_type: None, nullable: false, constant_time: false, implementation }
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
    pub fn constant_time(self) -> Self {
        Self { constant_time: true, ..self }
    }
}

/// One call of a built-in function.
pub(crate) struct Call<'a> {
    pub arguments: &'a [Value],
    /// The type that the function declared or decided on.
    pub returns: &'a Type,
    pub environment: &'a Environment,
    pub evaluator: &'a mut dyn Evaluation,
}

impl<'a> Call<'a> {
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
