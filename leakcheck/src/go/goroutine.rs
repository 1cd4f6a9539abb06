//! A goroutine, as read from memory or from a dump.

use std::sync::Arc;

pub(super) const MAIN_GOROUTINE: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    /// With its package's path. Where a call was inlined, this may be the function that it was inlined into.
    pub function: String,
    /// As the compiler wrote it.
    pub file: String,
    pub line: u32,
}

impl Frame {
    /// `file:line`, without the folders above a module or the standard library, which differ between machines.
    pub fn site(&self) -> String {
        let markers = ["/pkg/mod/", "/vendor/", "/go/src/"];
        let below_marker = markers.into_iter().find_map(|marker| self.file.split_once(marker));
        let file = below_marker.map_or(self.file.as_str(), |(_, file)| file);
        format!("{file}:{}", self.line)
    }
}

#[derive(Debug, Default)]
pub(super) struct Goroutine {
    pub id: u64,
    pub waiting: bool,
    /// Its `go` statement.
    pub creator: Arc<Frame>,
    /// The function that it began in.
    pub start: Option<Arc<Frame>>,
    /// The goroutine that ran its `go` statement, which only a dump tells.
    pub parent: Option<u64>,
    /// Innermost first. Empty if it was running.
    pub frames: Vec<Arc<Frame>>,
    /// The address just above its outermost frame, which only memory tells.
    pub stack_top: u64,
    /// The address of the `testing.T` that it runs, which only a dump tells.
    pub test_address: Option<u64>,
    /// Its parent first. Go records them only under `GODEBUG=tracebackancestors`.
    pub ancestors: Vec<Ancestor>,
    /// The descriptor that it waits for, which only memory tells.
    pub descriptor: Option<i32>,
    /// The address of the `Transport` whose connection it reads, which only memory tells.
    pub transport: Option<u64>,
}

/// A goroutine as it was when it began the next one in a line of descent.
#[derive(Debug, Default)]
pub(super) struct Ancestor {
    pub id: u64,
    /// Innermost first. Go keeps no more than fifty.
    pub frames: Vec<Arc<Frame>>,
    pub creator: Arc<Frame>,
}

impl Goroutine {
    pub fn is_in(&self, function_ending: &str) -> bool {
        self.frames.iter().any(|frame| frame.function.ends_with(function_ending))
    }

    /// The stack of its parent at its `go` statement.
    pub fn creation_stack(&self) -> &[Arc<Frame>] {
        self.ancestors.first().map_or(&[], |parent| &parent.frames)
    }
}
