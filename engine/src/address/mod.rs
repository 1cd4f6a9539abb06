//! Addresses of modules, resources and providers, written and ordered as Terraform does.

mod provider;
pub(crate) mod reference;
mod target;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use tfacc_hcl::Traversal;
use tfacc_value::{Diagnostics, Json, Value, quote};

pub(crate) use self::provider::{ProviderAddress, Source, name_fault};
pub(crate) use self::target::Target;

pub(crate) const NOT_AN_INSTANCE: &str = "A resource instance address is required here. The module path \
    must be followed by a resource instance specification.";

pub(crate) type Name = Arc<str>;

/// Which instance of a resource or module call.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    #[default]
    None,
    Index(usize),
    Name(Name),
    /// Stands for all instances, in a plan that cannot know them yet.
    Unknown,
}

impl Key {
    pub fn from_value(value: &Value) -> Option<Self> {
        match value.as_str() {
            Some(name) => Some(Self::Name(name.into())),
            None => Some(Self::Index(value.as_number()?.to_i64()?.try_into().ok()?)),
        }
    }

    pub fn index(&self) -> Option<usize> {
        match self {
            Self::Index(index) => Some(*index),
            _ => None,
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            _ => None,
        }
    }

    pub fn to_json(&self) -> Option<Json> {
        match self {
            Self::None | Self::Unknown => None,
            Self::Index(index) => Some((*index).into()),
            Self::Name(name) => Some((**name).into()),
        }
    }

    /// Whether this key, as written in a target, selects `other`. No key selects all.
    pub fn selects(&self, other: &Self) -> bool {
        *self == Self::None || self == other
    }
}

/// A call and one of its instances.
pub(crate) type ModuleStep = (Name, Key);

/// A module instance; without keys, a module of the configuration. The root's path is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ModulePath(Arc<[ModuleStep]>);

impl ModulePath {
    pub fn steps(&self) -> &[ModuleStep] {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, call: &Name, key: Key) -> Self {
        self.0.iter().cloned().chain([(call.clone(), key)]).collect()
    }

    pub fn parent(&self) -> Self {
        self.0[..self.0.len().saturating_sub(1)].iter().cloned().collect()
    }

    pub fn has_unknown_key(&self) -> bool {
        self.0.iter().any(|(_, key)| *key == Key::Unknown)
    }

    /// Whether this path is `other`, or may turn out to be once its keys are known.
    pub fn may_be(&self, other: &Self) -> bool {
        let may_be = |((name, key), step): (&ModuleStep, &ModuleStep)| {
            *name == step.0 && (*key == Key::Unknown || *key == step.1)
        };
        self.0.len() == other.0.len() && self.0.iter().zip(other.steps()).all(may_be)
    }

    pub fn without_keys(&self) -> Self {
        if self.0.iter().all(|(_, key)| *key == Key::None) {
            return self.clone();
        }
        self.0.iter().map(|(name, _)| (name.clone(), Key::None)).collect()
    }

    /// The module as a sentence names it.
    pub fn in_words(&self) -> String {
        if self.is_root() { "the root module".into() } else { self.to_string() }
    }

    /// `name` as it is addressed from the root, when it is declared in this module.
    pub fn qualify(&self, name: impl fmt::Display) -> String {
        if self.is_root() { name.to_string() } else { format!("{self}.{name}") }
    }
}

impl FromIterator<ModuleStep> for ModulePath {
    fn from_iter<I: IntoIterator<Item = ModuleStep>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

/// Shorter paths come first.
impl Ord for ModulePath {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.0.len(), &self.0).cmp(&(other.0.len(), &other.0))
    }
}

impl PartialOrd for ModulePath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Mode {
    Action,
    Data,
    Ephemeral,
    List,
    Managed,
}

impl Mode {
    /// The word in state and plan files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Action => "action",
            Self::List => "list",
            Self::Data => "data",
            Self::Ephemeral => "ephemeral",
            Self::Managed => "managed",
        }
    }

    /// Whether the state holds such objects.
    pub fn is_stored(self) -> bool {
        matches!(self, Self::Data | Self::Managed)
    }

    /// The words in messages.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Action => "action type",
            Self::List => "list resource",
            Self::Data => "data source",
            Self::Ephemeral => "ephemeral resource",
            Self::Managed => "resource type",
        }
    }
}

/// A resource within its module.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ResourceName {
    pub mode: Mode,
    /// Its type, such as `random_pet`.
    pub kind: Name,
    pub name: Name,
}

/// A resource in a module instance; with no keys in `module`, a resource of the configuration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ResourceAddress {
    pub module: ModulePath,
    pub name: ResourceName,
}

impl ResourceAddress {
    /// The address of its block, which stands for all instances of the module.
    pub fn in_config(&self) -> Self {
        Self { module: self.module.without_keys(), name: self.name.clone() }
    }

    pub fn instance(&self, key: Key) -> InstanceAddress {
        InstanceAddress { resource: self.clone(), key }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct InstanceAddress {
    pub resource: ResourceAddress,
    pub key: Key,
}

/// The one instance of a resource that has neither `count` nor `for_each`.
impl From<ResourceAddress> for InstanceAddress {
    fn from(resource: ResourceAddress) -> Self {
        Self { resource, key: Key::None }
    }
}

impl InstanceAddress {
    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        let traversal = Traversal::parse(text)?;
        Target::from_traversal(&traversal)?
            .instance()
            .ok_or_else(|| traversal.span.error("Invalid address", NOT_AN_INSTANCE).into())
    }

    pub fn mode(&self) -> Mode {
        self.resource.name.mode
    }

    pub fn kind(&self) -> &str {
        &self.resource.name.kind
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Unknown => f.write_str("[*]"),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => write!(f, "[{}]", quote(name)),
        }
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (name, key)) in self.0.iter().enumerate() {
            let separator = if position == 0 { "" } else { "." };
            write!(f, "{separator}module.{name}{key}")?;
        }
        Ok(())
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.mode != Mode::Managed {
            write!(f, "{}.", self.mode.name())?;
        }
        write!(f, "{}.{}", self.kind, self.name)
    }
}

impl fmt::Display for ResourceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.module.qualify(&self.name))
    }
}

impl fmt::Display for InstanceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.resource, self.key)
    }
}
