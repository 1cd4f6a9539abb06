//! The traceback that a Go program writes on SIGQUIT.

use std::sync::Arc;

use super::{Frame, Goroutine, portable};

pub(super) struct Dump {
    pub goroutines: Vec<Goroutine>,
    /// A long dump loses its start to the limit on kept output, and a slow one its end to a deadline.
    pub is_whole: bool,
}

/// The last dump in `text`. Log lines may come before it, and within it.
pub(super) fn parse(text: &str) -> Option<Dump> {
    let text = text.rsplit_once("SIGQUIT: quit").map_or(text, |(_, dump)| dump);
    let (mut goroutines, mut previous) = (Vec::new(), "");
    let mut has_end = false;
    for line in text.lines() {
        if let Some(goroutine) = header(line) {
            goroutines.push(goroutine);
            has_end = false;
        } else if is_program_counter(line) {
            has_end = true;
        } else if let (Some(goroutine), Some(place)) = (goroutines.last_mut(), line.strip_prefix('\t')) {
            add_frame(goroutine, previous, place);
        }
        previous = line;
    }
    if !has_end {
        goroutines.pop();
    }
    // Goroutine 0 stands for a thread's own stack.
    goroutines.retain(|goroutine| goroutine.id != 0);
    let has_start = goroutines.iter().any(|goroutine| goroutine.id == 1);
    (!goroutines.is_empty() && (has_start || has_end))
        .then_some(Dump { goroutines, is_whole: has_start && has_end })
}

/// The registers end a dump.
fn is_program_counter(line: &str) -> bool {
    line.split_once(' ').is_some_and(|(register, value)| {
        matches!(register, "rip" | "eip" | "pc") && value.trim_start().starts_with("0x")
    })
}

/// Such as `goroutine 7 gp=0xc000102000 m=nil [select, 2 minutes]:`.
fn header(line: &str) -> Option<Goroutine> {
    let (id, rest) = line.strip_prefix("goroutine ")?.strip_suffix("]:")?.split_once(' ')?;
    let state = rest.split_once('[')?.1;
    Some(Goroutine { id: id.parse().ok()?, waiting: !state.starts_with("runn"), ..Goroutine::default() })
}

/// A frame is two lines: `main.work(0x1, {0x2, 0x3})`, then a tab and `/src/main.go:7 +0x1d fp=0x…`.
fn add_frame(goroutine: &mut Goroutine, call: &str, place: &str) {
    let place =
        [" +0x", " fp=0x"].into_iter().find_map(|end| Some(place.split_once(end)?.0)).unwrap_or(place);
    let frame = |function: &str| Arc::new(Frame { function: function.into(), site: portable(place).into() });
    if let Some(creator) = call.strip_prefix("created by ") {
        let (function, parent) = creator.split_once(" in goroutine ").unwrap_or((creator, ""));
        (goroutine.creator, goroutine.parent) = (frame(function), parent.parse().ok());
    } else if let Some((function, _arguments)) = call.rsplit_once('(') {
        goroutine.frames.push(frame(function));
    }
}
