//! Functions, whose parameters are a model's fields.

use std::sync::Arc;

use tfacc_proto::Parameter;
use tfacc_proto::message::{FunctionError, FunctionResponse};
use tfacc_value::{Diagnostic, Error, Step, Type, Value};

use super::catalog::{Entry, input};
use super::traits::Function;
use crate::call::context::Context;
use crate::call::life::{self, Call};
use crate::model::check::{Role, check_schema};
use crate::model::convert::Convert;
use crate::model::field::Field;
use crate::model::shape::Shape;
use crate::model::validation::{WriteOnly, validate_config};

pub(crate) struct Handler {
    returns: Type,
    call: life::Handler<Value, Value>,
}

impl Handler {
    pub fn of<F: Function>() -> Self {
        Self {
            returns: F::Output::ty(),
            call: |arguments, call| {
                Box::pin(
                    async move { Ok(F::call(input(&arguments)?, &Context::bare(call)).await?.to_value()) },
                )
            },
        }
    }
}

pub(super) fn check(shape: &Shape) -> Result<(), Error> {
    for (at, (name, field)) in shape.fields.iter().enumerate() {
        if field.variadic && (at + 1 < shape.fields.len() || !matches!(field.ty(), Type::List(_))) {
            let error = Error::new("only the last parameter, a list, can be variadic");
            return Err(error.within(Step::Attribute(name.clone())));
        }
    }
    check_schema(shape, Role::Function)
}

fn parameter((name, field): &(String, Field)) -> Parameter {
    let ty = field.ty();
    let mut parameter = Parameter::new(name, ty.element().filter(|_| field.variadic).unwrap_or(&ty).clone());
    parameter.allow_null = field.optional;
    parameter.description = field.description.clone();
    parameter
}

pub(super) fn signature(entry: &Entry<Handler>) -> tfacc_proto::Function {
    let Shape { fields, description, deprecated, .. } = &entry.shape;
    let fixed = fields.iter().filter(|(_, field)| !field.variadic).map(parameter).collect();
    let mut function = tfacc_proto::Function::new(fixed, entry.handlers.returns.clone());
    function.variadic = fields.iter().find(|(_, field)| field.variadic).map(parameter);
    function.summary = description.lines().next().unwrap_or_default().into();
    function.description = description.clone();
    function.description_kind = entry.shape.description_kind;
    function.deprecated = deprecated.clone();
    function
}

pub(crate) async fn call(entry: &Entry<Handler>, arguments: Vec<Value>, call: Arc<Call>) -> FunctionResponse {
    let mut arguments = arguments.into_iter();
    let arguments = Value::object(entry.shape.fields.iter().map(|(name, field)| match field.ty() {
        Type::List(element) if field.variadic => (name, Value::list((*element).clone(), &mut arguments)),
        ty => (name, arguments.next().unwrap_or_else(|| Value::null(ty))),
    }));
    let calling = async {
        let found = validate_config(&entry.shape, &arguments, WriteOnly::Refused);
        if found.has_errors() {
            call.notes().diagnostics.extend(found);
            return Ok(None);
        }
        (entry.handlers.call)(entry.shape.with_defaults(&arguments), call.clone()).await.map(Some)
    };
    let result = call.run(None, calling).await.flatten();
    match (result, call.finish().diagnostics.into_iter().find(Diagnostic::is_error)) {
        (Some(result), None) => FunctionResponse { result, error: None },
        (_, error) => {
            FunctionResponse { error: error.map(|error| blame(entry, &error)), ..Default::default() }
        }
    }
}

/// The error, with the position of the argument that it is about.
fn blame(entry: &Entry<Handler>, error: &Diagnostic) -> FunctionError {
    let argument = entry.shape.fields.iter().enumerate().find_map(|(at, (name, field))| {
        match error.attribute.steps() {
            [Step::Attribute(own), Step::Index(index), ..] if own == name && field.variadic => {
                Some(at + index)
            }
            // With no argument there, an index would be out of range for the host.
            [Step::Attribute(own), ..] if own == name && !field.variadic => Some(at),
            _ => None,
        }
    });
    // Terraform adds a full stop of its own.
    FunctionError { text: error.to_string().trim_end_matches('.').into(), argument }
}
