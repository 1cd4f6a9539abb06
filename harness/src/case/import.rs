use std::sync::Arc;

use serde::Serialize;
use tfacc_value::{Json, Path};

use super::config::to_json;
use super::step::{Step, Task};
use super::step_kinds::kind::Import;
use crate::support::{Callback, Result};
use crate::view::address;
use crate::view::state::State;

#[derive(Clone)]
pub(crate) struct ImportSpec {
    pub address: String,
    pub key: Key,
    pub by_block: bool,
    pub persist: bool,
    pub verify: bool,
    pub ignored: Vec<Path>,
}

/// What tells the provider which object to import.
#[derive(Clone)]
pub(crate) enum Key {
    /// An attribute of the resource in the state.
    Attribute(Path),
    Id(Callback<State, String>),
    /// The given identity, or else the one in the state.
    Identity(Option<Json>),
}

impl ImportSpec {
    pub fn new(address: String) -> Self {
        let key = Key::Attribute(Path::attribute("id"));
        Self { address, key, by_block: false, persist: false, verify: true, ignored: Vec::new() }
    }
}

/// Imports the object at `address` as `terraform import` does, and compares what arrives with the state.
///
/// The case's own state is left as it was. The comparison ignores the order of sets, the difference between
/// null and empty, and `timeouts`. On the legacy SDK, null in place of `false`, `0` or `""` only warns.
#[track_caller]
pub fn import(address: impl Into<String>) -> Step<Import> {
    Step::new(Task::Import(ImportSpec::new(address.into())), None)
}

impl Step<Import> {
    /// Imports by this ID. By default it is the resource's `id` in the state.
    pub fn id(self, id: impl Into<String>) -> Self {
        let id = id.into();
        self.id_with(move |_| Ok(id.clone()))
    }

    /// Takes the ID from another attribute of the resource in the state.
    #[track_caller]
    pub fn id_from(self, attribute: &str) -> Self {
        self.with(address::parse(attribute), |import, path| import.key = Key::Attribute(path))
    }

    /// Works the ID out from the state.
    pub fn id_with(self, id: impl Fn(&State) -> Result<String> + Send + Sync + 'static) -> Self {
        self.with(Ok(()), |import, ()| import.key = Key::Id(Arc::new(id)))
    }

    /// Imports with an `import` block, whose plan must change nothing else about the resource.
    pub fn by_block(self) -> Self {
        self.with(Ok(()), |import, ()| import.by_block = true)
    }

    /// Imports with a block that gives the resource's identity in the state, in place of an ID.
    pub fn by_identity(self) -> Self {
        self.by_block().with(Ok(()), |import, ()| import.key = Key::Identity(None))
    }

    /// Imports with a block that gives this identity.
    #[track_caller]
    pub fn identity(self, identity: impl Serialize) -> Self {
        self.by_block()
            .with(to_json("the identity", &identity), |import, json| import.key = Key::Identity(Some(json)))
    }

    /// Leaves an attribute out of the comparison, with all that is in it. `rule.secret` means that attribute
    /// of every `rule`.
    #[track_caller]
    pub fn ignore(self, attribute: &str) -> Self {
        self.with(address::parse(attribute), |import, path| import.ignored.push(path))
    }

    /// Makes no comparison, as for an object that the case did not create.
    pub fn unverified(self) -> Self {
        self.with(Ok(()), |import, ()| import.verify = false)
    }

    /// Imports into the case's own state, where later steps find it. **Teardown destroys the object.** It is
    /// compared if, and only if, the state held it already.
    pub fn persist(self) -> Self {
        self.with(Ok(()), |import, ()| import.persist = true)
    }

    #[track_caller]
    fn with<T>(
        mut self,
        argument: std::result::Result<T, String>,
        set: impl FnOnce(&mut ImportSpec, T),
    ) -> Self {
        let outcome = argument.map(|argument| {
            if let Task::Import(import) = &mut self.spec.task {
                set(import, argument);
            }
        });
        self.noting(outcome)
    }
}
