//! The traceback that a Go program writes on SIGQUIT.

use std::sync::Arc;

use super::{Frame, Goroutine, portable};

/// The goroutines of the last dump in `text`. Log lines may come before it, and within it.
pub(super) fn parse(text: &str) -> Vec<Goroutine> {
    let text = text.rsplit_once("SIGQUIT: quit").map_or(text, |(_, dump)| dump);
    let (mut goroutines, mut previous) = (Vec::new(), "");
    for line in text.lines() {
        if let Some(goroutine) = header(line) {
            goroutines.push(goroutine);
        } else if let (Some(goroutine), Some(place)) = (goroutines.last_mut(), line.strip_prefix('\t')) {
            add_frame(goroutine, previous, place);
        }
        previous = line;
    }
    // Goroutine 0 stands for a thread's own stack.
    goroutines.retain(|goroutine| goroutine.id != 0);
    goroutines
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
