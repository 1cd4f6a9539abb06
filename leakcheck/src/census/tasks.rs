//! The survivors in one runtime. Counters say how many there are; labels and traces only name them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::activity::Pulse;
use super::watch::Watch;
use crate::kind::Kind;
use crate::label::Label;
use crate::marks::{Mark, Role};
use crate::names::{self, Traced};
use crate::report::snapshot::{Activity, Detail};
use crate::report::tally::{Group, Part, Tally, UNNAMED};
use crate::scope::Scope;
use crate::site;

/// Tasks may come and go between reading the counter and reading the traces.
const TRIES_TO_AGREE: usize = 5;

#[derive(Debug)]
pub(super) struct Tasks {
    pub watch: Arc<Watch>,
    pub pulse: Pulse,
    /// How many were alive at the baseline. Zero, unless someone else built the runtime.
    earlier: usize,
    /// Traces with a lower serial are of those earlier tasks.
    first_trace: u64,
}

impl Tasks {
    pub fn new(watch: Arc<Watch>) -> Self {
        let earlier = if watch.is_foreign() { watch.tasks() } else { 0 };
        let first_trace = if watch.is_foreign() { names::next_serial() } else { 0 };
        Self { pulse: Pulse::new(&watch.handle), watch, earlier, first_trace }
    }

    fn alive(&self) -> usize {
        self.watch.tasks().saturating_sub(self.earlier)
    }

    pub fn any_alive(&self) -> bool {
        let (tasks, blocking_tasks) = self.watch.counts();
        tasks > self.earlier || blocking_tasks > 0
    }

    pub fn count(
        &mut self,
        marks: &[Arc<Mark>],
        detail: Detail,
        tally: &mut Tally,
        unchecked: &mut BTreeSet<String>,
    ) {
        if self.watch.is_foreign() {
            unchecked.insert("blocking tasks and their threads: leakcheck did not build this runtime".into());
        }
        if self.earlier > 0 {
            unchecked.insert("tasks that took the place of one that was alive when the census began".into());
        }
        self.count_async(marks, detail, tally, unchecked);
        self.count_blocking(detail, tally);
    }

    fn count_async(
        &mut self,
        marks: &[Arc<Mark>],
        detail: Detail,
        tally: &mut Tally,
        unchecked: &mut BTreeSet<String>,
    ) {
        let alive = self.alive();
        if alive == 0 {
            return;
        }
        self.pulse.take();
        let (alive, traces) = match detail {
            Detail::Counts => (alive, Ok(Vec::new())),
            Detail::Names => self.count_with_traces(),
        };
        let why_unnamed =
            traces.as_ref().err().copied().unwrap_or("the allocator wrapper did not see them begin");
        let traces = traces.unwrap_or_default();
        let mut labelled = self.labelled(marks);
        let mut unnamed = alive - traces.len();

        // The runtime's activity is that of its tasks only if they are all alike.
        let share_a_site = traces.windows(2).all(|pair| pair[0].place.site == pair[1].place.site);
        let none_is_known = traces.is_empty() && labelled.is_empty();
        let alike = none_is_known || (share_a_site && unnamed == 0);
        let of_runtime = match self.pulse.of_runtime() {
            Activity::Running if !alike || self.earlier > 0 => Activity::Unknown,
            activity => activity,
        };
        for trace in &traces {
            let mark = labelled.remove(&trace.task);
            add_task(tally, mark, Some(trace)).activity(self.activity(mark, Some(trace), of_runtime));
        }
        for mark in labelled.into_values().take(unnamed) {
            add_task(tally, Some(mark), None).activity(self.activity(Some(mark), None, of_runtime));
            unnamed -= 1;
        }
        if unnamed > 0 {
            tally.group(Kind::Task, UNNAMED, None).add(unnamed, None).activity(of_runtime);
        }
        if detail == Detail::Names && unnamed > 0 {
            unchecked.insert(format!("where the unnamed tasks began: {why_unnamed}"));
        } else if traces.iter().any(|trace| trace.place.site.is_none()) {
            unchecked.insert("where the unnamed tasks began: the program has no debug info".into());
        }
    }

    /// The activity of one task, by the best evidence that there is.
    fn activity(&self, mark: Option<&Mark>, trace: Option<&Traced>, of_runtime: Activity) -> Activity {
        match mark {
            Some(mark) if mark.role == Role::Spawned => self.pulse.of_labelled(mark.state()),
            _ if trace.is_some_and(|trace| trace.running) => Activity::Running,
            Some(mark) if of_runtime == Activity::Unknown => self.pulse.of_labelled(mark.state()),
            _ => of_runtime,
        }
    }

    /// How many tasks are alive, and the traces of no more than those. The error says why there are no traces.
    fn count_with_traces(&self) -> (usize, Result<Vec<Traced>, &'static str>) {
        let mut tries = 0;
        loop {
            tries += 1;
            let alive = self.alive();
            match names::tasks(&self.watch.handle, self.first_trace) {
                Ok(traces) if traces.len() != alive && tries < TRIES_TO_AGREE => {}
                Ok(traces) if traces.len() > alive => {
                    return (alive, Err("the allocator wrapper and tokio's counter disagree"));
                }
                traces => return (alive, traces),
            }
        }
    }

    /// The most telling label of each task: the first with a special kind, or else the first.
    fn labelled<'a>(&self, marks: &'a [Arc<Mark>]) -> BTreeMap<u64, &'a Mark> {
        let mut labelled = BTreeMap::<u64, &Mark>::new();
        for mark in marks {
            let state = mark.state();
            let Some(task) = state.task.filter(|_| state.runtime == Some(self.watch.handle.id())) else {
                continue;
            };
            let best = labelled.entry(names::task_number(task)).or_insert(mark);
            if best.identity.label.kind == Kind::Task && mark.identity.label.kind != Kind::Task {
                *best = mark;
            }
        }
        labelled
    }

    fn count_blocking(&self, detail: Detail, tally: &mut Tally) {
        let alive = self.watch.blocking_tasks();
        if alive == 0 {
            return;
        }
        let mut traces =
            if detail == Detail::Names { names::blocking_tasks(&self.watch.handle) } else { Vec::new() };
        if traces.len() > alive {
            traces.clear();
        }
        for Traced { place, scope, .. } in &traces {
            let group = tally.group(
                Kind::BlockingTask,
                place.library.as_deref().unwrap_or("spawn_blocking"),
                place.site.as_deref(),
            );
            group.add(1, scope.during.as_deref()).stack(&place.callers);
        }
        if alive > traces.len() {
            tally.group(Kind::BlockingTask, UNNAMED, None).add(alive - traces.len(), None);
        }
    }
}

pub(super) fn group_of<'a>(tally: &'a mut Tally, label: &Label) -> &'a mut Group {
    tally.group(label.kind, &label.name, Some(&site::of(label.site)))
}

/// Whether a guard owns a task or socket, or a known client library began it.
pub(super) fn is_part_of_client(scope: &Scope, trace: Option<&Traced>) -> bool {
    scope.owner.is_some() || trace.is_some_and(|trace| trace.place.client.is_some())
}

/// Adds a task or socket to the client that it [is a part of](is_part_of_client).
pub(super) fn add_to_client<'a>(
    tally: &'a mut Tally,
    part: Part,
    scope: &Scope,
    trace: Option<&Traced>,
) -> &'a mut Group {
    let during = scope.during.as_deref();
    let place = trace.map(|trace| trace.place.clone()).unwrap_or_default();
    if let Some(owner) = &scope.owner {
        return group_of(tally, &owner.label).add_part(part, place.maker, during);
    }
    let site = place.site.as_deref();
    let name = tally.client_at(site).unwrap_or_else(|| place.client.unwrap_or(UNNAMED).into());
    let group = tally.group(Kind::RpcClient, &name, site);
    if let Some(pool_part) = place.pool_part {
        group.note_pool_part(pool_part);
    }
    group.add_part(part, place.maker, during).stack(&place.callers)
}

fn add_task<'a>(tally: &'a mut Tally, mark: Option<&Mark>, trace: Option<&Traced>) -> &'a mut Group {
    let of_trace = trace.map(|trace| trace.scope.clone()).unwrap_or_default();
    let scope = mark.map(|mark| mark.scope.clone()).unwrap_or_default().or(&of_trace);
    let is_part = match mark {
        // A label of a special kind, such as a broker receiver's, must show by itself.
        Some(mark) => {
            matches!(mark.identity.label.kind, Kind::Task | Kind::RpcClient) && scope.owner.is_some()
        }
        None => is_part_of_client(&scope, trace),
    };
    if is_part {
        return add_to_client(tally, Part::Task, &scope, trace);
    }
    let place = trace.map(|trace| &*trace.place).filter(|place| place.site.is_some());
    let group = match (mark, place) {
        (Some(Mark { role: Role::Wrapped, identity, .. }), Some(place)) if place.by_user => {
            tally.group(identity.label.kind, &identity.label.name, place.site.as_deref())
        }
        (Some(mark), _) => group_of(tally, &mark.identity.label),
        (None, Some(place)) => {
            let name = place.library.as_deref().unwrap_or("tokio::spawn");
            tally.group(Kind::Task, name, place.site.as_deref()).stack(&place.callers)
        }
        (None, None) => tally.group(Kind::Task, UNNAMED, None),
    };
    group.add(1, scope.during.as_deref())
}
