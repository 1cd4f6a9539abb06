//! A constructor for each kind of step, and the options that only that kind has.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::config::{Config, to_json};
use super::import::{ImportSpec, Key};
use super::step::{Step, Task};
use super::{Hook, Sited};
use crate::check::{Subject, Test};
use crate::support::hook_runtime::block_on;
use crate::support::{Callback, Result};
use crate::view::action::Action;
use crate::view::address;
use crate::view::plan::Plan;
use crate::view::state::State;

/// The kinds of [`Step`].
pub mod kind {
    macro_rules! kinds {
        ($($kind:ident $constructor:literal,)*) => {$(
            #[doc = concat!("A step made by [`", $constructor, "`](crate::", $constructor, ").")]
            pub enum $kind {}
        )*};
    }
    kinds! {
        Apply "apply",
        Plan "plan",
        Refresh "refresh",
        Destroy "destroy",
        Import "import",
        Interrupt "interrupt",
        Disappears "disappears",
        Growth "growth",
        Invoke "invoke",
        Query "query",
    }
}

/// Plans and applies `config`, then plans again, without and with refresh. Both of those plans must be empty.
#[track_caller]
pub fn apply(config: impl Into<Config>) -> Step<kind::Apply> {
    Step::new(Task::Apply, Some(config.into()))
}

/// Plans `config` and applies nothing. The plan must be empty, unless the step says otherwise with
/// `non_empty_plan` or by expecting an action with [`plans`](Step::plans).
#[track_caller]
pub fn plan(config: impl Into<Config>) -> Step<kind::Plan> {
    Step::new(Task::Plan, Some(config.into()))
}

/// As [`plan`], with the configuration and variables of the latest step which expected no error.
#[track_caller]
pub fn plan_again() -> Step<kind::Plan> {
    Step::new(Task::Plan, None)
}

/// Reads every resource again and keeps the result. The plan that follows is the step's, and must be empty as
/// for [`plan`].
#[track_caller]
pub fn refresh() -> Step<kind::Refresh> {
    Step::new(Task::Refresh, None)
}

/// Destroys everything. Later steps start from nothing.
#[track_caller]
pub fn destroy() -> Step<kind::Destroy> {
    Step::new(Task::Destroy, None)
}

/// Deletes the object at `address` behind the engine's back. The provider must find it gone without an error,
/// so that the step's plan creates it again. That plan is then applied, as by [`apply`].
///
/// Where the object's absence plans something else, such as an update, say so with [`plans`](Step::plans).
#[track_caller]
pub fn disappears(address: impl Into<String>) -> Step<kind::Disappears> {
    Step::new(Task::Disappears(DisappearsSpec { address: address.into(), by: None, if_remote: false }), None)
}

/// Plans `rounds` times with no Stop in between, and reports what grows with each round, memory included.
#[track_caller]
pub fn growth(rounds: usize) -> Step<kind::Growth> {
    Step::new(Task::Growth { rounds, max_bytes_per_round: None }, None)
}

/// Plans and applies `config`, and stops the run as Ctrl-C does while the provider is in `call` for `address`.
///
/// The call must then return in time, every object in the state must be as the state says, and nothing may leak.
#[track_caller]
pub fn interrupt(config: impl Into<Config>, call: Call, address: impl Into<String>) -> Step<kind::Interrupt> {
    Step::new(Task::Interrupt(InterruptSpec::new(call, address.into())), Some(config.into()))
}

/// Invokes the action at `address` by itself, as `terraform apply -invoke` does. It needs Terraform 1.14.
///
/// In this step and in [`apply`], `action.TYPE.NAME.progress` is the list of the messages that an action sent.
#[track_caller]
pub fn invoke(address: impl Into<String>) -> Step<kind::Invoke> {
    Step::new(Task::Invoke(address.into()), None)
}

/// Runs `terraform query` with this text as a `.tfquery.hcl` file. It needs Terraform 1.14.
///
/// `list.TYPE.NAME.data` then holds the results of a list block, each with `display_name`, `identity` and `state`.
#[track_caller]
pub fn query(text: impl Into<String>) -> Step<kind::Query> {
    Step::new(Task::Query(text.into()), None)
}

/// A provider call that [`interrupt`] can stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Call {
    /// Creating a resource.
    Create,
    /// Refreshing a resource, or reading a data source.
    Read,
    /// Updating a resource.
    Update,
    /// Deleting a resource.
    Delete,
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone)]
pub(crate) struct DisappearsSpec {
    pub address: String,
    pub by: Option<Hook>,
    /// Whether the case is skipped where the provider's read has no way to see the deletion.
    pub if_remote: bool,
}

#[derive(Clone)]
pub(crate) struct InterruptSpec {
    pub call: Call,
    pub address: String,
    pub within: Duration,
    pub when: Option<Sited<Callback<(), bool>>>,
}

impl InterruptSpec {
    pub fn new(call: Call, address: String) -> Self {
        Self { call, address, within: Duration::from_secs(10), when: None }
    }
}

macro_rules! shared_options {
    ($($kind:ident),+ => $options:tt) => { $(impl Step<kind::$kind> $options)+ };
}

shared_options!(Apply, Plan => {
    /// Marks a resource instance as tainted first, so that the plan replaces it.
    pub fn taint(mut self, address: impl Into<String>) -> Self {
        self.spec.taints.push(address.into());
        self
    }
});

shared_options!(Apply, Plan, Refresh, Import => {
    /// Requires that the step's last plan have changes, where otherwise it must have none.
    pub fn non_empty_plan(mut self) -> Self {
        self.spec.non_empty_plan = true;
        self
    }
});

shared_options!(Refresh, Destroy, Import, Growth, Invoke, Query => {
    /// Uses this configuration. By default it is that of the latest step which expected no error.
    pub fn config(mut self, config: impl Into<Config>) -> Self {
        self.spec.config = Some(config.into());
        self
    }
});

impl Step<kind::Apply> {
    /// Checks what the last plan, made after apply and with refresh, does to a resource instance.
    #[track_caller]
    pub fn replans(self, address: &str, action: Action) -> Self {
        self.checking(Subject::Replan { refreshed: true }, Test::action(address, action))
    }

    /// Checks the plan made after apply, with refresh.
    #[track_caller]
    pub fn check_replan(self, check: impl Fn(&Plan) -> Result + Send + Sync + 'static) -> Self {
        self.checking(Subject::Replan { refreshed: true }, Ok(Test::OfPlan(Arc::new(check))))
    }

    /// Checks the plan made after apply, without refresh.
    #[track_caller]
    pub fn check_unrefreshed_replan(self, check: impl Fn(&Plan) -> Result + Send + Sync + 'static) -> Self {
        self.checking(Subject::Replan { refreshed: false }, Ok(Test::OfPlan(Arc::new(check))))
    }
}

impl Step<kind::Disappears> {
    /// Deletes the object with `delete`. By default the provider is asked to.
    #[track_caller]
    pub fn by(mut self, delete: impl Fn(&State) -> Result + Send + Sync + 'static) -> Self {
        if let Task::Disappears(disappears) = &mut self.spec.task {
            disappears.by = Some(Sited::here(Arc::new(delete)));
        }
        self
    }

    /// As [`by`](Self::by), with an async closure.
    #[track_caller]
    pub fn by_async(self, delete: impl AsyncFn(&State) -> Result + Send + Sync + 'static) -> Self {
        self.by(move |state| block_on(delete(state)))
    }
}

impl Step<kind::Growth> {
    /// Fails the step if resident memory rises by more than this with each round. By default that only warns.
    pub fn max_bytes_per_round(mut self, bytes: u64) -> Self {
        if let Task::Growth { max_bytes_per_round, .. } = &mut self.spec.task {
            *max_bytes_per_round = Some(bytes);
        }
        self
    }
}

impl Step<kind::Interrupt> {
    /// Sets how soon after Stop the call must return, by default 10 s.
    pub fn within(mut self, limit: Duration) -> Self {
        if let Task::Interrupt(interrupt) = &mut self.spec.task {
            interrupt.within = limit;
        }
        self
    }

    /// Holds Stop back until `ready` returns true, say once the object exists. It is polled during the call.
    #[track_caller]
    pub fn when(mut self, ready: impl Fn() -> Result<bool> + Send + Sync + 'static) -> Self {
        if let Task::Interrupt(interrupt) = &mut self.spec.task {
            interrupt.when = Some(Sited::here(Arc::new(move |()| ready())));
        }
        self
    }
}

/// Imports the object at `address` as `terraform import` does, and compares what arrives with the state.
///
/// The case's own state is left as it was. The comparison ignores the order of sets, the difference between
/// null and empty, and `timeouts`. On the legacy SDK, null in place of `false`, `0` or `""` only warns.
#[track_caller]
pub fn import(address: impl Into<String>) -> Step<kind::Import> {
    Step::new(Task::Import(ImportSpec::new(address.into())), None)
}

impl Step<kind::Import> {
    /// Imports by this ID. By default it is the resource's `id` in the state.
    pub fn id(self, id: impl Into<String>) -> Self {
        let id = id.into();
        self.id_with(move |_| Ok(id.clone()))
    }

    /// Takes the ID from another attribute of the resource in the state.
    #[track_caller]
    pub fn id_from(self, attribute: &str) -> Self {
        match address::parse(attribute) {
            Ok(path) => self.changing(|import| import.key = Key::Attribute(path)),
            Err(fault) => self.with_fault(fault),
        }
    }

    /// Works the ID out from the state.
    pub fn id_with(self, id: impl Fn(&State) -> Result<String> + Send + Sync + 'static) -> Self {
        self.changing(|import| import.key = Key::Id(Arc::new(id)))
    }

    /// Imports with an `import` block, whose plan must change nothing else about the resource.
    pub fn by_block(self) -> Self {
        self.changing(|import| import.by_block = true)
    }

    /// Imports with a block and no configuration, which the engine then generates, as `-generate-config-out` does.
    /// A plan with what it wrote must change nothing about the object.
    pub fn generate_config(self) -> Self {
        self.by_block().changing(|import| import.generate_config = true)
    }

    /// Imports with a block that gives the resource's identity in the state, in place of an ID.
    pub fn by_identity(self) -> Self {
        self.by_block().changing(|import| import.key = Key::Identity(None))
    }

    /// Imports with a block that gives this identity.
    #[track_caller]
    pub fn identity(self, identity: impl Serialize) -> Self {
        match to_json("the identity", &identity) {
            Ok(json) => self.by_block().changing(|import| import.key = Key::Identity(Some(json))),
            Err(fault) => self.with_fault(fault),
        }
    }

    /// Leaves an attribute out of the comparison, with all that is in it. `rule.secret` means that attribute
    /// of every `rule`.
    #[track_caller]
    pub fn ignore(self, attribute: &str) -> Self {
        match address::parse(attribute) {
            Ok(path) => self.changing(|import| import.ignored.push(path)),
            Err(fault) => self.with_fault(fault),
        }
    }

    /// Makes no comparison, as for an object that the case did not create.
    pub fn unverified(self) -> Self {
        self.changing(|import| import.verify = false)
    }

    /// Imports into the case's own state, where later steps find it. **Teardown destroys the object.** It is
    /// compared if, and only if, the state held it already.
    pub fn persist(self) -> Self {
        self.changing(|import| import.persist = true)
    }

    fn changing(mut self, change: impl FnOnce(&mut ImportSpec)) -> Self {
        if let Task::Import(import) = &mut self.spec.task {
            change(import);
        }
        self
    }
}
