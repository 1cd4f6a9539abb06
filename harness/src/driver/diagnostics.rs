//! Gives each engine's diagnostics the same form.

use std::collections::HashMap;

use tfacc_engine::internal::{LongLine, excerpt, is_configuration_file, speaks_of_secrets};
use tfacc_hcl::{Body, Shape};
use tfacc_value::{Diagnostic, Path, Span};

use crate::report::DiagnosticReport;
use crate::support::files::name_of;

/// A CLI does not pass on the attribute that a provider named, so `attributes` has it by the message.
pub(crate) fn report(diagnostic: Diagnostic, attributes: &HashMap<String, Vec<Path>>) -> DiagnosticReport {
    let place = diagnostic.span.as_ref().and_then(place).unwrap_or_default();
    let attribute = attribute_of(&diagnostic, &place, attributes);
    let address = address_of(&diagnostic, place);
    let span = diagnostic.span.as_ref();
    DiagnosticReport {
        severity: diagnostic.severity,
        attribute: attribute.filter(|_| address.is_some()).map(|path| path.to_string()),
        address,
        site: span.map(ToString::to_string),
        source: span.filter(|span| !may_hold_unknown_secret(span)).map(|span| excerpt(span, LongLine::Hide)),
        summary: diagnostic.summary,
        detail: diagnostic.detail,
    }
}

/// The one that the provider named, or else the argument that the diagnostic points at.
fn attribute_of(
    diagnostic: &Diagnostic,
    place: &Place,
    attributes: &HashMap<String, Vec<Path>>,
) -> Option<Path> {
    if !diagnostic.attribute.is_empty() {
        return Some(diagnostic.attribute.clone());
    }
    let written = place.argument.as_deref().map(Path::attribute);
    let named = attributes.get(&key(diagnostic)).map(Vec::as_slice).unwrap_or_default();
    if let [only] = named {
        return Some(only.clone());
    }
    let written = written?;
    Some(named.iter().find(|path| path.starts_with(&written)).cloned().unwrap_or(written))
}

fn address_of(diagnostic: &Diagnostic, place: Place) -> Option<String> {
    let Some(address) = &diagnostic.address else {
        // In a module's file, there is no telling which instance of the module it is about.
        let is_in_root = !diagnostic.span.as_ref()?.file().contains('/');
        return place.block.filter(|_| is_in_root);
    };
    match provider_name(address) {
        Some(name) => Some(format!("provider.{name}")),
        None => Some(address.clone()),
    }
}

/// The same however the message was wrapped.
pub(crate) fn key(diagnostic: &Diagnostic) -> String {
    diagnostic.summary.split_whitespace().chain(diagnostic.detail.split_whitespace()).collect()
}

/// Whether the line is in text that sets variables, or that does not parse, so that its secrets could not be read.
fn may_hold_unknown_secret(span: &Span) -> bool {
    let name = span.file();
    let text = span.source().text();
    let sets_variables = !is_configuration_file(&name_of(name.as_ref()));
    sets_variables || (speaks_of_secrets(text) && Body::parse(name, text).is_err())
}

/// Reads `module.m.provider["host/namespace/name"].alias`.
fn provider_name(address: &str) -> Option<&str> {
    let (before, after) = address.split_once("provider[\"")?;
    let is_in_module = before.starts_with("module.") && before.ends_with('.') && after.contains('/');
    if !before.is_empty() && !is_in_module {
        return None;
    }
    after.split('"').next()?.rsplit('/').next()
}

#[derive(Default)]
struct Place {
    block: Option<String>,
    argument: Option<String>,
}

/// The resource or provider block that holds `span`, and the argument in it.
fn place(span: &Span) -> Option<Place> {
    const BLOCKS: [(&str, usize); 12] = [
        ("resource", 2),
        ("data", 2),
        ("ephemeral", 2),
        ("provider", 1),
        ("module", 1),
        ("variable", 1),
        ("output", 1),
        ("check", 1),
        ("locals", 0),
        ("import", 0),
        ("moved", 0),
        ("removed", 0),
    ];
    let offset = span.range().start;
    let file = Body::parse(span.source().name(), span.source().text()).ok()?;
    let content = file.matching(&Shape { blocks: &BLOCKS, ..Shape::default() });
    let begun = content.blocks.iter().filter(|block| block.span.range().start <= offset);
    let block = begun.max_by_key(|block| block.span.range().start)?;
    let labels = block.labels.iter().map(|label| &*label.text).collect::<Vec<_>>().join(".");
    let address = match &*block.kind {
        "resource" => labels,
        kind @ ("data" | "ephemeral" | "provider") => format!("{kind}.{labels}"),
        _ => return None,
    };
    let arguments = block.body.attributes(&mut Vec::new());
    let within = arguments.iter().find(|argument| {
        (argument.name_span.range().start..argument.expr.span().range().end).contains(&offset)
    });
    Some(Place { block: Some(address), argument: within.map(|argument| argument.name.to_string()) })
}
