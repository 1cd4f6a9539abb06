//! Limits that keep any input from overflowing the stack or exhausting memory. Each is far above real use.

use tfacc_value::{Diagnostic, Span, Value};

/// The most bytes in a configuration file, or in a file that a function reads whole.
pub const MAX_FILE_BYTES: usize = 32 << 20;

/// How deep blocks, brackets, templates and values may nest.
pub const MAX_NESTING: usize = 128;

/// The most bytes of text in a computed value.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// The most parts in a computed value, counting every level.
pub const MAX_VALUE_PARTS: usize = 2_000_000;

/// The most work that one expression may do. Evaluating a term or making a value counts as one, and so
/// do 32 bytes of new text, or 128 that a function reads.
pub const MAX_WORK: usize = 5_000_000;

/// The highest cost that `bcrypt` takes. Each step doubles its time.
pub const MAX_BCRYPT_COST: u32 = 14;

pub(crate) fn too_deep(span: &Span) -> Diagnostic {
    span.error(
        "Nesting is too deep",
        format!("Blocks, brackets and values may nest {MAX_NESTING} levels deep."),
    )
}

pub(crate) fn too_large(span: &Span) -> Diagnostic {
    let mebibytes = MAX_VALUE_BYTES >> 20;
    span.error(
        "Value is too large",
        format!("A value may have {MAX_VALUE_PARTS} parts and {mebibytes} MiB of text."),
    )
}

pub(crate) fn exceeded_by(value: &Value, span: &Span) -> Option<Diagnostic> {
    if value.depth() > MAX_NESTING {
        return Some(too_deep(span));
    }
    (value.parts() > MAX_VALUE_PARTS || value.size() > MAX_VALUE_BYTES + MAX_VALUE_PARTS)
        .then(|| too_large(span))
}
