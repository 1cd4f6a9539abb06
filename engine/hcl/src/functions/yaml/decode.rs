//! YAML documents as values.

use std::collections::{BTreeMap, HashMap};

use tfacc_value::{Type, Value};

use super::events::{Event, Parser, Properties, Style};
use super::scalar::{STANDARD_TAG, resolve};
use crate::call::{Call, CallError, Outcome, check_depth, check_size};
use crate::convert::convert;

pub(super) fn decode(call: &mut Call) -> Outcome {
    let source = call.text(0).strip_prefix('\u{feff}').unwrap_or(call.text(0));
    let mut reader =
        Reader { source, parser: Parser::new(source), anchors: HashMap::new(), parts: 0, key_bytes: 0 };
    match (reader.next()?, reader.next()?) {
        (_, Event::DocumentStart { minor_version: None | Some(1) }) => {}
        (_, Event::DocumentStart { .. }) => return Err(reader.error("found incompatible YAML document")),
        _ => {
            let line = reader.parser.position.0.max(1);
            return Err(CallError::new(format_args!("on line {line}, column 1: missing start of document")));
        }
    }
    let first = reader.next()?;
    let value = reader.node(first, Place::default())?;
    match (reader.next()?, reader.next()?) {
        (Event::DocumentEnd, Event::StreamEnd) => Ok(value),
        _ => Err(reader.error("unexpected extra content after value")),
    }
}

#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// Within brackets or braces.
    flow: bool,
}

struct Reader<'a> {
    source: &'a str,
    parser: Parser<'a>,
    /// An anchor has no value while its node is being read.
    anchors: HashMap<String, Option<Value>>,
    /// The parts so far, with those of an alias counted each time.
    parts: usize,
    /// What merges have copied. Values are shared, but keys are not.
    key_bytes: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<Event, CallError> {
        self.parser.next().map_err(|problem| self.error(&problem))
    }

    fn error(&self, cause: &str) -> CallError {
        let (line, column) = self.parser.position;
        // Terraform counts lines from zero here, and gives no position on the first.
        match line {
            0 => CallError::quoting(cause),
            _ => CallError::quoting(format_args!("on line {line}, column {}: {cause}", column + 1)),
        }
    }

    fn node(&mut self, event: Event, place: Place) -> Outcome {
        self.parts += 1;
        check_depth(place.depth)?;
        check_size(self.parts, self.key_bytes)?;
        let (anchor, value) = match event {
            Event::Scalar { properties: Properties { anchor, tag }, text, style } => {
                let value = self.scalar(tag.as_deref(), &text, style, place)?;
                // Terraform resolves a block scalar like a plain one, and then makes it a string again.
                let ty = if style == Style::Block && tag.is_none() { Type::String } else { Type::Dynamic };
                (anchor, convert(&value, &ty).map_err(CallError::new)?)
            }
            Event::SequenceStart { properties, flow } => {
                self.begin(&properties, "seq")?;
                (properties.anchor, self.sequence(Place { depth: place.depth + 1, flow })?)
            }
            Event::MappingStart { properties, flow } => {
                self.begin(&properties, "map")?;
                (properties.anchor, self.mapping(Place { depth: place.depth + 1, flow })?)
            }
            Event::Alias(anchor) => match self.anchors.get(&anchor) {
                Some(Some(value)) => {
                    self.parts += value.parts();
                    check_depth(place.depth + value.depth())?;
                    (None, value.clone())
                }
                Some(None) => {
                    return Err(self.error(&format!(
                        "cannot refer to anchor {anchor:?} from inside its own definition"
                    )));
                }
                None => return Err(self.error(&format!("reference to undefined anchor {anchor:?}"))),
            },
            _ => return Err(self.error("a value is expected")),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, Some(value.clone()));
        }
        Ok(value)
    }

    /// The scalar that was read last. Terraform's libyaml is older than ours, and refuses a little more.
    fn scalar(&self, tag: Option<&str>, text: &str, style: Style, place: Place) -> Outcome {
        let written = self.source.get(self.parser.span.clone()).unwrap_or_default();
        if style == Style::Quoted
            && written.ends_with('"')
            && written.split(r"\\").any(|piece| piece.contains(r"\/"))
        {
            return Err(self.error("found unknown escape character"));
        }
        if style == Style::Plain && place.flow && text.contains('?') {
            return Err(self.error("a question mark within brackets or braces needs quotes"));
        }
        resolve(tag, text, style).map_err(|cause| self.error(&cause))
    }

    fn begin(&mut self, properties: &Properties, kind: &str) -> Result<(), CallError> {
        if let Some(tag) = properties.tag.as_ref().filter(|tag| tag.strip_prefix(STANDARD_TAG) != Some(kind))
        {
            let noun = if kind == "seq" { "sequence" } else { "mapping" };
            return Err(self.error(&format!("can't interpret {noun} as {tag}")));
        }
        if let Some(anchor) = &properties.anchor {
            self.anchors.insert(anchor.clone(), None);
        }
        Ok(())
    }

    fn sequence(&mut self, place: Place) -> Outcome {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::End => return Ok(Value::tuple(items)),
                event => items.push(self.node(event, place)?),
            }
        }
    }

    fn mapping(&mut self, place: Place) -> Outcome {
        let mut entries = BTreeMap::new();
        loop {
            let key = match self.next()? {
                Event::End => return Ok(Value::object(entries)),
                Event::Scalar { properties, text, style } => {
                    self.scalar(properties.tag.as_deref(), &text, style, place)?
                }
                _ => return Err(self.error("only strings are allowed as mapping keys")),
            };
            let key = convert(&key, &Type::String).map_err(CallError::new)?;
            let key = key.as_str().ok_or_else(|| self.error("mapping key cannot be null"))?;
            let event = self.next()?;
            let value = self.node(event, place)?;
            if key == "<<" {
                let merged = value
                    .entries()
                    .ok_or_else(|| self.error(&format!("cannot merge {} into mapping", value.ty())))?;
                self.key_bytes += merged.keys().map(String::len).sum::<usize>();
                entries.extend(merged.clone());
            } else {
                entries.insert(key.to_owned(), value);
            }
        }
    }
}
