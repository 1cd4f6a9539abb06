//! Values to msgpack.

use rmp::encode::{self as write, ByteBuf};

use super::{LOWER, MAX_LENGTH, MAX_REFINEMENT_BYTES, MIN_LENGTH, NULLNESS, PREFIX, REFINED, UPPER};
use crate::{Data, Error, Number, Refinements, Step, Type, Value};

/// Terraform sends no more of a prefix than this.
const MAX_PREFIX_BYTES: usize = 256;

/// An unknown without refinements: an extension of type 0 with one byte.
const BARE_UNKNOWN: [u8; 3] = [0xd4, 0, 0];

/// Encodes `value`, which must be of type `ty`. Marks are left out.
pub fn encode(value: &Value, ty: &Type) -> Result<Vec<u8>, Error> {
    let mut out = ByteBuf::new();
    put(&mut out, value, ty)?;
    Ok(out.into_vec())
}

// Writes to a `ByteBuf` cannot fail, so their results are dropped throughout.
fn put(out: &mut ByteBuf, value: &Value, ty: &Type) -> Result<(), Error> {
    match (value.data(), ty) {
        (Data::Null(Type::Dynamic), Type::Dynamic) => _ = write::write_nil(out),
        (Data::Unknown(Type::Dynamic, refinements), Type::Dynamic) => put_unknown(out, refinements)?,
        (_, Type::Dynamic) => {
            let actual = value.ty();
            let _ = write::write_array_len(out, 2);
            let _ = write::write_bin(out, actual.to_json().to_string().as_bytes());
            put(out, value, &actual)?;
        }
        (Data::Null(_), _) => _ = write::write_nil(out),
        (Data::Unknown(_, refinements), _) => put_unknown(out, refinements)?,
        (Data::Bool(value), Type::Bool) => _ = write::write_bool(out, *value),
        (Data::Number(number), Type::Number) => put_number(out, number),
        (Data::String(text), Type::String) => _ = write::write_str(out, text),
        (Data::List(_, elements), Type::List(element)) | (Data::Set(_, elements), Type::Set(element)) => {
            put_elements(out, elements, std::iter::repeat(&**element))?;
        }
        (Data::Tuple(elements), Type::Tuple(types)) if elements.len() == types.len() => {
            put_elements(out, elements, types.iter())?;
        }
        (Data::Map(_, entries), Type::Map(element)) => {
            let _ = write::write_map_len(out, length(entries.len())?);
            for (key, entry) in entries.iter() {
                let _ = write::write_str(out, key);
                put(out, entry, element).map_err(|error| error.within(Step::Key(key.clone())))?;
            }
        }
        (Data::Object(attributes), Type::Object(object)) => {
            if let Some(extra) = attributes.keys().find(|name| !object.attributes.contains_key(*name)) {
                return Err(Error::new(format_args!("unsupported attribute {extra:?}")));
            }
            let _ = write::write_map_len(out, length(object.attributes.len())?);
            for (name, ty) in &object.attributes {
                let missing = || Error::new(format_args!("attribute {name:?} is required"));
                let _ = write::write_str(out, name);
                put(out, attributes.get(name).ok_or_else(missing)?, ty)
                    .map_err(|error| error.within(Step::Attribute(name.clone())))?;
            }
        }
        _ => return Err(Error::new(format_args!("{ty} required, but have {}", value.ty()))),
    }
    Ok(())
}

fn length(count: usize) -> Result<u32, Error> {
    u32::try_from(count).map_err(|_| Error::new("too many elements for msgpack"))
}

fn put_elements<'a>(
    out: &mut ByteBuf,
    elements: &[Value],
    types: impl Iterator<Item = &'a Type>,
) -> Result<(), Error> {
    let _ = write::write_array_len(out, length(elements.len())?);
    for (index, (element, ty)) in elements.iter().zip(types).enumerate() {
        put(out, element, ty).map_err(|error| error.within(Step::Index(index)))?;
    }
    Ok(())
}

fn put_number(out: &mut ByteBuf, number: &Number) {
    if let Some(integer) = number.to_i64() {
        let _ = write::write_sint(out, integer);
    } else if let Some(float) = number.to_exact_f64().filter(|_| !number.is_integer()) {
        let _ = write::write_f64(out, float);
    } else {
        let _ = write::write_str(out, &number.to_string());
    }
}

fn put_unknown(out: &mut ByteBuf, refinements: &Refinements) -> Result<(), Error> {
    let mut entries = ByteBuf::new();
    let mut count = 0;
    let mut entry = |key: u8, put_value: &dyn Fn(&mut ByteBuf)| {
        count += 1;
        let _ = write::write_pfix(&mut entries, key);
        put_value(&mut entries);
    };
    if refinements.not_null {
        entry(NULLNESS, &|out| _ = write::write_bool(out, false));
    }
    if !refinements.prefix.is_empty() {
        let prefix = &refinements.prefix[..refinements.prefix.floor_char_boundary(MAX_PREFIX_BYTES)];
        entry(PREFIX, &|out| _ = write::write_str(out, prefix));
    }
    for (key, bound) in [(LOWER, &refinements.lower), (UPPER, &refinements.upper)] {
        if let Some(bound) = bound {
            entry(key, &|out| {
                let _ = write::write_array_len(out, 2);
                put_number(out, &bound.number);
                let _ = write::write_bool(out, bound.inclusive);
            });
        }
    }
    let min_length = Some(refinements.min_length).filter(|&length| length > 0);
    for (key, limit) in [(MIN_LENGTH, min_length), (MAX_LENGTH, refinements.max_length)] {
        if let Some(limit) = limit {
            entry(key, &|out| _ = write::write_uint(out, limit as u64));
        }
    }

    // Refinements only ever add knowledge, so leaving out ones that are too long is still true.
    if count == 0 || entries.as_slice().len() >= MAX_REFINEMENT_BYTES {
        out.as_mut_vec().extend(BARE_UNKNOWN);
    } else {
        let _ = write::write_ext_meta(out, length(entries.as_slice().len() + 1)?, REFINED);
        let _ = write::write_map_len(out, count);
        out.as_mut_vec().extend(entries.as_slice());
    }
    Ok(())
}
