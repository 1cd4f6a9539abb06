//! Functions that measure or search a collection, or choose among values.

use tfacc_value::{Data, Type, Value};

use crate::call::{Call, CallError, Function, Outcome, Parameter, whole_number_for};
use crate::convert::convert;
use crate::convert::types::unify;
use crate::support::graphemes::graphemes;
use crate::support::unknown::{
    count_between, equals, known_length, length_range, maybe_bool, unknown_not_null,
};

pub(super) fn functions() -> Vec<Function> {
    let value = Parameter::dynamic("value").allow_untyped().allow_unknown().allow_marked();
    let bools = || [Parameter::new("list", Type::list(Type::Bool))];
    let search = || ["list", "value"].map(Parameter::dynamic);
    let candidates = || Parameter::dynamic("vals").allow_null().allow_unknown().allow_untyped();
    let position = [Parameter::dynamic("list").allow_marked(), Parameter::number("index")];
    vec![
        Function::new("length", [value], Type::Number, length).constant_time(),
        Function::new("alltrue", bools(), Type::Bool, all_true),
        Function::new("anytrue", bools(), Type::Bool, |call| {
            Ok(any(call.items(0).iter().map(|item| item.is_known().then(|| item.as_bool() == Some(true)))))
        }),
        Function::new("contains", search(), Type::Bool, contains),
        Function::new("index", search(), Type::Number, index),
        Function::new("element", position, Type::Dynamic, element)
            .returning(element_type)
            .nullable()
            .constant_time(),
        Function::new("one", [Parameter::dynamic("list")], Type::Dynamic, one).returning(one_type).nullable(),
        Function::new("coalesce", [], Type::Dynamic, coalesce).variadic(candidates()).returning(
            |arguments| {
                let types: Vec<_> = arguments.iter().map(Value::ty).collect();
                unify(&types).ok_or_else(|| CallError::new("all arguments must have the same type"))
            },
        ),
        Function::new("coalescelist", [], Type::Dynamic, coalesce_list)
            .variadic(candidates())
            .returning(coalesce_list_type),
    ]
}

fn length(call: &mut Call) -> Outcome {
    let value = &call.arguments[0];
    let length = match value.data() {
        Data::String(text) => graphemes(text).count().into(),
        Data::Unknown(Type::String, known) => count_between(graphemes(&known.prefix).count(), None),
        Data::Unknown(Type::Dynamic, _) => unknown_not_null(Type::Number),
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

fn all_true(call: &mut Call) -> Outcome {
    match call.items(0).iter().find(|item| item.as_bool() != Some(true)) {
        None => Ok(true.into()),
        Some(other) if other.is_known() => Ok(false.into()),
        Some(_) => Ok(unknown_not_null(Type::Bool)),
    }
}

/// Whether any answer is yes, where `None` is an answer that is not known yet.
fn any(answers: impl Iterator<Item = Option<bool>>) -> Value {
    let mut result = Some(false);
    for answer in answers {
        match answer {
            Some(true) => return true.into(),
            Some(false) => {}
            None => result = None,
        }
    }
    maybe_bool(result)
}

fn contains(call: &mut Call) -> Outcome {
    let items =
        call.arguments[0].elements().ok_or_else(|| CallError::new("argument must be list, tuple, or set"))?;
    Ok(any(items.iter().map(|item| equals(&call.arguments[1], item))))
}

fn index(call: &mut Call) -> Outcome {
    let (Data::List(_, items) | Data::Tuple(items)) = call.arguments[0].data() else {
        return Err(CallError::new("argument must be a list or tuple"));
    };
    for (position, item) in items.iter().enumerate() {
        match equals(item, &call.arguments[1]) {
            None => return call.unknown(),
            Some(true) => return Ok(position.into()),
            Some(false) => {}
        }
    }
    Err(CallError::new(if items.is_empty() { "cannot search an empty list" } else { "item not found" }))
}

/// The item at an index that wraps around.
fn wrapped<'a, T>(items: &'a [T], index: &Value) -> Result<&'a T, CallError> {
    let position = whole_number_for("index", index)?.checked_rem_euclid(items.len() as i64);
    position
        .map(|position| &items[position as usize])
        .ok_or_else(|| CallError::new("cannot use element function with an empty list"))
}

fn element_type(arguments: &[Value]) -> Result<Type, CallError> {
    match arguments[0].data() {
        Data::Tuple(_) | Data::Unknown(Type::Tuple(_), _) if !arguments[1].is_known() => Ok(Type::Dynamic),
        Data::Tuple(items) => wrapped(items, &arguments[1]).map(Value::ty),
        Data::Unknown(Type::Tuple(types), _) => wrapped(types, &arguments[1]).cloned(),
        _ => match arguments[0].ty() {
            Type::List(element) => Ok((*element).clone()),
            ty => Err(CallError::new(format_args!("cannot read elements from {ty}"))),
        },
    }
}

fn element(call: &mut Call) -> Outcome {
    Ok(wrapped(call.items(0), &call.arguments[1])?.clone().with_marks(call.marks()))
}

fn not_one() -> CallError {
    CallError::argument(0, "must be a list, set, or tuple value with either zero or one elements")
}

fn one_type(arguments: &[Value]) -> Result<Type, CallError> {
    match arguments[0].ty() {
        Type::List(element) | Type::Set(element) => Ok((*element).clone()),
        Type::Tuple(types) if types.len() < 2 => Ok(types.first().cloned().unwrap_or(Type::Dynamic)),
        _ => Err(not_one()),
    }
}

fn one(call: &mut Call) -> Outcome {
    if known_length(&call.arguments[0]).is_none() {
        return call.unknown();
    }
    match call.items(0) {
        [] => Ok(Value::null(call.returns.clone())),
        [only] => Ok(only.clone()),
        _ => Err(not_one()),
    }
}

fn coalesce(call: &mut Call) -> Outcome {
    for argument in call.arguments {
        let candidate = convert(argument, call.returns).map_err(CallError::new)?;
        if !candidate.is_known() {
            return call.unknown();
        }
        if !candidate.is_null() && (candidate.as_str() != Some("") || *call.returns != Type::String) {
            return Ok(candidate);
        }
    }
    Err(CallError::new("no non-null, non-empty-string arguments"))
}

fn coalesce_list_type(arguments: &[Value]) -> Result<Type, CallError> {
    let first = arguments.first().ok_or_else(|| CallError::new("at least one argument is required"))?.ty();
    let mut alike = true;
    for argument in arguments {
        if !argument.is_known() {
            return Ok(Type::Dynamic);
        }
        match argument.ty() {
            ty @ (Type::List(_) | Type::Tuple(_)) => alike &= ty == first,
            _ => return Err(CallError::new("coalescelist arguments must be lists or tuples")),
        }
    }
    Ok(if alike { first } else { Type::Dynamic })
}

fn coalesce_list(call: &mut Call) -> Outcome {
    match call.arguments.iter().find(|list| !list.is_null() && list.length() != Some(0)) {
        Some(list) if list.is_known() => Ok(list.clone()),
        Some(_) => call.unknown(),
        None => Err(CallError::new("no non-null arguments")),
    }
}
