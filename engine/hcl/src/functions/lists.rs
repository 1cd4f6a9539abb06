//! Functions that make a list or tuple from others.

use std::ops::Range;

use tfacc_value::{Marks, Refinements, Type, Value};

use super::sets::Members;
use crate::call::{Call, CallError, Function, Outcome, Parameter, check_total, whole_number_for};
use crate::convert::convert;
use crate::convert::types::unify;
use crate::support::unknown::{is_untyped, known_length, refined, untyped_unknown, with_length_of};

pub(super) fn functions() -> Vec<Function> {
    let list = |name| Parameter::new(name, Type::list(Type::Dynamic));
    let marked = || Parameter::dynamic("list").allow_marked();
    let texts = || Parameter::new("list", Type::list(Type::String));
    let bounds = [marked(), Parameter::number("start_index"), Parameter::number("end_index")];
    let chunks = [list("list").allow_marked(), Parameter::number("size").allow_marked()];
    vec![
        Function::new("chunklist", chunks, Type::Dynamic, chunk_list)
            .returning(|arguments| Ok(Type::list(arguments[0].ty()))),
        Function::new("compact", [texts()], Type::list(Type::String), compact),
        Function::new("concat", [], Type::Dynamic, concat)
            .variadic(Parameter::dynamic("seqs").allow_marked())
            .returning(concat_type),
        Function::new("distinct", [list("list")], Type::Dynamic, distinct)
            .returning(|arguments| Ok(arguments[0].ty())),
        Function::new("flatten", [marked()], Type::Dynamic, flatten),
        Function::new("matchkeys", ["values", "keys", "searchset"].map(list), Type::Dynamic, match_keys)
            .returning(|arguments| key_type(arguments).map(|_| arguments[0].ty())),
        Function::new("reverse", [marked()], Type::Dynamic, |call| {
            Ok(call.sequence(call.items(0).iter().rev().cloned()).with_marks(call.marks()))
        })
        .returning(reverse_type),
        Function::new("slice", bounds, Type::Dynamic, slice).returning(slice_type),
        Function::new("sort", [texts().allow_unknown()], Type::list(Type::String), sort),
    ]
}

fn chunk_list(call: &mut Call) -> Outcome {
    let size = usize::try_from(whole_number_for("size", &call.arguments[1])?);
    let size = size.map_err(|_| CallError::new("the size argument must be positive"))?;
    let element = call.arguments[0].ty().element().cloned().unwrap_or(Type::Dynamic);
    let chunks = call.items(0).chunks(if size == 0 { usize::MAX } else { size });
    Ok(call
        .sequence(chunks.map(|chunk| Value::list(element.clone(), chunk.to_vec())))
        .with_marks(call.marks()))
}

fn compact(call: &mut Call) -> Outcome {
    if !call.wholly_known() {
        return call.unknown();
    }
    Ok(call.sequence(
        call.items(0).iter().filter(|item| item.as_str().is_some_and(|text| !text.is_empty())).cloned(),
    ))
}

fn concat_type(arguments: &[Value]) -> Result<Type, CallError> {
    if arguments.is_empty() {
        return Err(CallError::new("at least one argument is required"));
    }
    check_total(arguments)?;
    let types: Vec<_> = arguments.iter().map(Value::ty).collect();
    if types.iter().all(|ty| matches!(ty, Type::List(_)))
        && let Some(shared) = unify(&types)
    {
        return Ok(shared);
    }
    let mut elements = Vec::new();
    for (position, (argument, ty)) in arguments.iter().zip(&types).enumerate() {
        match (ty, argument.length()) {
            (Type::Tuple(types), _) => elements.extend_from_slice(types),
            (Type::List(element), Some(length)) => elements.extend(vec![(**element).clone(); length]),
            (Type::List(_), None) => return Ok(Type::Dynamic),
            _ => {
                return Err(CallError::argument(
                    position,
                    format_args!("all arguments must be lists or tuples; got {ty}"),
                ));
            }
        }
    }
    Ok(Type::tuple(elements))
}

fn concat(call: &mut Call) -> Outcome {
    let ty = if matches!(call.returns, Type::List(_)) { call.returns } else { &Type::Dynamic };
    let mut elements = Vec::new();
    for (position, argument) in call.arguments.iter().enumerate() {
        let converted = convert(argument, ty).map_err(|error| CallError::argument(position, error))?;
        elements.extend(converted.children().cloned());
    }
    Ok(call.gathered(elements)?.with_marks(call.marks()))
}

fn distinct(call: &mut Call) -> Outcome {
    if !call.wholly_known() {
        return call.unknown();
    }
    let mut seen = Members::default();
    Ok(call.sequence(call.items(0).iter().filter(|item| seen.insert(item)).cloned()))
}

fn flatten(call: &mut Call) -> Outcome {
    /// Gives whether the positions of all the leaves are known.
    fn gather(sequence: &Value, leaves: &mut Vec<Value>, marks: &mut Marks) -> bool {
        *marks |= sequence.marks();
        let mut known = sequence.is_known() && known_length(sequence).is_some();
        for item in sequence.children() {
            let awaited =
                !item.is_known() && matches!(item.ty(), Type::List(_) | Type::Set(_) | Type::Tuple(_));
            if awaited || item.elements().is_some() {
                known &= gather(item, leaves, marks);
            } else {
                // Terraform takes an untyped unknown for a leaf if it is marked.
                known &= item.is_null() || !is_untyped(item) || !item.marks().is_empty();
                leaves.push(item.clone());
            }
        }
        known
    }
    if call.arguments[0].elements().is_none() && call.wholly_known() {
        return Err(CallError::new("can only flatten lists, sets and tuples"));
    }
    let mut leaves = Vec::new();
    let mut marks = Marks::NONE;
    let known = gather(&call.arguments[0], &mut leaves, &mut marks);
    Ok(if known { Value::tuple(leaves) } else { untyped_unknown() }.with_marks(marks))
}

fn key_type(arguments: &[Value]) -> Result<Type, CallError> {
    unify(&[arguments[1].ty(), arguments[2].ty()])
        .ok_or_else(|| CallError::new("keys and searchset must be of the same type"))
}

fn match_keys(call: &mut Call) -> Outcome {
    if call.items(0).len() != call.items(1).len() {
        return Err(CallError::new("length of keys and values should be equal"));
    }
    let ty = key_type(call.arguments)?;
    let converted = |position: usize| convert(&call.arguments[position], &ty).map_err(CallError::new);
    let keys = converted(1)?;
    let wanted = converted(2)?;
    if wanted.length() != Some(0) && !(call.arguments[0].is_wholly_known() && keys.is_wholly_known()) {
        return call.unknown();
    }
    let members: Members = wanted.children().take_while(|key| key.is_wholly_known()).collect();
    let found: Vec<_> = call
        .items(0)
        .iter()
        .zip(keys.children())
        .filter(|(_, key)| members.contains(key))
        .map(|(value, _)| value.clone())
        .collect();
    // Terraform gives an empty list, not an unknown one, once a key meets an unknown in the search set.
    let undecided = !wanted.is_wholly_known() && found.len() < call.items(0).len();
    Ok(call.sequence(if undecided { Vec::new() } else { found }))
}

fn reverse_type(arguments: &[Value]) -> Result<Type, CallError> {
    match arguments[0].ty() {
        Type::Tuple(types) => Ok(Type::tuple(types.iter().rev().cloned())),
        Type::List(element) | Type::Set(element) => Ok(Type::List(element)),
        ty => Err(CallError::argument(0, format_args!("can only reverse list or tuple values, not {ty}"))),
    }
}

/// The range to take, if both ends are known.
fn slice_range(arguments: &[Value]) -> Result<Option<Range<usize>>, CallError> {
    let bound = |position: usize, role: &str| {
        if !arguments[position].is_known() {
            return Ok(None);
        }
        let refuse = |rule| CallError::argument(position, format_args!("{role} must not be {rule}"));
        let index = whole_number_for(role, &arguments[position]).map_err(|error| error.at(position))?;
        let index = usize::try_from(index).map_err(|_| refuse("less than zero"))?;
        match known_length(&arguments[0]) {
            Some(length) if index > length => Err(refuse("greater than the length of the list")),
            _ => Ok(Some(index)),
        }
    };
    match bound(1, "start index")?.zip(bound(2, "end index")?) {
        Some((start, end)) if start > end => {
            Err(CallError::argument(1, "start index must not be greater than end index"))
        }
        ends => Ok(ends.map(|(start, end)| start..end)),
    }
}

fn slice_type(arguments: &[Value]) -> Result<Type, CallError> {
    match arguments[0].ty() {
        ty @ Type::List(_) => slice_range(arguments).map(|_| ty),
        Type::Tuple(types) => {
            Ok(slice_range(arguments)?.map_or(Type::Dynamic, |range| Type::tuple(types[range].to_vec())))
        }
        Type::Set(_) => Err(CallError::argument(
            0,
            "cannot slice a set, because its elements do not have indices; explicitly convert to a list if \
                 the ordering of the result is not important",
        )),
        _ => Err(CallError::argument(0, "must be a list or tuple value")),
    }
}

fn slice(call: &mut Call) -> Outcome {
    let range = slice_range(call.arguments)?.unwrap_or_default();
    Ok(call.sequence(call.items(0)[range].to_vec()).with_marks(call.marks()))
}

fn sort(call: &mut Call) -> Outcome {
    if !call.wholly_known() {
        let known = with_length_of(Refinements::not_null(), &call.arguments[0]);
        return Ok(refined(call.returns.clone(), known));
    }
    let mut items = call.items(0).to_vec();
    if let Some(position) = items.iter().position(Value::is_null) {
        return Err(CallError::new(format_args!(
            "given list element {position} is null; a null string cannot be sorted"
        )));
    }
    items.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
    Ok(call.sequence(items))
}
