//! Reasoning about values that are not known yet.

use std::cmp::Ordering;

use tfacc_value::{Bound, Data, Number, Refinements, Type, Value};

use crate::support::graphemes::graphemes;

/// An unknown of unknown type, which is also what a failed expression gives.
pub(crate) fn untyped_unknown() -> Value {
    Value::unknown(Type::Dynamic)
}

/// An unknown that will not be null.
pub(crate) fn unknown_not_null(ty: Type) -> Value {
    Value::refined(ty, Refinements::not_null())
}

/// Whether even the type is undecided. Unlike `ty()`, this takes constant time.
pub(crate) fn is_untyped(value: &Value) -> bool {
    matches!(value.data(), Data::Null(Type::Dynamic) | Data::Unknown(Type::Dynamic, _))
}

pub(crate) fn never_null(value: &Value) -> bool {
    value.refinements().map_or(!value.is_null(), |known| known.not_null)
}

/// An unknown with these refinements, or the one value that they leave.
pub(crate) fn refined(ty: Type, known: Refinements) -> Value {
    if !known.not_null {
        return Value::refined(ty, known);
    }
    let length = known.max_length.filter(|max| *max == known.min_length);
    match (&ty, length, &known.lower) {
        (Type::Number, _, Some(lower)) if lower.inclusive && known.lower == known.upper => {
            lower.number.clone().into()
        }
        (Type::List(element), Some(n), _) => {
            Value::list((**element).clone(), vec![Value::unknown((**element).clone()); n])
        }
        (Type::Set(element), Some(n @ 0..=1), _) => {
            Value::set((**element).clone(), vec![Value::unknown((**element).clone()); n])
        }
        (Type::Map(element), Some(0), _) => Value::map::<String>((**element).clone(), []),
        _ => Value::refined(ty, known),
    }
}

/// The fewest and the most elements that a collection or structure will have.
pub(crate) fn length_range(value: &Value) -> (usize, Option<usize>) {
    match value.data() {
        Data::Unknown(Type::Tuple(elements), _) => (elements.len(), Some(elements.len())),
        Data::Unknown(Type::Object(object), _) => (object.attributes.len(), Some(object.attributes.len())),
        Data::Unknown(_, known) => (known.min_length, known.max_length),
        Data::Set(_, members) if !value.is_wholly_known() => (1, Some(members.len())),
        _ => (value.length().unwrap_or(0), value.length()),
    }
}

/// `known`, with the bounds on the length of `value`.
pub(crate) fn with_length_of(mut known: Refinements, value: &Value) -> Refinements {
    let (min, max) = length_range(value);
    known.min_length = min;
    known.max_length = max;
    known
}

/// The number of elements, if that is settled.
pub(crate) fn known_length(value: &Value) -> Option<usize> {
    let (min, max) = length_range(value);
    max.filter(|max| *max == min)
}

/// A count between these bounds, which is known if they meet.
pub(crate) fn count_between(min: usize, max: Option<usize>) -> Value {
    let bound = |count: usize| Bound { number: Number::from(count), inclusive: true };
    let mut known = Refinements::not_null();
    known.lower = Some(bound(min));
    known.upper = max.map(bound);
    refined(Type::Number, known)
}

/// The lower and upper bound of a number.
fn number_range(value: &Value) -> (Option<Bound>, Option<Bound>) {
    let exact = value.as_number().map(|number| Bound { number: number.clone(), inclusive: true });
    value.refinements().map_or((exact.clone(), exact), |known| (known.lower.clone(), known.upper.clone()))
}

/// A string that starts with `text`. The last character is left out where what follows could combine with it.
pub(crate) fn starting_with(text: &str) -> Value {
    const LONGEST: usize = 128;
    let text = Value::string(&text[..text.floor_char_boundary(LONGEST)]);
    let text = text.as_str().unwrap_or_default();
    let last = graphemes(text).last().unwrap_or_default();
    let stands_alone = last.len() == 1 && "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'".contains(last);
    let mut known = Refinements::not_null();
    known.prefix = text[..text.len() - if stands_alone { 0 } else { last.len() }].to_owned();
    Value::refined(Type::String, known)
}

/// What is known of a value of type `ty` that will be either `a` or `b`.
pub(crate) fn either(a: &Value, b: &Value, ty: Type) -> Value {
    if a.is_null() && b.is_null() {
        return Value::null(ty);
    }
    let mut known = Refinements::default();
    known.not_null = never_null(a) && never_null(b);
    if a.ty() == b.ty() && ty == Type::Number {
        let (a_lower, a_upper) = number_range(a);
        let (b_lower, b_upper) = number_range(b);
        known.lower = outer_bound(a_lower, b_lower, Ordering::Less);
        known.upper = outer_bound(a_upper, b_upper, Ordering::Greater);
    } else if a.ty() == b.ty() && ty.element().is_some() {
        let (a_min, a_max) = length_range(a);
        let (b_min, b_max) = length_range(b);
        known.min_length = a_min.min(b_min);
        known.max_length = a_max.zip(b_max).map(|(a, b)| a.max(b));
    }
    refined(ty, known)
}

/// The bound that lies further to `side`. A missing one lies furthest.
fn outer_bound(a: Option<Bound>, b: Option<Bound>, side: Ordering) -> Option<Bound> {
    let (a, b) = a.zip(b)?;
    Some(match a.number.compare(&b.number) {
        Ordering::Equal => Bound { inclusive: a.inclusive || b.inclusive, ..a },
        order if order == side => a,
        _ => b,
    })
}

/// The language's `==`, whatever the marks: `None` if it depends on something unknown.
pub fn equals(a: &Value, b: &Value) -> Option<bool> {
    match (a.refinements(), b.refinements()) {
        (Some(_), Some(_)) => None,
        (None, Some(_)) => equals(b, a),
        (Some(known), None) => {
            let could_be = known.admit(b) && (b.is_null() || types_may_agree(&a.ty(), &b.ty()));
            if could_be { None } else { Some(false) }
        }
        (None, None) if a.is_null() || b.is_null() => Some(a.is_null() && b.is_null()),
        (None, None) if a.is_wholly_known() && b.is_wholly_known() => {
            Some(a.unmarked_deep() == b.unmarked_deep())
        }
        (None, None) => partly_known_equals(a, b),
    }
}

fn types_may_agree(a: &Type, b: &Type) -> bool {
    a.conforms_to(b) || b.conforms_to(a)
}

fn partly_known_equals(a: &Value, b: &Value) -> Option<bool> {
    let a_type = a.ty();
    let b_type = b.ty();
    if !types_may_agree(&a_type, &b_type) {
        return Some(false);
    }
    if a_type.has_dynamic() || b_type.has_dynamic() || matches!(a_type, Type::Set(_)) {
        return None;
    }
    let same_keys = a.entries().zip(b.entries()).is_none_or(|(a, b)| a.keys().eq(b.keys()));
    if a.length() != b.length() || !same_keys {
        return Some(false);
    }
    // Terraform stops at the first pair that it cannot decide, even if a later one differs.
    a.children()
        .zip(b.children())
        .map(|(a, b)| equals(a, b))
        .find(|equal| *equal != Some(true))
        .unwrap_or(Some(true))
}

/// Whether `a < b`, as far as their ranges tell.
pub(crate) fn less_than(a: &Value, b: &Value) -> Option<bool> {
    if let (Some(a), Some(b)) = (a.as_number(), b.as_number()) {
        return Some(a.compare(b).is_lt());
    }
    let is_below = |upper: Option<Bound>, lower: Option<Bound>| {
        upper.zip(lower).is_some_and(|(upper, lower)| upper.number.compare(&lower.number).is_lt())
    };
    let (a_lower, a_upper) = number_range(a);
    let (b_lower, b_upper) = number_range(b);
    if is_below(a_upper, b_lower) {
        return Some(true);
    }
    is_below(b_upper, a_lower).then_some(false)
}

/// The bool, or an unknown one.
pub(crate) fn maybe_bool(answer: Option<bool>) -> Value {
    answer.map_or_else(|| unknown_not_null(Type::Bool), Value::from)
}
