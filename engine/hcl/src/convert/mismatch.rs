//! Why the two results of a conditional share no type.

use tfacc_value::{ObjectType, Type};

use super::types::kind_name;

/// The first difference between the type of the true result and that of the false one.
pub(crate) fn describe(yes: &Type, no: &Type) -> String {
    if let Some(inner) = difference_within(yes, no) {
        return inner;
    }
    if yes.to_string() == no.to_string() {
        return "At least one deeply-nested attribute or element is not compatible across both the 'true' \
                and the 'false' value"
            .into();
    }
    format!("The 'true' value is {yes}, but the 'false' value is {no}")
}

fn difference_within(yes: &Type, no: &Type) -> Option<String> {
    match (yes, no) {
        (Type::Object(yes), Type::Object(no)) => of_objects(yes, no),
        (Type::Tuple(yes), Type::Tuple(no)) => of_tuples(yes, no),
        (Type::List(a), Type::List(b)) | (Type::Set(a), Type::Set(b)) | (Type::Map(a), Type::Map(b)) => {
            let are_alike =
                matches!((&**a, &**b), (Type::Object(_), Type::Object(_)) | (Type::Tuple(_), Type::Tuple(_)));
            are_alike.then(|| format!("Mismatched {} element types: {}", kind_name(yes), describe(a, b)))
        }
        _ => None,
    }
}

fn of_objects(yes: &ObjectType, no: &ObjectType) -> Option<String> {
    let absent = |name: &str, has: bool| {
        let lacks = !has;
        format!(
            "The '{has}' value includes object attribute {name:?}, which is absent in the '{lacks}' value"
        )
    };
    for (name, own) in &yes.attributes {
        let Some(other) = no.attributes.get(name) else { return Some(absent(name, true)) };
        if own != other {
            return Some(format!("Type mismatch for object attribute {name:?}: {}", describe(own, other)));
        }
    }
    let extra = no.attributes.keys().find(|name| !yes.attributes.contains_key(*name))?;
    Some(absent(extra, false))
}

fn of_tuples(yes: &[Type], no: &[Type]) -> Option<String> {
    if yes.len() != no.len() {
        return Some(format!(
            "The 'true' tuple has length {}, but the 'false' tuple has length {}",
            yes.len(),
            no.len()
        ));
    }
    let index = yes.iter().zip(no).position(|(own, other)| own != other)?;
    Some(format!("Type mismatch for tuple element {index}: {}", describe(&yes[index], &no[index])))
}
