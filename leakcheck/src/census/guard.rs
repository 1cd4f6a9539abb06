//! The census of one test.

use std::fmt::Write;
use std::thread;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::neighbours::Neighbours;
use super::probe::{Settling, Step};
use super::process::Process;
use super::watch::{self, Watch};
use crate::os;
use crate::report::allowance::{Allowance, Bound, Selector};
use crate::report::rules::{Judgement, Rules, Verdict};
use crate::report::snapshot::{Snapshot, Survivor};

const DEFAULT_GRACE: Duration = Duration::from_secs(2);

/// Checks that a stretch of a test leaves nothing behind, in a runtime that you already have.
///
/// It covers every task of that runtime, so tests must not share one. What may belong to a test that runs
/// beside this one is "not checked".
///
/// ```
/// use leakcheck::{Census, at_most};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let census = Census::begin().allow("dns cache", at_most(1), "shared by design");
/// tokio::spawn(async {}).await.unwrap();
/// census.assert_clean().await;
/// # }
/// ```
#[derive(Debug)]
#[must_use = "a census checks nothing until `assert_clean` or `finish`"]
pub struct Census {
    pub(super) process: Process,
    pub(super) rules: Rules,
    pub(super) grace: Duration,
}

impl Census {
    /// Takes the baseline.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    #[track_caller]
    pub fn begin() -> Self {
        let handle = Handle::current();
        watch::begin_recording();
        let built_here = Watch::current().into_iter().find(|watch| !watch.is_foreign());
        let tag = built_here.map_or_else(os::new_tag, |watch| watch.tag.clone());
        let mut census = Self::tagged(&tag);
        census.process.add_watch(Watch::new(handle, tag, None));
        census
    }

    pub(super) fn tagged(tag: &str) -> Self {
        Self {
            process: Process::empty(Some(Neighbours::new(tag))),
            rules: Rules::default(),
            grace: DEFAULT_GRACE,
        }
    }

    /// Lets some survivors pass, chosen by [`Kind`](crate::Kind), by name or by [`Selector::Site`].
    pub fn allow(mut self, which: impl Into<Selector>, bound: Bound, reason: impl Into<String>) -> Self {
        self.rules.allowances.push(Allowance::new(which, bound, reason));
        self
    }

    /// How long a survivor has to end before it is a leak. The default is two seconds.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Waits for the survivors to end, and returns those that did not, with their verdicts.
    pub async fn finish(mut self) -> (Snapshot, Judgement) {
        self.process.restart_pulses();
        let mut settling = Settling::new(self.grace, &self.rules);
        let mut timer = None;
        loop {
            match settling.step(&mut self.process) {
                Step::Done(snapshot) => {
                    let judgement = self.rules.judge(&snapshot);
                    return (snapshot, judgement);
                }
                Step::Pause(pause) => timer.get_or_insert_with(Timer::start).sleep(pause).await,
            }
        }
    }

    /// Like [`finish`](Self::finish), and prints what was allowed, stale or not checked.
    ///
    /// # Panics
    /// With a report, if something leaked or a task panicked.
    pub async fn assert_clean(self) {
        let (snapshot, judgement) = self.finish().await;
        conclude(&snapshot, &judgement);
    }
}

#[track_caller]
pub(super) fn conclude(snapshot: &Snapshot, judgement: &Judgement) {
    let failed: Vec<_> = judgement
        .findings
        .iter()
        .filter(|finding| finding.verdict == Verdict::Failed)
        .map(|finding| &finding.survivor)
        .collect();
    let mut notes = snapshot.footnotes();
    if let Some(first) = failed.first() {
        notes.push(format!("help: {}", first.help()));
        notes.push(format!("if intended: allow({:?}, at_most({}), \"<why>\")", first.name, first.count));
    }
    let mut body = String::new();
    for line in format!("{judgement}\n\n{}", notes.join("\n")).trim().lines() {
        let _ = write!(body, "\n{}", format!("  {line}").trim_end());
    }
    assert!(failed.is_empty(), "{} outlived the test\n{body}\n", Survivor::summary(failed.iter().copied()));
    assert!(judgement.passed(), "a task panicked\n{body}\n");
    if snapshot.not_checked.iter().any(|line| super::neighbours::has_seen_something(line)) {
        // Past the test runner, which would show `eprintln!` only if the test failed.
        let test = thread::current().name().unwrap_or("a test").to_owned();
        let _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("leakcheck, in {test}:{body}\n").as_bytes(),
        );
    } else if !body.is_empty() {
        eprintln!("leakcheck:{body}");
    }
}

/// Real time, on a thread of its own: the runtime's clock may be paused or absent.
struct Timer(std::sync::mpsc::Sender<(Duration, oneshot::Sender<()>)>);

impl Timer {
    fn start() -> Self {
        let (timer, requests) = std::sync::mpsc::channel::<(Duration, oneshot::Sender<()>)>();
        // Without the thread each sleep ends at once, and the census still yields between looks.
        drop(thread::Builder::new().spawn(move || {
            os::stop_counting_thread();
            for (pause, _wakes_when_dropped) in requests {
                thread::sleep(pause);
            }
            os::release_thread_id();
        }));
        Self(timer)
    }

    async fn sleep(&self, pause: Duration) {
        let (wake, woken) = oneshot::channel();
        drop(self.0.send((pause, wake)));
        let _ = woken.await;
        tokio::task::yield_now().await;
    }
}
