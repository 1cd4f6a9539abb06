//! What a name in an expression refers to.

use tfacc_hcl::{Selector, Traversal};
use tfacc_value::{Diagnostic, Diagnostics, Span};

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
    /// Where each of those steps was written.
    pub rest_spans: Vec<Span>,
    /// The first word, which for a managed resource is its type or `resource`.
    pub root: Name,
    pub span: Span,
}

/// The error for a reference that lacks a name where `root` needs one. `found` is where an index stands instead.
fn incomplete(root: &str, whole: &Span, found: Option<&Span>) -> Diagnostic {
    let two_names = |kind: &str| {
        format!(
            "The {root:?} object must be followed by two attribute names: the {kind} type and the resource \
             name."
        )
    };
    let detail = match root {
        "var" | "local" | "count" | "each" | "path" | "terraform" | "module" | "data" | "ephemeral"
        | "resource"
            if found.is_some() =>
        {
            format!("The {root:?} object does not support this operation.")
        }
        "var" | "local" | "count" | "each" | "path" | "terraform" | "module" => {
            format!("The {root:?} object cannot be accessed directly. Instead, access one of its attributes.")
        }
        "data" => two_names("data source"),
        "ephemeral" => two_names("ephemeral resource"),
        "resource" => two_names("resource"),
        "list" => {
            "The \"list\" object must be followed by two attribute names: the list resource type and the \
                   list resource name."
                .into()
        }
        _ => "A reference to a resource type must be followed by at least one attribute access, specifying \
              the resource name."
            .into(),
    };
    found.unwrap_or(whole).error("Invalid reference", detail)
}

fn reserved(root: &str, span: &Span) -> Diagnostic {
    let detail = format!(
        "The symbol name {root:?} is reserved for use in a future Terraform version. If you are using a \
         provider that already uses this as a resource type name, add the prefix \"resource.\" to force \
         interpretation as a resource type name."
    );
    span.error("Reserved symbol name", detail)
}

impl Reference {
    pub fn parse(traversal: &Traversal) -> Result<Self, Diagnostics> {
        let Traversal { root, span, .. } = traversal;
        let mut steps = traversal.steps.iter().zip(&traversal.step_spans).peekable();
        let mut name = || match steps.next() {
            Some((Selector::Attribute(name), _)) => Ok(name.clone()),
            other => Err(Diagnostics::from(incomplete(root, span, other.map(|(_, index)| index)))),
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
            "list" => resource(Mode::List, name()?, name()?),
            "resource" => resource(Mode::Managed, name()?, name()?),
            "template" | "lazy" | "arg" => return Err(reserved(root, span).into()),
            "action" => {
                let detail = "Actions can not be referenced in this context. They can only be referenced \
                              from within a resource's lifecycle actions list.";
                return Err(span.error("Invalid reference", detail).into());
            }
            _ => resource(Mode::Managed, root.clone(), name()?),
        };
        if let Subject::Resource(_, key) | Subject::Module { key, .. } = &mut subject
            && let Some((Selector::Index(index), at)) = steps.next_if(|(step, _)| step.name().is_none())
        {
            let detail = "Invalid index for resource instance: either a string or an integer is required.";
            *key = Key::from_value(index).ok_or_else(|| at.error("Invalid index key", detail))?;
        }
        if let Subject::Module { output, .. } = &mut subject {
            *output =
                steps.next_if(|(step, _)| step.name().is_some()).and_then(|(step, _)| step.name().cloned());
        }
        let (rest, rest_spans) = steps.map(|(step, at)| (step.clone(), at.clone())).unzip();
        Ok(Self { subject, rest, rest_spans, root: root.clone(), span: span.clone() })
    }

    pub fn is_to(&self, resource: &ResourceName) -> bool {
        matches!(&self.subject, Subject::Resource(name, _) if name == resource)
    }

    /// The references that parse. The others fail when their expression is evaluated.
    pub fn all(traversals: impl IntoIterator<Item = Traversal>) -> impl Iterator<Item = Self> {
        traversals.into_iter().filter_map(|traversal| Self::parse(&traversal).ok())
    }
}
