//! Finds out by experiment what a provider's read can see.
//!
//! A read that returns a deleted object proves nothing by itself: a `random_id` lives only in the state, and its
//! read returns whatever it is given.

use std::collections::BTreeSet;

use tfacc_value::{Number, Step, Value};

use crate::support::text::neighbour;
use crate::support::wait::{Deadline, pauses};
use crate::testbed::reading::{Answer, Reader};

/// Each attribute costs a read.
const MOST_ATTRIBUTES: usize = 12;

pub(super) enum Presence {
    Gone,
    /// The read finds it, and does not find an object that was never made.
    Exists,
    /// The text says why.
    NoTelling(String),
}

/// Whether a deleted object is gone. An API may take until `deadline` to admit it.
pub(super) async fn after_delete(reader: &Reader<'_>, deadline: Deadline) -> Presence {
    for (round, pause) in pauses().enumerate() {
        match reader.read(reader.state().clone()).await {
            Answer::Gone => return Presence::Gone,
            Answer::Error(summary) => return Presence::NoTelling(format!("its read fails: {summary}")),
            Answer::Found(_) => {}
        }
        if round == 0 && !can_report_absence(reader).await {
            return Presence::NoTelling("its read also finds an object that was never made".into());
        }
        if deadline.passed() {
            break;
        }
        tokio::time::sleep(pause).await;
    }
    Presence::Exists
}

/// The attributes whose value the read puts right, when the state has a wrong one.
pub(super) async fn corrected_attributes(reader: &Reader<'_>) -> BTreeSet<String> {
    let mut attributes: Vec<_> = reader.block.attributes.iter().collect();
    attributes.sort_by_key(|(_, attribute)| attribute.computed);
    let wrong_values =
        attributes.into_iter().filter_map(|(name, _)| Some((name, nearby(reader.state().get(name)?)?)));
    let mut corrected = BTreeSet::new();
    for (name, wrong) in wrong_values.take(MOST_ATTRIBUTES) {
        let state = replacing(reader.state(), &[name], |_| Some(wrong.clone()));
        if let Answer::Found(found) = reader.read(state).await
            && found.get(name) != Some(&wrong)
        {
            corrected.insert(name.clone());
        }
    }
    corrected
}

/// Whether the read reports as gone an object whose ID or name is made up.
async fn can_report_absence(reader: &Reader<'_>) -> bool {
    let mut keys = vec!["id"];
    for (name, attribute) in &reader.block.attributes {
        if name != "id" && (attribute.required || name == "name" || name.ends_with("id")) {
            keys.push(name);
        }
    }
    keys.truncate(MOST_ATTRIBUTES);
    // Where IDs count up, the next one may well exist.
    for alter in [nearby, far_off] {
        for names in keys.chunks(1).chain([&keys[..]]) {
            let state = replacing(reader.state(), names, alter);
            if state != *reader.state() && matches!(reader.read(state).await, Answer::Gone) {
                return true;
            }
        }
    }
    false
}

fn replacing(object: &Value, names: &[&str], replace: impl Fn(&Value) -> Option<Value>) -> Value {
    object.map_children(|step, member| match step {
        Some(Step::Attribute(name)) if names.contains(&name.as_str()) => {
            replace(member).unwrap_or_else(|| member.clone())
        }
        _ => member.clone(),
    })
}

/// Another value of the same form.
fn nearby(value: &Value) -> Option<Value> {
    if let Some(text) = value.as_str() {
        return neighbour(text).map(Value::string);
    }
    if let Some(truth) = value.as_bool() {
        return Some(Value::from(!truth));
    }
    value.as_number()?.checked_add(&Number::from(1)).ok().map(Value::from)
}

fn far_off(value: &Value) -> Option<Value> {
    match value.as_str() {
        Some(text) => Some(Value::string(format!("{text}9753"))),
        None => value.as_number()?.checked_add(&Number::from(975_319)).ok().map(Value::from),
    }
}
