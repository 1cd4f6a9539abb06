//! `moved`, `removed` and `import` blocks.

use tfacc_hcl::{Block, Content, Expr, Shape};
use tfacc_value::{Diagnostics, Span, Value};

use super::arguments::{flag, single, traversal};
use super::providers::ProviderName;
use super::resource::Provisioners;
use crate::address::{Mode, ResourceAddress, Target};

fn endpoint(content: &Content, name: &str, diagnostics: &mut Diagnostics) -> Option<Target> {
    let traversal = traversal(content.get(name)?, diagnostics)?;
    Target::from_traversal(&traversal).map_err(|errors| diagnostics.extend(errors)).ok()
}

/// Both addresses start from the module that declares the block.
#[derive(Clone, Debug)]
pub(crate) struct Moved {
    pub from: Target,
    pub to: Target,
    pub span: Span,
}

impl Moved {
    pub(super) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let content =
            block.body.content(&Shape { required: &["from", "to"], ..Shape::default() }, diagnostics);
        let (from, to) = (endpoint(&content, "from", diagnostics)?, endpoint(&content, "to", diagnostics)?);
        if from.resource.is_some() != to.resource.is_some() {
            let detail = "The \"from\" and \"to\" addresses must either both refer to resources or both refer to modules.";
            diagnostics.push(block.span.error("Invalid \"moved\" addresses", detail));
        }
        Some(Self { from, to, span: block.span.clone() })
    }
}

#[derive(Debug)]
pub(crate) struct Removed {
    /// Starts from the module that declares the block, and has no keys.
    pub from: Target,
    pub destroy: bool,
    pub provisioners: Provisioners,
    pub span: Span,
}

impl Removed {
    pub(super) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let shape = Shape {
            required: &["from"],
            optional: &[],
            blocks: &[("lifecycle", 0), ("connection", 0), ("provisioner", 1)],
        };
        let content = block.body.content(&shape, diagnostics);
        let from = endpoint(&content, "from", diagnostics)?;
        let lifecycle = single(&content, "lifecycle", diagnostics).map(|lifecycle| {
            lifecycle.body.content(&Shape { optional: &["destroy"], ..Shape::default() }, diagnostics)
        });
        let destroy =
            lifecycle.and_then(|lifecycle| flag(&lifecycle, "destroy", diagnostics)).unwrap_or(true);
        let provisioners = Provisioners::read(&content, diagnostics);
        let whole = "A removed block addresses a whole resource or module, without keys.";
        let fault = match &from.resource {
            _ if from.module != from.module.without_keys() => {
                Some(("Module instance keys not allowed", whole))
            }
            _ if from != from.without_keys() => Some(("Resource instance keys not allowed", whole)),
            Some((name, _)) if name.mode == Mode::Data => Some((
                "Data source address not allowed",
                "Data sources are never destroyed, so they need no removed block.",
            )),
            None if !provisioners.all.is_empty() => {
                Some(("Invalid provisioner block", "Provisioners need a resource, not a module."))
            }
            _ if provisioners.all.iter().any(|provisioner| !provisioner.on_destroy) => Some((
                "Invalid provisioner block",
                "A removed block can only have provisioners with when = destroy.",
            )),
            _ => None,
        };
        diagnostics.extend(fault.map(|(summary, detail)| block.span.error(summary, detail)));
        Some(Self { from, destroy, provisioners, span: block.span.clone() })
    }
}

#[derive(Debug)]
pub(crate) struct Import {
    /// An address whose keys may be expressions.
    pub to: Expr,
    /// `to`, without keys.
    pub resource: ResourceAddress,
    /// The `id` argument, or else `identity`.
    pub object: Expr,
    pub by_identity: bool,
    pub for_each: Option<Expr>,
    pub provider: Option<ProviderName>,
    pub span: Span,
}

impl Import {
    pub(super) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let shape =
            Shape { required: &["to"], optional: &["provider", "for_each", "id", "identity"], blocks: &[] };
        let content = block.body.content(&shape, diagnostics);
        let to = content.get("to").map(|to| to.native().unwrap_or_else(|| to.clone()))?;
        let object = match (content.get("id"), content.get("identity")) {
            (Some(object), None) | (None, Some(object)) => object.clone(),
            _ => {
                diagnostics.push(
                    block
                        .span
                        .error("Invalid import block", "Exactly one of 'id' and 'identity' must be given."),
                );
                return None;
            }
        };
        let address = to.traversal_with(|_| Some(Value::from(0))).or_else(|| traversal(&to, diagnostics))?;
        let target = Target::from_traversal(&address).map_err(|errors| diagnostics.extend(errors)).ok()?;
        let Some(instance) = target.instance().filter(|instance| instance.mode() == Mode::Managed) else {
            let summary =
                if target.resource.is_some() { "Invalid import address" } else { "Invalid address" };
            diagnostics.push(to.span().error(summary, "Only managed resources can be imported."));
            return None;
        };
        Some(Self {
            resource: instance.resource.in_config(),
            by_identity: content.get("identity").is_some(),
            for_each: content.get("for_each").cloned(),
            provider: content.get("provider").and_then(|expr| ProviderName::read(expr, diagnostics)),
            span: block.span.clone(),
            to,
            object,
        })
    }

    /// The expressions whose values say what is imported, and to where.
    pub fn expressions(&self) -> Vec<Expr> {
        let mut found: Vec<_> = self.for_each.iter().chain([&self.object]).cloned().collect();
        self.to.traversal_with(|key| {
            found.push(key.clone());
            Some(Value::from(0))
        });
        found
    }
}
