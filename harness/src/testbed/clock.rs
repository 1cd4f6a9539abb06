//! Where a case is, and how long it may stay there.

use std::time::{Duration, Instant};

use humantime::format_duration;
use tokio_util::sync::CancellationToken;

use crate::report::Phase;
use crate::report::progress::{Event, Progress, Stage};
use crate::support::wait::{Cutoff, Deadline};

/// A deadline, and its name for the message when it passes.
#[derive(Clone)]
pub(crate) struct Limit {
    deadline: Deadline,
    name: String,
}

impl Limit {
    /// `whose` is a possessive, such as "the step's".
    pub fn new(whose: &str, time: Duration) -> Self {
        Self { deadline: Deadline::after(time), name: format!("{whose} time of {}", format_duration(time)) }
    }

    pub fn earlier(self, other: Self) -> Self {
        if other.deadline < self.deadline { other } else { self }
    }

    pub fn extend(&mut self, time: Duration) {
        self.deadline = Deadline::after(self.deadline.left() + time);
    }
}

pub(crate) struct Clock {
    stage: Stage,
    phase: Phase,
    limit: Limit,
    /// Whether a deadline or an interrupt has ended an operation in this stage.
    cut_short: bool,
    /// What the census has taken in this stage. That is our time, and no limit counts it.
    excused: Duration,
    interrupt: CancellationToken,
    progress: &'static dyn Progress,
}

impl Clock {
    pub fn new(
        time_to_start: Duration,
        interrupt: CancellationToken,
        progress: &'static dyn Progress,
    ) -> Self {
        let name = format!("the time of {} for starting", format_duration(time_to_start));
        Self {
            stage: Stage::Starting,
            phase: Phase::Setup,
            limit: Limit { deadline: Deadline::after(time_to_start), name },
            cut_short: false,
            excused: Duration::ZERO,
            interrupt,
            progress,
        }
    }

    pub fn begin(&mut self, stage: Stage, limit: Limit) {
        self.stage = stage;
        self.limit = limit;
        self.cut_short = false;
        self.excused = Duration::ZERO;
        self.enter(Phase::Setup);
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn enter(&mut self, phase: Phase) {
        self.enter_for(phase, self.limit.deadline.left());
    }

    /// For a phase that has waits of its own, whatever the deadline.
    pub fn enter_for(&mut self, phase: Phase, time: Duration) {
        self.phase = phase;
        self.progress.tell(Event::Entered(self.stage, phase, time));
    }

    /// Stands still while `census` runs, which may take up to `time`.
    pub fn pause_for<T>(&mut self, time: Duration, census: impl FnOnce() -> T) -> T {
        let phase = self.phase;
        let left = self.limit.deadline.left();
        let began = Instant::now();
        self.enter_for(Phase::Census, time);
        let outcome = census();
        self.excused += began.elapsed();
        self.limit.deadline = Deadline::after(left);
        self.enter(phase);
        outcome
    }

    pub fn excused(&self) -> Duration {
        self.excused
    }

    pub fn deadline(&self) -> Deadline {
        self.limit.deadline
    }

    /// Teardown goes on through an interrupt.
    pub fn cutoff(&self) -> Cutoff {
        let heeds_interrupt = self.stage != Stage::Teardown;
        Cutoff { deadline: self.deadline(), interrupt: heeds_interrupt.then(|| self.interrupt.clone()) }
    }

    pub fn is_time_up(&self) -> bool {
        self.cutoff().is_reached()
    }

    /// Notes that time is up, and says why.
    pub fn cut_short(&mut self) -> String {
        self.cut_short = true;
        if self.deadline().passed() { format!("{} ran out", self.limit.name) } else { "interrupted".into() }
    }

    pub fn was_cut_short(&self) -> bool {
        self.cut_short
    }
}
