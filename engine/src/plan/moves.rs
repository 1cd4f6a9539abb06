//! `moved` blocks, and the moves that adding or removing `count` implies.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use tfacc_value::{Diagnostic, Diagnostics};

use super::Origins;
use crate::address::{InstanceAddress, Key, Mode, ModulePath, ModuleStep, ResourceAddress, Target};
use crate::config::{Config, Moved, Repetition};
use crate::state::State;
use crate::support::{Fallible, fail, fail_if_any, start_of};

/// Moves the objects in `state`.
pub(crate) fn apply(config: &Config, state: &mut State, warnings: &mut Diagnostics) -> Fallible<Origins> {
    let mut statements = Vec::new();
    for placed in &config.modules {
        statements.extend(placed.module.moved.iter().map(|block| Statement::new(&placed.path, block)));
    }
    fail_if_any(contradictions(&statements))?;

    let mut mover = Mover { state, origins: Origins::new(), blocked: BTreeMap::new() };
    mover.follow_statements(&statements);
    mover.follow_count(config, &statements);
    if let Some((to, from)) = mover.origins.iter().find(|(to, from)| to.mode() != from.mode()) {
        let detail =
            format!("{from} cannot move to {to}: both must be managed resources, or both data resources.");
        return fail("Resource mode mismatch", detail);
    }
    if !mover.blocked.is_empty() {
        let list: String =
            mover.blocked.iter().map(|(from, to)| format!("\n  - {from} could not move to {to}")).collect();
        let detail = format!(
            "Terraform tried to adjust resource instance addresses in the prior state based on change \
             information recorded in the configuration, but some adjustments did not succeed due to \
             existing objects already at the intended addresses:{list}\n\nTerraform has planned to destroy \
             these objects. If Terraform's proposed changes aren't appropriate, you must first resolve the \
             conflicts using the \"terraform state\" subcommands and then create a new plan."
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

    fn own_fault(&self) -> Option<Diagnostic> {
        let Self { block, from, to, .. } = self;
        if from == to {
            let detail = format!(
                "This statement declares a move from {from} to the same address, which is the same as not \
                 declaring this move at all."
            );
            return Some(block.span.error("Redundant move statement", detail));
        }
        None
    }

    /// The two others are the first statements with this one's source and with its destination.
    fn ambiguity(&self, same_source: &Self, same_destination: &Self) -> Option<Diagnostic> {
        let Self { block, from, to, .. } = self;
        let (noun, short_noun) = block.nouns();
        let (earlier, instead) = if same_source.to != *to {
            (same_source, format!("it moved to {to}.\n\nEach {noun} can move to only one destination"))
        } else if same_destination.from != *from {
            (
                same_destination,
                format!("{from} moved there.\n\nEach {noun} can have moved from only one source"),
            )
        } else {
            return None;
        };
        let detail = format!(
            "A statement at {} declared that {} moved to {}, but this statement instead declares that \
             {instead} {short_noun}.",
            start_of(&earlier.block.span),
            earlier.from,
            earlier.to
        );
        Some(block.span.error("Ambiguous move statements", detail))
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

/// The errors for statements that contradict themselves or each other.
fn contradictions(statements: &[Statement]) -> Vec<Diagnostic> {
    let mut by_source = HashMap::new();
    let mut by_destination = HashMap::new();
    let mut errors = Vec::new();
    for statement in statements {
        let same_source = *by_source.entry(&statement.from).or_insert(statement);
        let same_destination = *by_destination.entry(&statement.to).or_insert(statement);
        errors.extend(statement.own_fault());
        errors.extend(statement.ambiguity(same_source, same_destination));
    }
    if errors.is_empty() {
        errors.extend(cycle(statements, &by_source));
    }
    errors
}

fn cycle(statements: &[Statement], by_source: &HashMap<&Target, &Statement>) -> Option<Diagnostic> {
    let mut seen = HashSet::new();
    for first in statements {
        let chain = std::iter::successors(Some(first), |last| by_source.get(&last.to).copied());
        let chain: Vec<_> = chain.take_while(|statement| seen.insert(&statement.from)).collect();
        if chain.last().is_some_and(|last| last.to == first.from) {
            let line = |Statement { block, from, to, .. }: &&Statement| {
                let all = if block.keeps_keys() { "[*]" } else { "" };
                format!("\n  - {}: {from}{all} → {to}{all}", start_of(&block.span))
            };
            let list: String = chain.iter().map(line).collect();
            let detail = format!(
                "The following chained move statements form a cycle, and so there is no final location to \
                 move objects to:{list}\n\nA chain of move statements must end with an address that \
                 doesn't appear in any other statements, and which typically also refers to an object \
                 still declared in the configuration."
            );
            return Some(Diagnostic::error("Cyclic dependency in move statements", detail));
        }
    }
    None
}

/// Finds the statements that may apply to an instance, without trying each.
struct Index {
    /// By the address that they move from, without the keys of the module that declares them.
    by_source: HashMap<Target, Vec<usize>>,
    base_depths: BTreeSet<usize>,
}

impl Index {
    fn of(statements: &[Statement]) -> Self {
        let mut index = Self { by_source: HashMap::new(), base_depths: BTreeSet::new() };
        for (position, statement) in statements.iter().enumerate() {
            index.by_source.entry(statement.from.clone()).or_default().push(position);
            index.base_depths.insert(statement.base.steps().len());
        }
        index
    }

    /// Notes `address` under each statement that may apply to it.
    fn enlist(&self, address: &InstanceAddress, waiting: &mut Waiting) {
        for depth in &self.base_depths {
            for name in names_of(address, *depth) {
                for position in self.by_source.get(&name).into_iter().flatten() {
                    waiting.entry(*position).or_default().insert(address.clone());
                }
            }
        }
    }
}

/// By the position of a statement, the instances that it has yet to try.
type Waiting = BTreeMap<usize, BTreeSet<InstanceAddress>>;

/// Each address by which a statement in a module at `depth` can name the instance, or a module around it.
fn names_of(address: &InstanceAddress, depth: usize) -> Vec<Target> {
    let mut steps = address.resource.module.steps().to_vec();
    for (_, key) in steps.iter_mut().take(depth) {
        *key = Key::None;
    }
    let mut names = Vec::new();
    for key in [address.key.clone(), Key::None] {
        let resource = Some((address.resource.name.clone(), key));
        names.push(Target { module: steps.iter().cloned().collect(), resource });
    }
    while let Some((call, own_key)) = steps.pop() {
        for key in [own_key, Key::None] {
            let module = steps.iter().cloned().chain([(call.clone(), key)]).collect();
            names.push(Target { module, resource: None });
        }
    }
    names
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
        let index = Index::of(statements);
        let mut waiting = Waiting::new();
        for entry in self.state.entries() {
            index.enlist(&entry.address, &mut waiting);
        }
        let mut made = HashSet::new();
        loop {
            let made_before = made.len();
            let mut next = 0;
            while let Some((&position, addresses)) = waiting.range_mut(next..).next() {
                next = position + 1;
                for from in std::mem::take(addresses) {
                    let Some(to) = statements[position].destination(&from) else { continue };
                    let this_move = (position, self.origins.get(&from).unwrap_or(&from).clone());
                    if made.contains(&this_move) || self.state.generations(&from).is_empty() {
                        continue;
                    }
                    if self.try_move(from.clone(), to.clone()) {
                        made.insert(this_move);
                        index.enlist(&to, &mut waiting);
                    } else {
                        waiting.entry(position).or_default().insert(from);
                    }
                }
            }
            waiting.retain(|_, addresses| !addresses.is_empty());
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
