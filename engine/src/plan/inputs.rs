//! What a plan is made from, and keeps for its apply.

use crate::address::{InstanceAddress, Key, ModulePath, Name, ResourceAddress, Target};
use crate::config::Config;
use crate::graph::Graph;
use crate::provider::Schemas;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use tfacc_hcl::FileResults;
use tfacc_value::{Span, Value};

pub(crate) struct Inputs {
    pub config: Config,
    pub schemas: Schemas,
    pub graph: Graph,
    pub variables: BTreeMap<Name, Value>,
    /// Where the values from variable files were written.
    pub variable_places: BTreeMap<Name, Span>,
    pub targets: Vec<Target>,
    pub replace: Vec<InstanceAddress>,
    /// The action that the plan invokes, in place of any change.
    pub invoke: Option<InstanceAddress>,
    pub allows_deferral: bool,
    /// The `count` and `for_each` arguments that the plan could not know, each with its module instance.
    pub unknown_repetitions: Mutex<Vec<(ModulePath, Span)>>,
    /// The name of the file that generated blocks go to.
    pub generated_file: Option<String>,
    pub generated: Mutex<BTreeMap<InstanceAddress, Generated>>,
    pub timestamp: String,
    /// What each call of a provider function has given, which must hold through plan and apply.
    pub function_results: Mutex<HashMap<String, Value>>,
    pub file_results: Arc<FileResults>,
}

/// The block that a plan has made for an imported object.
pub(crate) struct Generated {
    pub text: String,
    /// `None` if the object is imported by its identity.
    pub id: Option<String>,
}

impl Inputs {
    /// Whether a target names this resource of the configuration, or any of its instances.
    pub fn has_target_in(&self, resource: &ResourceAddress) -> bool {
        self.targets.iter().any(|target| target.without_keys().contains(resource, &Key::None))
    }

    pub fn is_targeted(&self, address: &InstanceAddress) -> bool {
        self.targets.is_empty()
            || self.targets.iter().any(|target| target.contains(&address.resource, &address.key))
    }
}
