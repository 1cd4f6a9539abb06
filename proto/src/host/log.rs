//! What a plugin prints, kept within bounds.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::lock;

/// Receives each line that a plugin prints, without its line ending. It must not block.
pub(crate) type Sink = Arc<dyn Fn(&str) + Send + Sync>;

const KEPT_BYTES: usize = 1 << 20;
const LONGEST_LINE: usize = 64 << 10;
const CRASH_BYTES: usize = 16 << 10;
const TAIL_LINES: usize = 20;
const TAIL_WIDTH: usize = 400;

/// The last mebibyte of a plugin's standard error and standard output. Longer lines than 64 KiB are split.
#[derive(Clone, Default)]
pub struct Log {
    kept: Arc<Mutex<Kept>>,
    sink: Option<Sink>,
}

#[derive(Default)]
struct Kept {
    lines: VecDeque<String>,
    bytes: usize,
    crash: Option<String>,
}

impl Log {
    pub(crate) fn new(sink: Option<Sink>) -> Self {
        Self { kept: Arc::default(), sink }
    }

    fn push(&self, line: &[u8]) {
        let line = String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line)).into_owned();
        if let Some(sink) = &self.sink {
            sink(&line);
        }
        let mut kept = lock(&self.kept);
        // A goroutine dump can be long, and the cause is at its start.
        if kept.crash.is_none() && starts_crash(&line) {
            kept.crash = Some(String::new());
        }
        if let Some(crash) = kept.crash.as_mut().filter(|crash| crash.len() < CRASH_BYTES) {
            crash.extend([&line, "\n"]);
        }
        kept.bytes += line.len() + size_of::<String>();
        kept.lines.push_back(line);
        while kept.bytes > KEPT_BYTES
            && let Some(oldest) = kept.lines.pop_front()
        {
            kept.bytes -= oldest.len() + size_of::<String>();
        }
    }

    /// All that is kept.
    pub fn text(&self) -> String {
        lock(&self.kept).lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// The last 20 lines, shortened and without control characters, for an error message.
    pub fn tail(&self) -> String {
        let kept = lock(&self.kept);
        let last = kept.lines.iter().skip(kept.lines.len().saturating_sub(TAIL_LINES));
        last.map(|line| printable(line)).collect::<Vec<_>>().join("\n")
    }

    /// The start of a Go or Rust panic's report, if the plugin has printed one.
    pub fn crash(&self) -> Option<String> {
        let kept = lock(&self.kept);
        let first = kept.crash.as_ref()?.lines().take(2 * TAIL_LINES);
        Some(first.map(printable).collect::<Vec<_>>().join("\n"))
    }
}

fn starts_crash(line: &str) -> bool {
    let is_go_crash = line.starts_with("panic: ") || line.starts_with("fatal error: ");
    let is_rust_crash = line.starts_with("thread '")
        && (line.contains(" panicked at ") || line.contains("overflowed its stack"));
    is_go_crash || is_rust_crash
}

/// A line for an error message: shortened, and without control characters.
pub(crate) fn printable(line: &str) -> String {
    let visible = |c: char| if c.is_control() && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
    let mut rest = line.chars();
    let mut shown: String = rest.by_ref().take(TAIL_WIDTH).map(visible).collect();
    if rest.next().is_some() {
        shown.push_str("...");
    }
    shown
}

/// Cuts one stream of bytes into lines for a [`Log`]. Dropping it flushes an unfinished line.
pub(crate) struct Lines {
    log: Log,
    partial: Vec<u8>,
}

impl Lines {
    pub(crate) fn new(log: &Log) -> Self {
        Self { log: log.clone(), partial: Vec::new() }
    }

    pub(crate) fn write(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            // `read_until` searches with memchr, which matters for a chatty provider in an unoptimised build.
            let mut room = &bytes[..bytes.len().min(LONGEST_LINE - self.partial.len())];
            let taken =
                std::io::BufRead::read_until(&mut room, b'\n', &mut self.partial).unwrap_or(bytes.len());
            bytes = &bytes[taken..];
            if self.partial.pop_if(|last| *last == b'\n').is_some() || self.partial.len() == LONGEST_LINE {
                self.log.push(&self.partial);
                self.partial.clear();
            }
        }
    }

    pub(crate) fn flush(&mut self) {
        if !self.partial.is_empty() {
            self.log.push(&std::mem::take(&mut self.partial));
        }
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.flush();
    }
}
