//! The calls that one process has answered. The census compares survivors with them, and repeats the reads.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tfacc_proto::Rpc;
use tfacc_proto::host::Call as Wire;

use crate::case::step_kinds::Call;

/// Reads beyond this many bytes of requests are counted, and not kept.
const MOST_BYTES_KEPT: usize = 32 << 20;

/// Calls that run the same code of a provider, such as the creates of one resource type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class {
    rpc: Rpc,
    type_name: String,
    /// Tells a create from an update and a delete, which share one rpc.
    action: Option<String>,
}

/// What a call does to the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It makes an instance.
    Configure,
    /// It changes nothing, so it can be repeated.
    Read,
    Write,
}

impl Effect {
    pub fn of(rpc: Rpc) -> Self {
        match rpc {
            Rpc::ConfigureProvider => Self::Configure,
            Rpc::GetProviderSchema
            | Rpc::GetResourceIdentitySchemas
            | Rpc::GetFunctions
            | Rpc::StopProvider
            | Rpc::ValidateProviderConfig
            | Rpc::ValidateResourceConfig
            | Rpc::ValidateDataResourceConfig
            | Rpc::ValidateEphemeralResourceConfig
            | Rpc::UpgradeResourceState
            | Rpc::UpgradeResourceIdentity
            | Rpc::MoveResourceState
            | Rpc::ReadResource
            | Rpc::ReadDataSource
            | Rpc::PlanResourceChange
            | Rpc::ImportResourceState
            | Rpc::ValidateActionConfig
            | Rpc::PlanAction
            | Rpc::ValidateListResourceConfig
            | Rpc::ListResource
            | Rpc::GenerateResourceConfig
            | Rpc::CallFunction => Self::Read,
            // Opening an ephemeral resource may take out a lease, so it is a write too.
            _ => Self::Write,
        }
    }
}

impl Class {
    /// None for the calls that run no code of a provider's author: those for schemas, and Stop.
    pub fn of(wire: &Wire, action: Option<Call>) -> Option<Self> {
        use Rpc::{GetFunctions, GetProviderSchema, GetResourceIdentitySchemas, StopProvider};
        if matches!(wire.rpc, GetProviderSchema | GetResourceIdentitySchemas | GetFunctions | StopProvider) {
            return None;
        }
        let action = action.filter(|_| wire.rpc == Rpc::ApplyResourceChange);
        Some(Self {
            rpc: wire.rpc,
            type_name: wire.type_name.clone().unwrap_or_default(),
            action: action.map(|action| action.to_string()),
        })
    }

    /// Whether such a call only computes, in all but the oddest providers.
    pub fn is_local(&self) -> bool {
        self.effect() == Effect::Read && !is_remote(self.rpc)
    }

    pub fn effect(&self) -> Effect {
        Effect::of(self.rpc)
    }
}

/// Whether such a call may reach the provider's service. The other reads mostly compute.
pub(super) fn is_remote(rpc: Rpc) -> bool {
    matches!(rpc, Rpc::ReadResource | Rpc::ReadDataSource | Rpc::ImportResourceState | Rpc::ListResource)
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.action {
            Some(action) => write!(f, "{action} of {}", self.type_name),
            None if self.type_name.is_empty() => write!(f, "{}", self.rpc),
            None => write!(f, "{} of {}", self.rpc, self.type_name),
        }
    }
}

/// How a leak report names a call.
pub(crate) fn label(wire: &Wire) -> String {
    match wire.address.as_ref().or(wire.type_name.as_ref()) {
        Some(subject) => format!("{} {subject}", wire.rpc),
        None => wire.rpc.to_string(),
    }
}

#[derive(Clone, Default)]
pub(crate) struct CallLog {
    counts: BTreeMap<Class, usize>,
    /// The classes that each label of a census may stand for.
    classes_by_label: BTreeMap<String, BTreeSet<Class>>,
    /// By connection.
    instances: BTreeMap<u64, Instance>,
    bytes_kept: usize,
    overlap: usize,
}

/// The calls of one connection that can be made again.
#[derive(Clone, Default)]
pub(crate) struct Instance {
    pub configure: Option<Wire>,
    pub reads: Vec<(Class, Wire)>,
}

impl CallLog {
    /// Notes a call. `in_flight` is how many the process now has, with this one.
    pub fn add(&mut self, wire: &Wire, action: Option<Call>, in_flight: usize) {
        let Some(class) = Class::of(wire, action) else { return };
        self.overlap = self.overlap.max(in_flight);
        let of_type = format!("{} {}", class.rpc, class.type_name);
        for label in [class.rpc.to_string(), of_type, label(wire)] {
            self.classes_by_label.entry(label).or_default().insert(class.clone());
        }
        *self.counts.entry(class.clone()).or_default() += 1;
        match class.effect() {
            Effect::Configure => self.instance_of(wire).configure = Some(wire.clone()),
            Effect::Read if self.bytes_kept < MOST_BYTES_KEPT => {
                self.bytes_kept += wire.bytes.len();
                self.instance_of(wire).reads.push((class, wire.clone()));
            }
            Effect::Read | Effect::Write => {}
        }
    }

    fn instance_of(&mut self, wire: &Wire) -> &mut Instance {
        self.instances.entry(wire.connection).or_default()
    }

    /// Adds the counts of a `later` log, whose instances take the place of these if they read anything.
    pub fn extend(&mut self, later: &Self) {
        for (class, count) in &later.counts {
            *self.counts.entry(class.clone()).or_default() += count;
        }
        for (label, classes) in &later.classes_by_label {
            self.classes_by_label.entry(label.clone()).or_default().extend(classes.iter().cloned());
        }
        self.overlap = self.overlap.max(later.overlap);
        let has_remote_reads = |log: &Self| log.classes().any(|class| is_remote(class.rpc));
        if has_remote_reads(later) || !has_remote_reads(self) {
            self.instances = later.instances.clone();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn classes(&self) -> impl Iterator<Item = &Class> {
        self.counts.keys()
    }

    pub fn classes_named(&self, label: &str) -> impl Iterator<Item = &Class> {
        self.classes_by_label.get(label).into_iter().flatten()
    }

    pub fn count(&self, class: &Class) -> usize {
        self.counts.get(class).copied().unwrap_or(0)
    }

    pub fn configures(&self) -> usize {
        let configures = self.classes().filter(|class| class.effect() == Effect::Configure);
        configures.map(|class| self.count(class)).sum()
    }

    /// The most calls that were in flight at once.
    pub fn overlap(&self) -> usize {
        self.overlap
    }

    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.instances.values()
    }

    /// Counts the kept reads again, after they were repeated.
    pub fn count_repeats(&mut self, rounds: usize) {
        for (class, _) in self.instances.values().flat_map(|instance| &instance.reads) {
            *self.counts.entry(class.clone()).or_default() += rounds;
        }
    }
}
