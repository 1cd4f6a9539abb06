//! Pieces of messages.

use std::fmt;

/// The first few of `names`, for a message that says what does exist.
pub(crate) fn listed<T: fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 30;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect();
    match names.count() {
        _ if shown.is_empty() => "nothing".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text` as one word of a shell command.
pub(crate) fn shell(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| format!("{text:?}"), Into::into)
}

/// `text` with another last letter or digit, of the same class. None if it has neither.
pub(crate) fn neighbour(text: &str) -> Option<String> {
    let position = text.rfind(|character: char| character.is_ascii_alphanumeric())?;
    let other = match text.as_bytes()[position] {
        // A step back keeps a digit a digit, and a hexadecimal one hexadecimal.
        last @ (b'9' | b'f' | b'F' | b'z' | b'Z') => last - 1,
        last => last + 1,
    };
    Some(format!("{}{}{}", &text[..position], char::from(other), &text[position + 1..]))
}
