//! The author's line and the call behind a goroutine.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::author::Author;
use super::goroutine::{Ancestor, Frame, Goroutine};
use super::plugin;
use crate::calls::{FirstSeen, Window};
use crate::report::cause::{Cause, Source};
use crate::report::snapshot::Activity;

/// A goroutine with its origin.
pub(super) struct Placed<'a> {
    pub goroutine: &'a Goroutine,
    /// The nearest line of the author's, or failing that its `go` statement.
    pub site: Option<String>,
    pub cause: Cause,
}

impl<'a> Placed<'a> {
    /// `first_seen` and `survivors` are by goroutine id.
    pub fn new(
        goroutine: &'a Goroutine,
        author: &Author,
        first_seen: &FirstSeen<u64>,
        survivors: &BTreeSet<u64>,
    ) -> Self {
        let lineage = lineage(goroutine);
        let authors = authors_frame(goroutine, lineage, author);
        // What the SDK is known to leak is its own doing, whoever called it.
        let blamed =
            authors.filter(|_| plugin::known_leak(goroutine).is_none()).unwrap_or(&goroutine.creator);
        let mut cause = cause(goroutine, lineage, first_seen, survivors);
        cause.library_only = authors.is_none() && !lineage.is_empty();
        cause.under_once = lineage.iter().any(|ancestor| is_in_authors_once(ancestor, author));
        Self { goroutine, site: (!blamed.file.is_empty()).then(|| blamed.site()), cause }
    }

    pub fn activity(&self) -> Activity {
        if self.goroutine.waiting { Activity::Idle } else { Activity::Running }
    }
}

/// The ancestors up to the handler of a call. Beyond it lies `main`, which is the author's and is not to blame.
fn lineage(goroutine: &Goroutine) -> &[Ancestor] {
    match goroutine.ancestors.iter().position(plugin::is_handler) {
        Some(handler) => &goroutine.ancestors[..=handler],
        None => &goroutine.ancestors,
    }
}

fn authors_frame<'a>(
    goroutine: &'a Goroutine,
    lineage: &'a [Ancestor],
    author: &Author,
) -> Option<&'a Frame> {
    let inherited = lineage.iter().flat_map(|ancestor| ancestor.frames.iter().chain([&ancestor.creator]));
    // A timer's goroutine has no ancestors, so the function that it began in comes last.
    let mut nearest_first = [&goroutine.creator].into_iter().chain(inherited).chain(&goroutine.start);
    nearest_first.find(|frame| author.wrote(frame)).map(Arc::as_ref)
}

/// A library's `Once` may be that of a client which each call makes anew.
fn is_in_authors_once(ancestor: &Ancestor, author: &Author) -> bool {
    let once = ancestor.frames.iter().rposition(|frame| frame.function == "sync.(*Once).doSlow");
    let within = &ancestor.frames[..once.unwrap_or(0)];
    let guarded = within.iter().rfind(|frame| !frame.function.starts_with("sync."));
    guarded.is_some_and(|frame| author.wrote(frame))
}

fn cause(
    goroutine: &Goroutine,
    lineage: &[Ancestor],
    first_seen: &FirstSeen<u64>,
    survivors: &BTreeSet<u64>,
) -> Cause {
    let unknown = Window::unknown();
    let own_window = first_seen.window_of(&goroutine.id).unwrap_or(&unknown);
    let handler = lineage.last().filter(|eldest| plugin::is_handler(eldest));
    let rpc = handler.and_then(plugin::rpc_of).or_else(|| plugin::rpc_by_creator(goroutine));
    let Some(handler) = handler else { return cause_in(own_window, rpc) };

    // One of the line was alive when the call ended, so the eldest that was ever seen was seen during the call.
    let eldest_seen = lineage.iter().rev().find_map(|ancestor| first_seen.window_of(&ancestor.id));
    let call_window = eldest_seen.unwrap_or(own_window);
    let mut cause = cause_in(call_window, rpc);
    cause.sources = vec![Source::Handler(handler.id)];
    let is_a_workers = lineage.first().is_some_and(|parent| survivors.contains(&parent.id));
    if own_window.follows(call_window) || (is_a_workers && own_window.has_calls()) {
        // A worker that one call began may leak for each other call.
        let later = own_window.cause();
        Arc::make_mut(&mut cause.candidates).extend(later.candidates.iter().cloned());
        cause.sources = later.sources;
    }
    cause
}

fn cause_in(window: &Window, rpc: Option<&str>) -> Cause {
    let Some(rpc) = rpc else { return window.cause() };
    match window.narrowed_to(rpc) {
        Some(narrowed) => narrowed.cause(),
        None => {
            let candidates = Arc::new(BTreeSet::from([rpc.to_owned()]));
            Cause { during: Some(rpc.into()), candidates, ..Cause::default() }
        }
    }
}
