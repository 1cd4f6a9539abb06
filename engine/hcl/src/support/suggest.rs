//! Guesses at what a misspelt name was meant to be.

/// ` Did you mean "x"?` for the first of `known` that is close to `given`, or nothing.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let close = |name: &&str| name.len().abs_diff(given.len()) < 3 && strsim::levenshtein(given, name) < 3;
    known.into_iter().find(close).map(|name| format!(" Did you mean {name:?}?")).unwrap_or_default()
}
