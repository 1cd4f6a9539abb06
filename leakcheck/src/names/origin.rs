//! Where an allocation was made: its stack, its scope and the task that made it.

use std::collections::BTreeSet;
use std::panic::Location;
use std::sync::{Arc, Mutex};

use tokio::runtime;

use crate::marks::{self, lock};
use crate::scope::Scope;

/// A task that keeps spawning its successor must not keep all its ancestors.
const MOST_ANCESTORS: usize = 8;

/// Each distinct stack once, keyed by a hash first so that few frames are compared.
static STACKS: Mutex<BTreeSet<(usize, &'static [usize])>> = Mutex::new(BTreeSet::new());

#[derive(Debug)]
pub(super) struct Origin {
    /// Return addresses, innermost first. Equal stacks have the same address.
    pub stack: &'static [usize],
    /// The line that a library gave in place of a stack.
    pub given: Option<&'static Location<'static>>,
    pub scope: Scope,
    pub runtime: Option<runtime::Id>,
    parent: Option<Arc<Origin>>,
}

impl Origin {
    pub fn here(stack: &[usize], parent: Option<Arc<Self>>) -> Self {
        let scope = parent.iter().fold(Scope::entered(), |scope, parent| scope.or(&parent.scope));
        let parent = match parent {
            Some(parent) if parent.lineage().count() >= MOST_ANCESTORS => parent.parent.clone(),
            parent => parent,
        };
        Self {
            stack: intern(stack),
            given: crate::site::given(),
            scope,
            runtime: marks::current_runtime(),
            parent,
        }
    }

    /// This origin, then its parent task's, and so on.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |origin| origin.parent.as_deref())
    }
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
