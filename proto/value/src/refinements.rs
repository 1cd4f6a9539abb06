//! What is known about an unknown value.

use crate::{Data, Number, Value};

/// One end of the range of an unknown number.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    /// Where the range ends.
    pub number: Number,
    /// Whether that number is itself in the range.
    pub inclusive: bool,
}

/// What is already known about an unknown value.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Refinements {
    /// It will not be null.
    pub not_null: bool,
    /// How a string will begin.
    pub prefix: String,
    /// The least that a number can be.
    pub lower: Option<Bound>,
    /// The most that a number can be.
    pub upper: Option<Bound>,
    /// The fewest elements that a collection can have.
    pub min_length: usize,
    /// The most elements that a collection can have.
    pub max_length: Option<usize>,
}

impl Refinements {
    /// Only that the value will not be null.
    pub fn not_null() -> Self {
        Self { not_null: true, ..Self::default() }
    }

    /// Whether nothing is known.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether an unknown with these refinements could turn out to be `value`.
    pub fn admit(&self, value: &Value) -> bool {
        match value.data() {
            Data::Null(_) => !self.not_null,
            Data::String(text) => text.starts_with(&self.prefix),
            Data::Number(number) => {
                let inside = |bound: &Bound, side| match number.compare(&bound.number) {
                    std::cmp::Ordering::Equal => bound.inclusive,
                    order => order == side,
                };
                self.lower.as_ref().is_none_or(|bound| inside(bound, std::cmp::Ordering::Greater))
                    && self.upper.as_ref().is_none_or(|bound| inside(bound, std::cmp::Ordering::Less))
            }
            // Unknown members may turn out equal, so such a set can still shrink.
            Data::Set(_, members) if !value.is_wholly_known() => members.len() >= self.min_length,
            _ => value
                .length()
                .is_none_or(|n| n >= self.min_length && self.max_length.is_none_or(|max| n <= max)),
        }
    }
}
