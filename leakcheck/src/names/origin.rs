//! Where something was begun: its stack, its scope and the task or thread that began it.

use std::collections::BTreeSet;
use std::panic::Location;
use std::sync::{Arc, Mutex};

use tokio::runtime;

use super::{allocator, holdings};
use crate::marks::{self, lock};
use crate::scope::{self, Scope};

/// A task that keeps spawning its successor must not keep all its ancestors.
const MOST_ANCESTORS: usize = 8;
/// Without optimisation, hundreds of a library's frames can lie above the user's.
const DEEPEST_STACK: usize = 4096;

/// Each distinct stack once, keyed by a hash first so that few frames are compared.
static STACKS: Mutex<BTreeSet<(usize, &'static [usize])>> = Mutex::new(BTreeSet::new());

#[derive(Debug)]
pub(super) struct Origin {
    /// Return addresses, innermost first. Equal stacks have the same address.
    pub stack: &'static [usize],
    /// The line that a library gave in place of a stack.
    pub given: Option<&'static Location<'static>>,
    pub scope: Scope,
    /// The call that it descends from, however long ago that returned.
    pub call: Option<Arc<str>>,
    pub runtime: Option<runtime::Id>,
    parent: Option<Arc<Origin>>,
}

/// The task or thread that is running.
pub(super) struct Parent {
    pub origin: Arc<Origin>,
    pub kind: ParentKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ParentKind {
    AsyncTask,
    /// A blocking task, or a thread outside any task.
    Thread,
}

impl Parent {
    pub fn current() -> Option<Self> {
        match tokio::task::try_id() {
            Some(task) => allocator::running(task),
            None => Some(Self { origin: holdings::origin_of_this_thread()?, kind: ParentKind::Thread }),
        }
    }

    fn scope_to_pass_on(&self) -> Scope {
        match self.kind {
            ParentKind::AsyncTask => self.origin.scope.clone(),
            // A thread that Configure began may leak for each later call, which must not pass for Configure's own.
            ParentKind::Thread => {
                Scope { during: self.origin.call.clone().filter(scope::is_in_flight), owner: None }
            }
        }
    }
}

impl Origin {
    #[inline(never)]
    pub fn here(parent: Option<Parent>) -> Self {
        let scope =
            parent.iter().fold(Scope::entered(), |scope, parent| scope.or(&parent.scope_to_pass_on()));
        let parent = parent.map(|parent| parent.origin);
        let call = scope.during.clone().or_else(|| parent.as_ref()?.call.clone());
        let parent = match parent {
            Some(parent) if parent.lineage().count() >= MOST_ANCESTORS => parent.parent.clone(),
            parent => parent,
        };
        Self {
            stack: stack_here(),
            given: crate::site::given(),
            scope,
            call,
            runtime: marks::current_runtime(),
            parent,
        }
    }

    /// This origin, then its parent task's, and so on.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |origin| origin.parent.as_deref())
    }
}

#[allow(unsafe_code)]
fn stack_here() -> &'static [usize] {
    let mut stack = Vec::new();
    let visit = |frame: &backtrace::Frame| {
        stack.push(frame.ip().addr());
        stack.len() < DEEPEST_STACK
    };
    if crate::site::given().is_none() {
        // SAFETY: the unwinders of x86_64 and aarch64 are thread-safe. The synchronised form shares a lock with
        // symbolisation, which would stall every spawn while a report is being written.
        unsafe { backtrace::trace_unsynchronized(visit) };
    }
    intern(&stack)
}

fn intern(stack: &[usize]) -> &'static [usize] {
    let hash = stack.iter().fold(0, |hash: usize, address| hash.rotate_left(7) ^ address);
    let mut stacks = lock(&STACKS);
    let mut same_hash = stacks.range((hash, &[][..])..).take_while(|(other, _)| *other == hash);
    if let Some((_, known)) = same_hash.find(|(_, known)| *known == stack) {
        return known;
    }
    let kept: &[usize] = Vec::leak(stack.to_vec());
    stacks.insert((hash, kept));
    kept
}
