//! The order of a set's members. It shows in `tolist`, `for` and the state, so it has to be Terraform's.

use std::cmp::Ordering;

use crate::{Data, Value, go_quote};

/// Sorts the members and drops repeats. Members that hold unknowns are never repeats.
pub(crate) fn arrange(members: Vec<Value>) -> Vec<Value> {
    let mut keyed: Vec<_> = members.into_iter().map(|member| (compound_key(&member), member)).collect();
    keyed.sort_by(order);
    let mut distinct = Vec::with_capacity(keyed.len());
    for (_, member) in keyed {
        let is_repeat = member.is_wholly_known() && distinct.last() == Some(&member);
        if !is_repeat {
            distinct.push(member);
        }
    }
    distinct
}

fn order((a_key, a): &(String, Value), (b_key, b): &(String, Value)) -> Ordering {
    let rank = |value: &Value| match value.data() {
        Data::Bool(_) => 0,
        Data::Number(_) => 1,
        Data::String(_) => 2,
        Data::Unknown(..) => 4,
        Data::Null(_) => 5,
        _ => 3,
    };
    match (a.data(), b.data()) {
        (Data::Bool(a), Data::Bool(b)) => a.cmp(b),
        (Data::Number(a), Data::Number(b)) => a.compare(b),
        (Data::String(a), Data::String(b)) => a.cmp(b),
        // Keys round their numbers, so the full text breaks a tie, which also brings repeats together.
        _ => rank(a)
            .cmp(&rank(b))
            .then_with(|| a_key.cmp(b_key))
            .then_with(|| a.to_string().cmp(&b.to_string())),
    }
}

/// Collections and structures sort by a textual sketch of their contents.
fn compound_key(value: &Value) -> String {
    let mut key = String::new();
    if value.length().is_some() {
        sketch(value, &mut key);
    }
    key
}

fn sketch(value: &Value, key: &mut String) {
    let mut enclose = |open, close| {
        key.push(open);
        for child in value.children() {
            sketch(child, key);
            key.push(';');
        }
        key.push(close);
    };
    match value.data() {
        Data::List(..) | Data::Set(..) => enclose('[', ']'),
        Data::Tuple(_) | Data::Object(_) => enclose('<', '>'),
        Data::Map(_, entries) => {
            key.push('{');
            for (name, child) in entries.iter() {
                key.push_str(&go_quote(name));
                key.push(':');
                sketch(child, key);
                key.push(';');
            }
            key.push('}');
        }
        Data::Unknown(..) => key.push('?'),
        Data::Null(_) => key.push('~'),
        Data::Bool(value) => key.push(if *value { 'T' } else { 'F' }),
        Data::Number(number) => key.push_str(&number.to_general(10)),
        Data::String(text) => key.push_str(&go_quote(text)),
    }
}
