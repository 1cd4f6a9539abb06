//! The results of conditions, as plans and states record them.

use std::collections::BTreeMap;

use tfacc_value::Json;

use crate::address::{InstanceAddress, Key, ModulePath};

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    #[default]
    Pass,
    Unknown,
    Fail,
    Error,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Unknown => "unknown",
            Self::Fail => "fail",
            Self::Error => "error",
        }
    }

    fn from_stored(json: &Json) -> Self {
        let mut known = [Self::Pass, Self::Fail, Self::Error].into_iter();
        known.find(|status| json.as_str() == Some(status.name())).unwrap_or(Self::Unknown)
    }
}

/// What can have conditions, in the order of the names in a state file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CheckedKind {
    Check,
    Output,
    Resource,
    Variable,
}

impl CheckedKind {
    /// The word in a state file, which except for a resource also starts the address.
    pub fn name(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Output => "output",
            Self::Resource => "resource",
            Self::Variable => "var",
        }
    }

    fn from_stored(json: &Json) -> Option<Self> {
        let mut all = [Self::Check, Self::Output, Self::Resource, Self::Variable].into_iter();
        all.find(|kind| json.as_str() == Some(kind.name()))
    }
}

/// An instance of something that has conditions.
#[derive(Clone, Debug)]
pub(crate) struct Checked {
    kind: CheckedKind,
    module: ModulePath,
    /// Its address within the module, without the key.
    name: String,
    key: Key,
}

impl Checked {
    /// A check block, an output or a variable.
    pub fn named(kind: CheckedKind, module: &ModulePath, name: &str) -> Self {
        Self { kind, module: module.clone(), name: format!("{}.{name}", kind.name()), key: Key::None }
    }

    pub fn resource(InstanceAddress { resource, key }: &InstanceAddress) -> Self {
        Self {
            kind: CheckedKind::Resource,
            module: resource.module.clone(),
            name: resource.name.to_string(),
            key: key.clone(),
        }
    }
}

/// The result of all the conditions of one instance.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verdict {
    pub status: Status,
    pub messages: Vec<String>,
}

impl Verdict {
    fn to_stored(&self, address: &str) -> Json {
        let mut members = vec![("object_addr", address.into()), ("status", self.status.name().into())];
        if !self.messages.is_empty() {
            members.push((
                "failure_messages",
                self.messages.iter().map(|text| Json::from(text.as_str())).collect(),
            ));
        }
        Json::object(members)
    }

    fn from_stored(json: &Json) -> Self {
        Self {
            status: Status::from_stored(&json["status"]),
            messages: json["failure_messages"].items().iter().map(text).collect(),
        }
    }
}

/// The results for one block of the configuration.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verdicts {
    /// Whether its instances are known, so that having none is a pass.
    reached: bool,
    /// By address.
    pub instances: BTreeMap<String, Verdict>,
}

impl Verdicts {
    pub fn status(&self) -> Status {
        let without_instances = if self.reached { Status::Pass } else { Status::Unknown };
        self.instances.values().map(|verdict| verdict.status).max().unwrap_or(without_instances)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Checks {
    /// By kind and address in the configuration.
    pub blocks: BTreeMap<(CheckedKind, String), Verdicts>,
}

impl Checks {
    /// Lists the block of `checked`. Until it is reached or has a result, its status is unknown.
    pub fn declare(&mut self, checked: &Checked) -> &mut Verdicts {
        let in_config = checked.module.without_keys().qualify(&checked.name);
        self.blocks.entry((checked.kind, in_config)).or_default()
    }

    pub fn mark_reached(&mut self, checked: &Checked) {
        self.declare(checked).reached = true;
    }

    pub fn record(&mut self, checked: &Checked, status: Status, message: Option<String>) {
        // Terraform cannot read the address of an instance that stands for an unknown number.
        if checked.key == Key::Unknown || checked.module.has_unknown_key() {
            self.declare(checked).reached = false;
            return;
        }
        let address = checked.module.qualify(format_args!("{}{}", checked.name, checked.key));
        let verdict = self.declare(checked).instances.entry(address).or_default();
        verdict.status = verdict.status.max(status);
        verdict.messages.extend(message);
    }

    /// Adds the results of `earlier` for what has not been checked again.
    pub fn fill_from(&mut self, earlier: &Self) {
        for (block, verdicts) in &earlier.blocks {
            let own = self.blocks.entry(block.clone()).or_default();
            own.reached |= verdicts.reached;
            for (address, verdict) in &verdicts.instances {
                own.instances.entry(address.clone()).or_insert_with(|| verdict.clone());
            }
        }
    }

    pub fn to_stored(&self) -> Json {
        array_or_null(self.blocks.iter().map(|((kind, address), verdicts)| {
            let objects = verdicts.instances.iter().map(|(address, verdict)| verdict.to_stored(address));
            Json::object([
                ("object_kind", kind.name().into()),
                ("config_addr", address.as_str().into()),
                ("status", verdicts.status().name().into()),
                ("objects", array_or_null(objects)),
            ])
        }))
    }

    /// Like Terraform, it drops the results of a kind that it does not know.
    pub fn from_stored(json: &Json) -> Self {
        let mut checks = Self::default();
        for block in json.items() {
            let Some(kind) = CheckedKind::from_stored(&block["object_kind"]) else { continue };
            let objects = block["objects"].items().iter();
            let verdicts = Verdicts {
                reached: block["status"].as_str() != Some(Status::Unknown.name()),
                instances: objects
                    .map(|object| (text(&object["object_addr"]), Verdict::from_stored(object)))
                    .collect(),
            };
            checks.blocks.insert((kind, text(&block["config_addr"])), verdicts);
        }
        checks
    }
}

fn text(json: &Json) -> String {
    json.as_str().unwrap_or_default().to_owned()
}

fn array_or_null(items: impl ExactSizeIterator<Item = Json>) -> Json {
    if items.len() == 0 { Json::Null } else { items.collect() }
}
