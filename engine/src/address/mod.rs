//! Addresses of modules, resources and providers, written and ordered as Terraform does.

pub(crate) mod reference;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use tfacc_hcl::{Selector, Traversal};
use tfacc_value::{Diagnostics, Json, Value, quote};

pub(crate) type Name = Arc<str>;

/// Which instance of a resource or module call.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    #[default]
    None,
    Index(usize),
    Name(Name),
}

impl Key {
    pub fn from_value(value: &Value) -> Option<Self> {
        match value.as_str() {
            Some(name) => Some(Self::Name(name.into())),
            None => Some(Self::Index(value.as_number()?.to_i64()?.try_into().ok()?)),
        }
    }

    pub fn to_json(&self) -> Option<Json> {
        match self {
            Self::None => None,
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
type ModuleStep = (Name, Key);

/// A module instance; without keys, a module of the configuration. The root's path is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ModulePath(Arc<[(Name, Key)]>);

impl ModulePath {
    pub fn steps(&self) -> &[(Name, Key)] {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, call: &Name, key: Key) -> Self {
        self.0.iter().cloned().chain([(call.clone(), key)]).collect()
    }

    pub fn prefix(&self, len: usize) -> Self {
        self.0[..len].iter().cloned().collect()
    }

    pub fn parent(&self) -> Self {
        self.prefix(self.0.len().saturating_sub(1))
    }

    pub fn without_keys(&self) -> Self {
        if self.0.iter().all(|(_, key)| *key == Key::None) {
            return self.clone();
        }
        self.0.iter().map(|(name, _)| (name.clone(), Key::None)).collect()
    }

    /// `name` as it is addressed from the root, when it is declared in this module.
    pub fn qualify(&self, name: impl fmt::Display) -> String {
        if self.is_root() { name.to_string() } else { format!("{self}.{name}") }
    }
}

impl FromIterator<(Name, Key)> for ModulePath {
    fn from_iter<I: IntoIterator<Item = (Name, Key)>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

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
    Data,
    Ephemeral,
    Managed,
}

impl Mode {
    /// The word in state and plan files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Ephemeral => "ephemeral",
            Self::Managed => "managed",
        }
    }

    /// The words in messages.
    pub fn noun(self) -> &'static str {
        match self {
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

impl InstanceAddress {
    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        let traversal = Traversal::parse(text)?;
        let detail = "A resource instance's address is required here, not a module's.";
        Target::from_traversal(&traversal)?
            .instance()
            .ok_or_else(|| traversal.span.error("Invalid address", detail).into())
    }

    pub fn mode(&self) -> Mode {
        self.resource.name.mode
    }

    pub fn kind(&self) -> &str {
        &self.resource.name.kind
    }
}

/// A module or a resource, or an instance of either, as written in `-target`, `moved` and `import`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub module: ModulePath,
    pub resource: Option<(ResourceName, Key)>,
}

impl Target {
    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        Self::from_traversal(&Traversal::parse(text)?)
    }

    pub fn from_traversal(traversal: &Traversal) -> Result<Self, Diagnostics> {
        let invalid = |summary, detail| Diagnostics::from(traversal.span.error(summary, detail));
        let root = Selector::Attribute(traversal.root.clone());
        let mut steps = std::iter::once(&root).chain(&traversal.steps).peekable();
        let key_of = |step: Option<&Selector>| match step {
            Some(Selector::Index(key)) => Key::from_value(key)
                .ok_or_else(|| invalid("Invalid address", "A key is a string or a whole number.")),
            _ => Ok(Key::None),
        };
        let is = |step: &Selector, word: &str| step.name().is_some_and(|name| &**name == word);
        let mut module = Vec::new();
        while steps.next_if(|step| is(step, "module")).is_some() {
            let name = steps.next().and_then(Selector::name);
            let name =
                name.ok_or_else(|| invalid("Invalid address operator", "A name must follow \"module.\"."))?;
            module.push((name.clone(), key_of(steps.next_if(|step| step.name().is_none()))?));
        }
        let module = module.into_iter().collect();
        let mode = match steps.peek() {
            None => return Ok(Self { module, resource: None }),
            Some(step) if is(step, "data") => Mode::Data,
            Some(step) if is(step, "ephemeral") => Mode::Ephemeral,
            Some(_) => Mode::Managed,
        };
        steps.next_if(|step| mode != Mode::Managed || is(step, "resource"));
        let (kind, name) = (steps.next().and_then(Selector::name), steps.next().and_then(Selector::name));
        let key = key_of(steps.next_if(|step| step.name().is_none()))?;
        match (kind, name, steps.next()) {
            (Some(kind), Some(name), None) => Ok(Self {
                module,
                resource: Some((ResourceName { mode, kind: kind.clone(), name: name.clone() }, key)),
            }),
            _ => Err(invalid(
                "Invalid address",
                "A resource is addressed by its type, its name and at most a key.",
            )),
        }
    }

    pub fn instance(&self) -> Option<InstanceAddress> {
        let (name, key) = self.resource.clone()?;
        Some(InstanceAddress { resource: ResourceAddress { module: self.module.clone(), name }, key })
    }

    pub fn without_keys(&self) -> Self {
        Self {
            module: self.module.without_keys(),
            resource: self.resource.clone().map(|(name, _)| (name, Key::None)),
        }
    }

    /// Whether the target is `module` or a module around it. Only its last step may leave the key out.
    pub fn contains_module(&self, module: &ModulePath) -> bool {
        let (own, other) = (self.module.steps(), module.steps());
        let matches = |(i, (own_step, step)): (usize, (&ModuleStep, &ModuleStep))| {
            own_step == step || (i + 1 == own.len() && own_step.0 == step.0 && own_step.1.selects(&step.1))
        };
        self.resource.is_none() && own.len() <= other.len() && own.iter().zip(other).enumerate().all(matches)
    }

    pub fn contains(&self, resource: &ResourceAddress, key: &Key) -> bool {
        match &self.resource {
            Some((name, own_key)) => {
                self.module == resource.module && *name == resource.name && own_key.selects(key)
            }
            None => self.contains_module(&resource.module),
        }
    }
}

/// `host/namespace/type`, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Source(Name);

impl Source {
    const DEFAULT_HOST: &str = "registry.terraform.io";

    pub fn builtin() -> Self {
        Self("terraform.io/builtin/terraform".into())
    }

    /// The provider that a local name means when no `required_providers` entry says otherwise.
    pub fn implied(name: &str) -> Self {
        if name == "terraform" {
            Self::builtin()
        } else {
            Self(format!("{}/hashicorp/{name}", Self::DEFAULT_HOST).into())
        }
    }

    /// Reads `[[host/]namespace/]type`. The error is a summary.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.to_lowercase();
        let (host, namespace, kind) = match text.split('/').collect::<Vec<_>>()[..] {
            ref parts if parts.contains(&"") => return Err("Invalid provider source string"),
            [kind] => (Self::DEFAULT_HOST, "hashicorp", kind),
            [namespace, kind] => (Self::DEFAULT_HOST, namespace, kind),
            [host, namespace, kind] => (host, namespace, kind),
            _ => return Err("Invalid provider source string"),
        };
        match () {
            () if !is_provider_name(kind) || kind.starts_with("terraform-") => Err("Invalid provider type"),
            () if !is_provider_name(namespace) && namespace != "-" => Err("Invalid provider namespace"),
            () => Ok(Self(format!("{host}/{namespace}/{kind}").into())),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn type_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The same provider on Terraform's registry, if this one is on OpenTofu's.
    pub fn on_default_host(&self) -> Self {
        let path = self.0.strip_prefix("registry.opentofu.org/");
        path.map_or_else(|| self.clone(), |path| Self(format!("{}/{path}", Self::DEFAULT_HOST).into()))
    }
}

pub(crate) fn is_provider_name(name: &str) -> bool {
    name.split('-').all(|word| !word.is_empty() && word.chars().all(char::is_alphanumeric))
}

/// One configuration of a provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ProviderAddress {
    pub module: ModulePath,
    pub source: Source,
    pub alias: Option<Name>,
}

impl ProviderAddress {
    /// Reads the form in state files: `module.m.provider["host/namespace/type"].alias`.
    pub fn parse(text: &str) -> Option<Self> {
        let (module, rest) = text.split_once("provider[\"")?;
        let (source, alias) = rest.split_once("\"]")?;
        let module = module
            .strip_suffix('.')
            .map_or(Some(ModulePath::default()), |path| Some(Target::parse(path).ok()?.module))?;
        Some(Self {
            module,
            source: Source::parse(source).ok()?,
            alias: alias.strip_prefix('.').map(Name::from),
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => write!(f, "[{}]", quote(name)),
        }
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = |position| if position == 0 { "" } else { "." };
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(i, (name, key))| write!(f, "{}module.{name}{key}", separator(i)))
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

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.instance().map_or_else(|| self.module.to_string(), |instance| instance.to_string()).fmt(f)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.module.qualify(format_args!("provider[\"{}\"]", self.source)))?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}
