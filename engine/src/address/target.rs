//! Addresses as users write them.

use super::{InstanceAddress, Key, Mode, ModulePath, ModuleStep, ResourceAddress, ResourceName};
use crate::support::{Fallible, fail_at};
use std::fmt;
use std::iter::Peekable;
use tfacc_hcl::{Selector, Traversal};
use tfacc_value::Span;

/// The words that start other references than those to resources.
const RESERVED: [&str; 10] =
    ["count", "each", "local", "path", "self", "terraform", "var", "template", "lazy", "arg"];

/// A module or a resource, or an instance of either, as written in `-target`, `moved` and `import`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub module: ModulePath,
    pub resource: Option<(ResourceName, Key)>,
}

impl Target {
    pub fn parse(text: &str) -> Fallible<Self> {
        Self::from_traversal(&Traversal::parse(text)?)
    }

    pub fn from_traversal(traversal: &Traversal) -> Fallible<Self> {
        let mut words =
            std::iter::once(&traversal.root).chain(traversal.steps.iter().filter_map(Selector::name));
        let first_word_in_module = loop {
            match words.next() {
                Some(word) if &**word == "module" => words.next(),
                other => break other,
            };
        };
        if let Some(word) = first_word_in_module.filter(|word| RESERVED.contains(&&***word)) {
            let detail = format!(
                "The keyword {word:?} is reserved and cannot be used to target a resource address. If you are \
                 targeting a resource type that uses a reserved keyword, please prefix your address with \
                 \"resource.\"."
            );
            return fail_at(&traversal.span, "Invalid address", detail);
        }
        Self::read(traversal, &[Mode::Data, Mode::Ephemeral])
    }

    /// An address that the engine has written, in which no word is reserved.
    pub fn parse_own(text: &str) -> Option<Self> {
        Self::read(&Traversal::parse(text).ok()?, &[Mode::Data, Mode::Ephemeral]).ok()
    }

    /// An action, or an instance of one.
    pub fn action(traversal: &Traversal) -> Option<InstanceAddress> {
        let address = Self::read(traversal, &[Mode::Action]).ok()?.instance()?;
        (address.mode() == Mode::Action).then_some(address)
    }

    /// `modes` are those whose word may come before the type.
    fn read(traversal: &Traversal, modes: &[Mode]) -> Fallible<Self> {
        let span = &traversal.span;
        let root = Selector::Attribute(traversal.root.clone());
        let mut steps = std::iter::once(&root).chain(&traversal.steps).peekable();
        let mut module = Vec::new();
        while take_word(&mut steps, "module") {
            let Some(call) = steps.next().and_then(Selector::name) else {
                return fail_at(
                    span,
                    "Invalid address operator",
                    "Prefix \"module.\" must be followed by a module name.",
                );
            };
            module.push((call.clone(), take_key(&mut steps, span)?));
        }
        let module = module.into_iter().collect();
        if steps.peek().is_none() {
            return Ok(Self { module, resource: None });
        }
        let mode = modes.iter().copied().find(|mode| take_word(&mut steps, mode.name()));
        if mode.is_none() {
            take_word(&mut steps, "resource");
        }
        let mode = mode.unwrap_or(Mode::Managed);
        let kind = steps.next().and_then(Selector::name).cloned();
        let name = steps.next().and_then(Selector::name).cloned();
        let key = take_key(&mut steps, span)?;
        match (kind, name, steps.next()) {
            (Some(kind), Some(name), None) => {
                Ok(Self { module, resource: Some((ResourceName { mode, kind, name }, key)) })
            }
            (Some(_), Some(_), Some(_)) if key == Key::None => {
                fail_at(span, "Invalid address", "Resource instance key must be given in square brackets.")
            }
            (Some(_), Some(_), Some(_)) => {
                fail_at(span, "Invalid address", "Unexpected extra operators after address.")
            }
            _ => fail_at(
                span,
                "Invalid address",
                "Resource specification must include a resource type and name.",
            ),
        }
    }

    /// This target, which starts from the module `base`, as it is addressed from the root.
    pub fn under(&self, base: &ModulePath) -> Self {
        let module = base.steps().iter().chain(self.module.steps()).cloned().collect();
        Self { module, resource: self.resource.clone() }
    }

    /// Whether its last step names one instance.
    pub fn ends_with_key(&self) -> bool {
        match &self.resource {
            Some((_, key)) => *key != Key::None,
            None => self.module.steps().last().is_some_and(|(_, key)| *key != Key::None),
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

    /// Whether the target's module is `module` or one around it. Only its last step may leave the key out.
    fn contains_module(&self, module: &ModulePath) -> bool {
        let Some(((own_call, own_key), parents)) = self.module.steps().split_last() else { return true };
        let below_parents: Option<&[ModuleStep]> = module.steps().strip_prefix(parents);
        matches!(below_parents, Some([(call, key), ..]) if call == own_call && own_key.selects(key))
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
        match self.instance() {
            Some(instance) => instance.fmt(f),
            None => self.module.fmt(f),
        }
    }
}

/// Takes the next step if it is `word`.
fn take_word<'a>(steps: &mut Peekable<impl Iterator<Item = &'a Selector>>, word: &str) -> bool {
    steps.next_if(|step| step.name().is_some_and(|name| &**name == word)).is_some()
}

/// Takes the next step if it is a key in brackets.
fn take_key<'a>(steps: &mut Peekable<impl Iterator<Item = &'a Selector>>, span: &Span) -> Fallible<Key> {
    let Some(Selector::Index(key)) = steps.next_if(|step| step.name().is_none()) else {
        return Ok(Key::None);
    };
    match Key::from_value(key) {
        Some(key) => Ok(key),
        None => fail_at(
            span,
            "Invalid address",
            "Invalid resource instance key: either a string or an integer is required.",
        ),
    }
}
