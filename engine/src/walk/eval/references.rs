//! Rules about what a block may refer to.

use tfacc_hcl::Traversal;
use tfacc_value::Diagnostics;

use super::{Evaluator, Site};
use crate::address::InstanceAddress;
use crate::address::reference::Reference;
use crate::support::{Fallible, fail_if_any, ok_or_report};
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
    let mut errors = Diagnostics::new();
    for used in depends_on {
        let reference = ok_or_report(Reference::parse(used), &mut errors);
        if let Some(beyond) = reference.as_ref().and_then(|reference| reference.rest_spans.first()) {
            let detail = "References in depends_on must be to a whole object (resource, etc), not to an \
                          attribute of an object.";
            errors.push(beyond.error("Invalid depends_on reference", detail));
        }
        // Terraform looks no further name up after an error.
        if errors.is_empty() {
            ok_or_report(evaluator.check_declared(site, std::slice::from_ref(used)), &mut errors);
        }
    }
    fail_if_any(errors)
}
