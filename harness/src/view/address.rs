//! Addresses in Terraform's own syntax.

use std::fmt;

use tfacc_hcl::{Selector, Traversal};
use tfacc_value::{Path, Step};

/// Reads `module.m["k"].x.y[0].attribute`.
pub(crate) fn parse(text: &str) -> Result<Path, String> {
    (Traversal::parse(text).ok().as_ref().and_then(of_traversal))
        .ok_or_else(|| format!("{text:?} is not an address such as module.m[\"k\"].notes_note.a[0].text"))
}

pub(crate) fn of_traversal(traversal: &Traversal) -> Option<Path> {
    let root = Some(Step::Attribute(traversal.root.to_string()));
    [root].into_iter().chain(traversal.steps.iter().map(Selector::to_step)).collect()
}

/// The address of one resource instance.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Instance {
    pub path: Path,
    pub module: Path,
    pub data: bool,
    pub type_name: String,
    pub name: String,
    pub key: Option<Step>,
}

impl Instance {
    pub fn parse(text: &str) -> Result<Self, String> {
        use Step::{Attribute, Index, Key};
        let path = parse(text)?;
        let mut rest = path.steps();
        while let [Attribute(keyword), Attribute(_), after @ ..] = rest
            && keyword == "module"
        {
            rest = if let [Index(_) | Key(_), after @ ..] = after { after } else { after };
        }
        let module = path.steps()[..path.steps().len() - rest.len()].iter().cloned().collect();
        let data = matches!(rest, [Attribute(keyword), ..] if keyword == "data");
        match &rest[usize::from(data)..] {
            [Attribute(type_name), Attribute(name), key @ ..] if matches!(key, [] | [Index(_) | Key(_)]) => {
                let (type_name, name, key) = (type_name.clone(), name.clone(), key.first().cloned());
                Ok(Self { path, module, data, type_name, name, key })
            }
            _ => Err(format!("{text:?} is not the address of a resource instance, such as notes_note.a[0]")),
        }
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

/// Whether two texts name the same thing, however they are spaced or escaped.
pub(crate) fn same(text: &str, path: &Path) -> bool {
    parse(text).is_ok_and(|parsed| parsed == *path)
}

/// Whether two paths lead to the same part, whether they write `.name` or `["name"]`.
pub(crate) fn is_alike(a: &Path, b: &Path) -> bool {
    let alike = |(a, b): (&Step, &Step)| match (a, b) {
        (Step::Attribute(a) | Step::Key(a), Step::Attribute(b) | Step::Key(b)) => a == b,
        _ => a == b,
    };
    a.steps().len() == b.steps().len() && a.steps().iter().zip(b.steps()).all(alike)
}

/// The address of the resource block, as a state's `dependencies` have it.
pub(crate) fn without_keys(text: &str) -> String {
    let path = parse(text).unwrap_or_default();
    path.steps()
        .iter()
        .filter(|step| matches!(step, Step::Attribute(_)))
        .cloned()
        .collect::<Path>()
        .to_string()
}
