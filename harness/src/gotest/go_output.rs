//! Learns each test's result from the output of a test binary, and passes that output on.
//!
//! Go names the tests that pass only when it is verbose. So it is always made so, and for a user who did not ask for
//! that, its output is put back as it would have been.

use std::collections::BTreeMap;
use std::io::{BufRead, Write};
use std::sync::LazyLock;

use regex::Regex;

use crate::report::Status;

/// Begins each line of Go's own under `-test.v=test2json`.
const MARK: u8 = 0x16;
/// In that mode, these stand around the text of an error.
const ERROR_MARKS: [char; 2] = ['\u{e}', '\u{f}'];
const INDENT: &str = "    ";

static RESULT: LazyLock<Regex> = LazyLock::new(|| pattern(r"--- (PASS|FAIL|SKIP): (\S+) \(([0-9.]+)s\)$"));
static EVENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"=== (RUN|PAUSE|CONT|NAME|ATTR|ARTIFACTS) +(\S*)"));
static LOG_START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ {4}\S+\.(go|s):\d+: "));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("our own pattern is valid")
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relay {
    AsItIs,
    /// As it is too, and Go marks its own lines, as under `-json`.
    Marked,
    /// Only failed tests are named, with what they logged.
    Quietened,
}

/// Makes the binary verbose if it is not. Returns what to do with its output.
pub(super) fn make_verbose(arguments: &mut Vec<std::ffi::OsString>) -> Relay {
    let flag_of =
        |argument: &std::ffi::OsString| argument.to_string_lossy().trim_start_matches('-').to_owned();
    // What these print changes with verbosity in other ways.
    let is_special =
        |flag: &str| matches!(flag.split('=').next(), Some("test.bench" | "test.fuzz" | "test.list"));
    let is_verbose = |flag: &str| flag == "test.v" || (flag.starts_with("test.v=") && flag != "test.v=false");
    if arguments.iter().map(flag_of).any(|flag| flag == "test.v=test2json") {
        return Relay::Marked;
    }
    if arguments.iter().map(flag_of).any(|flag| is_special(&flag) || is_verbose(&flag)) {
        return Relay::AsItIs;
    }
    arguments.retain(|argument| flag_of(argument) != "test.v=false");
    arguments.insert(0, "-test.v=test2json".into());
    Relay::Quietened
}

pub(super) struct TestResult {
    pub name: String,
    /// None if the binary ended while the test ran.
    pub status: Option<Status>,
    pub seconds: f64,
    /// What a test that did not pass has logged.
    pub log: String,
}

impl TestResult {
    /// That of a test of which the output has said nothing.
    pub fn unknown(name: &str) -> Self {
        Self { name: name.into(), status: None, seconds: 0.0, log: String::new() }
    }
}

#[derive(Default)]
struct Running {
    log: String,
    is_paused: bool,
}

pub(super) struct Reader<W> {
    relay: Relay,
    output: W,
    running: BTreeMap<String, Running>,
    /// The test whose lines follow.
    current: String,
    is_within_log: bool,
    has_said_pass: bool,
}

impl<W: Write> Reader<W> {
    pub fn new(relay: Relay, output: W) -> Self {
        Self {
            relay,
            output,
            running: BTreeMap::new(),
            current: String::new(),
            is_within_log: false,
            has_said_pass: false,
        }
    }

    /// Reads to the end, and tells of each test as it ends. Returns whether Go closed with its `PASS`.
    pub fn read(mut self, mut input: impl BufRead, mut tell: impl FnMut(TestResult)) -> bool {
        let mut line = Vec::new();
        while input.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            if let Some(result) = self.read_line(&line) {
                tell(result);
            }
            line.clear();
        }
        for (name, Running { log, is_paused }) in self.running {
            tell(TestResult { name, status: is_paused.then_some(Status::Skipped), seconds: 0.0, log });
        }
        self.has_said_pass
    }

    fn read_line(&mut self, line: &[u8]) -> Option<TestResult> {
        if self.relay != Relay::Quietened {
            self.pass_on(line);
        }
        // A test may have printed something with no line end.
        let mark = line.iter().position(|byte| *byte == MARK);
        let (printed, marked) = line.split_at(mark.unwrap_or(line.len()));
        let gos_own = match (marked.split_first(), self.relay) {
            (Some((_, rest)), _) => rest,
            (None, Relay::AsItIs) => printed,
            (None, Relay::Marked | Relay::Quietened) => &[],
        };
        if !printed.is_empty() && !self.note_log(printed) {
            self.pass_on_if_quietened(printed);
        }
        let text = String::from_utf8_lossy(gos_own);
        if gos_own.is_empty() || (mark.is_none() && self.is_within_log) {
            return None;
        }
        self.is_within_log = false;
        if let Some(event) = EVENT.captures(&text) {
            self.note_event(&event[1], &event[2]);
        } else if let Some(result) = RESULT.captures(text.trim_end()) {
            return self.note_result(&result);
        } else {
            self.has_said_pass |= text.ends_with("PASS\n");
            self.pass_on_if_quietened(gos_own);
        }
        None
    }

    /// Returns whether the line is one of `t.Log`'s.
    fn note_log(&mut self, line: &[u8]) -> bool {
        let text = String::from_utf8_lossy(line).replace(ERROR_MARKS, "");
        let continues =
            self.is_within_log && text.starts_with(&INDENT.repeat(2)) && !RESULT.is_match(text.trim_end());
        let test = self.running.get_mut(&self.current).filter(|_| continues || LOG_START.is_match(&text));
        self.is_within_log = test.is_some();
        if let Some(test) = test {
            test.log += &text;
        }
        self.is_within_log
    }

    fn note_event(&mut self, event: &str, name: &str) {
        if event == "RUN" {
            self.running.insert(name.into(), Running::default());
        }
        if let (Some(test), "PAUSE" | "CONT") = (self.running.get_mut(name), event) {
            test.is_paused = event == "PAUSE";
        }
        self.current = name.into();
    }

    fn note_result(&mut self, result: &regex::Captures) -> Option<TestResult> {
        let (name, Running { mut log, .. }) = self.running.remove_entry(&result[2])?;
        let status = match &result[1] {
            "PASS" => Status::Passed,
            "SKIP" => Status::Skipped,
            _ => Status::Failed,
        };
        match status {
            Status::Passed => log = String::new(),
            Status::Skipped => {}
            Status::Failed => self.report_failure(&name, &format!("{}\n{log}", &result[0])),
        }
        Some(TestResult { name, status: Some(status), seconds: result[3].parse().unwrap_or_default(), log })
    }

    /// A subtest's failure stands within that of its parent.
    fn report_failure(&mut self, name: &str, block: &str) {
        let mut ancestors = name.rmatch_indices('/').map(|(end, _)| &name[..end]);
        let parent = ancestors.find(|ancestor| self.running.contains_key(*ancestor));
        match parent.and_then(|parent| self.running.get_mut(parent)) {
            Some(parent) => parent.log.extend(block.lines().map(|line| format!("{INDENT}{line}\n"))),
            None => self.pass_on_if_quietened(block.as_bytes()),
        }
    }

    fn pass_on_if_quietened(&mut self, bytes: &[u8]) {
        if self.relay == Relay::Quietened {
            self.pass_on(bytes);
        }
    }

    /// If nobody reads any more, the tests must still run to their teardown.
    fn pass_on(&mut self, bytes: &[u8]) {
        let _ = self.output.write_all(bytes).and_then(|()| self.output.flush());
    }
}
