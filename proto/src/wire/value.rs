//! Values, paths and diagnostics on the wire.

use tfacc_value::{Diagnostic, Diagnostics, Error, Json, Path, Severity, Step, Type, Value, msgpack};

use super::v6;
use super::v6::attribute_path::step::Selector;

pub(crate) fn write_value(value: &Value, ty: &Type) -> Result<v6::DynamicValue, Error> {
    Ok(v6::DynamicValue { msgpack: msgpack::encode(value, ty)?, json: Vec::new() })
}

/// A value that is left out is null, as it is for Terraform.
pub(crate) fn read_value(wire: Option<v6::DynamicValue>, ty: &Type) -> Result<Value, Error> {
    match wire {
        Some(wire) if !wire.msgpack.is_empty() => msgpack::decode(&wire.msgpack, ty),
        Some(wire) if !wire.json.is_empty() => Value::from_stored_json(&Json::from_slice(&wire.json)?, ty),
        _ => Ok(Value::null(ty.clone())),
    }
}

pub(crate) fn write_path(path: &Path) -> v6::AttributePath {
    let selector = |step: &Step| match step {
        Step::Attribute(name) => Selector::AttributeName(name.clone()),
        Step::Key(key) => Selector::ElementKeyString(key.clone()),
        Step::Index(index) => Selector::ElementKeyInt(i64::try_from(*index).unwrap_or(i64::MAX)),
    };
    let steps = path.steps().iter().map(|step| v6::attribute_path::Step { selector: Some(selector(step)) });
    v6::AttributePath { steps: steps.collect() }
}

pub(crate) fn read_path(path: v6::AttributePath) -> Path {
    let step = |selector| match selector {
        Selector::AttributeName(name) => Step::Attribute(name),
        Selector::ElementKeyString(key) => Step::Key(key),
        // A negative index names no element, and neither does this one.
        Selector::ElementKeyInt(index) => Step::Index(usize::try_from(index).unwrap_or(usize::MAX)),
    };
    path.steps.into_iter().filter_map(|step| step.selector).map(step).collect()
}

pub(crate) fn write_diagnostics(diagnostics: &[Diagnostic]) -> Vec<v6::Diagnostic> {
    let write = |diagnostic: &Diagnostic| v6::Diagnostic {
        severity: match diagnostic.severity {
            Severity::Error => v6::diagnostic::Severity::Error,
            Severity::Warning => v6::diagnostic::Severity::Warning,
        } as i32,
        summary: diagnostic.summary.clone(),
        detail: diagnostic.detail.clone(),
        attribute: (!diagnostic.attribute.is_empty()).then(|| write_path(&diagnostic.attribute)),
    };
    diagnostics.iter().map(write).collect()
}

/// Whatever is not a warning is an error, so that a bad severity cannot hide a failure.
pub(crate) fn read_diagnostics(diagnostics: Vec<v6::Diagnostic>) -> Diagnostics {
    let read = |wire: v6::Diagnostic| {
        let is_warning = wire.severity() == v6::diagnostic::Severity::Warning;
        let new = if is_warning { Diagnostic::warning } else { Diagnostic::error };
        new(wire.summary, wire.detail).with_attribute(wire.attribute.map(read_path).unwrap_or_default())
    };
    diagnostics.into_iter().map(read).collect()
}
