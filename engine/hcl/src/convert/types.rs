//! Which types convert to which, and what type several can share.

use std::collections::HashSet;
use std::fmt::Display;

use tfacc_value::{ObjectType, Type};

/// Whether some value of type `from` converts to `to`. If none does, the reason is in Terraform's words.
pub(crate) fn check(from: &Type, to: &Type) -> Result<(), String> {
    match (from, to) {
        (Type::Dynamic, _) | (_, Type::Dynamic) => Ok(()),
        _ if from == to => Ok(()),
        (Type::String, Type::Number | Type::Bool) | (Type::Number | Type::Bool, Type::String) => Ok(()),
        (Type::List(from) | Type::Set(from), Type::List(element)) => {
            check_part("incorrect list element type", from, element)
        }
        (Type::List(from) | Type::Set(from), Type::Set(element)) => {
            check_part("incorrect set element type", from, element)
        }
        (Type::Map(from), Type::Map(element)) => check_part("incorrect map element type", from, element),
        (Type::Tuple(from), Type::Tuple(to))
            if from.len() == to.len()
                && from.iter().zip(to.iter()).all(|(from, to)| check(from, to).is_ok()) =>
        {
            Ok(())
        }
        (Type::Tuple(from), Type::List(element) | Type::Set(element)) => {
            let element = element_for(from, element, to)?;
            for (index, from) in from.iter().enumerate() {
                check_part(format_args!("element {index}"), from, &element)?;
            }
            Ok(())
        }
        (Type::Object(object), Type::Map(element)) => {
            let element = element_for(&parts(from), element, to)?;
            for (name, from) in &object.attributes {
                check_part(format_args!("element {name:?}"), from, &element)?;
            }
            Ok(())
        }
        (Type::Object(from), Type::Object(to)) => check_object(from, to),
        (Type::Map(from), Type::Object(to))
            if required(to).all(|name| check(from, &to.attributes[name]).is_ok()) =>
        {
            Ok(())
        }
        _ if is_name_enough(from, to) => Err(format!("{} required", constraint_name(to))),
        _ => Err(format!("{to} required, but have {from}")),
    }
}

/// Whether Terraform leaves out the type that it was given.
fn is_name_enough(from: &Type, to: &Type) -> bool {
    match to {
        Type::List(_) | Type::Set(_) | Type::Map(_) | Type::Tuple(_) => !from.is_primitive(),
        Type::Object(_) => matches!(from, Type::List(_) | Type::Set(_) | Type::Map(_)),
        _ => false,
    }
}

fn required(object: &ObjectType) -> impl Iterator<Item = &String> {
    object.attributes.keys().filter(|name| !object.optional.contains(*name))
}

fn check_object(from: &ObjectType, to: &ObjectType) -> Result<(), String> {
    let missing = required(to).filter(|name| !from.attributes.contains_key(*name));
    let missing: Vec<String> = missing.map(|name| format!("{name:?}")).collect();
    match &missing[..] {
        [] => {}
        [only] => return Err(format!("attribute {only} is required")),
        [first, second] => return Err(format!("attributes {first} and {second} are required")),
        [most @ .., last] => return Err(format!("attributes {}, and {last} are required", most.join(", "))),
    }
    for (name, ty) in &to.attributes {
        if let Some(from) = from.attributes.get(name) {
            check_part(format_args!("attribute {name:?}"), from, ty)?;
        }
    }
    Ok(())
}

fn check_part(place: impl Display, from: &Type, to: &Type) -> Result<(), String> {
    check(from, to).map_err(|reason| format!("{place}: {reason}"))
}

pub(crate) fn constraint_name(ty: &Type) -> String {
    ty.to_string().replace("dynamic", "any single type")
}

/// The type that parts of these types take in `collection`, whose elements are declared as `declared`.
pub(super) fn element_for(parts: &[Type], declared: &Type, collection: &Type) -> Result<Type, String> {
    if *declared != Type::Dynamic || parts.is_empty() {
        return Ok(declared.clone());
    }
    let in_map = matches!(collection, Type::Map(_));
    let shared =
        unify(parts).filter(|ty| in_map || *ty != Type::Dynamic || parts.iter().all(|part| part == ty));
    shared.ok_or_else(|| format!("all {} elements must have the same type", kind_name(collection)))
}

pub(super) fn kind_name(collection: &Type) -> &'static str {
    match collection {
        Type::Set(_) => "set",
        Type::Map(_) => "map",
        _ => "list",
    }
}

/// The type to which values of all these types convert, if there is one.
pub fn unify(types: &[Type]) -> Option<Type> {
    let mut seen = HashSet::new();
    let types: Vec<&Type> = types.iter().filter(|ty| seen.insert(*ty)).collect();
    if let [only] = types[..] {
        return Some(only.clone());
    }
    let count = |kind: fn(&Type) -> bool| types.iter().filter(|ty| kind(ty)).count();
    let maps = count(|ty| matches!(ty, Type::Map(_)));
    let objects = count(|ty| matches!(ty, Type::Object(_)));
    let lists = count(|ty| matches!(ty, Type::List(_)));
    let tuples = count(|ty| matches!(ty, Type::Tuple(_)));
    let sets = count(|ty| matches!(ty, Type::Set(_)));
    let typed = count(|ty| *ty != Type::Dynamic);
    if typed > 0 && [maps, objects, lists, tuples, sets].contains(&typed) {
        return if typed < types.len() { Some(Type::Dynamic) } else { of_one_kind(&types) };
    }
    let mixed = if maps > 0 && maps + objects == typed {
        with_collections(&types, Type::map)
    } else if lists > 0 && lists + tuples == typed {
        with_collections(&types, Type::list)
    } else if objects > 0 && tuples > 0 {
        return None;
    } else {
        None
    };
    mixed.or_else(|| by_preference(&types))
}

/// The types of the elements or attributes.
fn parts(ty: &Type) -> Vec<Type> {
    match ty {
        Type::Tuple(elements) => elements.to_vec(),
        Type::Object(object) => object.attributes.values().cloned().collect(),
        _ => ty.element().into_iter().cloned().collect(),
    }
}

fn accepting_all(types: &[&Type], target: Type) -> Option<Type> {
    types.iter().all(|ty| check(ty, &target).is_ok()).then_some(target)
}

fn as_collection(types: &[&Type], collect: fn(Type) -> Type) -> Option<Type> {
    let elements: Vec<Type> = types.iter().flat_map(|ty| parts(ty)).collect();
    accepting_all(types, collect(unify(&elements)?))
}

fn of_one_kind(types: &[&Type]) -> Option<Type> {
    let part_by_part = || {
        let rows: Vec<_> = types.iter().map(|ty| parts(ty)).collect();
        let column = |i: usize| unify(&rows.iter().map(|row| row[i].clone()).collect::<Vec<_>>());
        (0..rows[0].len()).map(column).collect::<Option<Vec<_>>>()
    };
    match types[0] {
        Type::Object(first) => {
            let names = || first.attributes.keys();
            let alike = types.iter().all(|ty| ty.attributes().is_some_and(|other| other.keys().eq(names())));
            let object =
                if alike { accepting_all(types, Type::object(names().zip(part_by_part()?))) } else { None };
            object.or_else(|| as_collection(types, Type::map))
        }
        Type::Tuple(first) => {
            let alike = types.iter().all(|ty| matches!(ty, Type::Tuple(other) if other.len() == first.len()));
            let tuple = if alike { accepting_all(types, Type::tuple(part_by_part()?)) } else { None };
            tuple.or_else(|| as_collection(types, Type::list))
        }
        Type::Set(_) => as_collection(types, Type::set),
        Type::Map(_) => as_collection(types, Type::map),
        _ => as_collection(types, Type::list),
    }
}

/// Unifies lists with tuples, or maps with objects, by first making one collection of the structures.
fn with_collections(types: &[&Type], collect: fn(Type) -> Type) -> Option<Type> {
    let (structures, others): (Vec<&Type>, Vec<&Type>) =
        types.iter().partition(|ty| matches!(ty, Type::Tuple(_) | Type::Object(_)));
    let all: Vec<Type> = others.into_iter().cloned().chain([as_collection(&structures, collect)?]).collect();
    unify(&all).filter(|ty| ty.element().is_some())
}

/// The most general of the types themselves to which all the others convert.
fn by_preference(types: &[&Type]) -> Option<Type> {
    let mut candidates = types.to_vec();
    candidates.sort_by_cached_key(|ty| preference(ty));
    candidates.into_iter().find_map(|candidate| accepting_all(types, candidate.clone()))
}

/// Sorts more general types first, level by level.
fn preference(ty: &Type) -> Vec<u8> {
    let rank = match ty {
        Type::String | Type::List(_) | Type::Map(_) => 0,
        Type::Number | Type::Bool | Type::Tuple(_) | Type::Object(_) => 1,
        Type::Set(_) => 2,
        Type::Dynamic => 3,
    };
    std::iter::once(rank).chain(parts(ty).iter().flat_map(preference)).collect()
}

/// `to`, with each dynamic part replaced by what `from` has in that place.
pub(super) fn fill_dynamic(from: &Type, to: &Type) -> Type {
    let element = |to: &Type| unify(&parts(from)).map_or_else(|| to.clone(), |from| fill_dynamic(&from, to));
    match (from, to) {
        (_, Type::Dynamic) => from.clone(),
        (Type::Map(_) | Type::Object(_), Type::Map(to)) => Type::map(element(to)),
        (Type::List(_) | Type::Set(_) | Type::Tuple(_), Type::List(to)) => Type::list(element(to)),
        (Type::List(_) | Type::Set(_) | Type::Tuple(_), Type::Set(to)) => Type::set(element(to)),
        (Type::Tuple(from), Type::Tuple(to)) => {
            Type::tuple(from.iter().zip(to.iter()).map(|(a, b)| fill_dynamic(a, b)))
        }
        (_, Type::Object(to)) => Type::object(to.attributes.iter().map(|(name, to)| {
            let from = from.element().or_else(|| from.attributes()?.get(name));
            (name, from.map_or_else(|| to.clone(), |from| fill_dynamic(from, to)))
        })),
        _ => to.clone(),
    }
}
