//! What a step can check besides resources and outputs: the actions that ran or will, and what a query found.

use std::collections::BTreeMap;

use tfacc_value::{Json, Type, Value};

use super::document::{Invocation, Mode, Object, Shown};
use super::state::{Entry, Role};
use super::typing::{Typing, implied_value};

/// What an operation has reported as it ran, and no plan or state holds.
#[derive(Default)]
pub(crate) struct Events {
    /// The progress messages of each action that began, by its address.
    pub progress: BTreeMap<String, Vec<String>>,
    /// What each list block that ran to its end has found, by its address.
    pub lists: BTreeMap<String, Vec<Found>>,
}

/// One result of a list block.
pub(crate) struct Found {
    pub type_name: String,
    pub display_name: String,
    pub identity: Json,
    /// Null unless the block includes resources.
    pub object: Json,
}

impl Events {
    pub fn append(&mut self, later: Self) {
        for (address, messages) in later.progress {
            self.progress.entry(address).or_default().extend(messages);
        }
        self.lists.extend(later.lists);
    }

    /// A list has the shape that it has in a query file.
    pub(super) fn entries(&self, typing: &Typing) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (address, messages) in &self.progress {
            let messages = Value::list(Type::String, messages.iter().map(Value::string));
            entries.push(entry(address, "progress", messages));
        }
        for (address, results) in &self.lists {
            let results = results.iter().map(|found| found.to_value(address, typing));
            entries.push(entry(address, "data", Value::tuple(results)));
        }
        entries
    }
}

impl Found {
    fn to_value(&self, address: &str, typing: &Typing) -> Value {
        let object = Object { address, type_name: &self.type_name, mode: Mode::Managed, is_deposed: false };
        Value::object([
            ("display_name", Value::string(&self.display_name)),
            ("identity", implied_value(&self.identity)),
            ("state", typing.object(object, Shown::known(&self.object, &Json::Null))),
        ])
    }
}

/// An entry for each action that a plan invokes, once or more.
pub(super) fn invocation_entries(invocations: &[Invocation], typing: &Typing) -> Vec<Entry> {
    let text = |text: Option<&str>| text.map_or_else(|| Value::null(Type::String), Value::string);
    let mut by_action = BTreeMap::<_, Vec<_>>::new();
    for invocation in invocations {
        by_action.entry(invocation.address).or_default().push(Value::object([
            ("config", typing.action(invocation.type_name, invocation.config)),
            ("resource", text(invocation.resource)),
            ("event", text(invocation.event.map(as_configured).as_deref())),
        ]));
    }
    by_action.into_iter().map(|(address, all)| entry(address, "invocations", Value::tuple(all))).collect()
}

/// A plan says `AfterCreate` where a configuration says `after_create`.
fn as_configured(event: &str) -> String {
    event.to_lowercase().replacen("before", "before_", 1).replacen("after", "after_", 1).replace("__", "_")
}

fn entry(address: &str, member: &str, value: Value) -> Entry {
    Entry { address: address.into(), value: Value::object([(member, value)]), role: Role::Event }
}
