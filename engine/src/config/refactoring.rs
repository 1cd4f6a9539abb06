//! `moved`, `removed` and `import` blocks.

use tfacc_hcl::{Block, Content, Expr, Selector, Shape, Traversal};
use tfacc_value::{Diagnostic, Diagnostics, Span, Value};

use super::arguments::{flag, name_span, single, traversal};
use super::providers::ProviderName;
use super::resource::{Provisioners, Resource, When};
use crate::address::{Key, Mode, ModulePath, NOT_AN_INSTANCE, ResourceAddress, ResourceName, Target};
use crate::support::{Fallible, ok_or_report};

fn endpoint(content: &Content, name: &str, diagnostics: &mut Diagnostics) -> Option<Target> {
    let traversal = traversal(content.get(name)?, diagnostics)?;
    ok_or_report(Target::from_traversal(&traversal), diagnostics)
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
        let from = endpoint(&content, "from", diagnostics);
        let to = endpoint(&content, "to", diagnostics)?;
        let from = from?;
        if from.resource.is_some() != to.resource.is_some() {
            let detail = "The \"from\" and \"to\" addresses must either both refer to resources or both \
                          refer to modules.";
            diagnostics.push(block.span.error("Invalid \"moved\" addresses", detail));
        }
        Some(Self { from, to, span: block.span.clone() })
    }

    /// What moves, in full and in one word.
    pub fn nouns(&self) -> (&'static str, &'static str) {
        match (self.from.resource.is_some(), self.keeps_keys()) {
            (true, true) => ("resource", "resource"),
            (true, false) => ("resource instance", "instance"),
            (false, true) => ("module call", "call"),
            (false, false) => ("module instance", "instance"),
        }
    }

    /// Whether all instances move and keep their keys. A key on either side makes it a move of one instance.
    pub fn keeps_keys(&self) -> bool {
        !self.from.ends_with_key() && !self.to.ends_with_key()
    }
}

#[derive(Debug)]
pub(crate) struct Removed {
    /// Starts from the module that declares the block, and has no keys.
    pub from: Target,
    pub destroy: bool,
    pub provisioners: Provisioners,
}

/// Unlike in other addresses, no word is reserved here, and whatever follows a resource is taken for a key.
fn removed_address(written: &Traversal) -> Fallible<Target> {
    let is_in_root = !matches!(&*written.root, "module" | "data");
    let [Selector::Attribute(name), rest @ ..] = &written.steps[..] else {
        return Target::from_traversal(written);
    };
    if !is_in_root {
        return Target::from_traversal(written);
    }
    let name = ResourceName { mode: Mode::Managed, kind: written.root.clone(), name: name.clone() };
    let key = if rest.is_empty() { Key::None } else { Key::Unknown };
    Ok(Target { module: ModulePath::default(), resource: Some((name, key)) })
}

impl Removed {
    pub(super) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let shape = Shape {
            required: &["from"],
            optional: &[],
            blocks: &[("lifecycle", 0), ("connection", 0), ("provisioner", 1)],
        };
        let content = block.body.content(&shape, diagnostics);
        let from = removed_address(&traversal(content.get("from")?, diagnostics)?);
        let from = ok_or_report(from, diagnostics)?;
        let lifecycle = single(&content, "lifecycle", diagnostics).map(|lifecycle| {
            lifecycle.body.content(&Shape { optional: &["destroy"], ..Shape::default() }, diagnostics)
        });
        let destroy =
            lifecycle.and_then(|lifecycle| flag(&lifecycle, "destroy", diagnostics)).unwrap_or(true);
        let provisioners = Provisioners::read(&content, diagnostics);
        let removed = Self { from, destroy, provisioners };
        diagnostics.extend(removed.fault(content.get("from")?.span()));
        Some(removed)
    }

    /// `from` is where the address was written.
    fn fault(&self, from: &Span) -> Option<Diagnostic> {
        if self.from.module != self.from.module.without_keys() {
            let detail = "Module address must be a module (e.g. \"module.foo\"), not a module instance (e.g. \
                          \"module.foo[1]\").";
            return Some(from.error("Module instance keys not allowed", detail));
        }
        if self.from.ends_with_key() {
            let detail = "Resource address must be a resource (e.g. \"test_instance.foo\"), not a resource \
                          instance (e.g. \"test_instance.foo[1]\").";
            return Some(from.error("Resource instance keys not allowed", detail));
        }
        if self.from.resource.as_ref().is_some_and(|(name, _)| name.mode == Mode::Data) {
            let detail = "Data sources are never destroyed, so they are not valid targets of removed \
                          blocks. To remove the data source from state, remove the data source block from \
                          configuration.";
            return Some(from.error("Data source address not allowed", detail));
        }
        let is_module = self.from.resource.is_none();
        let misplaced = self.provisioners.all.iter().find(|found| is_module || found.when == When::Create)?;
        let detail = if is_module {
            "Provisioners are valid only when a removed block targets a managed resource."
        } else {
            "Only destroy-time provisioners are valid in \"removed\" blocks. To declare a destroy-time \
             provisioner, use:\n    when = destroy"
        };
        Some(misplaced.span.error("Invalid provisioner block", detail))
    }
}

#[derive(Debug)]
pub(crate) struct Import {
    /// An address whose keys may be expressions.
    pub to: Expr,
    /// `to`, without keys.
    pub resource: ResourceAddress,
    /// The `id` argument, or else `identity`.
    pub key: Expr,
    pub by_identity: bool,
    pub for_each: Option<Expr>,
    /// With the place of the argument.
    pub provider: Option<(ProviderName, Span)>,
    pub block: Block,
}

impl Import {
    pub(super) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let shape =
            Shape { required: &["to"], optional: &["provider", "for_each", "id", "identity"], blocks: &[] };
        let content = block.body.content(&shape, diagnostics);
        let to = content.get("to").map(|to| to.native().unwrap_or_else(|| to.clone()))?;
        let key = match (content.get("id"), content.get("identity")) {
            (Some(key), None) | (None, Some(key)) => key.clone(),
            (id, _) => {
                let detail = match id {
                    Some(_) => "Only one of 'id' or 'identity' can be specified.",
                    None => "At least one of 'id' or 'identity' must be specified.",
                };
                diagnostics.push(block.span.error("Invalid import block", detail));
                return None;
            }
        };
        // Any key will do here, since only the resource is wanted.
        let address = to.traversal_with(|_| Some(Value::from(0))).or_else(|| traversal(&to, diagnostics));
        let target = address.and_then(|address| ok_or_report(Target::from_traversal(&address), diagnostics));
        let instance = target.as_ref().and_then(Target::instance);
        let Some(instance) = instance.filter(|instance| instance.mode() == Mode::Managed) else {
            if target.is_some_and(|target| target.resource.is_none()) {
                diagnostics.push(to.span().error("Invalid address", NOT_AN_INSTANCE));
            }
            diagnostics
                .push(to.span().error("Invalid import address", "Only managed resources can be imported."));
            return None;
        };
        Some(Self {
            resource: instance.resource.in_config(),
            by_identity: content.get("identity").is_some(),
            for_each: content.get("for_each").cloned(),
            provider: content
                .get("provider")
                .and_then(|expr| ProviderName::read(expr, diagnostics))
                .zip(name_span(&content, "provider").cloned()),
            block: block.clone(),
            to,
            key,
        })
    }

    /// What stands for the resource until its block has been generated.
    pub(super) fn stand_in(&self) -> Resource {
        let mut resource = Resource::bare(self.resource.name.clone(), &self.block);
        resource.has_body = false;
        if let Some((provider, _)) = &self.provider {
            resource.provider = provider.clone();
        }
        resource
    }

    /// All that the block refers to in saying what is imported, and to where.
    pub fn references(&self) -> Vec<Traversal> {
        let keys_in_address = self.to.index_keys();
        self.for_each.iter().chain([&self.key]).chain(&keys_in_address).flat_map(Expr::references).collect()
    }
}
