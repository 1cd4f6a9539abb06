//! Functions that encode and decode text.

use base64::prelude::{BASE64_STANDARD, Engine};
use tfacc_value::Value;

use super::charset::{decode_text, encode_text};
use super::gzip;
use crate::call::{Call, CallError, Function, Outcome, check_size};
use crate::support::base64::from_base64;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::textual("base64encode", &["str"], |call| Ok(BASE64_STANDARD.encode(call.text(0)).into())),
        Function::textual("base64decode", &["str"], |call| {
            let bytes = from_base64(call.text(0)).ok_or_else(|| {
                CallError::new(format_args!("failed to decode base64 data {:?}", call.text(0)))
                    .or_if_sensitive("failed to decode base64 data (sensitive value)")
            })?;
            String::from_utf8(bytes)
                .map(Value::from)
                .map_err(|_| CallError::new("the result of decoding the provided string is not valid UTF-8"))
        }),
        Function::textual("base64gzip", &["str"], |call| {
            call.evaluator.count_work(call.text(0).len() / 32);
            Ok(BASE64_STANDARD.encode(gzip::compress(call.text(0).as_bytes())).into())
        }),
        Function::textual("urlencode", &["str"], url_encode),
        Function::textual("textencodebase64", &["string", "encoding"], encode_text),
        Function::textual("textdecodebase64", &["source", "encoding"], decode_text),
    ]
}

fn url_encode(call: &mut Call) -> Outcome {
    let mut encoded = String::new();
    for byte in call.text(0).bytes() {
        match byte {
            b' ' => encoded.push('+'),
            _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => encoded.push(byte.into()),
            _ => encoded += &format!("%{byte:02X}"),
        }
        check_size(0, encoded.len())?;
    }
    Ok(encoded.into())
}
