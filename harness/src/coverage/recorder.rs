//! Learns coverage from a provider's calls.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use tfacc_proto::Schemas;
use tfacc_proto::message::{Request, Response};
use tfacc_value::{Block, Value};

use super::attributes::{self, Flat};
use super::{Attributes, Coverage, Deeds};
use crate::support::lock;

type Names = BTreeSet<String>;

/// Records nothing until it is told to [`begin`](Self::begin).
#[derive(Default)]
pub(crate) struct Recorder(Mutex<Option<Recording>>);

#[derive(Default)]
struct Recording {
    coverage: Coverage,
    /// By the name of the resource type.
    memories: BTreeMap<String, Memory>,
}

/// What later calls about one type are held against.
#[derive(Default)]
struct Memory {
    /// The arguments with which each object was last applied, by the object's ID or else by all its values.
    arguments: BTreeMap<String, Names>,
    /// A replacement is applied as a create, and only its plan shows what it changes. Each has its configuration.
    replacements: Vec<(Value, Edit)>,
    /// What imports have returned. The read that follows fills it in.
    imported: Vec<Value>,
}

/// What a new configuration does to an object.
struct Edit {
    changed: Names,
    removed: Names,
}

impl Recorder {
    pub fn begin(&self) {
        lock(&self.0).get_or_insert_default();
    }

    pub fn has_begun(&self) -> bool {
        lock(&self.0).is_some()
    }

    pub fn take(&self) -> Coverage {
        lock(&self.0).take().unwrap_or_default().coverage
    }

    /// Takes note of a call that has been answered without an error.
    pub fn note(
        &self,
        provider: &str,
        schemas: &Schemas,
        type_name: &str,
        asked: Option<&Request>,
        answer: &Response,
    ) {
        let mut recording = lock(&self.0);
        let Some((recording, schema)) = recording.as_mut().zip(schemas.resources.get(type_name)) else {
            return;
        };
        let all_types = || schemas.resources.keys().map(|name| (name.clone(), Attributes::new())).collect();
        let types = recording.coverage.providers.entry(provider.into()).or_insert_with(all_types);
        let mut subject = Subject {
            block: &schema.block,
            attributes: types.entry(type_name.into()).or_default(),
            memory: recording.memories.entry(type_name.into()).or_default(),
        };
        match (asked, answer) {
            (Some(Request::PlanResourceChange(asked)), Response::PlanResourceChange(answer)) => {
                let is_replacement = !answer.requires_replace.is_empty();
                subject.planned(&asked.prior_state, &asked.config, &answer.planned_state, is_replacement);
            }
            (Some(Request::ApplyResourceChange(asked)), Response::ApplyResourceChange(answer)) => {
                subject.applied(&asked.prior_state, &asked.config, &asked.planned_state, &answer.new_state);
            }
            (Some(Request::ReadResource(asked)), Response::ReadResource(answer)) => {
                subject.read(&asked.current_state, &answer.new_state);
            }
            (_, Response::ImportResourceState(answer)) => {
                subject.memory.imported.extend(answer.imported_resources.iter().map(|it| it.state.clone()));
            }
            _ => {}
        }
    }
}

/// One resource type.
struct Subject<'a> {
    block: &'a Block,
    attributes: &'a mut Attributes,
    memory: &'a mut Memory,
}

impl Subject<'_> {
    fn planned(&mut self, prior: &Value, config: &Value, planned: &Value, is_replacement: bool) {
        if prior.is_null() || config.is_null() {
            return;
        }
        let edit = self.edit(prior, config, planned);
        if planned == prior {
            // A computed attribute may keep its value when it is removed, and then nothing is applied.
            self.mark(&edit.removed, |deeds| &mut deeds.removed);
        } else if is_replacement {
            self.memory.replacements.push((config.clone(), edit));
        }
    }

    fn applied(&mut self, prior: &Value, config: &Value, planned: &Value, result: &Value) {
        if result.is_null() {
            return;
        }
        let edit = if prior.is_null() {
            let replacements = &mut self.memory.replacements;
            let position = replacements.iter().rposition(|(foreseen, _)| may_become(foreseen, config));
            position.map(|position| replacements.remove(position).1)
        } else {
            Some(self.edit(prior, config, planned))
        };
        if let Some(edit) = edit {
            self.mark(&edit.changed, |deeds| &mut deeds.changed);
            self.mark(&edit.removed, |deeds| &mut deeds.removed);
        }
        let arguments = Flat::of(self.block, config).names();
        self.mark(&arguments, |deeds| &mut deeds.set);
        self.memory.arguments.insert(key_of(result), arguments);
    }

    fn read(&mut self, before: &Value, after: &Value) {
        if after.is_null() {
            return;
        }
        if let Some(position) = self.memory.imported.iter().position(|imported| imported == before) {
            self.memory.imported.remove(position);
            self.mark(&Flat::of(self.block, after).filled_names(), |deeds| &mut deeds.imported);
        } else if let Some(arguments) = self.memory.arguments.get(&key_of(before)).cloned() {
            self.memory.arguments.insert(key_of(after), arguments);
        }
    }

    fn edit(&self, prior: &Value, config: &Value, planned: &Value) -> Edit {
        let arguments = Flat::of(self.block, config).names();
        let before = Flat::of(self.block, prior);
        let after = Flat::of(self.block, planned);
        let earlier = self.memory.arguments.get(&key_of(prior)).cloned().unwrap_or_default();
        let removed = &earlier - &arguments;
        let mut changed: Names =
            arguments.iter().filter(|name| before.differs_in(name, &after)).cloned().collect();
        // A block changes with whatever is in it.
        for name in &changed | &removed {
            let parents = name.match_indices('.').map(|(end, _)| name[..end].to_owned());
            changed.extend(parents.filter(|parent| arguments.contains(parent)));
        }
        Edit { changed, removed }
    }

    fn mark(&mut self, names: &Names, deed: fn(&mut Deeds) -> &mut Option<bool>) {
        if self.attributes.is_empty() {
            *self.attributes = attributes::of_schema(self.block);
        }
        for name in names {
            if let Some(is_done) = self.attributes.get_mut(name).and_then(|deeds| deed(deeds).as_mut()) {
                *is_done = true;
            }
        }
    }
}

fn key_of(object: &Value) -> String {
    object.get("id").filter(|id| !id.is_null()).unwrap_or(object).to_string()
}

/// Whether the arguments of `planned` that are known are those of `applied`.
fn may_become(planned: &Value, applied: &Value) -> bool {
    let mut arguments = planned.entries().into_iter().flatten();
    arguments.all(|(name, value)| !value.is_wholly_known() || applied.get(name) == Some(value))
}
