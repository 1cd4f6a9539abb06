//! Lets one test at a time have the process to itself, so that a file or a child process can be charged to it.
//!
//! A write asks for a *turn*. Other tests then wait at their next call or at the end of their command. Nobody waits
//! long: a turn that cannot be had soon is gone without, and one that lasts long is taken away.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use leakcheck::internal::{Caller, TestProcess, Visit};

use crate::plugins::call_log::{Class, Effect};
use crate::support::wait::Deadline;

/// How long a call waits for the other tests to come to a halt.
const GATHERING: Duration = Duration::from_secs(2);
/// Nobody waits for a call that has already taken this long.
const SLOW_CALL: Duration = Duration::from_millis(500);
/// How long they are then kept waiting.
const HOLDING: Duration = Duration::from_secs(1);
/// After this many turns in which a class of write left nothing, no other test is held up for it.
const CLEAN_TURNS: usize = 3;

pub(super) type SeatId = u64;

/// The test process, and all the commands that are under way in it.
pub(super) struct Floor {
    pub process: TestProcess,
    seats: BTreeMap<SeatId, Occupant>,
    next_seat: SeatId,
    in_flight: BTreeMap<u64, Flight>,
    turn: Option<Turn>,
    clean_turns: BTreeMap<Class, usize>,
    /// The tests that have ended a write without a turn since the last glance.
    loose_writers: BTreeSet<u64>,
}

struct Occupant {
    visit: Visit,
    test_id: u64,
    /// The classes of its writes that had no turn.
    loose_writes: BTreeSet<Class>,
}

struct Flight {
    seat: SeatId,
    class: Class,
    began: Instant,
}

struct Turn {
    seat: SeatId,
    stage: Stage,
    deadline: Deadline,
    classes: BTreeSet<Class>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Gathering,
    Held,
}

/// How much a call wants to run alone.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wish {
    None,
    /// Only if no other test has a command under way.
    IfFree,
    Turn,
}

/// The answer to a call that asks to be sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Admission {
    Wait,
    Alone,
    InCompany,
}

impl Floor {
    pub fn new(process: TestProcess) -> Self {
        Self {
            process,
            seats: BTreeMap::new(),
            next_seat: 0,
            in_flight: BTreeMap::new(),
            turn: None,
            clean_turns: BTreeMap::new(),
            loose_writers: BTreeSet::new(),
        }
    }

    pub fn enter(&mut self, caller: &Caller) -> SeatId {
        self.next_seat += 1;
        let visit = self.process.visit(caller);
        self.seats.insert(
            self.next_seat,
            Occupant { visit, test_id: caller.test_id, loose_writes: BTreeSet::new() },
        );
        self.next_seat
    }

    /// Returns false if the command must wait, since its test would run during another's turn.
    pub fn leave(&mut self, seat: SeatId) -> bool {
        if self.is_anothers(seat) {
            return false;
        }
        self.turn = None;
        self.in_flight.retain(|_, flight| flight.seat != seat);
        self.seats.remove(&seat);
        true
    }

    pub fn with_visit<T: Default>(
        &mut self,
        seat: SeatId,
        work: impl FnOnce(&mut TestProcess, &mut Visit) -> T,
    ) -> T {
        self.seats
            .get_mut(&seat)
            .map(|occupant| work(&mut self.process, &mut occupant.visit))
            .unwrap_or_default()
    }

    pub fn wish_of(&self, class: &Class) -> Wish {
        match class.effect() {
            Effect::Write if self.clean_turns.get(class).is_none_or(|turns| *turns < CLEAN_TURNS) => {
                Wish::Turn
            }
            Effect::Write => Wish::IfFree,
            Effect::Configure | Effect::Read => Wish::None,
        }
    }

    /// Whether the call may be sent. It asks again for as long as it is told to wait.
    pub fn ask(&mut self, seat: SeatId, class: &Class, wish: Wish) -> Admission {
        // Turns are for files and processes, which dumps do not show.
        if !self.process.reads_memory() {
            return Admission::InCompany;
        }
        if self.is_anothers(seat) {
            return Admission::Wait;
        }
        let is_wanted = wish == Wish::Turn || (wish == Wish::IfFree && self.seats.len() == 1);
        let stage = self.turn.as_ref().map(|turn| turn.stage);
        if stage == Some(Stage::Held) {
            return Admission::Alone;
        }
        if !is_wanted {
            return Admission::InCompany;
        }
        if self.all_others_wait(seat) {
            self.turn = None;
            self.glance();
            self.turn = Some(Turn::new(seat, Stage::Held, HOLDING));
            return Admission::Alone;
        }
        let turn = self.turn.get_or_insert_with(|| Turn::new(seat, Stage::Gathering, GATHERING));
        let is_slow = |flight: &Flight| flight.seat != seat && flight.began.elapsed() > SLOW_CALL;
        if wish == Wish::Turn && !turn.deadline.passed() && !self.in_flight.values().any(is_slow) {
            return Admission::Wait;
        }
        self.turn = None;
        *self.clean_turns.entry(class.clone()).or_default() += 1;
        Admission::InCompany
    }

    /// Whether another command has the turn. One that has had its time loses it.
    fn is_anothers(&mut self, seat: SeatId) -> bool {
        let Some(turn) = self.turn.as_ref().filter(|turn| turn.seat != seat) else { return false };
        if !turn.deadline.passed() {
            return true;
        }
        self.glance();
        self.turn = None;
        false
    }

    /// A test waits while its command is under way and has no call in flight.
    fn all_others_wait(&mut self, seat: SeatId) -> bool {
        let seated: BTreeSet<_> = self.seats.values().map(|occupant| occupant.test_id).collect();
        self.in_flight.values().all(|flight| flight.seat == seat)
            && self.process.active_tests().is_some_and(|active| active <= seated.len())
    }

    pub fn call_began(&mut self, seat: SeatId, id: u64, class: Class, label: &str) {
        if self.with_visit(seat, |_, visit| !visit.has_called()) {
            self.glance();
        }
        self.with_visit(seat, |process, visit| process.call_began(visit, id, label));
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.stage == Stage::Held) {
            turn.classes.insert(class.clone());
        }
        self.in_flight.insert(id, Flight { seat, class, began: Instant::now() });
    }

    pub fn call_ended(&mut self, id: u64) {
        let Some(seat) = self.in_flight.get(&id).map(|flight| flight.seat) else { return };
        let is_alone = self.holder() == Some(seat);
        if is_alone {
            self.glance();
        }
        let Some(Flight { class, .. }) = self.in_flight.remove(&id) else { return };
        if !class.is_local() {
            self.with_visit(seat, |process, visit| process.glance_at_goroutines(visit));
        }
        self.with_visit(seat, |_, visit| visit.call_ended(id));
        if is_alone && self.in_flight.is_empty() {
            self.end_turn(seat);
        } else if !is_alone && class.effect() == Effect::Write {
            let Some(occupant) = self.seats.get_mut(&seat) else { return };
            occupant.loose_writes.insert(class);
            self.loose_writers.insert(occupant.test_id);
        }
    }

    fn end_turn(&mut self, seat: SeatId) {
        let Some(turn) = self.turn.take() else { return };
        let has_left_something = self.with_visit(seat, |process, visit| process.has_charged(visit));
        for class in turn.classes {
            let turns = self.clean_turns.entry(class).or_default();
            *turns = if has_left_something { 0 } else { *turns + 1 };
        }
    }

    /// Gives the writes of this command turns again, since they may have left something.
    pub fn suspect_writes(&mut self, seat: SeatId) {
        for class in self.seats.get(&seat).into_iter().flat_map(|occupant| &occupant.loose_writes) {
            self.clean_turns.remove(class);
        }
    }

    fn holder(&self) -> Option<SeatId> {
        self.turn.as_ref().filter(|turn| turn.stage == Stage::Held).map(|turn| turn.seat)
    }

    /// Notes the files and processes that are new, and whose they are.
    pub fn glance(&mut self) {
        if !self.process.reads_memory() {
            return;
        }
        let mut writers = std::mem::take(&mut self.loose_writers);
        for flight in self.in_flight.values().filter(|flight| flight.class.effect() == Effect::Write) {
            writers.extend(self.seats.get(&flight.seat).map(|occupant| occupant.test_id));
        }
        match self.holder() {
            Some(seat) => self.with_visit(seat, |process, visit| process.charge_new_things(visit)),
            None if writers.is_empty() => self.process.disown_new_things(),
            None => self.process.doubt_new_things(writers),
        }
    }
}

impl Turn {
    fn new(seat: SeatId, stage: Stage, limit: Duration) -> Self {
        Self { seat, stage, deadline: Deadline::after(limit), classes: BTreeSet::new() }
    }
}
