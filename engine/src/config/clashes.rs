//! The errors for a name that is declared twice, or overridden without being declared.

use std::collections::HashMap;

use tfacc_hcl::{Block, place};
use tfacc_value::{Diagnostic, Span};

use super::Import;

/// `alias` is that of a `provider` block.
pub(super) fn duplicate(block: &Block, alias: Option<&str>, earlier: &Span) -> Diagnostic {
    let earlier = place(earlier);
    let first = &block.labels[0].text;
    let (summary, detail) = match (&*block.kind, alias) {
        ("variable", _) => (
            "Duplicate variable declaration".into(),
            format!(
                "A variable named {first:?} was already declared at {earlier}. Variable names must be \
                 unique within a module."
            ),
        ),
        ("output", _) => (
            "Duplicate output definition".into(),
            format!(
                "An output named {first:?} was already defined at {earlier}. Output names must be unique \
                 within a module."
            ),
        ),
        ("module", _) => (
            "Duplicate module call".into(),
            format!(
                "A module call named {first:?} was already defined at {earlier}. Module calls must have \
                 unique names within a module."
            ),
        ),
        ("provider", None) => (
            "Duplicate provider configuration".into(),
            format!(
                "A default (non-aliased) provider configuration for {first:?} was already given at \
                 {earlier}. If multiple configurations are required, set the \"alias\" argument for \
                 alternative configurations."
            ),
        ),
        ("provider", Some(alias)) => (
            "Duplicate provider configuration".into(),
            format!(
                "A provider configuration for {first:?} with alias {alias:?} was already given at \
                 {earlier}. Each configuration for the same provider must have a distinct alias."
            ),
        ),
        ("check", _) => (
            format!("Duplicate check {first:?} configuration"),
            format!(
                "A check block named {first:?} was already declared at {earlier}. Check blocks must be \
                 unique within each module."
            ),
        ),
        ("action", _) => (
            format!("Duplicate action {first:?} configuration"),
            format!(
                "An action named {:?} was already declared at {earlier}. Resource names must be unique per \
                 type in each module.",
                block.labels[1].text
            ),
        ),
        ("list", _) => (
            format!("Duplicate list {first:?} configuration"),
            format!(
                "A {first} list named {:?} was already declared at {earlier}. List names must be unique per \
                 type in each module.",
                block.labels[1].text
            ),
        ),
        (kind, _) => (
            format!("Duplicate {kind} {first:?} configuration"),
            format!(
                "A {} was already declared at {earlier}. Resource names must be unique per type in each \
                 module.",
                resource_in_words(block)
            ),
        ),
    };
    block.span.error(summary, detail)
}

fn resource_in_words(block: &Block) -> String {
    let noun =
        if &*block.kind == "resource" { "resource".into() } else { format!("{} resource", block.kind) };
    let labels: Vec<&str> = block.labels.iter().map(|label| &*label.text).collect();
    format!("{} {noun} named {:?}", labels[0], labels[labels.len() - 1])
}

pub(super) fn duplicate_local(name: &str, span: &Span, earlier: &Span) -> Diagnostic {
    let detail = format!(
        "A local value named {name:?} was already defined at {}. Local value names must be unique within a \
         module.",
        place(earlier)
    );
    span.error("Duplicate local value definition", detail)
}

/// Only an address that is written out counts. Among computed ones, the last wins.
pub(super) fn duplicate_imports(imports: &[Import]) -> Vec<Diagnostic> {
    let mut seen = HashMap::new();
    let mut errors = Vec::new();
    for import in imports {
        let Some(address) = import.to.traversal().map(|address| address.to_string()) else { continue };
        if let Some(earlier) = seen.insert(address.clone(), &import.block.span) {
            let detail = format!(
                "An import block for the resource {address:?} was already declared at {}. A resource can \
                 have only one import block.",
                place(earlier)
            );
            errors.push(
                import.to.span().error(format!("Duplicate import configuration for {address:?}"), detail),
            );
        }
    }
    errors
}

fn no_base(span: &Span, summary: &str, missing: &str, allowed: &str) -> Diagnostic {
    let detail = format!(
        "There is no {missing}. An override file can only override {allowed} in a primary configuration file."
    );
    span.error(summary, detail)
}

pub(super) fn no_local_to_override(name: &str, span: &Span) -> Diagnostic {
    let summary = "Missing base local value definition to override";
    no_base(span, summary, &format!("local value named {name:?}"), "a local value that was already defined")
}

pub(super) fn nothing_to_override(block: &Block, alias: Option<&str>) -> Diagnostic {
    let first = &block.labels[0].text;
    let (summary, missing, allowed) = match &*block.kind {
        "variable" => (
            "Missing base variable declaration to override",
            format!("variable named {first:?}"),
            "a variable that was already declared",
        ),
        "output" => (
            "Missing base output definition to override",
            format!("output named {first:?}"),
            "an output that was already defined",
        ),
        "module" => (
            "Missing module call to override",
            format!("module call named {first:?}"),
            "a module call that was defined",
        ),
        "provider" => (
            "Missing base provider configuration for override",
            format!("{first} provider configuration with the alias {:?}", alias.unwrap_or_default()),
            "an aliased provider configuration that was already defined",
        ),
        "action" => (
            "Missing resource to override",
            format!("action named {:?}", block.labels[1].text),
            "a resource block defined",
        ),
        "data" => ("Missing data resource to override", resource_in_words(block), "a data block defined"),
        _ => ("Missing resource to override", resource_in_words(block), "a resource block defined"),
    };
    no_base(&block.span, summary, &missing, allowed)
}

pub(super) fn not_overridable(kind: &str, span: &Span) -> Diagnostic {
    let subject = match kind {
        "check" => {
            return span.error("Can't override check blocks", "Override files cannot override check blocks.");
        }
        "moved" => "Records of moved objects",
        "import" => "Import blocks",
        _ => "Removed blocks",
    };
    let detail = format!("{subject} can appear only in normal files, not in override files.");
    span.error(format!("Cannot override '{kind}' blocks"), detail)
}
