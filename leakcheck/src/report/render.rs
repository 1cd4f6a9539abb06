//! The text of a report. Blocks are not indented and have no final newline, so that callers can embed them.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::rules::{Finding, Judgement, Verdict};
use super::snapshot::{Activity, Panic, Snapshot, Stall, Survivor};
use super::tally::{IDLE_HTTP_CONNECTION, UNCLOSED_BODY};
use crate::kind::Kind;

const MOST_CALLS_SHOWN: usize = 6;
const WORTH_TELLING: Duration = Duration::from_millis(50);

/// Escapes control characters: names and messages come from the code under test, and go to a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { printable.extend(c.escape_debug()) } else { printable.push(c) }
    }
    printable
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 {
        ""
    } else if noun.ends_with('s') {
        "es"
    } else {
        "s"
    };
    format!("{count} {noun}{ending}")
}

/// Joins with commas, and a last "and".
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}

fn noun(kind: Kind) -> String {
    kind.as_str().replace('-', " ")
}

fn row(f: &mut Formatter<'_>, title: &str, text: &str) -> fmt::Result {
    write!(f, "\n    {title:<12}{}", printable(text))
}

impl Survivor {
    /// Counts survivors by kind, as in "5 tasks and 1 rpc client".
    #[doc(hidden)]
    pub fn summary<'a>(survivors: impl IntoIterator<Item = &'a Self>) -> String {
        let all = Snapshot { survivors: survivors.into_iter().cloned().collect(), ..Snapshot::default() };
        listed(&all.totals().into_iter().map(|(kind, count)| counted(count, &noun(kind))).collect::<Vec<_>>())
    }

    /// The usual way to mend a leak of this kind.
    #[doc(hidden)]
    pub fn help(&self) -> &'static str {
        match self.kind {
            Kind::BrokerReceiver | Kind::StopMerger if self.by_go_sdk => {
                "the fault is in HashiCorp's Go SDK, and a provider's own code cannot mend it"
            }
            Kind::Socket if self.name == IDLE_HTTP_CONNECTION => {
                "share one http.Transport, or call CloseIdleConnections when you are done with it"
            }
            Kind::Goroutine if self.name == UNCLOSED_BODY => "close the response's Body on every path",
            Kind::Goroutine if self.evidence.sleeping => {
                "it is in time.Sleep; wait for a timer or for a context's end instead, and cancel that context"
            }
            Kind::BrokerReceiver => "end the broker's receiver when its server stops",
            Kind::StopMerger => "stop waiting for Stop when the call returns",
            Kind::RpcClient => "close or drop the client when its work is done",
            Kind::Task => "await the task, or abort it when its owner is done",
            Kind::BlockingTask => "give the closure a way to return; aborting does not stop it",
            Kind::Goroutine => "give the goroutine a way to return, and close what it reads from",
            Kind::Thread => "tell the thread to end, and join it",
            Kind::Socket | Kind::File => "close it, or drop whatever still holds it",
            Kind::Process => "kill the process, or its process group, and wait for it",
            Kind::TempFile => "remove it when the call is done with it",
        }
    }
}

fn commonest_calls(during: &BTreeMap<String, usize>) -> String {
    let mut calls: Vec<_> = during.iter().collect();
    calls.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let mut shown: Vec<_> =
        calls.iter().take(MOST_CALLS_SHOWN).map(|(call, count)| format!("{call} ({count})")).collect();
    if calls.len() > shown.len() {
        shown.push(format!("and {} more", calls.len() - shown.len()));
    }
    shown.join(", ")
}

impl Display for Survivor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {} \"{}\"", self.count, noun(self.kind), printable(&self.name))?;
        if !self.details.is_empty() {
            write!(f, " ({})", printable(&self.details))?;
        }
        if let Some(site) = &self.site {
            let opened = matches!(self.kind, Kind::RpcClient | Kind::Socket | Kind::File);
            row(f, if opened { "opened at" } else { "spawned at" }, site)?;
        }
        if !self.during.is_empty() {
            row(f, "during", &commonest_calls(&self.during))?;
        }
        match self.activity {
            Activity::Unknown => {}
            Activity::Idle => row(f, "state", "idle")?,
            Activity::Running => row(f, "state", "still running")?,
        }
        for (index, frame) in self.stack.iter().enumerate() {
            row(f, if index == 0 { "stack" } else { "" }, frame)?;
        }
        if self.by_go_sdk {
            row(f, "started by", "HashiCorp's Go SDK")?;
        }
        Ok(())
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.survivor.fmt(f)?;
        let Some(allowance) = &self.allowance else { return Ok(()) };
        row(f, if self.verdict == Verdict::Allowed { "allowed" } else { "exceeds" }, &allowance.to_string())
    }
}

impl Display for Panic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} x panic in a task", self.count)?;
        row(f, "at", &self.location)?;
        if let Some(during) = &self.during {
            row(f, "during", during)?;
        }
        for (index, line) in self.message.lines().enumerate() {
            row(f, if index == 0 { "message" } else { "" }, line)?;
        }
        Ok(())
    }
}

impl Display for Stall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let call = printable(&self.during);
        let times = counted(self.count, "time");
        write!(f, "{call} blocked its runtime {times}, for up to {:.1?}; use spawn_blocking", self.longest)
    }
}

fn blocks(survivors: &[impl Display], panics: &[Panic], stalls: &[Stall]) -> Vec<String> {
    let survivors = survivors.iter().map(ToString::to_string);
    let stalls = stalls.iter().map(|stall| format!("warning: {stall}"));
    survivors.chain(panics.iter().map(ToString::to_string)).chain(stalls).collect()
}

impl Display for Judgement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut blocks = blocks(&self.findings, &self.panics, &self.stalls);
        blocks.extend(self.stale.iter().map(|allowance| format!("stale allowance: {allowance}")));
        f.write_str(&blocks.join("\n\n"))
    }
}

impl Snapshot {
    /// The lines that end a report: how long the census waited, and what it did not check.
    #[doc(hidden)]
    pub fn footnotes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.survivors.is_empty() && self.waited >= WORTH_TELLING {
            let waited = self.waited.as_secs_f64();
            let changed = self.last_change.as_millis();
            notes.push(format!("waited {waited:.1}s; nothing changed after the first {changed}ms"));
        }
        notes.extend(self.not_checked.iter().map(|what| format!("not checked: {}", printable(what))));
        notes
    }
}

impl Display for Snapshot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut blocks = blocks(&self.survivors, &self.panics, &self.stalls);
        if blocks.is_empty() {
            blocks.push("no survivor was found".into());
        }
        let footnotes = self.footnotes();
        if !footnotes.is_empty() {
            blocks.push(footnotes.join("\n"));
        }
        f.write_str(&blocks.join("\n\n"))
    }
}
