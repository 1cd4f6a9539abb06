//! The reply to GetProviderSchema, read one type at a time.
//!
//! As a whole, that of aws would take hundreds of megabytes in its wire form, only to be converted and dropped.

use std::collections::BTreeMap;

use prost::encoding::{DecodeContext, decode_key, skip_field};
use tfacc_value::{Error, Schema};

use super::schema::{Types, read_schema_with, read_schemas, try_each};
use super::{older, unpack, v6};
use crate::{Protocol, Schemas};

// These fields have the same numbers in both versions.
const RESOURCES: u32 = 2;
const DATA_SOURCES: u32 = 3;

pub(crate) fn read(mut reply: &[u8], protocol: Protocol) -> Result<Schemas, Error> {
    let mut types = Types::default();
    let mut resources = BTreeMap::<String, Schema>::new();
    let mut data_sources = BTreeMap::<String, Schema>::new();
    let mut other_fields = Vec::new();
    while !reply.is_empty() {
        let (number, field) = take_field(&mut reply)?;
        if matches!(number, RESOURCES | DATA_SOURCES) {
            // One field by itself is a whole message too.
            let part = decode(field, protocol)?;
            let mut convert = |schema| read_schema_with(schema, &mut types);
            resources.extend(try_each(part.resource_schemas, &mut convert)?);
            data_sources.extend(try_each(part.data_source_schemas, &mut convert)?);
        } else {
            other_fields.extend_from_slice(field);
        }
    }
    Ok(Schemas { resources, data_sources, ..read_schemas(decode(&other_fields, protocol)?)? })
}

/// Takes the first field off `message`. Returns its number, and its bytes with their key.
fn take_field<'a>(message: &mut &'a [u8]) -> Result<(u32, &'a [u8]), Error> {
    let whole = *message;
    let (number, wire_type) = decode_key(message).map_err(Error::new)?;
    skip_field(wire_type, number, message, DecodeContext::default()).map_err(Error::new)?;
    Ok((number, &whole[..whole.len() - message.len()]))
}

fn decode(message: &[u8], protocol: Protocol) -> Result<v6::get_provider_schema::Response, Error> {
    match protocol {
        Protocol::V5 => unpack(message).map_err(Error::new).and_then(older::from_5::schemas),
        Protocol::V6 => unpack(message).map_err(Error::new),
    }
}

#[cfg(test)]
mod tests {
    use tfacc_value::{Attribute, Block, Type};

    use super::*;
    use crate::wire::pack;
    use crate::wire::schema::write_schemas;

    fn schemas() -> Schemas {
        let schema = |name: &str| {
            let mut attribute = Attribute::new(Type::list(Type::String));
            attribute.optional = true;
            Schema::new(1, Block::new([(name.to_owned(), attribute)]))
        };
        Schemas {
            provider: schema("region"),
            resources: [("a".into(), schema("x")), ("b".into(), schema("y"))].into(),
            data_sources: [("a".into(), schema("z"))].into(),
            actions: [("c".into(), schema("w"))].into(),
            ..Schemas::default()
        }
    }

    #[test]
    fn a_reply_in_parts_reads_as_it_does_whole_wherever_it_is_cut_or_damaged() {
        let reply = pack(&write_schemas(&schemas()));
        assert_eq!(read(&reply, Protocol::V6).unwrap(), schemas());
        for position in 0..reply.len() {
            let mut damaged = reply.to_vec();
            damaged[position] ^= 0x81;
            for bytes in [&reply[..position], &damaged] {
                let whole = decode(bytes, Protocol::V6).and_then(read_schemas);
                assert_eq!(read(bytes, Protocol::V6).ok(), whole.ok(), "at {position}");
            }
        }
    }
}
