//! One command's place on the floor: it admits the command's calls, times them, and shows the census what they left.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use leakcheck::internal::{Caller, TestProcess, Visit};
use leakcheck::{Detail, Probe, Snapshot};
use tfacc_proto::BoxFuture;
use tfacc_proto::host::Call as Wire;

use super::floor::{Admission, Floor, SeatId, Wish};
use super::module::Module;
use crate::census::hosted::CommandProbe;
use crate::plugins::call_log::{self, Class};
use crate::plugins::process::{Sender, Usher};
use crate::support::lock;

/// How soon one that waits for another's turn asks again. Every turn has a deadline.
const PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Seat {
    /// None if the command's test is not known, and so has no census.
    place: Option<(Arc<Mutex<Floor>>, SeatId)>,
    stopwatch: Mutex<Stopwatch>,
    repeats_alone: AtomicBool,
    /// Whether a read that was to be repeated alone had company.
    missed_a_turn: AtomicBool,
}

/// Runs while any call of the engine's is in flight.
#[derive(Default)]
struct Stopwatch {
    in_flight: BTreeSet<u64>,
    since: Option<Instant>,
    total: Duration,
}

impl Seat {
    pub fn take(floor: Option<&Arc<Mutex<Floor>>>, caller: Option<&Caller>) -> Self {
        let place = floor.zip(caller).map(|(floor, caller)| (Arc::clone(floor), lock(floor).enter(caller)));
        Self {
            place,
            stopwatch: Mutex::default(),
            repeats_alone: AtomicBool::new(false),
            missed_a_turn: AtomicBool::new(false),
        }
    }

    /// Returns when the command's test may go on.
    pub fn leave(&self) {
        let Some((floor, seat)) = &self.place else { return };
        while !lock(floor).leave(*seat) {
            std::thread::sleep(PAUSE);
        }
    }

    pub fn time_in_providers(&self) -> Duration {
        lock(&self.stopwatch).total
    }

    pub fn missed_a_turn(&self) -> bool {
        self.missed_a_turn.load(Ordering::Relaxed)
    }

    pub fn probe<'a>(&'a self, module: &'a Module) -> Option<impl CommandProbe + 'a> {
        let (floor, id) = self.place.as_ref()?;
        Some(View { seat: self, floor, id: *id, module })
    }

    /// Returns false if the call must wait.
    fn try_to_admit(&self, wire: &Wire, class: &Class, sender: Sender) -> bool {
        let Some((floor, seat)) = &self.place else { return true };
        let mut floor = lock(floor);
        let has_charged =
            floor.with_visit(*seat, |process, visit| sender == Sender::Census && process.has_charged(visit));
        let wish = match sender {
            Sender::Engine => floor.wish_of(class),
            Sender::Census if has_charged || self.repeats_alone.load(Ordering::Relaxed) => Wish::Turn,
            Sender::Census => Wish::None,
        };
        match floor.ask(*seat, class, wish) {
            Admission::Wait => return false,
            Admission::InCompany if sender == Sender::Census && wish == Wish::Turn => {
                self.missed_a_turn.store(true, Ordering::Relaxed);
            }
            Admission::InCompany | Admission::Alone => {}
        }
        floor.call_began(*seat, wire.id, class.clone(), &call_log::label(wire));
        true
    }
}

impl Usher for Seat {
    fn admit<'a>(&'a self, wire: &'a Wire, class: Class, sender: Sender) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            while !self.try_to_admit(wire, &class, sender) {
                tokio::time::sleep(PAUSE).await;
            }
            if sender == Sender::Engine {
                let mut stopwatch = lock(&self.stopwatch);
                stopwatch.in_flight.insert(wire.id);
                stopwatch.since.get_or_insert_with(Instant::now);
            }
        })
    }

    fn ended(&self, id: u64) {
        let mut stopwatch = lock(&self.stopwatch);
        if stopwatch.in_flight.remove(&id) && stopwatch.in_flight.is_empty() {
            let lap = stopwatch.since.take().map(|since| since.elapsed());
            stopwatch.total += lap.unwrap_or_default();
        }
        if let Some((floor, _)) = &self.place {
            lock(floor).call_ended(id);
        }
    }
}

struct View<'a> {
    seat: &'a Seat,
    floor: &'a Mutex<Floor>,
    id: SeatId,
    module: &'a Module,
}

impl View<'_> {
    fn snapshot_by(&self, look: fn(&mut TestProcess, &mut Visit) -> Snapshot) -> Snapshot {
        let mut snapshot = lock(self.floor).with_visit(self.id, look);
        for survivor in &mut snapshot.survivors {
            for place in survivor.site.iter_mut().chain(&mut survivor.stack) {
                *place = self.module.shorten(place);
            }
        }
        snapshot
    }
}

impl Probe for View<'_> {
    fn look(&mut self, _: Detail) -> Snapshot {
        self.snapshot_by(TestProcess::look)
    }
}

impl CommandProbe for View<'_> {
    fn look_back(&mut self) -> Snapshot {
        self.snapshot_by(TestProcess::look_back)
    }

    fn has_doubts(&mut self) -> bool {
        let mut floor = lock(self.floor);
        floor.glance();
        floor.with_visit(self.id, |process, visit| process.has_doubts(visit))
    }

    fn sees_pools(&self) -> bool {
        lock(self.floor).process.reads_memory()
    }

    fn repeat_alone(&mut self) {
        lock(self.floor).suspect_writes(self.id);
        self.seat.repeats_alone.store(true, Ordering::Relaxed);
    }
}
