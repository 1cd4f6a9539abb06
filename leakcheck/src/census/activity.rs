//! Tells idle tasks from those still being polled, by comparing one look with the earlier ones.

use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio_metrics::{RuntimeIntervals, RuntimeMonitor};

use crate::marks::State;
use crate::report::snapshot::Activity;

const SHORTEST_WINDOW: Duration = Duration::from_millis(40);
const LONGEST_LATELY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Pulse {
    handle: Handle,
    intervals: RuntimeIntervals,
    tasks: usize,
    steady_since: Instant,
    last_active: Instant,
}

impl Pulse {
    pub fn new(handle: &Handle) -> Self {
        let intervals = RuntimeMonitor::new(handle).intervals();
        let now = Instant::now();
        Self { handle: handle.clone(), intervals, tasks: 0, steady_since: now, last_active: now }
    }

    pub fn restart(&mut self) {
        self.steady_since = Instant::now();
    }

    /// Notes whether the runtime has done anything since the last time.
    pub fn take(&mut self) {
        let Some(interval) = self.intervals.next() else { return };
        if interval.live_tasks_count != self.tasks {
            self.tasks = interval.live_tasks_count;
            self.restart();
        }
        if interval.total_park_count > 0 || !interval.total_busy_duration.is_zero() || self.is_awake() {
            self.last_active = Instant::now();
        }
    }

    /// A worker that is stuck in a poll publishes no metrics. Its count is odd while it is parked.
    fn is_awake(&self) -> bool {
        let metrics = self.handle.metrics();
        (0..metrics.num_workers()).any(|worker| metrics.worker_park_unpark_count(worker).is_multiple_of(2))
    }

    /// The activity of something that was `last` polled then.
    ///
    /// Only the latter half of the window counts: in the first, tasks are still reaching their waits.
    fn since(&self, last: Instant) -> Activity {
        let window = self.steady_since.elapsed();
        if window < SHORTEST_WINDOW {
            Activity::Unknown
        } else if last.elapsed() < LONGEST_LATELY.min(window / 2) {
            Activity::Running
        } else {
            Activity::Idle
        }
    }

    /// Whether any task of the runtime is being polled.
    pub fn of_runtime(&self) -> Activity {
        self.since(self.last_active)
    }

    pub fn of_labelled(&self, state: State) -> Activity {
        match state.last_poll {
            _ if state.in_poll => Activity::Running,
            None => Activity::Unknown,
            Some(_) if state.polls == 1 => Activity::Idle,
            Some(last) => self.since(last),
        }
    }
}
