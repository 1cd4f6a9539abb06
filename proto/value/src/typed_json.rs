//! Values as JSON. The *plain* form is what `terraform show -json` and `jsonencode` give. The *stored* form is
//! the state file's: where the schema says dynamic, it holds `{"value": .., "type": ..}`.

use crate::{Data, Error, Json, Step, Type, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Plain,
    Stored,
}

pub(crate) fn encode(value: &Value, declared: Option<&Type>) -> Result<Json, Error> {
    if declared == Some(&Type::Dynamic) {
        let actual = value.ty();
        if actual != Type::Dynamic {
            return Ok(Json::object([("value", encode(value, Some(&actual))?), ("type", actual.to_json())]));
        }
    }
    let part = |step: Step, child: &Value| {
        let ty = declared.and_then(|declared| match (declared, &step) {
            (Type::Tuple(types), Step::Index(index)) => types.get(*index),
            (Type::Object(object), Step::Attribute(name)) => object.attributes.get(name),
            _ => declared.element(),
        });
        encode(child, ty).map_err(|error| error.within(step))
    };
    let members = |step: fn(String) -> Step| {
        let entries = value.entries().into_iter().flatten();
        let members = entries.map(|(name, child)| Ok((name.clone(), part(step(name.clone()), child)?)));
        members.collect::<Result<_, Error>>().map(Json::Object)
    };
    match value.data() {
        Data::Null(_) => Ok(Json::Null),
        Data::Unknown(..) => Err(Error::new("value is not known")),
        Data::Bool(value) => Ok(Json::Bool(*value)),
        Data::Number(number) if number.is_infinite() => Err(Error::new("cannot serialize infinity as JSON")),
        Data::Number(number) => Ok(Json::Number(number.clone())),
        Data::String(text) => Ok(Json::from(&**text)),
        Data::List(_, elements) | Data::Set(_, elements) | Data::Tuple(elements) => {
            elements.iter().enumerate().map(|(index, element)| part(Step::Index(index), element)).collect()
        }
        Data::Map(..) => members(Step::Key),
        Data::Object(_) => members(Step::Attribute),
    }
}

pub(crate) fn decode(json: &Json, ty: &Type, form: Form) -> Result<Value, Error> {
    let part =
        |step: Step, json: &Json, ty: &Type| decode(json, ty, form).map_err(|error| error.within(step));
    let elements = |types: &mut dyn Iterator<Item = &Type>| -> Result<Vec<Value>, Error> {
        json.items()
            .iter()
            .zip(types)
            .enumerate()
            .map(|(i, (item, ty))| part(Step::Index(i), item, ty))
            .collect()
    };
    let entries = |ty: &Type| -> Result<Vec<(&String, Value)>, Error> {
        json.members().iter().map(|(key, item)| Ok((key, part(Step::Key(key.clone()), item, ty)?))).collect()
    };
    let required = || Error::new(format_args!("{ty} required"));
    Ok(match (ty, json) {
        (_, Json::Null) => Value::null(ty.clone()),
        (Type::Dynamic, _) if form == Form::Stored => match json.members().get("value") {
            Some(value) => decode(value, &Type::from_json(&json["type"])?.without_optional(), form)?,
            None => return Err(Error::new("a dynamic value needs the members \"value\" and \"type\"")),
        },
        (Type::Dynamic | Type::Bool, Json::Bool(value)) => Value::from(*value),
        (Type::Dynamic | Type::Number, Json::Number(number)) => Value::from(number.clone()),
        (Type::Dynamic | Type::String, Json::String(text)) => Value::string(text),
        (Type::Dynamic, Json::Array(_)) => Value::tuple(elements(&mut std::iter::repeat(ty))?),
        (Type::Dynamic, Json::Object(_)) => Value::object(entries(ty)?),
        // Terraform reads a primitive that an older schema stored as another one.
        (Type::Bool, Json::String(text)) => Value::from(text.parse::<bool>().map_err(|_| required())?),
        (Type::Number, Json::String(text)) => Value::from(text.parse::<crate::Number>().map_err(Error::new)?),
        (Type::String, Json::Bool(_) | Json::Number(_)) => Value::string(json.to_string()),
        (Type::List(element) | Type::Set(element), Json::Array(_)) => {
            let elements = elements(&mut std::iter::repeat(&**element))?;
            match (Value::element_type(element, &elements), ty) {
                (Ok(element), Type::List(_)) => Value::list(element, elements),
                (Ok(element), _) => Value::set(element, elements),
                // The plain form drops the types that made these elements agree.
                (Err(_), _) if form == Form::Plain => Value::tuple(elements),
                (Err(error), _) => return Err(error),
            }
        }
        (Type::Map(element), Json::Object(_)) => {
            let entries = entries(element)?;
            match Value::element_type(element, entries.iter().map(|(_, value)| value)) {
                Ok(element) => Value::map(element, entries),
                Err(_) if form == Form::Plain => Value::object(entries),
                Err(error) => return Err(error),
            }
        }
        (Type::Tuple(types), Json::Array(items)) if types.len() == items.len() => {
            Value::tuple(elements(&mut types.iter())?)
        }
        (Type::Object(object), Json::Object(members)) => {
            if let Some(extra) = members.keys().find(|name| !object.attributes.contains_key(*name)) {
                return Err(Error::new(format_args!("unsupported attribute {extra:?}")));
            }
            let attribute = |name: &String, ty| part(Step::Attribute(name.clone()), &json[name.as_str()], ty);
            let attributes = object.attributes.iter().map(|(name, ty)| Ok((name, attribute(name, ty)?)));
            Value::object(attributes.collect::<Result<Vec<_>, Error>>()?)
        }
        _ => return Err(required()),
    })
}
