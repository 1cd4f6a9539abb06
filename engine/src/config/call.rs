//! `module` blocks.

use std::collections::BTreeMap;

use tfacc_hcl::{Body, Content, Expr, Shape, Traversal, place};
use tfacc_value::{Diagnostics, Span};

use super::arguments::{
    Declaration, Repetition, depends_on, flag, refuse_reserved_blocks, text, with_escaped_arguments,
};
use super::providers::ProviderName;
use super::{Module, files, refusal};
use crate::address::Name;

#[derive(Debug)]
pub(crate) struct ModuleCall {
    pub name: Name,
    pub span: Span,
    /// A relative path, or an address to download from.
    pub source: String,
    pub source_span: Span,
    pub version: Option<String>,
    pub body: Body,
    pub repetition: Repetition,
    pub depends_on: Vec<Traversal>,
    /// The caller's configuration for each name in the called module.
    pub providers: BTreeMap<ProviderName, Passed>,
    /// Whether what is deprecated goes unremarked within the called module.
    pub ignores_deprecations: bool,
}

/// A provider configuration that a call hands down.
#[derive(Debug)]
pub(crate) struct Passed {
    /// Its name in the caller.
    pub outside: ProviderName,
    pub inside_span: Span,
    pub outside_span: Span,
}

impl ModuleCall {
    pub(super) fn read(declaration: &Declaration, diagnostics: &mut Diagnostics) -> Option<Self> {
        let optional =
            &["version", "count", "for_each", "depends_on", "providers", "ignore_nested_deprecations"];
        let shape = Shape {
            required: &["source"],
            optional,
            blocks: &[("_", 0), ("lifecycle", 0), ("locals", 0), ("provider", 1)],
        };
        let (content, rest) = declaration.body().split(&shape, diagnostics);
        refuse_reserved_blocks(&content, &["lifecycle", "locals", "provider"], "module", diagnostics);
        Some(Self {
            name: declaration.name(0, "module instance", diagnostics),
            span: declaration.block.span.clone(),
            body: with_escaped_arguments(&content, rest, diagnostics),
            repetition: Repetition::read(&content, diagnostics),
            depends_on: depends_on(&content, diagnostics),
            providers: content
                .get("providers")
                .map(|expr| passed_providers(expr, diagnostics))
                .unwrap_or_default(),
            ignores_deprecations: flag(&content, "ignore_nested_deprecations", diagnostics).unwrap_or(false),
            version: text(&content, "version", diagnostics),
            source_span: content.get("source")?.span().clone(),
            source: source(&content, diagnostics)?,
        })
    }

    /// Holds the arguments against the variables of the called module.
    pub(super) fn check_arguments(&self, called: &Module, diagnostics: &mut Diagnostics) {
        let mut required = Vec::new();
        let mut optional = Vec::new();
        for (name, variable) in &called.variables {
            match variable.default {
                Some(_) => optional.push(&**name),
                None => required.push(&**name),
            }
        }
        self.body.content(&Shape { required: &required, optional: &optional, blocks: &[] }, diagnostics);
    }
}

fn source(content: &Content, diagnostics: &mut Diagnostics) -> Option<String> {
    let expr = content.get("source")?;
    if !expr.references().is_empty() {
        diagnostics.push(refusal("module sources that are computed from variables", expr.span()));
        return None;
    }
    let source = text(content, "source", diagnostics)?;
    if files::is_local_source(&source) && content.get("version").is_some() {
        let detail = format!(
            "Failed to parse module registry address: can't use local directory {source:?} as a module \
             registry address.\n\nTerraform assumed that you intended a module registry source address \
             because you also set the argument \"version\", which applies only to registry modules."
        );
        diagnostics.push(expr.span().error("Invalid registry module source address", detail));
    }
    Some(source)
}

fn passed_providers(expr: &Expr, diagnostics: &mut Diagnostics) -> BTreeMap<ProviderName, Passed> {
    let mut passed = BTreeMap::new();
    let Some(pairs) = expr.pairs() else {
        diagnostics.push(expr.span().error("Invalid expression", "A static map expression is required."));
        return passed;
    };
    for (inside, outside) in pairs {
        let name = ProviderName::read(inside, diagnostics);
        let given = ProviderName::read(outside, diagnostics);
        let (Some(name), Some(given)) = (name, given) else { continue };
        let entry = Passed {
            outside: given,
            inside_span: inside.span().clone(),
            outside_span: outside.span().clone(),
        };
        if let Some(earlier) = passed.insert(name.clone(), entry) {
            let detail = format!(
                "A provider configuration was already passed to {name} at {}. Each child provider \
                 configuration can be assigned only once.",
                place(&earlier.inside_span.to(&earlier.outside_span))
            );
            diagnostics.push(inside.span().error("Duplicate provider address", detail));
        }
    }
    passed
}
