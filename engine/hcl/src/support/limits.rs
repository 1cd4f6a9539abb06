//! Limits that keep any input from overflowing the stack or exhausting memory. Each is far above real use.

use tfacc_value::{Data, Diagnostic, Span, Type, Value};

/// The most bytes in a configuration file, or in a file that a function reads whole.
pub const MAX_FILE_BYTES: usize = 32 << 20;

/// The most tokens in a file or a template.
pub const MAX_TOKENS: usize = 2_000_000;

/// How deep blocks, brackets, templates and values may nest.
pub const MAX_NESTING: usize = 128;

/// The most bytes of text in a computed value.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// The most parts in a computed value, counting every level.
pub const MAX_VALUE_PARTS: usize = 2_000_000;

/// The most work that one expression may do. Evaluating a term or making a value counts as one, and so
/// do 32 bytes of new text, and 128 bytes or 16 parts that are read.
pub const MAX_WORK: usize = 5_000_000;

/// The highest cost that `bcrypt` takes. Each step doubles its time.
pub const MAX_BCRYPT_COST: u32 = 14;

pub(crate) fn too_deep(span: &Span) -> Diagnostic {
    span.error(
        "Nesting is too deep",
        format!("Blocks, brackets and values may nest {MAX_NESTING} levels deep."),
    )
}

pub(crate) fn too_long(span: &Span) -> Diagnostic {
    span.error("File is too large", format!("A file or a template may have {MAX_TOKENS} tokens."))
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

/// The parts of `value` with those of the types that stand in for its nulls, unknowns and empty collections.
///
/// Types share their parts as values do, so a short text can describe one that no memory could write out.
pub(crate) fn weigh(value: &Value, span: &Span) -> Result<usize, Box<Diagnostic>> {
    let mut scale = Scale { parts: 0 };
    match scale.value(value, 0) {
        Ok(()) => Ok(scale.parts),
        Err(limit) => Err(Box::new(limit(span))),
    }
}

struct Scale {
    parts: usize,
}

/// A failure makes the error for the limit that was passed.
type Within = Result<(), fn(&Span) -> Diagnostic>;

impl Scale {
    fn value(&mut self, value: &Value, depth: usize) -> Within {
        match value.data() {
            Data::Null(ty) | Data::Unknown(ty, _) => self.ty(ty, depth),
            Data::List(ty, _) | Data::Set(ty, _) | Data::Map(ty, _) if value.length() == Some(0) => {
                self.ty(ty, depth + 1)
            }
            _ => {
                for child in value.children() {
                    self.count_part(depth)?;
                    self.value(child, depth + 1)?;
                }
                Ok(())
            }
        }
    }

    fn ty(&mut self, ty: &Type, depth: usize) -> Within {
        let elements = if let Type::Tuple(elements) = ty { &elements[..] } else { &[] };
        let attributes = ty.attributes().into_iter().flat_map(|attributes| attributes.values());
        for part in ty.element().into_iter().chain(elements).chain(attributes) {
            self.count_part(depth)?;
            self.ty(part, depth + 1)?;
        }
        Ok(())
    }

    fn count_part(&mut self, depth: usize) -> Within {
        self.parts += 1;
        if depth >= MAX_NESTING {
            return Err(too_deep);
        }
        if self.parts > MAX_VALUE_PARTS {
            return Err(too_large);
        }
        Ok(())
    }
}
