//! `yamlencode` and `yamldecode`. Terraform's YAML comes from libyaml, so a port of that reads alike.

mod decode;
mod encode;
mod events;
mod scalar;

use tfacc_value::Type;

use crate::call::{Function, Parameter};

pub(super) fn functions() -> Vec<Function> {
    let value = Parameter::dynamic("value").allow_null().allow_untyped();
    vec![
        Function::new("yamlencode", [value], Type::String, encode::encode).nullable(),
        Function::new("yamldecode", [Parameter::text("src")], Type::Dynamic, decode::decode).nullable(),
    ]
}
