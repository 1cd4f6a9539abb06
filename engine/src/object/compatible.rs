//! Whether a later value keeps the promises of a plan.

use tfacc_value::{Block, Data, Error, Marks, Nesting, Step, Value};

use super::go_syntax::{bare_key, go_value};
use super::{Faults, Members, member, parts};
use crate::support::known_equal;

/// Where `actual`, a result or a second plan, differs from what was known in `planned`.
pub fn apply_faults(schema: &Block, planned: &Value, actual: &Value) -> Vec<Error> {
    Faults::of(|faults| check_object(faults, Members::of(schema), planned, actual))
}

fn objects_agree(members: Members, planned: &Value, actual: &Value) -> bool {
    Faults::of(|faults| check_object(faults, members, planned, actual)).is_empty()
}

fn values_agree(planned: &Value, actual: &Value) -> bool {
    Faults::of(|faults| check_value(faults, planned, actual)).is_empty()
}

fn check_object(faults: &mut Faults, members: Members, planned: &Value, actual: &Value) {
    let subject = if faults.path.is_empty() { "Root object " } else { "" };
    match (planned.is_null(), actual.is_null()) {
        (true, true) => return,
        (true, false) => return faults.add(format_args!("{subject}was absent, but now present")),
        (false, true) => return faults.add(format_args!("{subject}was present, but now absent")),
        (false, false) => {}
    }
    let marks = planned.marks() | actual.marks();
    for (name, attribute) in members.attributes {
        let planned = member(planned, name);
        let actual = member(actual, name);
        let is_secret = attribute.sensitive
            || (marks | planned.marks_deep() | actual.marks_deep()).has(Marks::SENSITIVE)
            || members.inside(name).is_some_and(|(_, inner)| inner.any(|attribute| attribute.sensitive));
        faults.within(Step::Attribute(name.clone()), |faults| {
            if !is_secret {
                check_value(faults, &planned, &actual);
            } else if !values_agree(&planned, &actual) {
                faults.add("inconsistent values for sensitive attribute");
            }
        });
    }
    for (name, nested) in members.blocks {
        let planned = member(planned, name).with_marks(marks);
        let actual = member(actual, name);
        faults.within(Step::Attribute(name.clone()), |faults| {
            check_blocks(faults, nested.nesting, Members::of(&nested.block), &planned, &actual);
        });
    }
}

fn check_blocks(faults: &mut Faults, nesting: Nesting, members: Members, planned: &Value, actual: &Value) {
    if !planned.is_known() {
        return;
    }
    if matches!(nesting, Nesting::Single | Nesting::Group) {
        return check_object(faults, members, planned, actual);
    }
    let Some(planned_count) = planned.length() else { return };
    let Some(actual_count) = actual.length() else { return };
    if nesting == Nesting::Set {
        let marks = if members.any(|attribute| attribute.sensitive) { Marks::SENSITIVE } else { Marks::NONE };
        return check_set(faults, planned, actual, marks, &|planned, actual| {
            objects_agree(members, planned, actual)
        });
    }
    if planned_count != actual_count {
        return faults.add(format_args!("block count changed from {planned_count} to {actual_count}"));
    }
    for (step, block) in parts(planned) {
        let block = block.clone().with_marks(planned.marks() | actual.marks());
        let found = actual.child(&step);
        faults.within(step, |faults| match found {
            Some(found) => check_object(faults, members, &block, found),
            None => faults.add("block has vanished"),
        });
    }
}

fn check_value(faults: &mut Faults, planned: &Value, actual: &Value) {
    if planned == actual || (planned.is_null() && actual.is_null()) {
        return;
    }
    if !actual.ty().conforms_to(&planned.ty()) {
        return faults.add(format_args!("wrong final value type: {} required", planned.ty()));
    }
    match planned.data() {
        Data::Unknown(_, refinements) => {
            if actual.is_known() && !refinements.admit(actual) {
                faults.add(format_args!(
                    "final value {} does not conform to planning placeholder {}",
                    go_value(actual),
                    go_value(planned)
                ));
            }
        }
        Data::Null(_) => faults.add(format_args!("was null, but now {}", go_value(actual))),
        _ if actual.is_null() => faults.add(format_args!("was {}, but now null", go_value(planned))),
        _ if !actual.is_known() => faults.add("was known, but now unknown"),
        Data::Set(..) => check_set(faults, planned, actual, Marks::NONE, &values_agree),
        _ if planned.length().is_some() => check_parts(faults, planned, actual),
        _ if known_equal(planned, actual) => {}
        _ => faults.add(format_args!("was {}, but now {}", go_value(planned), go_value(actual))),
    }
}

fn check_parts(faults: &mut Faults, planned: &Value, actual: &Value) {
    for (step, part) in parts(planned) {
        let found = actual.child(&step);
        let step = match (step, planned.data()) {
            (Step::Key(name), Data::Object(_)) => Step::Attribute(name),
            (step, _) => step,
        };
        match found {
            Some(found) => faults.within(step, |faults| check_value(faults, part, found)),
            None => faults.add(format_args!("element {} has vanished", bare_key(&step))),
        }
    }
    for (step, _) in parts(actual) {
        if planned.child(&step).is_none() {
            faults.add(format_args!("new element {} has appeared", bare_key(&step)));
        }
    }
}

/// `marks` are those that the schema gives to members, which a message must respect.
fn check_set(
    faults: &mut Faults,
    planned: &Value,
    actual: &Value,
    marks: Marks,
    agree: &dyn Fn(&Value, &Value) -> bool,
) {
    if planned == actual {
        return;
    }
    let is_secret = (marks | planned.marks() | actual.marks()).has(Marks::SENSITIVE);
    let shown = |member: &Value| {
        go_value(&member.clone().with_marks(if is_secret { Marks::SENSITIVE } else { Marks::NONE }))
    };
    let lost: Vec<_> =
        planned.children().filter(|old| !actual.children().any(|new| agree(old, new))).map(shown).collect();
    for old in &lost {
        faults.add(format_args!("planned set element {old} does not correlate with any element in actual"));
    }
    if lost.is_empty() {
        for new in actual.children().filter(|new| !planned.children().any(|old| agree(old, new))).map(shown) {
            faults.add(format_args!("actual set element {new} does not correlate with any element in plan"));
        }
    }
    if let (Some(planned_count), Some(actual_count)) = (planned.length(), actual.length())
        && planned_count < actual_count
    {
        faults.add(format_args!("length changed from {planned_count} to {actual_count}"));
    }
}
