//! Whether a later value keeps the promises of a plan.

use tfacc_value::{Block, Data, Error, Marks, Nesting, Step, Value};

use super::{Faults, Members, member, parts};
use crate::support::same;

/// Where `actual`, a result or a second plan, differs from what was known in `planned`.
pub fn apply_faults(schema: &Block, planned: &Value, actual: &Value) -> Vec<Error> {
    let mut faults = Faults::default();
    faults.kept_object(Members::of(schema), planned, actual);
    faults.found
}

fn faultless(check: impl FnOnce(&mut Faults)) -> bool {
    let mut faults = Faults::default();
    check(&mut faults);
    faults.found.is_empty()
}

impl Faults {
    fn kept_object(&mut self, members: Members, planned: &Value, actual: &Value) {
        let subject = if self.path.is_empty() { "Root object " } else { "" };
        match (planned.is_null(), actual.is_null()) {
            (true, true) => return,
            (true, false) => return self.add(format_args!("{subject}was absent, but now present")),
            (false, true) => return self.add(format_args!("{subject}was present, but now absent")),
            (false, false) => {}
        }
        let marks = planned.marks() | actual.marks();
        for (name, attribute) in members.attributes {
            let (planned, actual) = (member(planned, name), member(actual, name));
            let secret = attribute.sensitive
                || (marks | planned.marks_deep() | actual.marks_deep()).has(Marks::SENSITIVE)
                || members.inside(name).is_some_and(|(_, inner)| inner.any(|attribute| attribute.sensitive));
            self.within(Step::Attribute(name.clone()), |faults| match secret {
                true if faultless(|faults| faults.kept_value(&planned, &actual)) => {}
                true => faults.add("inconsistent values for sensitive attribute"),
                false => faults.kept_value(&planned, &actual),
            });
        }
        for (name, nested) in members.blocks {
            let (planned, actual) = (member(planned, name).with_marks(marks), member(actual, name));
            self.within(Step::Attribute(name.clone()), |faults| {
                faults.kept_blocks(nested.nesting, Members::of(&nested.block), &planned, &actual)
            });
        }
    }

    fn kept_blocks(&mut self, nesting: Nesting, members: Members, planned: &Value, actual: &Value) {
        let (was, now) = (planned.length().unwrap_or(0), actual.length().unwrap_or(0));
        match nesting {
            _ if !planned.is_known() => {}
            Nesting::Single | Nesting::Group => self.kept_object(members, planned, actual),
            _ if !actual.is_known() || planned.is_null() || actual.is_null() => {}
            Nesting::Set => {
                let secret = members.any(|attribute| attribute.sensitive);
                self.kept_set(planned, actual, secret, &|a, b| {
                    faultless(|faults| faults.kept_object(members, a, b))
                });
            }
            _ if was != now => self.add(format_args!("block count changed from {was} to {now}")),
            Nesting::List | Nesting::Map => {
                for (step, block) in parts(planned) {
                    let (block, found) =
                        (block.clone().with_marks(planned.marks() | actual.marks()), actual.child(&step));
                    self.within(step, |faults| match found {
                        Some(found) => faults.kept_object(members, &block, found),
                        None => faults.add("block has vanished"),
                    });
                }
            }
        }
    }

    fn kept_value(&mut self, planned: &Value, actual: &Value) {
        match planned.data() {
            _ if planned == actual || (planned.is_null() && actual.is_null()) => {}
            _ if !actual.ty().conforms_to(&planned.ty()) => {
                self.add(format_args!("wrong final value type: {} required", planned.ty()));
            }
            Data::Unknown(_, known) if actual.is_known() && !known.admit(actual) => {
                self.add(format_args!("final value {actual} does not conform to planning placeholder"));
            }
            Data::Unknown(..) => {}
            Data::Null(_) => self.add(format_args!("was null, but now {actual}")),
            _ if actual.is_null() => self.add(format_args!("was {planned}, but now null")),
            _ if !actual.is_known() => self.add("was known, but now unknown"),
            Data::Set(..) => {
                self.kept_set(planned, actual, false, &|a, b| faultless(|faults| faults.kept_value(a, b)))
            }
            _ if planned.length().is_some() => self.kept_parts(planned, actual),
            _ if same(planned, actual) => {}
            _ => self.add(format_args!("was {planned}, but now {actual}")),
        }
    }

    fn kept_parts(&mut self, planned: &Value, actual: &Value) {
        for (step, part) in parts(planned) {
            let found = actual.child(&step);
            let step = match (step, planned.data()) {
                (Step::Key(name), Data::Object(_)) => Step::Attribute(name),
                (step, _) => step,
            };
            match found {
                Some(found) => self.within(step, |faults| faults.kept_value(part, found)),
                None => self.add(format_args!("element {step} has vanished")),
            }
        }
        for (step, _) in parts(actual).filter(|(step, _)| planned.child(step).is_none()) {
            self.add(format_args!("new element {step} has appeared"));
        }
    }

    fn kept_set(
        &mut self,
        planned: &Value,
        actual: &Value,
        secret: bool,
        matches: &dyn Fn(&Value, &Value) -> bool,
    ) {
        if planned == actual {
            return;
        }
        let secret = secret || (planned.marks() | actual.marks()).has(Marks::SENSITIVE);
        let shown =
            |member: &Value| member.clone().with_marks(if secret { Marks::SENSITIVE } else { Marks::NONE });
        let before = self.found.len();
        for lost in planned.children().filter(|a| !actual.children().any(|b| matches(a, b))) {
            self.add(format_args!(
                "planned set element {} does not correlate with any element in actual",
                shown(lost)
            ));
        }
        if self.found.len() == before {
            for new in actual.children().filter(|b| !planned.children().any(|a| matches(a, b))) {
                self.add(format_args!(
                    "actual set element {} does not correlate with any element in plan",
                    shown(new)
                ));
            }
        }
        if let Some((was, now)) = planned.length().zip(actual.length()).filter(|(was, now)| was < now) {
            self.add(format_args!("length changed from {was} to {now}"));
        }
    }
}
