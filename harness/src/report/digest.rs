//! What a run has to say besides its failures, with each thing said once however often it happened.

use std::collections::BTreeSet;

use leakcheck::Survivor;

use super::text::{Style, inert, leak_block};
use super::{CaseReport, Leak, Report, Status, Verdict};
use crate::support::text::counted;

/// Beyond these many lines, the last one names all the rest.
const WARNING_LINES: usize = 3;
const NOT_CHECKED_LINES: usize = 2;

/// How many of the places of one warning are named.
const PLACES_SHOWN: usize = 2;

/// One thing to say.
pub(crate) struct Remark {
    /// The same for remarks that a reader would take for repeats, whatever their counts.
    pub topic: String,
    pub text: String,
}

/// Things of one topic, and the cases in which they were found.
struct Group<'a, T> {
    topic: String,
    items: Vec<T>,
    cases: BTreeSet<&'a str>,
}

impl<T> Group<'_, T> {
    fn whereabouts(&self) -> String {
        match self.cases.first() {
            None => String::new(),
            Some(only) if self.cases.len() == 1 => format!(" (case {only})"),
            Some(first) => format!(" (case {first} and {} more)", self.cases.len() - 1),
        }
    }
}

/// Groups in the order of their first appearance.
struct Groups<'a, T>(Vec<Group<'a, T>>);

impl<'a, T> Groups<'a, T> {
    fn new() -> Self {
        Self(Vec::new())
    }

    fn add(&mut self, topic: &str, item: T, case: Option<&'a CaseReport>) {
        let position = self.0.iter().position(|group| group.topic == topic).unwrap_or(self.0.len());
        if position == self.0.len() {
            self.0.push(Group { topic: topic.into(), items: Vec::new(), cases: BTreeSet::new() });
        }
        self.0[position].items.push(item);
        self.0[position].cases.extend(case.map(|case| &*case.name));
    }
}

/// All that [`Detail::Brief`](super::text::Detail::Brief) leaves out of the pages of the cases.
pub(crate) fn remarks(report: &Report, style: Style) -> Vec<Remark> {
    let mut remarks = leaks(report, style);
    remarks.extend(besides_leaks(report, style));
    remarks
}

/// The warnings, and what was not checked.
pub(super) fn besides_leaks(report: &Report, style: Style) -> Vec<Remark> {
    let mut remarks = lines("warning", warnings(report), WARNING_LINES, style);
    remarks.extend(lines("not checked", not_checked(report), NOT_CHECKED_LINES, style));
    remarks
}

fn leaks(report: &Report, style: Style) -> Vec<Remark> {
    let mut reported = Groups::new();
    let mut by_go_sdk = Groups::new();
    let mut in_baseline = Groups::new();
    for case in &report.cases {
        for leak in case.all_leaks() {
            match leak.verdict {
                Verdict::Warned if leak.survivor.by_go_sdk => by_go_sdk.add("Go SDK", leak, Some(case)),
                Verdict::Warned => reported.add(&leak.survivor.key(), leak, Some(case)),
                Verdict::Allowed if leak.baseline.is_some() => in_baseline.add("baseline", leak, Some(case)),
                _ => {}
            }
        }
    }
    let heading = |label: &str, group: &Group<&Leak>, what: &str| {
        let survivors = Survivor::summary(group.items.iter().map(|leak| &leak.survivor));
        line(label, &format!("{survivors} outlived a step{what}{}", group.whereabouts()), style)
    };
    let mut remarks = Vec::new();
    for group in reported.0 {
        let text =
            format!("{}\n{}", heading("warning[census]", &group, ""), leak_block(&total(&group.items)));
        remarks.push(Remark { topic: group.topic, text });
    }
    for group in by_go_sdk.0 {
        let text = heading("warning[census]", &group, ", started by HashiCorp's Go SDK");
        remarks.push(Remark { topic: group.topic, text });
    }
    for group in in_baseline.0 {
        let text = heading("note[census]", &group, ", as the baseline has it");
        remarks.push(Remark { topic: group.topic, text });
    }
    remarks
}

/// One leak that stands for several with the same key. There is at least one.
pub(super) fn total(leaks: &[&Leak]) -> Leak {
    let mut total = leaks[0].clone();
    for leak in &leaks[1..] {
        total.survivor.count = total.survivor.count.saturating_add(leak.survivor.count);
        for (call, count) in &leak.survivor.during {
            let sum = total.survivor.during.entry(call.clone()).or_default();
            *sum = sum.saturating_add(*count);
        }
    }
    total
}

/// A warning's first line is its topic. Its second says which resource or allowance it is about.
fn warnings(report: &Report) -> Vec<Remark> {
    let of_cases =
        report.cases.iter().flat_map(|case| case.all_warnings().map(move |text| (text, Some(case))));
    let mut groups = Groups::new();
    for (warning, case) in report.warnings.iter().map(|text| (text, None)).chain(of_cases) {
        let mut lines = warning.lines();
        groups.add(lines.next().unwrap_or_default(), lines.next(), case);
    }
    let mut remarks = Vec::new();
    for group in groups.0 {
        let places: BTreeSet<_> = group.items.iter().flatten().map(|place| place.trim()).collect();
        let mut text = group.topic.clone();
        for (index, place) in places.iter().take(PLACES_SHOWN).enumerate() {
            text += if index == 0 { ": " } else { "; " };
            text += place;
        }
        if places.len() > PLACES_SHOWN {
            text += &format!("; and {}", counted(places.len() - PLACES_SHOWN, "other"));
        }
        text += &group.whereabouts();
        remarks.push(Remark { topic: group.topic, text });
    }
    remarks
}

fn not_checked(report: &Report) -> Vec<Remark> {
    let mut groups = Groups::new();
    for case in &report.cases {
        for what in case.all_not_checked() {
            groups.add(what, (), Some(case));
        }
    }
    let remark =
        |group: Group<()>| Remark { text: group.topic.clone() + &group.whereabouts(), topic: group.topic };
    groups.0.into_iter().map(remark).collect()
}

/// Labels each remark, and folds those that do not fit in `most` lines into the last.
fn lines(label: &str, mut remarks: Vec<Remark>, most: usize, style: Style) -> Vec<Remark> {
    if remarks.len() > most {
        let topics: Vec<_> = remarks.drain(most - 1..).map(|remark| remark.topic).collect();
        let text = format!("{} more: {}", topics.len(), topics.join("; "));
        remarks.push(Remark { topic: text.clone(), text });
    }
    for remark in &mut remarks {
        remark.text = line(label, &remark.text, style);
    }
    remarks
}

fn line(label: &str, text: &str, style: Style) -> String {
    format!("{}: {}", style.status(Status::Skipped, label), inert(text))
}
