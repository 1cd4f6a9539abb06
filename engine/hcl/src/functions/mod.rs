//! The built-in functions. Each module gives the descriptions of one family.

mod collection;
mod control;
mod conversion;
mod digest;
mod files;
mod float;
mod format;
pub(crate) mod impure;
mod json;
mod lists;
mod maps;
mod marks;
mod numeric;
mod pattern;
mod sets;
mod spec;
mod string;
mod template;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(crate) use self::spec::{Call, Function, Implementation};
pub use self::spec::{CallError, Parameter, Signature};

static FUNCTIONS: LazyLock<BTreeMap<&'static str, Function>> = LazyLock::new(|| {
    let families = [
        collection::functions(),
        control::functions(),
        conversion::functions(),
        digest::functions(),
        files::functions(),
        format::functions(),
        impure::functions(),
        json::functions(),
        lists::functions(),
        maps::functions(),
        marks::functions(),
        numeric::functions(),
        pattern::functions(),
        sets::functions(),
        string::functions(),
        template::functions(),
    ];
    families.into_iter().flatten().map(|function| (function.name, function)).collect()
});

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.get(name)
}

/// The names of the built-in functions, in order.
pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    FUNCTIONS.keys().map(|name| &**name)
}
