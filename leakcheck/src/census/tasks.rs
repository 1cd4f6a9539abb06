//! The survivors in one runtime. Counters say how many there are; labels and traces only name them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::activity::Pulse;
use super::watch::Watch;
use crate::marks::{Mark, Role};
use crate::names::{self, Traced};
use crate::report::tally::{Group, Part, Tally, UNNAMED};
use crate::scope::Scope;
use crate::{Activity, Detail, Kind, Label, site};

/// Tasks may come and go between reading the counter and reading the traces.
const TRIES_TO_AGREE: usize = 5;

#[derive(Debug)]
pub(super) struct Tasks {
    pub watch: Arc<Watch>,
    pub pulse: Pulse,
    /// How many were alive at the baseline. Zero, unless someone else built the runtime.
    earlier: usize,
    first_trace: u64,
}

impl Tasks {
    pub fn new(watch: Arc<Watch>) -> Self {
        let (earlier, first_trace) =
            if watch.is_foreign() { (watch.tasks(), names::next_serial()) } else { (0, 0) };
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
        let mut alive = self.alive();
        if alive == 0 {
            return;
        }
        self.pulse.take();
        let traces = match detail {
            Detail::Counts => Ok(Vec::new()),
            Detail::Names => self.traces(&mut alive),
        };
        let reason = traces.as_ref().err().copied().unwrap_or("the allocator wrapper did not see them begin");
        let traces = traces.unwrap_or_default();
        let mut labelled = self.labelled(marks);
        let mut unnamed = alive - traces.len();

        // The runtime's activity is that of its tasks only if they are all alike.
        let alike = traces.windows(2).all(|pair| pair[0].place.site == pair[1].place.site)
            && (unnamed == 0 || (traces.is_empty() && labelled.is_empty()));
        let of_runtime = match self.pulse.of_runtime() {
            Activity::Running if !alike || self.earlier > 0 => Activity::Unknown,
            activity => activity,
        };
        let activity = |mark: Option<&Mark>, trace: Option<&Traced>| match (mark, trace) {
            (Some(mark), _) if mark.role == Role::Spawned => self.pulse.of_labelled(mark.state()),
            (_, Some(trace)) if trace.running => Activity::Running,
            (Some(mark), _) if of_runtime == Activity::Unknown => self.pulse.of_labelled(mark.state()),
            _ => of_runtime,
        };
        for trace in &traces {
            let mark = labelled.remove(&trace.task);
            add_task(tally, mark, Some(trace)).activity(activity(mark, Some(trace)));
        }
        for mark in labelled.into_values().take(unnamed) {
            add_task(tally, Some(mark), None).activity(activity(Some(mark), None));
            unnamed -= 1;
        }
        if unnamed > 0 {
            tally.group(Kind::Task, UNNAMED, None).add(unnamed, None).activity(of_runtime);
        }
        if detail == Detail::Names && unnamed > 0 {
            unchecked.insert(format!("where the unnamed tasks began: {reason}"));
        } else if traces.iter().any(|trace| trace.place.site.is_none()) {
            unchecked.insert("where the unnamed tasks began: the program has no debug info".into());
        }
    }

    /// The traces of no more tasks than are `alive`, which is read anew.
    fn traces(&self, alive: &mut usize) -> Result<Vec<Traced>, &'static str> {
        let mut found = Vec::new();
        for _ in 0..TRIES_TO_AGREE {
            *alive = self.alive();
            found = names::tasks(&self.watch.handle, self.first_trace)?;
            if found.len() == *alive {
                break;
            }
        }
        if found.len() > *alive {
            Err("the allocator wrapper and tokio's counter disagree")
        } else {
            Ok(found)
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

/// Adds a task or socket to the client that it is a part of, if there is one.
pub(super) fn add_to_client<'a>(
    tally: &'a mut Tally,
    part: Part,
    scope: &Scope,
    trace: Option<&Traced>,
) -> Result<&'a mut Group, &'a mut Tally> {
    let during = scope.during.as_deref();
    let maker = trace.map_or(0, |trace| trace.place.maker);
    if let Some(owner) = &scope.owner {
        return Ok(group_of(tally, &owner.label).add_part(part, maker, during));
    }
    let Some((place, client)) = trace.and_then(|trace| Some((&trace.place, trace.place.client?))) else {
        return Err(tally);
    };
    let site = place.site.as_deref();
    let name = tally.client_at(site).unwrap_or_else(|| client.into());
    let group = tally.group(Kind::RpcClient, &name, site);
    if let Some(pool_part) = place.pool_part {
        group.note_pool_part(pool_part);
    }
    Ok(group.add_part(part, maker, during).stack(&place.callers))
}

fn add_task<'a>(mut tally: &'a mut Tally, mark: Option<&Mark>, trace: Option<&Traced>) -> &'a mut Group {
    let of_trace = trace.map(|trace| trace.scope.clone()).unwrap_or_default();
    let scope = mark.map(|mark| mark.scope.clone()).unwrap_or_default().or(&of_trace);
    let may_be_part = |mark: &Mark| {
        matches!(mark.identity.label.kind, Kind::Task | Kind::RpcClient) && scope.owner.is_some()
    };
    if mark.is_none_or(may_be_part) {
        match add_to_client(tally, Part::Task, &scope, trace) {
            Ok(group) => return group,
            Err(untouched) => tally = untouched,
        }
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
