//! The built-in functions. Each module gives the descriptions of one family.

mod charset;
mod collection;
mod control;
mod conversion;
mod csv;
mod digest;
mod encoding;
mod files;
mod float;
mod format;
mod gzip;
pub(crate) mod impure;
mod json;
mod json_fault;
mod lists;
mod maps;
mod marks;
mod network;
mod numeric;
mod pattern;
mod re2;
mod rsa;
mod sets;
mod string;
mod template;
mod time;
mod time_fault;
mod yaml;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::call::Function;

static FUNCTIONS: LazyLock<BTreeMap<&'static str, Function>> = LazyLock::new(|| {
    let families = [
        collection::functions(),
        control::functions(),
        conversion::functions(),
        csv::functions(),
        digest::functions(),
        encoding::functions(),
        files::functions(),
        format::functions(),
        impure::functions(),
        json::functions(),
        lists::functions(),
        maps::functions(),
        marks::functions(),
        network::functions(),
        numeric::functions(),
        pattern::functions(),
        sets::functions(),
        string::functions(),
        template::functions(),
        time::functions(),
        yaml::functions(),
        rsa::functions(),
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

/// For a function that Terraform once had, what to write instead.
pub(crate) fn removed(name: &str) -> Option<&'static str> {
    match name {
        "list" => Some("tolist([ ... ])"),
        "map" => Some("tomap({ ... })"),
        _ => None,
    }
}
