//! Rules about what a block may refer to.

use tfacc_hcl::Traversal;

use super::{Evaluator, Site};
use crate::address::InstanceAddress;
use crate::address::reference::Reference;
use crate::support::{Fallible, fail_if_any};
use crate::walk::context::Phase;

/// Refuses those of `uses` that name the resource itself.
pub(crate) fn refuse_self_references(instance: &InstanceAddress, uses: Vec<Traversal>) -> Fallible {
    let InstanceAddress { resource, key } = instance;
    let own = Reference::all(uses).filter(|used| used.is_to(&resource.name));
    fail_if_any(own.map(|used| {
        let detail = format!("Configuration for {}{key} may not refer to itself.", resource.name);
        used.span.error("Self-referential block", detail)
    }))
}

/// Only validation looks at `depends_on`. After it, the graph has given it its effect.
pub(crate) fn check_depends_on(evaluator: &Evaluator, site: &Site, depends_on: &[Traversal]) -> Fallible {
    if evaluator.context.phase != Phase::Validate {
        return Ok(());
    }
    let partial = Reference::all(depends_on.to_vec()).filter(|used| !used.rest.is_empty());
    let detail = "References in depends_on must be to a whole object (resource, etc), not to an attribute \
                  of an object.";
    fail_if_any(partial.map(|used| used.rest_spans[0].error("Invalid depends_on reference", detail)))?;
    evaluator.check_declared(site, depends_on)
}
