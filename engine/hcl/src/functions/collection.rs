//! Functions over collections.

use tfacc_value::{Data, Type, Value};

use super::spec::{Call, CallError, Function, Outcome, Parameter};
use crate::graphemes::graphemes;
use crate::unknown::{count_between, length_range, present};

pub(super) fn functions() -> Vec<Function> {
    let value = Parameter::new("value", Type::Dynamic).allow_untyped().allow_unknown().allow_marked();
    let mapping = Parameter::new("mapping", Type::Dynamic).allow_marked();
    vec![
        Function::new("length", [value], Type::Number, length),
        Function::new("values", [mapping], Type::Dynamic, values).returning(values_type),
    ]
}

fn values_type(arguments: &[Value]) -> Result<Type, CallError> {
    match arguments[0].ty() {
        Type::Map(element) => Ok(Type::List(element)),
        Type::Object(object) => Ok(Type::tuple(object.attributes.values().cloned())),
        _ => Err(CallError::new("values() requires a map as the first argument")),
    }
}

fn values(call: &mut Call) -> Outcome {
    let values = call.arguments[0].children().cloned();
    let values = match call.returns.element() {
        Some(element) => Value::list(element.clone(), values),
        None => Value::tuple(values),
    };
    Ok(values.with_marks(call.arguments[0].marks()))
}

fn length(call: &mut Call) -> Outcome {
    let value = &call.arguments[0];
    let length = match value.data() {
        Data::String(text) => graphemes(text).count().into(),
        Data::Unknown(Type::String, known) => count_between(graphemes(&known.prefix).count(), None),
        Data::Unknown(Type::Dynamic, _) => present(Type::Number),
        Data::Bool(_) | Data::Number(_) | Data::Unknown(Type::Bool | Type::Number, _) => {
            return Err(CallError::new("argument must be a string, a collection type, or a structural type"));
        }
        _ => {
            let (min, max) = length_range(value);
            count_between(min, max)
        }
    };
    Ok(length.with_marks(value.marks()))
}
