//! The traceback that a Go program writes on SIGQUIT, or that `runtime.Stack` gives.

use std::sync::Arc;

use super::goroutine::{Ancestor, Frame, Goroutine, MAIN_GOROUTINE};
use super::{arch, testing};

/// A dump lists a thread's own stack under this id.
const NO_GOROUTINE: u64 = 0;

pub(super) struct Dump {
    pub goroutines: Vec<Goroutine>,
    /// A long dump loses its start to the limit on kept output, and a slow one its end to a deadline.
    pub is_whole: bool,
}

/// The last dump in `text`. Log lines may come before it, and within it.
pub(super) fn parse(text: &str) -> Option<Dump> {
    let text = text.rsplit_once("SIGQUIT: quit").map_or(text, |(_, dump)| dump);
    let mut goroutines = parse_stacks(text);
    let mut after_last_header = text.lines().rev().take_while(|line| header(line).is_none());
    let has_end = after_last_header.any(is_program_counter);
    if !has_end {
        // The last one may have been cut short.
        goroutines.pop();
    }
    goroutines.retain(|goroutine| goroutine.id != NO_GOROUTINE);
    let has_start = goroutines.iter().any(|goroutine| goroutine.id == MAIN_GOROUTINE);
    if goroutines.is_empty() || !(has_start || has_end) {
        return None;
    }
    Some(Dump { goroutines, is_whole: has_start && has_end })
}

/// Every goroutine in `text`.
pub(super) fn parse_stacks(text: &str) -> Vec<Goroutine> {
    let mut goroutines = Vec::new();
    let mut previous_line = "";
    for line in text.lines() {
        if let Some(goroutine) = header(line) {
            goroutines.push(goroutine);
        } else if let Some(goroutine) = goroutines.last_mut() {
            add_line(goroutine, previous_line, line);
        }
        previous_line = line;
    }
    goroutines
}

/// The registers end a dump.
fn is_program_counter(line: &str) -> bool {
    let Some((register, value)) = line.split_once(' ') else { return false };
    arch::is_program_counter(register) && value.trim_start().starts_with("0x")
}

/// Such as `goroutine 7 gp=0xc000102000 m=nil [select, 2 minutes]:`.
///
/// Labels may hold any text. Go 1.26 puts them within the brackets, and Go 1.27 after them, in braces.
fn header(line: &str) -> Option<Goroutine> {
    let (id, rest) = line.strip_prefix("goroutine ")?.split_once(' ')?;
    let (_, state) = rest.split_once('[').filter(|_| rest.ends_with("]:") || rest.ends_with("}:"))?;
    let is_running = state.starts_with("running") || state.starts_with("runnable");
    Some(Goroutine { id: id.parse().ok()?, waiting: !is_running, ..Goroutine::default() })
}

/// Such as `[originating from goroutine 7]:`. The frames that follow are that ancestor's.
///
/// Go prints for each of those the line to which its call returns, which may lie a little past the call's.
fn ancestor_header(line: &str) -> Option<Ancestor> {
    let id = line.strip_prefix("[originating from goroutine ")?.strip_suffix("]:")?;
    Some(Ancestor { id: id.parse().ok()?, ..Ancestor::default() })
}

/// A frame is two lines: `main.work(0x1, {0x2, 0x3})`, then a tab and `/src/main.go:7 +0x1d fp=0x…`.
fn add_line(goroutine: &mut Goroutine, previous_line: &str, line: &str) {
    if let Some(ancestor) = ancestor_header(line) {
        goroutine.parent.get_or_insert(ancestor.id);
        goroutine.ancestors.push(ancestor);
        return;
    }
    let Some(place) = line.strip_prefix('\t') else { return };
    if let Some(creator) = previous_line.strip_prefix("created by ") {
        let (function, parent) = creator.split_once(" in goroutine ").unwrap_or((creator, ""));
        match goroutine.ancestors.last_mut() {
            Some(ancestor) => ancestor.creator = frame(function, place),
            None => {
                goroutine.creator = frame(function, place);
                goroutine.parent = parent.parse().ok();
            }
        }
    } else if let Some((function, arguments)) = previous_line.rsplit_once('(') {
        let frame = frame(function, place);
        match goroutine.ancestors.last_mut() {
            Some(ancestor) => ancestor.frames.push(frame),
            None => {
                if function != "runtime.goexit" {
                    goroutine.start = Some(frame.clone());
                }
                if function == testing::RUNNER {
                    goroutine.test_address = first_word(arguments);
                }
                goroutine.frames.push(frame);
            }
        }
    }
}

/// None if Go is not sure of it, which it shows by a question mark.
fn first_word(arguments: &str) -> Option<u64> {
    let (first, _) = arguments.split_once(',')?;
    u64::from_str_radix(first.strip_prefix("0x")?, 16).ok()
}

fn frame(function: &str, place: &str) -> Arc<Frame> {
    let before_addresses = [" +0x", " fp=0x"].into_iter().find_map(|mark| place.split_once(mark));
    let place = before_addresses.map_or(place, |(place, _)| place);
    let (file, line) = place.rsplit_once(':').unwrap_or((place, ""));
    Arc::new(Frame { function: function.into(), file: file.into(), line: line.parse().unwrap_or(0) })
}
