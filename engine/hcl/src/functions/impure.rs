//! Functions whose result depends on when they are called.

use tfacc_value::{Type, Value};

use crate::call::{Call, CallError, Function, Implementation, Outcome, Parameter, Signature, whole_number};
use crate::support::limits::MAX_BCRYPT_COST;

pub(super) fn functions() -> Vec<Function> {
    let text = || Signature::new([], None, Type::String);
    let hashing = Signature::new([Parameter::text("str")], Some(Parameter::number("cost")), Type::String);
    vec![
        Function::with("uuid", text(), Implementation::Impure(|_| Ok(random_uuid().into()))),
        Function::with("timestamp", text(), Implementation::Impure(|_| Ok(timestamp().into()))),
        Function::with("bcrypt", hashing, Implementation::Impure(bcrypt)),
        Function::new("plantimestamp", [], Type::String, plantimestamp),
    ]
}

/// 128 random bits in the form of a UUID. Like Terraform's, it has no version bits.
pub fn random_uuid() -> String {
    uuid_text(fastrand::u128(..))
}

pub(super) fn uuid_text(bits: u128) -> String {
    let hex = format!("{bits:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// The time in UTC, to the second, in RFC 3339.
pub fn timestamp() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn plantimestamp(call: &mut Call) -> Outcome {
    Ok(call.environment.plan_timestamp.as_deref().map_or(Value::unknown(Type::String), Value::from))
}

fn bcrypt(call: &mut Call) -> Outcome {
    let cost = match call.arguments {
        [_] => None,
        [_, cost] => Some(whole_number(cost)?),
        _ => return Err(CallError::new("bcrypt() takes no more than two arguments")),
    };
    // A cost below the algorithm's least means the default.
    let cost = u32::try_from(cost.filter(|cost| *cost >= 4).unwrap_or(10)).unwrap_or(u32::MAX);
    if cost > MAX_BCRYPT_COST {
        return Err(CallError::new(format_args!("the cost is above the limit of {MAX_BCRYPT_COST}")));
    }
    if call.text(0).len() > 72 {
        return Err(CallError::new(
            "error occured generating password bcrypt: password length exceeds 72 bytes",
        ));
    }
    call.evaluator.count_work(16 << cost);
    let hash = bcrypt::hash_with_result(call.text(0), cost).map_err(CallError::new)?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}
