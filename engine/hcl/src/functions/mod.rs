//! The built-in functions. Each module gives the descriptions of one family.

mod collection;
mod control;
mod conversion;
pub(crate) mod impure;
mod marks;
mod numeric;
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
        impure::functions(),
        marks::functions(),
        numeric::functions(),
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
