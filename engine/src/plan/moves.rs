//! `moved` blocks, and the moves that adding or removing `count` implies.

use std::collections::{BTreeMap, HashSet};

use tfacc_value::{Diagnostic, Diagnostics};

use super::Origins;
use crate::address::{InstanceAddress, Key, Mode, ModulePath, ModuleStep, ResourceAddress, Target};
use crate::config::{Config, Moved, Repetition};
use crate::state::State;
use crate::support::{Fallible, fail_if_any};

/// Moves the objects in `state`.
pub(crate) fn apply(config: &Config, state: &mut State, warnings: &mut Diagnostics) -> Fallible<Origins> {
    let mut statements = Vec::new();
    for placed in &config.modules {
        statements.extend(placed.module.moved.iter().map(|block| Statement::new(&placed.path, block)));
    }
    fail_if_any((0..statements.len()).filter_map(|position| contradiction(&statements, position)))?;

    let mut mover = Mover { state, origins: Origins::new(), blocked: BTreeMap::new() };
    mover.follow_statements(&statements);
    mover.follow_count(config, &statements);
    if !mover.blocked.is_empty() {
        let blocked: Vec<_> =
            mover.blocked.iter().map(|(from, to)| format!("{from} could not move to {to}")).collect();
        let detail = format!(
            "There are already objects at these addresses, so those that stay behind will be destroyed: {}.",
            blocked.join("; ")
        );
        warnings.push(Diagnostic::warning("Unresolved resource instance address changes", detail));
    }
    Ok(mover.origins)
}

/// A `moved` block in its place among the modules.
struct Statement<'a> {
    block: &'a Moved,
    /// The module that declares the block.
    base: &'a ModulePath,
    /// The block's addresses, as seen from the root.
    from: Target,
    to: Target,
}

impl<'a> Statement<'a> {
    fn new(base: &'a ModulePath, block: &'a Moved) -> Self {
        Self { block, base, from: block.from.under(base), to: block.to.under(base) }
    }

    /// Where the statement moves an instance, if it applies to it.
    fn destination(&self, address: &InstanceAddress) -> Option<InstanceAddress> {
        let (outer, inner) = address.resource.module.steps().split_at_checked(self.base.steps().len())?;
        if !outer.iter().zip(self.base.steps()).all(|((call, _), (base_call, _))| call == base_call) {
            return None;
        }
        let mut moved = address.clone();
        let new_inner = match (&self.block.from.resource, &self.block.to.resource) {
            (Some((old_name, old_key)), Some((new_name, new_key))) => {
                if inner != self.block.from.module.steps() || *old_name != address.resource.name {
                    return None;
                }
                moved.resource.name = new_name.clone();
                moved.key = self.moved_key(&address.key, old_key, new_key)?;
                self.block.to.module.steps().to_vec()
            }
            _ => self.moved_module(inner)?,
        };
        moved.resource.module = outer.iter().cloned().chain(new_inner).collect();
        Some(moved)
    }

    /// What a move of a module makes of `path`, which starts from the module that declares the block.
    fn moved_module(&self, path: &[ModuleStep]) -> Option<Vec<ModuleStep>> {
        let ((old_call, old_key), old_parents) = self.block.from.module.steps().split_last()?;
        let ((new_call, new_key), new_parents) = self.block.to.module.steps().split_last()?;
        let ((call, key), below) = path.strip_prefix(old_parents)?.split_first()?;
        if call != old_call {
            return None;
        }
        let step = (new_call.clone(), self.moved_key(key, old_key, new_key)?);
        Some([new_parents, &[step], below].concat())
    }

    fn moved_key(&self, key: &Key, old_key: &Key, new_key: &Key) -> Option<Key> {
        if self.block.keeps_keys() {
            return Some(key.clone());
        }
        (key == old_key).then(|| new_key.clone())
    }
}

/// The error for a statement that contradicts itself or the others.
fn contradiction(statements: &[Statement], position: usize) -> Option<Diagnostic> {
    let Statement { block, from, to, .. } = &statements[position];
    let error = |summary, detail: String| Some(block.span.error(summary, detail));
    let mode_of = |target: &Target| target.resource.as_ref().map(|(name, _)| name.mode);
    if from == to {
        return error(
            "Redundant move statement",
            format!("This statement moves {from} to the same address."),
        );
    }
    if mode_of(from) != mode_of(to) {
        let detail = format!("{from} and {to} are not both managed resources or both data sources.");
        return error("Resource mode mismatch", detail);
    }
    let shares_one_end = |other: &Statement| (other.from == *from) != (other.to == *to);
    if statements[..position].iter().any(shares_one_end) {
        let detail = format!("Another statement also moves something from {from} or to {to}.");
        return error("Ambiguous move statements", detail);
    }
    let next_stop = |stop: &&Target| statements.iter().find(|next| next.from == **stop).map(|next| &next.to);
    if std::iter::successors(Some(to), next_stop).take(statements.len()).any(|stop| stop == from) {
        let detail = format!("The statements that move {from} lead back to it.");
        return error("Cyclic dependency in move statements", detail);
    }
    None
}

/// Where an instance goes when its block gains or loses `count`.
fn implied_destination(config: &Config, address: &InstanceAddress) -> Option<InstanceAddress> {
    let (_, resource) = config.resource(&address.resource)?;
    match (address.mode(), &resource.repetition, &address.key) {
        (Mode::Managed, Repetition::Count(_), Key::None) => Some(address.resource.instance(Key::Index(0))),
        (Mode::Managed, Repetition::Single, Key::Index(0)) => Some(address.resource.instance(Key::None)),
        _ => None,
    }
}

/// The address that each instance is to have.
type Destinations = BTreeMap<InstanceAddress, InstanceAddress>;

struct Mover<'a> {
    state: &'a mut State,
    origins: Origins,
    /// The moves whose destination is taken.
    blocked: Destinations,
}

impl Mover<'_> {
    /// One move can make another apply, so this goes round until none does. Each applies to an instance once.
    fn follow_statements(&mut self, statements: &[Statement]) {
        let mut made = HashSet::new();
        loop {
            let made_before = made.len();
            for (position, statement) in statements.iter().enumerate() {
                for (from, to) in self.destinations(|address| statement.destination(address)) {
                    let origin = self.origins.get(&from).unwrap_or(&from).clone();
                    let this_move = (position, origin);
                    if !made.contains(&this_move) && self.try_move(from, to) {
                        made.insert(this_move);
                    }
                }
            }
            if made.len() == made_before {
                return;
            }
        }
    }

    /// Makes the implied moves, except for resources that a statement names.
    fn follow_count(&mut self, config: &Config, statements: &[Statement]) {
        let ends = statements.iter().flat_map(|statement| [&statement.from, &statement.to]);
        let named: HashSet<ResourceAddress> =
            ends.filter_map(|end| Some(end.instance()?.resource.in_config())).collect();
        for (from, to) in self.destinations(|address| implied_destination(config, address)) {
            if !named.contains(&from.resource.in_config()) {
                self.try_move(from, to);
            }
        }
    }

    fn destinations(
        &self,
        destination: impl Fn(&InstanceAddress) -> Option<InstanceAddress>,
    ) -> Destinations {
        self.state
            .entries()
            .filter_map(|entry| destination(&entry.address).map(|to| (entry.address, to)))
            .collect()
    }

    /// Tells whether the instance has moved.
    fn try_move(&mut self, from: InstanceAddress, to: InstanceAddress) -> bool {
        let Some(stored) = self.state.resources.get(&from.resource) else { return false };
        let provider = stored.provider.clone();
        if !self.state.generations(&to).is_empty() {
            self.blocked.insert(from, to);
            return false;
        }
        for deposed in self.state.generations(&from) {
            let object = self.state.take(&from, &deposed);
            self.state.set(&to, &deposed, &provider, object);
        }
        self.blocked.remove(&from);
        let origin = self.origins.remove(&from).unwrap_or(from);
        self.origins.insert(to, origin);
        true
    }
}
