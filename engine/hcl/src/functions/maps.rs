//! Functions over maps and objects.

use std::collections::BTreeMap;

use tfacc_value::{Data, Marks, Type, Value};

use crate::call::{Call, CallError, Function, Outcome, Parameter, check_size, strings};
use crate::convert::convert;
use crate::support::unknown::is_untyped;

pub(super) fn functions() -> Vec<Function> {
    let map = || Parameter::dynamic("inputMap").allow_marked().allow_unknown();
    let key = Parameter::text("key").allow_marked().allow_unknown();
    let lists = || Type::map(Type::list(Type::String));
    let pairs = [Parameter::new("keys", Type::list(Type::String)), Parameter::dynamic("values")];
    vec![
        Function::new("keys", [map()], Type::Dynamic, keys).returning(keys_type),
        Function::new("values", [Parameter::dynamic("mapping").allow_marked()], Type::Dynamic, |call| {
            Ok(call.sequence(call.arguments[0].children().cloned()).with_marks(call.marks()))
        })
        .returning(values_type),
        Function::new("lookup", [map(), key], Type::Dynamic, lookup)
            .variadic(Parameter::anything("default"))
            .returning(lookup_type)
            .constant_time()
            .nullable(),
        Function::new("merge", [], Type::Dynamic, merge)
            .variadic(Parameter::dynamic("maps").allow_untyped().allow_null().allow_marked())
            .returning(merge_type),
        Function::new("transpose", [Parameter::new("values", lists())], lists(), transpose),
        Function::new("zipmap", pairs.map(Parameter::allow_marked), Type::Dynamic, zip_map)
            .returning(zip_map_type),
    ]
}

fn keys_type(arguments: &[Value]) -> Result<Type, CallError> {
    match arguments[0].ty() {
        Type::Map(_) => Ok(Type::list(Type::String)),
        Type::Object(object) => Ok(Type::tuple(vec![Type::String; object.attributes.len()])),
        _ => Err(CallError::argument(0, "must have map or object type")),
    }
}

fn keys(call: &mut Call) -> Outcome {
    let map = &call.arguments[0];
    let keys = match (map.entries(), map.data()) {
        (Some(entries), _) => call.sequence(entries.keys().map(Value::string)),
        (_, Data::Unknown(Type::Object(object), _)) => {
            call.sequence(object.attributes.keys().map(Value::string))
        }
        _ => call.unknown()?,
    };
    Ok(keys.with_marks(map.marks()))
}

fn values_type(arguments: &[Value]) -> Result<Type, CallError> {
    match arguments[0].ty() {
        Type::Map(element) => Ok(Type::List(element)),
        Type::Object(object) => Ok(Type::tuple(object.attributes.values().cloned())),
        _ => Err(CallError::new("values() requires a map as the first argument")),
    }
}

fn lookup_type(arguments: &[Value]) -> Result<Type, CallError> {
    let map = &arguments[0];
    let key = &arguments[1];
    let default = arguments.get(2);
    if arguments.len() > 3 {
        return Err(CallError::new(format_args!(
            "lookup() takes two or three arguments, got {}",
            arguments.len()
        )));
    }
    let attribute = match (map.data(), key.as_str()) {
        (Data::Object(_) | Data::Unknown(Type::Object(_), _), None) => return Ok(Type::Dynamic),
        (Data::Object(attributes), Some(name)) => attributes.get(name).map(Value::ty),
        (Data::Unknown(Type::Object(object), _), Some(name)) => object.attributes.get(name).cloned(),
        _ => {
            let Type::Map(element) = map.ty() else {
                return Err(CallError::argument(0, "lookup() requires a map as the first argument"));
            };
            if default.is_some_and(|default| convert(default, &element).is_err()) {
                return Err(CallError::argument(
                    2,
                    "the default value must have the same type as the map elements",
                ));
            }
            return Ok((*element).clone());
        }
    };
    attribute
        .or_else(|| default.map(Value::ty))
        .ok_or_else(|| CallError::argument(0, format_args!("the given object has no attribute {key}")))
}

fn lookup(call: &mut Call) -> Outcome {
    let map = &call.arguments[0];
    let key = &call.arguments[1];
    let found = match (map.get(call.text(1)), call.arguments.get(2)) {
        _ if !map.is_known() || !key.is_known() => call.unknown()?,
        (Some(found), _) => found.clone(),
        (None, Some(default)) => convert(default, call.returns).map_err(CallError::new)?,
        (None, None) => return Err(CallError::new(format_args!("lookup failed to find key {key}"))),
    };
    Ok(found.with_marks(map.marks() | key.marks()))
}

fn not_a_map(ty: &Type) -> CallError {
    CallError::new(format_args!("arguments must be maps or objects, got \"{ty}\""))
}

fn merge_type(arguments: &[Value]) -> Result<Type, CallError> {
    let mut attributes = BTreeMap::new();
    let mut all_named = true;
    let first = arguments.first().map(Value::ty);
    let mut alike = true;
    for argument in arguments {
        if is_untyped(argument) {
            return Ok(Type::Dynamic);
        }
        let ty = argument.ty();
        match (&ty, argument.entries()) {
            (Type::Object(_) | Type::Map(_), _) if argument.is_null() => {}
            (Type::Object(object), _) => attributes.extend(object.attributes.clone()),
            (Type::Map(element), Some(entries)) => {
                attributes.extend(entries.keys().map(|key| (key.clone(), (**element).clone())))
            }
            (Type::Map(_), None) => all_named = false,
            _ => return Err(not_a_map(&ty)),
        }
        alike &= Some(ty) == first;
    }
    Ok(match first {
        Some(shared) if alike => shared,
        _ if all_named => Type::object(attributes),
        _ => Type::Dynamic,
    })
}

fn merge(call: &mut Call) -> Outcome {
    let mut merged = BTreeMap::new();
    let mut marks = Marks::NONE;
    for map in call.arguments.iter().filter(|map| !map.is_null()) {
        marks |= map.marks();
        match map.entries() {
            Some(entries) => merged.extend(entries),
            // After an untyped null Terraform checks no types, and an empty sequence gets through.
            None if map.length() == Some(0) => {}
            None => return Err(not_a_map(&map.ty())),
        }
    }
    if call.returns.attributes().is_some_and(|attributes| attributes.len() > merged.len()) {
        return Err(CallError::new("all the objects are null"));
    }
    Ok(call.mapping(merged.into_iter().map(|(key, value)| (key, value.clone()))).with_marks(marks))
}

fn transpose(call: &mut Call) -> Outcome {
    if !call.wholly_known() {
        return call.unknown();
    }
    let mut keys_by_value = BTreeMap::<&str, Vec<&str>>::new();
    let mut bytes = 0;
    for (key, list) in call.arguments[0].entries().into_iter().flatten() {
        for item in list.elements().ok_or_else(|| CallError::new("input must not contain null list"))? {
            let value =
                item.as_str().ok_or_else(|| CallError::new("input list must not contain null string"))?;
            keys_by_value.entry(value).or_default().push(key);
            bytes += key.len();
        }
    }
    check_size(0, bytes)?;
    Ok(call.mapping(keys_by_value.into_iter().map(|(value, keys)| (value, strings(keys)))))
}

fn zip<T: Clone>(keys: &Value, values: &[T]) -> Result<Vec<(String, T)>, CallError> {
    let keys = keys.elements().unwrap_or_default();
    let count = values.len();
    if keys.len() != count {
        return Err(CallError::new(format_args!(
            "number of keys ({}) does not match number of values ({count})",
            keys.len()
        )));
    }
    let pair = |(position, key): (usize, &Value)| match key.as_str() {
        Some(key) => Ok((key.to_owned(), values[position].clone())),
        None => Err(CallError::new(format_args!("keys list has null value at index {position}"))),
    };
    check_size(0, keys.iter().map(Value::size).sum())?;
    keys.iter().enumerate().map(pair).collect()
}

fn zip_map_type(arguments: &[Value]) -> Result<Type, CallError> {
    match arguments[1].ty() {
        Type::List(element) => Ok(Type::Map(element)),
        Type::Tuple(_) if !arguments[0].is_wholly_known() => Ok(Type::Dynamic),
        Type::Tuple(types) => zip(&arguments[0], &types).map(Type::object),
        _ => Err(CallError::new("values argument must be a list or tuple value")),
    }
}

fn zip_map(call: &mut Call) -> Outcome {
    let keys = &call.arguments[0];
    if !keys.is_wholly_known() {
        return Ok(call.unknown()?.with_marks(call.marks()));
    }
    Ok(call.mapping(zip(keys, call.items(1))?).with_marks(call.marks() | keys.marks_deep()))
}
