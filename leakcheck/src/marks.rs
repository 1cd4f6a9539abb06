//! The process-wide table of live labels.
#![cfg_attr(not(feature = "census"), allow(dead_code))]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::runtime::{self, Handle};
use tokio::task;

use crate::label::Label;
use crate::scope::Scope;

static RECORDING: AtomicBool = AtomicBool::new(false);
static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
static MARKS: Mutex<BTreeMap<u64, Arc<Mark>>> = Mutex::new(BTreeMap::new());

/// Locks without regard to poison: the census has to work while the code under test panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn recording() -> bool {
    RECORDING.load(Ordering::Relaxed)
}

pub(crate) fn start_recording() {
    RECORDING.store(true, Ordering::Relaxed);
}

/// Marks made from now on have this serial or a later one.
pub(crate) fn next_serial() -> u64 {
    NEXT_SERIAL.load(Ordering::Relaxed)
}

/// The live marks, oldest first.
pub(crate) fn live() -> Vec<Arc<Mark>> {
    lock(&MARKS).values().cloned().collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Made by `Label::spawn`, so it is a whole task.
    Spawned,
    /// Made by `Label::wrap`, so it is some future within a task.
    Wrapped,
    Guard,
}

/// One use of a label.
#[derive(Debug)]
pub(crate) struct Identity {
    pub serial: u64,
    pub label: Label,
}

/// A label in use, with what is known of its task.
#[derive(Debug)]
pub(crate) struct Mark {
    pub identity: Arc<Identity>,
    pub role: Role,
    pub scope: Scope,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct State {
    pub runtime: Option<runtime::Id>,
    pub task: Option<task::Id>,
    pub polls: u64,
    pub in_poll: bool,
    pub last_poll: Option<Instant>,
}

impl Mark {
    pub fn identity(&self) -> Arc<Identity> {
        self.identity.clone()
    }

    pub fn state(&self) -> State {
        *lock(&self.state)
    }

    pub fn place_in(&self, runtime: runtime::Id, task: task::Id) {
        let mut state = lock(&self.state);
        state.runtime = Some(runtime);
        state.task = Some(task);
    }

    /// Notes the polling task each time, since a future can be handed from one task to another.
    pub fn polling<T>(&self, poll: impl FnOnce() -> T) -> T {
        {
            let mut state = lock(&self.state);
            *state = State {
                runtime: current_runtime(),
                task: task::try_id(),
                polls: state.polls + 1,
                in_poll: true,
                last_poll: Some(Instant::now()),
            };
        }
        let result = poll();
        lock(&self.state).in_poll = false;
        result
    }
}

pub(crate) fn current_runtime() -> Option<runtime::Id> {
    Handle::try_current().ok().map(|runtime| runtime.id())
}

/// Keeps a mark in the table.
#[derive(Debug)]
pub(crate) struct Registration(Arc<Mark>);

impl Registration {
    pub fn new(label: Label, role: Role) -> Option<Self> {
        if !recording() {
            return None;
        }
        let serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed);
        let mark = Arc::new(Mark {
            identity: Arc::new(Identity { serial, label }),
            role,
            scope: Scope::current(),
            state: Mutex::new(State { runtime: current_runtime(), ..State::default() }),
        });
        lock(&MARKS).insert(serial, mark.clone());
        Some(Self(mark))
    }

    pub fn mark(&self) -> &Arc<Mark> {
        &self.0
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock(&MARKS).remove(&self.0.identity.serial);
    }
}
