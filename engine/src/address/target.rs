//! Addresses as users write them.

use super::{InstanceAddress, Key, Mode, ModulePath, Name, ResourceAddress, ResourceName};
use std::fmt;
use tfacc_hcl::{Selector, Traversal};
use tfacc_value::Diagnostics;

/// A call and one of its instances.
type ModuleStep = (Name, Key);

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

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.instance().map_or_else(|| self.module.to_string(), |instance| instance.to_string()).fmt(f)
    }
}
