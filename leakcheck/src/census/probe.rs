//! One way to ask any process for a census, and to wait for it to settle.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::kind::Kind;
use crate::report::rules::{Finding, Rules, Verdict};
use crate::report::snapshot::{Activity, Detail, Snapshot};

const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);
/// Most survivors end within this time, and are not worth naming.
const STEADY: Duration = Duration::from_millis(10);
const NAME_AGAIN: Duration = Duration::from_millis(250);

/// Something that can take a census: [`Process`](crate::Process), [`Child`](crate::Child), or your own.
pub trait Probe {
    /// What is alive now. Whatever cannot be measured goes in [`Snapshot::not_checked`].
    fn look(&mut self, detail: Detail) -> Snapshot;

    /// Passes the time between two looks. It may return early when something has ended.
    fn pause(&mut self, at_most: Duration) {
        std::thread::sleep(at_most);
    }

    /// What is alive now, by name, without settling.
    fn snapshot(&mut self) -> Snapshot {
        self.look(Detail::Names)
    }

    /// Looks until `rules` tolerate every survivor, or `grace` is over, and returns the last look.
    fn settle(&mut self, grace: Duration, rules: &Rules) -> Snapshot {
        settle(self, grace, rules)
    }
}

pub(crate) fn settle(probe: &mut (impl Probe + ?Sized), grace: Duration, rules: &Rules) -> Snapshot {
    let mut settling = Settling::new(grace, rules);
    loop {
        match settling.step(probe) {
            Step::Done(snapshot) => return snapshot,
            Step::Pause(pause) => probe.pause(pause),
        }
    }
}

pub(crate) enum Step {
    Done(Snapshot),
    Pause(Duration),
}

/// The wait, a look at a time, so that it can be driven by a thread or by a future.
pub(crate) struct Settling<'a> {
    grace: Duration,
    rules: &'a Rules,
    began: Instant,
    pause: Duration,
    totals: Option<BTreeMap<Kind, usize>>,
    last_change: Duration,
    /// When to take the next named look, where a name may bear on the verdict.
    name_at: Duration,
}

impl<'a> Settling<'a> {
    pub fn new(grace: Duration, rules: &'a Rules) -> Self {
        Self {
            grace,
            rules,
            began: Instant::now(),
            pause: FIRST_PAUSE,
            totals: None,
            last_change: Duration::ZERO,
            name_at: STEADY,
        }
    }

    pub fn step(&mut self, probe: &mut (impl Probe + ?Sized)) -> Step {
        // Read first: a look that began within the grace period must not be the one that fails.
        let now = self.began.elapsed();
        let counts = probe.look(Detail::Counts);
        let totals = counts.totals();
        if self.totals.as_ref().is_some_and(|earlier| *earlier != totals) {
            self.last_change = now;
            self.name_at = now + STEADY;
        }
        self.totals = Some(totals);
        if counts.survivors.is_empty() {
            return self.done(counts, now);
        }
        let is_over = now >= self.grace;
        let names_may_help = self.rules.depend_on_names() && now >= self.name_at;
        if is_over || names_may_help || self.tolerates(&counts) {
            let named = probe.look(Detail::Names);
            if is_over || self.tolerates(&named) {
                return self.done(named, now);
            }
            self.name_at = self.began.elapsed() + NAME_AGAIN;
        }
        let pause = self.pause.min(self.grace.saturating_sub(self.began.elapsed()));
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        Step::Pause(pause)
    }

    fn tolerates(&self, snapshot: &Snapshot) -> bool {
        let tolerable = |finding: &Finding| match finding.verdict {
            Verdict::Allowed | Verdict::Bounded => true,
            // It has been woken, most likely to end, and a warning about it would be a false one.
            Verdict::Warned => finding.survivor.activity != Activity::Running,
            Verdict::Failed => false,
        };
        self.rules.judge(snapshot).findings.iter().all(tolerable)
    }

    fn done(&self, snapshot: Snapshot, waited: Duration) -> Step {
        Step::Done(Snapshot { waited, last_change: self.last_change, ..snapshot })
    }
}
