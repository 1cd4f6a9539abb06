//! Linux, through `/proc`.
//!
//! The `procfs` crate parses what is read seldom. What every clean census reads is parsed here, since that
//! crate would also open the process's folder, ask about each descriptor, or parse every line.

mod descriptors;
mod epoll;
mod processes;
mod roll_call;
mod sockets;
mod threads;

use std::fs::{self, File};
use std::io::{self, Read};

pub(crate) use descriptors::*;
pub(crate) use epoll::*;
pub(crate) use processes::*;
pub(crate) use roll_call::*;
pub(crate) use sockets::*;
pub(crate) use threads::*;

/// The text of a file under `/proc`. Names in it are arbitrary bytes.
fn read(path: &str) -> Option<String> {
    let file = File::open(path).ok()?;
    // These files claim to be empty, so `fs::read` would ask their size and then read them in crumbs.
    let mut bytes = Vec::with_capacity(4096);
    file.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The text of a file under `/proc` that is one short line, which a single read gives whole.
fn read_line(path: &str) -> Option<String> {
    let mut bytes = [0; 256];
    let length = File::open(path).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

/// The word that follows `key` in `text`.
fn word_after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(key)?;
    rest.split_whitespace().next()
}

/// The entries of a folder whose names are numbers.
fn numbered_entries(folder: &str) -> io::Result<Vec<u32>> {
    let entries = fs::read_dir(folder)?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}
