//! Conversion of values between types, by the rules of Terraform's type system.

pub(crate) mod constraint;
pub(crate) mod mismatch;
pub(crate) mod types;

use tfacc_value::{Data, Error, Number, ObjectType, Refinements, Step, Type, Value};

use self::types::{check, element_for, fill_dynamic, kind_name, unify};
use crate::support::unknown::{length_range, refined, with_length_of};

/// `value` as type `to`. Where `to` is dynamic the value decides, and optional attributes become null.
pub fn convert(value: &Value, to: &Type) -> Result<Value, Error> {
    if *to == Type::Dynamic {
        return Ok(value.clone());
    }
    let from = value.ty();
    if from == *to {
        return Ok(value.clone());
    }
    check(&from, to).map_err(Error::new)?;
    convert_checked(value, to)
}

/// Converts a value whose type has passed [`check`].
fn convert_checked(value: &Value, to: &Type) -> Result<Value, Error> {
    let converted = match (value.data(), to) {
        (Data::Null(from), _) => Value::null(fill_dynamic(from, &to.without_optional())),
        (Data::Unknown(from, known), _) => unknown(from, known, fill_dynamic(from, &to.without_optional())),
        (Data::Bool(truth), Type::String) => truth.to_string().into(),
        (Data::Number(number), Type::String) => number.to_string().into(),
        (Data::String(text), Type::Number) => {
            text.parse::<Number>().map_err(|_| Error::new("a number is required"))?.into()
        }
        (Data::String(text), Type::Bool) => match &**text {
            "true" | "1" => true.into(),
            "false" | "0" => false.into(),
            other => return Err(not_a_bool(other)),
        },
        (_, Type::List(element) | Type::Set(element) | Type::Map(element)) => collection(value, element, to)?,
        (Data::Tuple(elements), Type::Tuple(types)) => {
            let converted = elements.iter().zip(types.iter()).enumerate();
            let converted = converted.map(|(i, (element, ty))| {
                convert_checked(element, ty).map_err(|error| error.within(Step::Index(i)))
            });
            Value::tuple(converted.collect::<Result<Vec<_>, _>>()?)
        }
        (_, Type::Object(object_type)) => object(value, object_type)?,
        _ => return Ok(value.clone()),
    };
    Ok(converted.with_marks(value.marks()))
}

fn not_a_bool(text: &str) -> Error {
    match text.to_lowercase().as_str() {
        word @ ("true" | "false") => {
            Error::new(format_args!("a bool is required; to convert from string, use lowercase {word:?}"))
        }
        _ => Error::new("a bool is required"),
    }
}

fn unknown(from: &Type, known: &Refinements, to: Type) -> Value {
    if *from == to {
        return Value::refined(to, known.clone());
    }
    let mut kept = if known.not_null { Refinements::not_null() } else { Refinements::default() };
    if to.element().is_some() && *from != Type::Dynamic {
        kept = with_length_of(kept, &Value::refined(from.clone(), known.clone()));
        if matches!(to, Type::Set(_)) {
            kept.min_length = kept.min_length.min(1);
        }
    }
    refined(to, kept)
}

fn object(value: &Value, to: &ObjectType) -> Result<Value, Error> {
    let attribute = |name: &String, ty: &Type| match (value.get(name), value.data()) {
        (Some(found), Data::Object(_)) => {
            convert_checked(found, ty).map_err(|error| error.within(Step::Attribute(name.clone())))
        }
        (Some(found), _) => convert(found, ty).map_err(|error| error.within(Step::Key(name.clone()))),
        (None, _) if to.optional.contains(name) => Ok(Value::null(ty.without_optional())),
        (None, _) => Err(Error::new(format_args!("map has no element for required attribute {name:?}"))),
    };
    let attributes = to.attributes.iter().map(|(name, ty)| Ok((name, attribute(name, ty)?)));
    Ok(Value::object(attributes.collect::<Result<Vec<_>, Error>>()?))
}

fn collection(value: &Value, declared: &Type, to: &Type) -> Result<Value, Error> {
    let types_of = |values: &mut dyn Iterator<Item = &Value>| values.map(Value::ty).collect::<Vec<_>>();
    let mut element = match value.data() {
        Data::List(own, _) | Data::Set(own, _) | Data::Map(own, _) if *declared == Type::Dynamic => {
            own.clone()
        }
        _ if *declared == Type::Dynamic => {
            element_for(&types_of(&mut value.children()), declared, to).map_err(Error::new)?
        }
        _ => declared.clone(),
    };
    if matches!((value.data(), to), (Data::Set(..), Type::List(_)))
        && length_range(value).0 != value.children().count()
    {
        // Members that turn out equal will merge, so no position is known.
        return Ok(Value::unknown(fill_dynamic(&value.ty(), &to.without_optional())));
    }
    let names = || value.entries().into_iter().flat_map(|entries| entries.keys());
    let step = |i| names().nth(i).map_or(Step::Index(i), |name| Step::Key(name.clone()));
    let converted = value
        .children()
        .enumerate()
        .map(|(i, part)| convert_checked(part, &element).map_err(|error| error.within(step(i))));
    let mut parts = converted.collect::<Result<Vec<_>, _>>()?;
    element = element.without_optional();
    if element.has_dynamic() && !parts.is_empty() {
        let mismatch =
            || Error::new(format_args!("element types must all match for conversion to {}", kind_name(to)));
        let unifies = matches!((value.data(), to), (Data::Tuple(_), Type::List(_)))
            || (matches!(to, Type::Map(_)) && !matches!(element, Type::Dynamic | Type::Tuple(_)));
        if unifies {
            let shared = unify(&types_of(&mut parts.iter())).ok_or_else(mismatch)?;
            parts = parts.iter().map(|part| convert(part, &shared)).collect::<Result<_, _>>()?;
        }
        element = Value::element_type(&element, &parts).map_err(|_| mismatch())?;
        // A null or unknown of no type takes that of its neighbours.
        parts = parts.iter().map(|part| convert(part, &element)).collect::<Result<_, _>>()?;
    }
    Ok(match to {
        Type::Set(_) => Value::set(element, parts),
        Type::Map(_) => Value::map(element, names().zip(parts)),
        _ => Value::list(element, parts),
    })
}
