//! `module` blocks.

use std::collections::BTreeMap;

use tfacc_hcl::{Body, Content, Expr, Shape, Traversal};
use tfacc_value::{Diagnostics, Span};

use super::arguments::{Declaration, Repetition, depends_on, reserved, text, unescaped};
use super::providers::ProviderName;
use super::{Module, files, refusal};
use crate::address::Name;

#[derive(Debug)]
pub(crate) struct ModuleCall {
    pub name: Name,
    pub span: Span,
    /// A relative path.
    pub source: String,
    pub body: Body,
    pub repetition: Repetition,
    pub depends_on: Vec<Traversal>,
    /// The caller's configuration for each name in the called module.
    pub providers: BTreeMap<ProviderName, ProviderName>,
}

impl ModuleCall {
    pub(super) fn read(declaration: &Declaration, diagnostics: &mut Diagnostics) -> Option<Self> {
        let optional = &["version", "count", "for_each", "depends_on", "providers"];
        let shape = Shape {
            required: &["source"],
            optional,
            blocks: &[("_", 0), ("lifecycle", 0), ("locals", 0), ("provider", 1)],
        };
        let (content, rest) = declaration.body().split(&shape, diagnostics);
        reserved(&content, &["lifecycle", "locals", "provider"], "module", diagnostics);
        Some(Self {
            name: declaration.name(0, "module instance", diagnostics),
            span: declaration.block.span.clone(),
            body: unescaped(&content, rest, diagnostics),
            repetition: Repetition::read(&content, diagnostics),
            depends_on: depends_on(&content, diagnostics),
            providers: content
                .get("providers")
                .map(|expr| passed_providers(expr, diagnostics))
                .unwrap_or_default(),
            source: local_source(&content, diagnostics)?,
        })
    }

    /// The expression given for one variable of the called module.
    pub fn argument(&self, name: &str) -> Option<Expr> {
        self.body
            .split(&Shape { optional: &[name], ..Shape::default() }, &mut Vec::new())
            .0
            .get(name)
            .cloned()
    }

    /// The arguments, as the variables of the called module allow them.
    pub fn arguments(&self, called: &Module, diagnostics: &mut Diagnostics) -> Content {
        let names = |required| {
            called.variables.values().filter(move |v| v.default.is_none() == required).map(|v| &*v.name)
        };
        let (required, optional): (Vec<_>, Vec<_>) = (names(true).collect(), names(false).collect());
        self.body.content(&Shape { required: &required, optional: &optional, blocks: &[] }, diagnostics)
    }
}

fn local_source(content: &Content, diagnostics: &mut Diagnostics) -> Option<String> {
    let expr = content.get("source")?;
    if !expr.references().is_empty() {
        diagnostics.push(refusal("module sources that are computed from variables", expr.span()));
        return None;
    }
    let source = text(content, "source", diagnostics)?;
    if !files::is_local_source(&source) {
        diagnostics.push(refusal("remote modules", expr.span()));
        return None;
    }
    let detail = "A module with a local path as its source has no versions.";
    diagnostics.extend(
        content
            .get("version")
            .map(|version| version.span().error("Invalid registry module source address", detail)),
    );
    Some(source)
}

fn passed_providers(expr: &Expr, diagnostics: &mut Diagnostics) -> BTreeMap<ProviderName, ProviderName> {
    let mut passed = BTreeMap::new();
    if expr.pairs().is_none() {
        diagnostics.push(expr.span().error("Invalid expression", "A static map expression is required."));
    }
    for (inside, outside) in expr.pairs().unwrap_or_default() {
        if let (Some(name), Some(given)) =
            (ProviderName::read(inside, diagnostics), ProviderName::read(outside, diagnostics))
            && passed.insert(name, given).is_some()
        {
            diagnostics.push(
                inside.span().error(
                    "Duplicate provider address",
                    "A configuration was already passed under this name.",
                ),
            );
        }
    }
    passed
}
