//! `moved` blocks, and the moves that adding or removing `count` implies.

use std::collections::{BTreeMap, HashSet};

use tfacc_value::{Diagnostic, Diagnostics};

use crate::address::{InstanceAddress, Key, Mode, ModulePath, ResourceAddress, Target};
use crate::config::{Config, ModuleId, Moved, Repetition};
use crate::state::State;
use crate::support::{Fallible, unless};

/// A `moved` block with the module that declares it.
#[derive(Clone, Copy)]
pub(crate) struct Statement<'a> {
    pub module: ModuleId,
    base: &'a ModulePath,
    pub block: &'a Moved,
}

pub(crate) fn statements(config: &Config) -> Vec<Statement<'_>> {
    let placed = config.modules.iter().enumerate();
    placed
        .flat_map(|(module, placed)| {
            placed.module.moved.iter().map(move |block| Statement { module, base: &placed.path, block })
        })
        .collect()
}

/// `target`, which starts from the module `base`, as it is addressed from the root.
pub(crate) fn rooted(base: &ModulePath, target: &Target) -> Target {
    Target {
        module: base.steps().iter().chain(target.module.steps()).cloned().collect(),
        resource: target.resource.clone(),
    }
}

fn last_key(target: &Target) -> Option<&Key> {
    target.resource.as_ref().map(|(_, key)| key).or(target.module.steps().last().map(|(_, key)| key))
}

impl Statement<'_> {
    /// Whether all instances move and keep their keys. A key on either side makes it a move of one instance.
    pub fn is_whole(&self) -> bool {
        [&self.block.from, &self.block.to].iter().all(|target| last_key(target) == Some(&Key::None))
    }

    fn destination(&self, address: &InstanceAddress) -> Option<InstanceAddress> {
        let (Moved { from, to, .. }, depth) = (self.block, self.base.steps().len());
        let (outer, inner) = address.resource.module.steps().split_at_checked(depth)?;
        let (named, rest) = inner.split_at_checked(from.module.steps().len())?;
        if !outer.iter().zip(self.base.steps()).all(|(a, b)| a.0 == b.0) {
            return None;
        }
        let (mut steps, mut name, mut key) =
            ([outer, to.module.steps()].concat(), address.resource.name.clone(), address.key.clone());
        match (&from.resource, &to.resource) {
            (Some((old, old_key)), Some((new, new_key))) => {
                if inner != from.module.steps() || *old != name || (!self.is_whole() && *old_key != key) {
                    return None;
                }
                name = new.clone();
                key = if self.is_whole() { key } else { new_key.clone() };
            }
            _ => {
                let ((call, call_key), parents) = named.split_last()?;
                let ((old, old_key), old_parents) = from.module.steps().split_last()?;
                if parents != old_parents || call != old || (!self.is_whole() && call_key != old_key) {
                    return None;
                }
                if self.is_whole() {
                    steps.last_mut()?.1 = call_key.clone();
                }
                steps.extend_from_slice(rest);
            }
        }
        Some(ResourceAddress { module: steps.into_iter().collect(), name }.instance(key))
    }

    fn ends(&self) -> (Target, Target) {
        (rooted(self.base, &self.block.from), rooted(self.base, &self.block.to))
    }
}

/// Refuses blocks that contradict each other.
fn check(statements: &[Statement]) -> Fallible {
    let ends: Vec<_> = statements.iter().map(Statement::ends).collect();
    let mut errors = Vec::new();
    for (position, (statement, (from, to))) in statements.iter().zip(&ends).enumerate() {
        let mut refuse = |summary, detail: String| errors.push(statement.block.span.error(summary, detail));
        let modes = [from, to].map(|target| target.resource.as_ref().map(|(name, _)| name.mode));
        let mut chain =
            std::iter::successors(Some(to), |at| ends.iter().find(|(next, _)| next == *at).map(|(_, to)| to))
                .take(ends.len());
        if from == to {
            refuse("Redundant move statement", format!("This statement moves {from} to the same address."));
        } else if modes[0] != modes[1] {
            refuse(
                "Resource mode mismatch",
                format!("{from} and {to} are not both managed resources or both data sources."),
            );
        } else if ends[..position].iter().any(|other| (other.0 == *from) != (other.1 == *to)) {
            refuse(
                "Ambiguous move statements",
                format!("Another statement also moves something from {from} or to {to}."),
            );
        } else if chain.any(|at| at == from) {
            refuse(
                "Cyclic dependency in move statements",
                format!("The statements that move {from} lead back to it."),
            );
        }
    }
    unless(errors)
}

/// Moves the objects in `state`, and gives the earlier address of each instance that has moved.
pub(crate) fn apply(
    config: &Config,
    state: &mut State,
    warnings: &mut Diagnostics,
) -> Fallible<BTreeMap<InstanceAddress, InstanceAddress>> {
    let statements = statements(config);
    check(&statements)?;
    let mut mover = Mover { state, origins: BTreeMap::new(), blocked: BTreeMap::new() };
    // One move can make another apply, so go round until none does. Each applies to an instance only once.
    let (mut used, mut settled) = (HashSet::new(), false);
    while !std::mem::replace(&mut settled, true) {
        for (position, statement) in statements.iter().enumerate() {
            for (from, to) in mover.candidates(|address| statement.destination(address)) {
                let once = (position, mover.origins.get(&from).unwrap_or(&from).clone());
                if !used.contains(&once) && mover.shift(from, to) {
                    settled = !used.insert(once);
                }
            }
        }
    }
    let named: HashSet<_> = statements
        .iter()
        .flat_map(|statement| <[_; 2]>::from(statement.ends()))
        .filter_map(|end| Some(end.instance()?.resource.in_config()))
        .collect();
    for (from, to) in mover.candidates(|address| {
        implied(config, address).filter(|_| !named.contains(&address.resource.in_config()))
    }) {
        mover.shift(from, to);
    }
    let blocked: Vec<_> =
        mover.blocked.iter().map(|(from, to)| format!("{from} could not move to {to}")).collect();
    if !blocked.is_empty() {
        let detail = format!(
            "There are already objects at these addresses, so those that stay behind will be destroyed: {}.",
            blocked.join("; ")
        );
        warnings.push(Diagnostic::warning("Unresolved resource instance address changes", detail));
    }
    Ok(mover.origins)
}

fn implied(config: &Config, address: &InstanceAddress) -> Option<InstanceAddress> {
    let (_, resource) = config.resource(&address.resource).filter(|_| address.mode() == Mode::Managed)?;
    match (&resource.repetition, &address.key) {
        (Repetition::Count(_), Key::None) => Some(address.resource.instance(Key::Index(0))),
        (Repetition::Single, Key::Index(0)) => Some(address.resource.instance(Key::None)),
        _ => None,
    }
}

struct Mover<'a> {
    state: &'a mut State,
    origins: BTreeMap<InstanceAddress, InstanceAddress>,
    blocked: BTreeMap<InstanceAddress, InstanceAddress>,
}

impl Mover<'_> {
    fn candidates(
        &self,
        destination: impl Fn(&InstanceAddress) -> Option<InstanceAddress>,
    ) -> BTreeMap<InstanceAddress, InstanceAddress> {
        self.state
            .objects()
            .filter_map(|(address, ..)| destination(&address).map(|to| (address, to)))
            .collect()
    }

    fn shift(&mut self, from: InstanceAddress, to: InstanceAddress) -> bool {
        let Some(provider) = self.state.resources.get(&from.resource).map(|stored| stored.provider.clone())
        else {
            return false;
        };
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
