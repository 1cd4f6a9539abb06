//! Compares an imported object with the one that the state holds.

use tfacc_value::{Data, Path, Step, Type, Value};

use crate::view::diff::{Difference, Show, differences};

/// The attributes in which an object that was read anew differs from the stored one, which is on the left.
pub(crate) fn compare(stored: &Value, read: &Value, ignored: &[Path]) -> Vec<Difference> {
    let timeouts = Path::attribute("timeouts");
    let ignored: Vec<_> = ignored.iter().chain([&timeouts]).map(Path::steps).collect();
    differences(&comparable(stored, &ignored), &comparable(read, &ignored))
}

/// `label` says where the right side came from.
pub(crate) fn describe(difference: &Difference, label: &str, show: Show) -> String {
    let stored = show.value(&difference.left);
    let read = show.value(&difference.right);
    format!("{}\n    in the state: {stored}\n    {label:>12}: {read}", difference.path)
}

/// Whether one side is null and the other is `false`, `0` or `""`. Code on the legacy SDK reads both as the same.
pub(crate) fn is_null_against_zero(difference: &Difference) -> bool {
    let zeros = [Value::from(false), Value::from(0), Value::from("")];
    [&difference.left, &difference.right]
        .iter()
        .all(|side| side.is_null() || zeros.contains(&side.unmarked_deep()))
        && difference.left.is_null() != difference.right.is_null()
}

/// `value` without what is ignored, with null for an empty collection, and with sets in one order.
fn comparable(value: &Value, ignored: &[&[Step]]) -> Value {
    let null = Value::null(Type::Dynamic);
    if ignored.iter().any(|path| path.is_empty()) || value.is_null() || (value.length() == Some(0)) {
        return null;
    }
    let part = |step: Option<Step>, child: &Value| {
        let onward = ignored.iter().filter_map(|path| match (&path[0], &step) {
            (Step::Attribute(name) | Step::Key(name), Some(Step::Key(key))) => {
                (name == key).then(|| &path[1..])
            }
            (Step::Index(wanted), Some(Step::Index(index))) => (wanted == index).then(|| &path[1..]),
            // A name passes through a list or set, to each of its elements.
            (Step::Attribute(_), _) => Some(path),
            _ => None,
        });
        comparable(child, &onward.collect::<Vec<_>>())
    };
    let comparable = match value.data() {
        Data::Object(entries) | Data::Map(_, entries) => {
            let entries =
                entries.iter().map(|(name, child)| (name, part(Some(Step::Key(name.clone())), child)));
            let entries: Vec<_> = entries.filter(|(_, child)| !child.is_null()).collect();
            if entries.is_empty() { null } else { Value::object(entries) }
        }
        Data::List(_, elements) | Data::Tuple(elements) => Value::tuple(
            elements.iter().enumerate().map(|(index, child)| part(Some(Step::Index(index)), child)),
        ),
        Data::Set(_, members) => {
            let mut members: Vec<_> = members.iter().map(|member| part(None, member)).collect();
            members.sort_by_cached_key(|member| member.unmarked_deep().to_string());
            Value::tuple(members)
        }
        _ => value.clone(),
    };
    comparable.with_marks(value.marks())
}
