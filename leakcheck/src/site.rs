//! Source paths: whose code they are, and how to write them portably.
#![cfg_attr(not(feature = "names"), allow(dead_code))]

use std::cell::Cell;
use std::panic::Location;
use std::sync::Mutex;

use crate::marks::lock;

static LIBRARIES: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());

thread_local! {
    static GIVEN: Cell<Option<&'static Location<'static>>> = const { Cell::new(None) };
}

/// Takes the caller's line for the whole stack of the tasks and sockets that `work` begins, which saves walking it.
///
/// It is for a library's own, where no line of the user's could say more.
#[doc(hidden)]
#[track_caller]
pub fn begun_here<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(Option<&'static Location<'static>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            GIVEN.set(self.0);
        }
    }
    let _restore = Restore(GIVEN.replace(Some(Location::caller())));
    work()
}

pub(crate) fn given() -> Option<&'static Location<'static>> {
    GIVEN.get()
}

/// Declares the sources under `folder` a library, so that a site is the user's line that called into them.
///
/// Only a path dependency needs it: `library_source(concat!(env!("CARGO_MANIFEST_DIR"), "/src"))`.
#[doc(hidden)]
pub fn library_source(folder: &'static str) {
    let mut libraries = lock(&LIBRARIES);
    if !libraries.contains(&folder) {
        libraries.push(folder);
    }
}

pub(crate) fn is_declared_library(path: &std::path::Path) -> bool {
    lock(&LIBRARIES).iter().any(|folder| path.starts_with(folder))
}

/// The part of a dependency's path from its package on, such as `tokio-1.49.0/src/lib.rs`.
pub(crate) fn in_dependency(path: &str) -> Option<&str> {
    if let Some((_, index_and_rest)) = path.split_once("/registry/src/") {
        return Some(index_and_rest.split_once('/')?.1);
    }
    ["/git/checkouts/", "/vendor/"].into_iter().find_map(|marker| Some(path.split_once(marker)?.1))
}

pub(crate) fn file_of(location: &Location<'_>) -> String {
    let file = location.file().replace('\\', "/");
    in_dependency(&file).unwrap_or(&file).into()
}

pub(crate) fn of(location: &Location<'_>) -> String {
    format!("{}:{}", file_of(location), location.line())
}
