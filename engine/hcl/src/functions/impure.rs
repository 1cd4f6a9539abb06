//! Functions whose result depends on when they are called.

use tfacc_value::{Type, Value};

use super::spec::{Call, Function, Implementation, Outcome, Signature};

pub(super) fn functions() -> Vec<Function> {
    let text = || Signature::new([], None, Type::String);
    vec![
        Function::with("uuid", text(), Implementation::Impure(|_| Ok(random_uuid().into()))),
        Function::with("timestamp", text(), Implementation::Impure(|_| Ok(timestamp().into()))),
        Function::new("plantimestamp", [], Type::String, plantimestamp),
    ]
}

/// 128 random bits in the form of a UUID. Like Terraform's, it has no version bits.
pub fn random_uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// The time in UTC, to the second, in RFC 3339.
pub fn timestamp() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn plantimestamp(call: &mut Call) -> Outcome {
    Ok(call.environment.plan_timestamp.as_deref().map_or(Value::unknown(Type::String), Value::from))
}
