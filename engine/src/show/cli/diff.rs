//! The difference between two values, ready to print.

use std::collections::BTreeMap;

use tfacc_value::Value;

use crate::plan::Action;

pub(super) struct Diff {
    /// One of `NoOp`, `Create`, `Update` and `Delete`.
    pub action: Action,
    pub forces_replacement: bool,
    pub shape: Shape,
}

pub(super) enum Shape {
    /// Nulls, or strings, numbers or bools that are not secret.
    Primitive {
        before: Value,
        after: Value,
    },
    /// It holds nothing of the value, so printing cannot give that away.
    Sensitive {
        holder: Holder,
        notice: Option<Notice>,
    },
    Unknown {
        before: Option<Box<Diff>>,
    },
    WriteOnly {
        is_sensitive: bool,
    },
    TypeChange {
        before: Box<Diff>,
        after: Box<Diff>,
    },
    Object(Origin, BTreeMap<String, Diff>),
    Map(Origin, BTreeMap<String, Diff>),
    List(Origin, Vec<Diff>),
    Set(Origin, Vec<Diff>),
    Block {
        attributes: BTreeMap<String, Diff>,
        blocks: Vec<Blocks>,
    },
}

/// What describes a collection or an object. The CLI lays the two kinds out differently.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Type,
    NestedAttribute,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    Attribute,
    Block,
}

/// That a value becomes sensitive, or ceases to be.
#[derive(Clone, Copy)]
pub(super) struct Notice {
    pub is_now_sensitive: bool,
    pub is_value_unchanged: bool,
}

/// The nested blocks of one type.
pub(super) struct Blocks {
    pub name: String,
    pub is_null: bool,
    pub forces_replacement: bool,
    /// Each with its label, if it is in a map.
    pub items: Vec<(Option<String>, Diff)>,
}

/// The action on a whole that would have `own` by itself, and that has these parts.
pub(super) fn combined<'a>(own: Action, parts: impl IntoIterator<Item = &'a Diff>) -> Action {
    let agrees = |part: &Diff| part.action == Action::NoOp || part.action == own;
    if parts.into_iter().all(agrees) { own } else { Action::Update }
}
