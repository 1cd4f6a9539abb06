//! Addresses in Terraform's own syntax.

use tfacc_hcl::{Selector, Traversal};
use tfacc_value::{Path, Step};

/// Reads `module.m["k"].x.y[0].attribute`.
pub(crate) fn parse(text: &str) -> Result<Path, String> {
    let path = Traversal::parse(text).ok().and_then(|traversal| of_traversal(&traversal));
    path.ok_or_else(|| format!("{text:?} is not an address such as module.m[\"k\"].notes_note.a[0].text"))
}

pub(crate) fn of_traversal(traversal: &Traversal) -> Option<Path> {
    let root = Some(Step::Attribute(traversal.root.to_string()));
    [root].into_iter().chain(traversal.steps.iter().map(Selector::to_step)).collect()
}

/// The address of one resource instance.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Instance {
    pub path: Path,
    pub type_name: String,
}

impl Instance {
    pub fn parse(text: &str) -> Result<Self, String> {
        use Step::{Attribute, Index, Key};
        let path = parse(text)?;
        let mut rest = within_module(&path);
        if let [Attribute(keyword), after @ ..] = rest
            && keyword == "data"
        {
            rest = after;
        }
        match rest {
            [Attribute(type_name), Attribute(_)]
            | [Attribute(type_name), Attribute(_), Index(_) | Key(_)] => {
                Ok(Self { type_name: type_name.clone(), path })
            }
            _ => Err(format!("{text:?} is not the address of a resource instance, such as notes_note.a[0]")),
        }
    }
}

/// Reads the address of an action, or of one of its instances.
pub(crate) fn of_action(text: &str) -> Result<Path, String> {
    use Step::{Attribute, Index, Key};
    let path = parse(text)?;
    match within_module(&path) {
        [Attribute(keyword), Attribute(_), Attribute(_), key @ ..]
            if keyword == "action" && matches!(key, [] | [Index(_) | Key(_)]) =>
        {
            Ok(path)
        }
        _ => Err(format!("{text:?} is not the address of an action, such as action.notes_append.a")),
    }
}

/// What follows the modules at the start of `path`.
fn within_module(path: &Path) -> &[Step] {
    let mut rest = path.steps();
    while let [Step::Attribute(keyword), Step::Attribute(_), after @ ..] = rest
        && keyword == "module"
    {
        rest = match after {
            [Step::Index(_) | Step::Key(_), after_key @ ..] => after_key,
            _ => after,
        };
    }
    rest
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
