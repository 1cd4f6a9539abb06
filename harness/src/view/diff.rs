//! Differences between values, attribute by attribute.

use std::collections::BTreeSet;
use std::fmt::Write;

use tfacc_value::{Data, Marks, Path, Step, Type, Value};

use super::action::Action;
use super::plan::{Change, Plan};

/// Whether sensitive values are shown.
#[derive(Clone, Copy)]
pub(crate) struct Show {
    pub sensitive: bool,
}

impl Show {
    pub fn value(self, value: &Value) -> String {
        if self.sensitive { value.unmarked_deep().to_string() } else { value.to_string() }
    }

    pub fn hides(self, value: &Value) -> bool {
        !self.sensitive && value.marks_deep().has(Marks::SENSITIVE)
    }
}

/// A place where two values differ. If it is sensitive on either side, both sides are marked.
pub(crate) struct Difference {
    pub path: Path,
    pub left: Value,
    pub right: Value,
}

pub(crate) fn differences(left: &Value, right: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    collect(&Path::default(), left, right, &mut found);
    found
}

fn collect(path: &Path, left: &Value, right: &Value, found: &mut Vec<Difference>) {
    if (left.is_null() && right.is_null()) || left.unmarked_deep() == right.unmarked_deep() {
        return;
    }
    let marks = left.marks() | right.marks();
    let both = [left, right];
    let steps: BTreeSet<Step> = match both.map(steps_of) {
        _ if !marks.is_empty() => BTreeSet::new(),
        [Some(left), Some(right)] => left.into_iter().chain(right).collect(),
        [Some(steps), None] if right.is_null() => steps.into_iter().collect(),
        [None, Some(steps)] if left.is_null() => steps.into_iter().collect(),
        _ => BTreeSet::new(),
    };
    let before = found.len();
    let absent = Value::null(Type::Dynamic);
    for step in steps {
        let [left, right] = both.map(|value| value.child(&step).unwrap_or(&absent));
        collect(&path.join(step), left, right, found);
    }
    if found.len() == before {
        let marks = left.marks_deep() | right.marks_deep();
        let [left, right] =
            both.map(|value| if value.is_null() { value.clone() } else { value.clone().with_marks(marks) });
        found.push(Difference { path: path.clone(), left, right });
    }
}

/// The steps into a value whose parts have addresses.
pub(crate) fn steps_of(value: &Value) -> Option<Vec<Step>> {
    match value.data() {
        Data::Object(entries) => Some(entries.keys().cloned().map(Step::Attribute).collect()),
        Data::Map(_, entries) => Some(entries.keys().cloned().map(Step::Key).collect()),
        Data::List(_, elements) | Data::Tuple(elements) => {
            Some((0..elements.len()).map(Step::Index).collect())
        }
        _ => None,
    }
}

/// What a plan would do, a line for each attribute that changes.
pub(crate) fn describe_plan(plan: &Plan, show: Show) -> String {
    let mut parts: Vec<_> = plan.changes().iter().map(|change| describe_change(change, show)).collect();
    parts.extend(plan.invoked().iter().map(|address| format!("{address}: invoke")));
    parts.extend(plan.deferred().iter().map(|it| format!("{}: deferred for {}", it.address, it.reason)));
    parts.join("\n")
}

pub(crate) fn describe_change(change: &Change, show: Show) -> String {
    let mut text = format!("{} {}", change.action, change.address);
    if let Some(besides) = &change.besides {
        let _ = write!(text, " ({besides})");
    }
    if matches!(change.action, Action::Delete | Action::Forget) {
        return text;
    }
    for Difference { path, left, right } in differences(&change.before, &change.after) {
        let name = if path.is_empty() { "value".into() } else { path.to_string() };
        let was = if change.before.is_null() { String::new() } else { format!("{} -> ", show.value(&left)) };
        let forces =
            change.forcing.iter().any(|forcing| path.starts_with(forcing) || forcing.starts_with(&path));
        let why = if forces { "  # forces replacement" } else { "" };
        let _ = write!(text, "\n    {name} = {was}{}{why}", show.value(&right));
    }
    text
}
