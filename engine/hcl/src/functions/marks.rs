//! Functions that read or change marks.

use tfacc_value::{Marks, Type, Value};

use crate::call::{Call, Function, Outcome, Parameter};

pub(super) fn functions() -> Vec<Function> {
    let marking =
        |name, run| Function::new(name, [Parameter::anything("value")], Type::Dynamic, run).nullable();
    vec![
        marking("sensitive", |call| Ok(call.arguments[0].clone().with_marks(Marks::SENSITIVE))),
        marking("nonsensitive", |call| Ok(call.arguments[0].clone().without_marks(Marks::SENSITIVE))),
        marking("issensitive", is_sensitive),
        marking("ephemeralasnull", |call| Ok(ephemeral_as_null(&call.arguments[0]))),
    ]
}

fn is_sensitive(call: &mut Call) -> Outcome {
    let value = &call.arguments[0];
    let sensitive = value.marks().has(Marks::SENSITIVE);
    // An unknown may turn out to be sensitive.
    Ok(if sensitive || value.is_known() { sensitive.into() } else { Value::unknown(Type::Bool) })
}

fn ephemeral_as_null(value: &Value) -> Value {
    if !value.marks().has(Marks::EPHEMERAL) {
        return value.map_children(|_, child| ephemeral_as_null(child));
    }
    let replacement = if value.is_known() { Value::null(value.ty()) } else { Value::unknown(value.ty()) };
    replacement.with_marks(value.marks().without(Marks::EPHEMERAL))
}
