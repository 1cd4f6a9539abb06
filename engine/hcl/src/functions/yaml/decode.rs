//! YAML documents as values.

use std::collections::{BTreeMap, HashMap};

use libyaml_safer::{EventData, Mark, Parser};
use tfacc_value::{Type, Value};

use super::scalar::{STANDARD_TAG, resolve};
use crate::convert::convert;
use crate::functions::spec::{Call, CallError, Outcome, check_depth, check_size};

pub(super) fn decode(call: &mut Call) -> Outcome {
    let mut parser = Parser::new();
    parser.set_input(call.text(0).as_bytes());
    let mut reader = Reader { parser, at: Mark::default(), anchors: HashMap::new(), parts: 0 };
    let (EventData::StreamStart { .. }, EventData::DocumentStart { .. }) = (reader.next()?, reader.next()?)
    else {
        return Err(reader.error("missing start of document"));
    };
    let first = reader.next()?;
    let value = reader.node(first, 0)?;
    match (reader.next()?, reader.next()?) {
        (EventData::DocumentEnd { .. }, EventData::StreamEnd) => Ok(value),
        _ => Err(reader.error("only a single document is allowed")),
    }
}

struct Reader<'a> {
    parser: Parser<&'a [u8]>,
    at: Mark,
    /// An anchor has no value while its node is being read.
    anchors: HashMap<String, Option<Value>>,
    /// The parts so far, with those of an alias counted each time.
    parts: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<EventData, CallError> {
        let event = self.parser.parse().map_err(|error| {
            self.at = error.problem_mark().unwrap_or(self.at);
            self.error(error.problem())
        })?;
        self.at = event.start_mark;
        Ok(event.data)
    }

    fn error(&self, cause: &str) -> CallError {
        CallError::new(format_args!("on line {}, column {}: {cause}", self.at.line + 1, self.at.column + 1))
    }

    fn node(&mut self, event: EventData, depth: usize) -> Outcome {
        self.parts += 1;
        check_depth(depth)?;
        check_size(self.parts, 0)?;
        let (anchor, value) = match event {
            EventData::Scalar { anchor, tag, value, style, .. } => {
                (anchor, resolve(tag.as_deref(), &value, style).map_err(|cause| self.error(cause))?)
            }
            EventData::SequenceStart { anchor, tag, .. } => {
                self.begin(anchor.as_deref(), tag.as_deref(), "seq")?;
                (anchor, self.sequence(depth + 1)?)
            }
            EventData::MappingStart { anchor, tag, .. } => {
                self.begin(anchor.as_deref(), tag.as_deref(), "map")?;
                (anchor, self.mapping(depth + 1)?)
            }
            EventData::Alias { anchor } => match self.anchors.get(&anchor) {
                Some(Some(value)) => {
                    self.parts += value.parts();
                    check_depth(depth + value.depth())?;
                    (None, value.clone())
                }
                Some(None) => {
                    return Err(self.error("cannot refer to an anchor from inside its own definition"));
                }
                None => return Err(self.error("reference to undefined anchor")),
            },
            _ => return Err(self.error("a value is expected")),
        };
        self.anchors.extend(anchor.map(|anchor| (anchor, Some(value.clone()))));
        Ok(value)
    }

    fn begin(&mut self, anchor: Option<&str>, tag: Option<&str>, kind: &str) -> Result<(), CallError> {
        if tag.is_some_and(|tag| tag.strip_prefix(STANDARD_TAG) != Some(kind)) {
            return Err(self.error("unsupported tag"));
        }
        self.anchors.extend(anchor.map(|anchor| (anchor.to_owned(), None)));
        Ok(())
    }

    fn sequence(&mut self, depth: usize) -> Outcome {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                EventData::SequenceEnd => return Ok(Value::tuple(items)),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Outcome {
        let (mut entries, mut key_bytes) = (BTreeMap::new(), 0);
        loop {
            let key = match self.next()? {
                EventData::MappingEnd => {
                    self.parts += key_bytes / 32;
                    return Ok(Value::object(entries));
                }
                EventData::Scalar { tag, value, style, .. } => {
                    resolve(tag.as_deref(), &value, style).map_err(|cause| self.error(cause))?
                }
                _ => return Err(self.error("only strings are allowed as mapping keys")),
            };
            let key = convert(&key, &Type::String).map_err(CallError::new)?;
            let key = key.as_str().ok_or_else(|| self.error("mapping key cannot be null"))?;
            let event = self.next()?;
            let value = self.node(event, depth)?;
            if key == "<<" {
                let merged = value
                    .entries()
                    .ok_or_else(|| self.error("only a mapping can be merged into a mapping"))?;
                // Keys are copied, where values are shared.
                key_bytes += merged.keys().map(String::len).sum::<usize>();
                entries.extend(merged.clone());
            } else {
                entries.insert(key.to_owned(), value);
            }
        }
    }
}
