//! `csvdecode`. It is strict about quotes as Terraform is, which the csv crate is not.

use std::collections::HashSet;

use tfacc_value::{Type, Value};

use crate::call::{Call, CallError, Function, Outcome, Parameter, check_size};

pub(super) fn functions() -> Vec<Function> {
    vec![Function::new("csvdecode", [Parameter::text("str")], Type::Dynamic, decode)]
}

fn decode(call: &mut Call) -> Outcome {
    let text = call.text(0).replace("\r\n", "\n");
    let text = text.strip_suffix('\r').unwrap_or(&text);
    let mut rest = text;
    let located = |rest: &str, cause| {
        let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
        CallError::new(format_args!("CSV parse error on line {line}: {cause}"))
    };
    let names = record(&mut rest)
        .map_err(|cause| located(rest, cause))?
        .ok_or_else(|| CallError::new("missing header line"))?;
    let row_type = Type::object(names.iter().map(|name| (name, Type::String)));
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        return Err(CallError::quoting(format_args!("duplicate column name {name:?}")));
    }
    let name_bytes: usize = names.iter().map(String::len).sum();
    let mut rows = Vec::new();
    while let Some(fields) = record(&mut rest).map_err(|cause| located(rest, cause))? {
        if fields.len() != names.len() {
            return Err(located(rest, "wrong number of fields"));
        }
        check_size(rows.len() * (names.len() + 1), rows.len() * name_bytes)?;
        rows.push(Value::object(names.iter().zip(fields.into_iter().map(Value::from))));
    }
    Ok(Value::list(row_type, rows))
}

/// Takes the fields of the next line that is not empty, and leaves its line end.
fn record(rest: &mut &str) -> Result<Option<Vec<String>>, &'static str> {
    *rest = rest.trim_start_matches('\n');
    if rest.is_empty() {
        return Ok(None);
    }
    let mut fields = vec![field(rest)?];
    while let Some(after) = rest.strip_prefix(',') {
        *rest = after;
        check_size(fields.len(), 0).map_err(|_| "too many fields")?;
        fields.push(field(rest)?);
    }
    Ok(Some(fields))
}

fn field(rest: &mut &str) -> Result<String, &'static str> {
    const MISQUOTED: &str = "extraneous or missing \" in quoted-field";
    if !rest.starts_with('"') {
        let (bare, after) = rest.split_at(rest.find([',', '\n']).unwrap_or(rest.len()));
        *rest = after;
        return if bare.contains('"') { Err("bare \" in non-quoted-field") } else { Ok(bare.into()) };
    }
    // A doubled quote reads as the end of one quoted piece and the start of the next.
    let mut pieces = Vec::new();
    while let Some(inside) = rest.strip_prefix('"') {
        let (piece, after) = inside.split_once('"').ok_or(MISQUOTED)?;
        *rest = after;
        pieces.push(piece);
    }
    if rest.is_empty() || rest.starts_with([',', '\n']) { Ok(pieces.join("\"")) } else { Err(MISQUOTED) }
}
