//! What a name in an expression refers to.

use tfacc_hcl::{Selector, Traversal};
use tfacc_value::{Diagnostics, Span};

use crate::address::{Key, Mode, Name, ResourceName};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Subject {
    Variable(Name),
    Local(Name),
    Resource(ResourceName, Key),
    Module {
        call: Name,
        key: Key,
        output: Option<Name>,
    },
    /// An attribute of `count`, `each`, `path` or `terraform`.
    Builtin(Name, Name),
    /// `self`
    Own,
}

#[derive(Clone, Debug)]
pub(crate) struct Reference {
    pub subject: Subject,
    /// The steps into the subject's value.
    pub rest: Vec<Selector>,
    /// The first word, which for a managed resource is its type or `resource`.
    pub root: Name,
    pub span: Span,
}

impl Reference {
    pub fn parse(traversal: &Traversal) -> Result<Self, Diagnostics> {
        let Traversal { root, span, .. } = traversal;
        let mut steps = traversal.steps.iter().peekable();
        let mut name = || match steps.next().and_then(Selector::name) {
            Some(name) => Ok(name.clone()),
            None => {
                let detail =
                    format!("The name {root:?} cannot be used by itself: more must follow it after a dot.");
                Err(span.error("Invalid reference", detail))
            }
        };
        let resource = |mode, kind, name| Subject::Resource(ResourceName { mode, kind, name }, Key::None);
        let mut subject = match &**root {
            "var" => Subject::Variable(name()?),
            "local" => Subject::Local(name()?),
            "count" | "each" | "path" | "terraform" => Subject::Builtin(root.clone(), name()?),
            "self" => Subject::Own,
            "module" => Subject::Module { call: name()?, key: Key::None, output: None },
            "data" => resource(Mode::Data, name()?, name()?),
            "ephemeral" => resource(Mode::Ephemeral, name()?, name()?),
            "resource" => resource(Mode::Managed, name()?, name()?),
            "template" | "lazy" | "arg" => {
                let detail = format!(
                    "The name {root:?} is reserved. For a resource type of that name, put \"resource.\" before it."
                );
                return Err(span.error("Reserved symbol name", detail).into());
            }
            _ => resource(Mode::Managed, root.clone(), name()?),
        };
        if let Subject::Resource(_, key) | Subject::Module { key, .. } = &mut subject
            && let Some(Selector::Index(index)) = steps.next_if(|step| step.name().is_none())
        {
            *key = Key::from_value(index)
                .ok_or_else(|| span.error("Invalid index key", "A key is a string or a whole number."))?;
        }
        if let Subject::Module { output, .. } = &mut subject {
            *output = steps.next_if(|step| step.name().is_some()).and_then(Selector::name).cloned();
        }
        Ok(Self { subject, rest: steps.cloned().collect(), root: root.clone(), span: span.clone() })
    }

    pub fn is_to(&self, resource: &ResourceName) -> bool {
        matches!(&self.subject, Subject::Resource(name, _) if name == resource)
    }

    /// The references that parse. The others fail when their expression is evaluated.
    pub fn all(traversals: impl IntoIterator<Item = Traversal>) -> impl Iterator<Item = Self> {
        traversals.into_iter().filter_map(|traversal| Self::parse(&traversal).ok())
    }
}
