//! Warnings for the use of deprecated attributes, resource types and outputs.
//!
//! Terraform follows marks on values. This follows references, also through a local value that is only
//! another name.

use tfacc_hcl::{Expr, Traversal};
use tfacc_value::{AttributeType, Block, Diagnostic};

use crate::address::Name;
use crate::address::reference::{Reference, Subject};
use crate::config::{Module, ModuleId};
use crate::walk::context::{Context, Phase};

/// Warns of what `uses` read. For a whole object, only its own deprecation counts.
pub(super) fn warn_of_uses(context: &Context, module: ModuleId, uses: &[Traversal]) {
    if is_silent(context, module) {
        return;
    }
    for used in uses {
        let reasons =
            Reading::of(context, module, used).map(|reading| reading.own_reasons()).unwrap_or_default();
        context.operation.report(reasons.iter().map(|why| warning(used, why)));
    }
}

/// Warns of the deprecated members of an object that `expr` hands on whole.
pub(super) fn warn_of_members(context: &Context, module: ModuleId, expr: &Expr) {
    if !is_silent(context, module)
        && let Some(used) = expr.traversal()
        && let Some(reading) = Reading::of(context, module, &used).filter(|reading| reading.names.is_empty())
    {
        context.operation.report(reading.reasons_of_members().iter().map(|why| warning(&used, why)));
    }
}

fn warning(used: &Traversal, why: &str) -> Diagnostic {
    used.span.warning("Deprecated value used", why)
}

fn is_silent(context: &Context, module: ModuleId) -> bool {
    context.phase != Phase::Validate || context.config.ignores_deprecations(module)
}

/// An object, and the attributes that a reference reads from it.
struct Reading<'a> {
    object: Object<'a>,
    names: Vec<Name>,
    /// A local value has read this much, and has had its own warning.
    is_through_local: bool,
}

enum Object<'a> {
    Resource(&'a Block),
    Module(&'a Module),
}

impl<'a> Reading<'a> {
    fn of(context: &'a Context, module: ModuleId, used: &Traversal) -> Option<Self> {
        let placed = &context.config.modules[module];
        let mut reference = Reference::parse(used).ok()?;
        let after = reference.rest.iter().filter_map(|step| step.name().cloned());
        let mut names: Vec<Name> = after.chain(used.further.iter().cloned()).collect();
        let mut is_through_local = false;
        if let Subject::Local(name) = &reference.subject {
            reference = Reference::parse(&placed.module.locals.get(name)?.expr.traversal()?).ok()?;
            let is_whole = !matches!(reference.subject, Subject::Module { output: Some(_), .. });
            if !is_whole || !reference.rest.is_empty() {
                return None;
            }
            is_through_local = true;
        }
        let object = match &reference.subject {
            Subject::Resource(name, _) => {
                let source = placed.module.source_of(&placed.module.resources.get(name)?.provider.name);
                Object::Resource(context.inputs.schemas.providers.get(&source)?.block(name)?)
            }
            Subject::Module { call, output, .. } => {
                names.splice(..0, output.clone());
                Object::Module(&context.config.modules[*placed.children.get(call)?].module)
            }
            _ => return None,
        };
        Some(Self { object, names, is_through_local })
    }

    fn own_reasons(&self) -> Vec<&'a String> {
        let first = self.names.first();
        match self.object {
            Object::Module(module) => {
                first.and_then(|name| module.outputs.get(name)?.deprecated.as_ref()).into_iter().collect()
            }
            Object::Resource(block) => {
                let of_type = block.deprecated.as_ref().filter(|_| !self.is_through_local);
                of_type.into_iter().chain(reason_along(block, &self.names)).collect()
            }
        }
    }

    fn reasons_of_members(&self) -> Vec<&'a String> {
        match self.object {
            Object::Module(module) => {
                module.outputs.values().filter_map(|output| output.deprecated.as_ref()).collect()
            }
            Object::Resource(block) => {
                block.attributes.values().filter_map(|member| member.deprecated.as_ref()).collect()
            }
        }
    }
}

/// Why the first deprecated block or attribute on the way through `names` is so.
fn reason_along<'a>(mut block: &'a Block, mut names: &[Name]) -> Option<&'a String> {
    while let Some(nested) = block.blocks.get(&**names.first()?) {
        block = &nested.block;
        names = &names[1..];
        if block.deprecated.is_some() {
            return block.deprecated.as_ref();
        }
    }
    let mut attributes = &block.attributes;
    for name in names {
        let attribute = attributes.get(&**name)?;
        match &attribute.ty {
            AttributeType::Nested(nested) if attribute.deprecated.is_none() => {
                attributes = &nested.attributes
            }
            _ => return attribute.deprecated.as_ref(),
        }
    }
    None
}
