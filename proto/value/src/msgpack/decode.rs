//! Values from msgpack.

use std::collections::BTreeMap;

use rmp::{Marker, decode as read};

use super::{LOWER, MAX_LENGTH, MAX_REFINEMENT_BYTES, MIN_LENGTH, NULLNESS, PREFIX, REFINED, UPPER};
use crate::error::descend;
use crate::{Bound, Error, Json, Number, Refinements, Step, Type, Value};

/// Decodes a value of type `ty`. Any bytes at all give a value or an error.
pub fn decode(bytes: &[u8], ty: &Type) -> Result<Value, Error> {
    Reader(bytes).value(ty, 0)
}

struct Reader<'a>(&'a [u8]);

fn required<E>(what: &str) -> impl Fn(E) -> Error {
    move |_| Error::new(format_args!("{what} is required"))
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Result<Marker, Error> {
        self.0.first().map(|&byte| Marker::from_u8(byte)).ok_or_else(|| Error::new("the data ends too soon"))
    }

    fn take(&mut self, length: u32) -> Result<&'a [u8], Error> {
        self.0.split_off(..length as usize).ok_or_else(|| Error::new("the data ends too soon"))
    }

    fn value(&mut self, ty: &Type, depth: usize) -> Result<Value, Error> {
        use Marker::{Ext8, Ext16, Ext32, FixExt1, FixExt2, FixExt4, FixExt8, FixExt16, Null};
        match (self.peek()?, ty) {
            (Null, _) => self.take(1).map(|_| Value::null(ty.clone())),
            (FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32, _) => self.unknown(ty),
            (_, Type::Bool) => self.bool().map(Value::from),
            (_, Type::Number) => self.number().map(Value::from),
            (_, Type::String) => self.text().map(Value::string),
            (_, Type::Dynamic) => self.dynamic(descend(depth)?),
            (_, Type::List(_) | Type::Set(_) | Type::Tuple(_)) => self.sequence(ty, descend(depth)?),
            (_, Type::Map(element)) => self.map(element, descend(depth)?),
            (_, Type::Object(object)) => self.object(&object.attributes, descend(depth)?),
        }
    }

    fn bool(&mut self) -> Result<bool, Error> {
        read::read_bool(&mut self.0).map_err(required("a bool"))
    }

    fn bytes(&mut self) -> Result<&'a [u8], Error> {
        let length = match self.peek()? {
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => read::read_bin_len(&mut self.0),
            _ => read::read_str_len(&mut self.0),
        };
        self.take(length.map_err(required("a string"))?)
    }

    fn text(&mut self) -> Result<String, Error> {
        // Go strings may hold any bytes, and Terraform stores those that are not UTF-8 as U+FFFD.
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    fn number(&mut self) -> Result<Number, Error> {
        let float = |float: f64| Number::from_f64(float).ok_or_else(|| Error::new("NaN is not a number"));
        match self.peek()? {
            Marker::F32 => float(read::read_f32(&mut self.0).map_err(required("a number"))?.into()),
            Marker::F64 => float(read::read_f64(&mut self.0).map_err(required("a number"))?),
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                self.text()?.parse().map_err(Error::new)
            }
            Marker::U64 => read::read_u64(&mut self.0).map(Number::from).map_err(required("a number")),
            _ => read::read_int::<i64, _>(&mut self.0).map(Number::from).map_err(required("a number")),
        }
    }

    fn pair(&mut self, what: &str) -> Result<(), Error> {
        if matches!(read::read_array_len(&mut self.0), Ok(2)) { Ok(()) } else { Err(required(what)(())) }
    }

    fn dynamic(&mut self, depth: usize) -> Result<Value, Error> {
        self.pair("a pair of type and value")?;
        let ty = Type::from_json(&Json::from_slice(self.bytes()?)?)?;
        self.value(&ty.without_optional(), depth)
    }

    fn sequence(&mut self, ty: &Type, depth: usize) -> Result<Value, Error> {
        let length = read::read_array_len(&mut self.0).map_err(required(&format!("a {ty}")))? as usize;
        let types = if let Type::Tuple(types) = ty { &types[..] } else { &[] };
        let declared = ty.element();
        if declared.is_none() && types.len() != length {
            return Err(Error::new(format_args!("a tuple of length {} is required", types.len())));
        }
        // The length is not trusted to size a buffer: it may promise far more than the data holds.
        let mut elements = Vec::new();
        for (index, ty) in types.iter().chain(declared.into_iter().cycle()).take(length).enumerate() {
            elements.push(self.value(ty, depth).map_err(|error| error.within(Step::Index(index)))?);
        }
        Ok(match ty {
            Type::List(element) => Value::list(Value::element_type(element, &elements)?, elements),
            Type::Set(element) => Value::set(Value::element_type(element, &elements)?, elements),
            _ => Value::tuple(elements),
        })
    }

    fn map(&mut self, element: &Type, depth: usize) -> Result<Value, Error> {
        let mut entries = Vec::new();
        for _ in 0..read::read_map_len(&mut self.0).map_err(required("a map"))? {
            let key = self.text()?;
            let value = self.value(element, depth).map_err(|error| error.within(Step::Key(key.clone())))?;
            entries.push((key, value));
        }
        Ok(Value::map(Value::element_type(element, entries.iter().map(|(_, value)| value))?, entries))
    }

    fn object(&mut self, types: &BTreeMap<String, Type>, depth: usize) -> Result<Value, Error> {
        let given = read::read_map_len(&mut self.0).map_err(required("an object"))? as usize;
        if given != types.len() {
            let wanted = types.len();
            return Err(Error::new(format_args!(
                "an object with {wanted} attributes is required ({given} given)"
            )));
        }
        let mut attributes = Vec::with_capacity(given);
        for _ in 0..given {
            let name = self.text()?;
            let ty =
                types.get(&name).ok_or_else(|| Error::new(format_args!("unsupported attribute {name:?}")))?;
            let value = self.value(ty, depth).map_err(|error| error.within(Step::Attribute(name.clone())))?;
            attributes.push((name, value));
        }
        let object = Value::object(attributes);
        if object.length() == Some(given) {
            Ok(object)
        } else {
            Err(Error::new("an attribute is given twice"))
        }
    }

    fn unknown(&mut self, ty: &Type) -> Result<Value, Error> {
        let meta = read::read_ext_meta(&mut self.0).map_err(required("an extension header"))?;
        let mut body = Reader(self.take(meta.size)?);
        if body.0.len() <= 1 {
            return Ok(Value::unknown(ty.clone()));
        }
        if meta.typeid != REFINED || body.0.len() > MAX_REFINEMENT_BYTES {
            return Err(Error::new(format_args!(
                "unsupported extension {} of {} bytes",
                meta.typeid, meta.size
            )));
        }
        let mut refinements = Refinements::default();
        for _ in 0..read::read_map_len(&mut body.0).map_err(required("a map of refinements"))? {
            match read::read_int(&mut body.0).map_err(required("a refinement's key"))? {
                NULLNESS => {
                    let is_null = body.bool()?;
                    if is_null {
                        return Ok(Value::null(ty.clone()));
                    }
                    refinements.not_null = true;
                }
                PREFIX => refinements.prefix = body.text()?,
                LOWER => refinements.lower = Some(body.bound()?),
                UPPER => refinements.upper = Some(body.bound()?),
                MIN_LENGTH => refinements.min_length = body.length()?,
                MAX_LENGTH => refinements.max_length = Some(body.length()?),
                // Keys come in order, so only newer refinements follow, and it is safe to know less.
                _ => break,
            }
        }
        Ok(Value::refined(ty.clone(), refinements))
    }

    fn bound(&mut self) -> Result<Bound, Error> {
        self.pair("a pair of number and bool")?;
        Ok(Bound { number: self.number()?, inclusive: self.bool()? })
    }

    fn length(&mut self) -> Result<usize, Error> {
        read::read_int(&mut self.0).map_err(required("a length"))
    }
}
