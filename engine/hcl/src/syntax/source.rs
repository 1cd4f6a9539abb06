//! Reading files as people save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tfacc_value::{Diagnostic, Source, Span};

use crate::support::limits::MAX_FILE_BYTES;

/// A span over all of `text`.
pub(crate) fn whole(name: &str, text: &str) -> Span {
    Span::new(&Source::new(name, text), 0..text.len())
}

/// Opens a regular file. A pipe or device is refused before it can block.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    regular_size(path).and_then(|_| File::open(path))
}

fn regular_size(path: &Path) -> io::Result<u64> {
    let found = path.metadata()?;
    if found.is_dir() {
        return Err(io::Error::other("is a directory"));
    }
    if found.is_file() { Ok(found.len()) } else { Err(io::Error::other("it is not a regular file")) }
}

/// The bytes of a regular file within the size limit.
pub(crate) fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(regular_size(path)?.min(MAX_FILE_BYTES as u64) as usize + 1);
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}

/// The bytes as text, or an error that names the encoding they seem to have.
pub(crate) fn decode(name: &str, bytes: Vec<u8>) -> Result<String, Box<Diagnostic>> {
    let error = |cause: &str| {
        let detail = format!("The file {name:?} must be saved as UTF-8, but {cause}.");
        Diagnostic::error("Invalid character encoding", detail)
    };
    match bytes[..] {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return Err(error("it is UTF-32").into()),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..] => {
            return Err(error("it is UTF-16").into());
        }
        _ => {}
    }
    // A comment at the top would swallow such a file whole, and leave a case that passes with nothing in it.
    if !name.ends_with(".json") && !bytes.contains(&b'\n') && bytes.trim_ascii_end().contains(&b'\r') {
        let detail = format!("The lines of {name:?} end in a bare CR. Save it with LF or CRLF.");
        return Err(Diagnostic::error("Invalid character", detail).into());
    }
    String::from_utf8(bytes).or_else(|invalid| {
        let text = String::from_utf8_lossy(invalid.as_bytes());
        // Terraform skips comments without decoding them.
        let Some(at) = crate::syntax::lexer::find_outside_comments(&text, char::REPLACEMENT_CHARACTER) else {
            return Ok(text.into_owned());
        };
        let cause = "it has a byte that is not; it may be in Latin-1 or Windows-1252";
        Err(error(cause).with_span(&whole(name, &text).slice(at..at + 1)).into())
    })
}
