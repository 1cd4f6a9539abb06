//! Says how a replay differed from its recording.

use std::path::Path;

use similar::{ChangeTag, TextDiff};

use super::format::Moment;
use super::message::Request;
use super::pattern::Lines;
use super::placeholder;
use super::player::Track;
use crate::report::secrets::MASK;
use crate::report::{Failure, Phase};
use crate::support::text::counted;

pub(super) const HOW_TO_RECORD: &str = "run with TFACC_HTTP=record, or --http record";
pub(super) const WHO_BYPASSES: &str = "A provider must honour HTTP_PROXY and HTTPS_PROXY. Go ignores them for localhost and \
                                       127.0.0.1, so give a local server a name such as api.localhost.";

pub(super) const IF_OWN_SERVER: &str = "If the chosen tests only use a server of their own, run them without \
                                        --http replay, or together with a test that was recorded.";

const LONGEST_LINE: usize = 300;
const MOST_LINES: usize = 30;

/// A request that got no answer. Its secrets have placeholders by the time that it is described.
pub(super) struct Miss {
    pub request: Request,
    pub during: Option<Moment>,
}

/// Those after the first mostly follow from it.
pub(super) fn of_misses(first: &Miss, count: usize, tracks: &[Track], file: &Path) -> Failure {
    let sent = Lines::of(&first.request);
    let mut detail = vec![format!("{}{}", shown(&sent.0[0]), when(first.during))];
    let stage = first.during.map(|moment| moment.stage);
    let nearness =
        |track: &&Track| (likeness(&track.lines, &sent), track.stage() == stage, !track.was_played);
    if let Some(nearest) = tracks.iter().rev().max_by_key(nearness) {
        let when = when(nearest.exchange.during);
        let differences = differences(&nearest.lines, &sent);
        if !differences.is_empty() {
            detail.push(format!("the nearest is {}{when} (- recorded, + sent):", shown(&nearest.lines.0[0])));
            detail.extend(differences);
        } else if nearest.was_played && nearest.stage() == stage {
            detail.push(format!("it was recorded{when}, but not that often"));
        } else {
            detail.push(format!("it was recorded only at another point{when}"));
        }
    }
    if count > 1 {
        detail.push(format!("{} got no answer either", counted(count - 1, "later request")));
    }
    detail.push(format!("If the change is meant, {HOW_TO_RECORD}."));
    let phase = first.during.map_or(Phase::Check, |moment| moment.phase);
    Failure::new(phase, "a request was not recorded").detail(detail.join("\n")).at(&file.to_string_lossy())
}

pub(super) fn of_unsent(writes: &[&Track], file: &Path) -> Failure {
    let line = |track: &&Track| shown(&track.lines.0[0]) + &when(track.exchange.during);
    let mut detail: Vec<_> = writes.iter().take(MOST_LINES).map(line).collect();
    detail.push(format!("If the change is meant, {HOW_TO_RECORD}."));
    let summary = format!("the provider left out {}", counted(writes.len(), "recorded request"));
    Failure::new(Phase::Check, summary).detail(detail.join("\n")).at(&file.to_string_lossy())
}

fn when(moment: Option<Moment>) -> String {
    moment.map(|moment| format!(", in {moment}")).unwrap_or_default()
}

fn shown(line: &str) -> String {
    let masked = placeholder::fill(line, |_| MASK.into());
    let mut short: String = masked.chars().take(LONGEST_LINE).collect();
    if short.len() < masked.len() {
        short += "...";
    }
    short
}

/// The method and the place count first.
fn likeness(recorded: &Lines, sent: &Lines) -> (u32, isize) {
    let place = TextDiff::from_chars(&shown(&recorded.0[0]), &shown(&sent.0[0])).ratio();
    let unmatched = |of: &Lines, among: &Lines| of.0.iter().filter(|line| !among.0.contains(line)).count();
    ((place * 1000.0) as u32, -((unmatched(recorded, sent) + unmatched(sent, recorded)) as isize))
}

fn differences(recorded: &Lines, sent: &Lines) -> Vec<String> {
    // A value that was a secret when it was recorded may be one now, although nothing says so.
    let as_recorded = |line| recorded.0.iter().find(|it| placeholder::bind(it, line).is_some());
    let old = recorded.0.join("\n") + "\n";
    let new: String = sent.0.iter().map(|line| format!("{}\n", as_recorded(line).unwrap_or(line))).collect();
    let diff = TextDiff::from_lines(&old, &new);
    let changes = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    changes
        .take(MOST_LINES)
        .map(|change| format!("{} {}", change.tag(), shown(change.value().trim_end())))
        .collect()
}
