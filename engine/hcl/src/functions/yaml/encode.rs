//! Values as YAML.

use std::io;

use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};
use tfacc_value::{Data, Value};

use crate::functions::spec::{Call, CallError, Outcome, check_size};

/// Text that stops growing once it is too large.
struct Limited(Vec<u8>);

impl io::Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_size(0, self.0.len()).map_err(|error| io::Error::other(error.message))?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn encode(call: &mut Call) -> Outcome {
    if !call.wholly_known() {
        return call.unknown();
    }
    let (value, mut output) = (&call.arguments[0], Limited(Vec::new()));
    let written = document(value, &mut output);
    check_size(0, output.0.len())?;
    written.map_err(CallError::new)?;
    let mut text = String::from_utf8(output.0).map_err(CallError::new)?;
    // Terraform's older libyaml ends a document that is one plain scalar, and no other.
    if value.length().is_none() && value.as_str().is_none() {
        text = format!("{}\n...\n", text.lines().next().unwrap_or_default());
    } else if text.ends_with("\n...\n") {
        text.truncate(text.len() - "...\n".len());
    }
    Ok(text.into())
}

fn document(value: &Value, output: &mut Limited) -> libyaml_safer::Result<()> {
    let mut emitter = Emitter::new();
    emitter.set_output(output);
    emitter.set_unicode(true);
    emitter.set_width(80);
    emitter.emit(Event::stream_start(Encoding::Utf8))?;
    emitter.emit(Event::document_start(None, &[], true))?;
    node(value, &mut emitter)?;
    emitter.emit(Event::document_end(true))?;
    emitter.emit(Event::stream_end())
}

fn string(text: &str) -> Event {
    // To Terraform's libyaml, a character of four bytes is not printable, and needs an escape.
    let literal = text.contains('\n') && text.chars().all(|character| character.len_utf8() < 4);
    Event::scalar(
        None,
        None,
        text,
        true,
        true,
        if literal { ScalarStyle::Literal } else { ScalarStyle::DoubleQuoted },
    )
}

fn node(value: &Value, emitter: &mut Emitter) -> libyaml_safer::Result<()> {
    match value.data() {
        Data::String(text) => emitter.emit(string(text)),
        Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items) => {
            emitter.emit(Event::sequence_start(None, None, true, SequenceStyle::Block))?;
            items.iter().try_for_each(|item| node(item, emitter))?;
            emitter.emit(Event::sequence_end())
        }
        Data::Map(_, entries) | Data::Object(entries) => {
            emitter.emit(Event::mapping_start(None, None, true, MappingStyle::Block))?;
            for (key, entry) in entries.iter() {
                emitter.emit(string(key))?;
                node(entry, emitter)?;
            }
            emitter.emit(Event::mapping_end())
        }
        _ => emitter.emit(Event::scalar(None, None, &value.to_string(), true, true, ScalarStyle::Plain)),
    }
}
