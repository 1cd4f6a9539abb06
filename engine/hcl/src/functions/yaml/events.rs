//! A safe face on libyaml's parser. Parsers of YAML 1.2 refuse indentation that Terraform accepts.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use libyaml_rs as yaml;

pub(super) enum Event {
    StreamStart,
    StreamEnd,
    DocumentStart {
        minor_version: Option<i32>,
    },
    DocumentEnd,
    Alias(String),
    Scalar {
        properties: Properties,
        text: String,
        style: Style,
    },
    SequenceStart {
        properties: Properties,
        flow: bool,
    },
    MappingStart {
        properties: Properties,
        flow: bool,
    },
    /// The end of a sequence or mapping.
    End,
}

pub(super) struct Properties {
    pub anchor: Option<String>,
    pub tag: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    Quoted,
    Block,
}

pub(super) struct Parser<'a> {
    /// It points into itself, so it stays behind a raw pointer, from `Box::into_raw`.
    raw: *mut yaml::yaml_parser_t,
    input: PhantomData<&'a str>,
    /// The line and column of the last event or error, from zero.
    pub position: (u64, u64),
    /// The bytes of the input that the last event covers.
    pub span: std::ops::Range<usize>,
}

impl<'a> Parser<'a> {
    pub fn new(input: &'a str) -> Self {
        let raw = Box::into_raw(Box::new(MaybeUninit::<yaml::yaml_parser_t>::zeroed())).cast();
        // SAFETY: `raw` is a fresh allocation of the right type, and `input` outlives it. Initialising cannot
        // fail, since libyaml-rs aborts when it gets no memory.
        unsafe {
            let _ = yaml::yaml_parser_initialize(raw);
            yaml::yaml_parser_set_encoding(raw, yaml::YAML_UTF8_ENCODING);
            yaml::yaml_parser_set_input_string(raw, input.as_ptr(), input.len() as u64);
        }
        Self { raw, input: PhantomData, position: (0, 0), span: 0..0 }
    }

    pub fn next(&mut self) -> Result<Event, String> {
        let mut event = MaybeUninit::<yaml::yaml_event_t>::zeroed();
        // SAFETY: the parser is initialised. After a success so is the event, which is copied and then freed once.
        unsafe {
            if yaml::yaml_parser_parse(self.raw, event.as_mut_ptr()).fail {
                let parser = &*self.raw;
                let (problem, context) = (parser.problem_mark, parser.context_mark);
                // These are the positions that Terraform reports.
                self.position = match problem.line {
                    0 => (context.line, context.column),
                    line if parser.error == yaml::YAML_SCANNER_ERROR => (line + 1, 0),
                    line => (line, problem.column),
                };
                return Err(text(parser.problem.cast()).unwrap_or_default());
            }
            let raw = event.assume_init_ref();
            self.position = (raw.start_mark.line, raw.start_mark.column);
            self.span = raw.start_mark.index as usize..raw.end_mark.index as usize;
            let copied = copy(raw);
            yaml::yaml_event_delete(event.as_mut_ptr());
            Ok(copied)
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `raw` was boxed and initialised by `new`, and is not used again.
        unsafe {
            yaml::yaml_parser_delete(self.raw);
            drop(Box::from_raw(self.raw.cast::<MaybeUninit<yaml::yaml_parser_t>>()));
        }
    }
}

/// # Safety
/// The pointer is null, or leads to bytes that end with a zero.
unsafe fn text(pointer: *const u8) -> Option<String> {
    // SAFETY: the caller's promise.
    (!pointer.is_null())
        .then(|| unsafe { CStr::from_ptr(pointer.cast::<c_char>()) }.to_string_lossy().into_owned())
}

/// # Safety
/// The event comes from the parser, and has not been deleted.
unsafe fn copy(event: &yaml::yaml_event_t) -> Event {
    // SAFETY: each arm reads the member of the union that the event's type names, whose pointers are alive.
    unsafe {
        let properties = |anchor: *mut u8, tag: *mut u8| Properties { anchor: text(anchor), tag: text(tag) };
        match event.type_ {
            yaml::YAML_STREAM_START_EVENT => Event::StreamStart,
            yaml::YAML_DOCUMENT_START_EVENT => Event::DocumentStart {
                minor_version: event
                    .data
                    .document_start
                    .version_directive
                    .as_ref()
                    .map(|version| version.minor),
            },
            yaml::YAML_DOCUMENT_END_EVENT => Event::DocumentEnd,
            yaml::YAML_ALIAS_EVENT => Event::Alias(text(event.data.alias.anchor).unwrap_or_default()),
            yaml::YAML_SCALAR_EVENT => {
                let scalar = &event.data.scalar;
                let bytes = std::slice::from_raw_parts(scalar.value, scalar.length as usize);
                let style = match scalar.style {
                    yaml::YAML_PLAIN_SCALAR_STYLE => Style::Plain,
                    yaml::YAML_LITERAL_SCALAR_STYLE | yaml::YAML_FOLDED_SCALAR_STYLE => Style::Block,
                    _ => Style::Quoted,
                };
                Event::Scalar {
                    properties: properties(scalar.anchor, scalar.tag),
                    text: String::from_utf8_lossy(bytes).into_owned(),
                    style,
                }
            }
            yaml::YAML_SEQUENCE_START_EVENT => {
                let start = &event.data.sequence_start;
                Event::SequenceStart {
                    properties: properties(start.anchor, start.tag),
                    flow: start.style == yaml::YAML_FLOW_SEQUENCE_STYLE,
                }
            }
            yaml::YAML_MAPPING_START_EVENT => {
                let start = &event.data.mapping_start;
                Event::MappingStart {
                    properties: properties(start.anchor, start.tag),
                    flow: start.style == yaml::YAML_FLOW_MAPPING_STYLE,
                }
            }
            yaml::YAML_SEQUENCE_END_EVENT | yaml::YAML_MAPPING_END_EVENT => Event::End,
            _ => Event::StreamEnd,
        }
    }
}
