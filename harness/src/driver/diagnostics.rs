//! Gives each engine's diagnostics the same form.

use std::collections::HashMap;

use tfacc_engine::internal::{LongLine, excerpt};
use tfacc_hcl::{Body, Shape};
use tfacc_value::{Diagnostic, Path, Span};

use crate::report::DiagnosticReport;

/// A CLI does not pass on the attribute that a provider named, so `attributes` has it by the message.
pub(crate) fn report(diagnostic: Diagnostic, attributes: &HashMap<String, Vec<Path>>) -> DiagnosticReport {
    let place = diagnostic.span.as_ref().and_then(place).unwrap_or_default();
    let heard = attributes.get(&key(&diagnostic)).map(Vec::as_slice).unwrap_or_default();
    let written = place.argument.as_deref().map(Path::attribute);
    let fitting = heard
        .iter()
        .find(|path| heard.len() == 1 || written.as_ref().is_some_and(|written| path.starts_with(written)));
    let attribute =
        Some(&diagnostic.attribute).filter(|path| !path.is_empty()).or(fitting).or(written.as_ref());
    let address = match diagnostic.address {
        Some(address) => Some(provider_name(&address).map_or(address, |name| format!("provider.{name}"))),
        // In a module's file, there is no telling which instance of the module it is about.
        None => {
            place.block.filter(|_| diagnostic.span.as_ref().is_some_and(|span| !span.file().contains('/')))
        }
    };
    DiagnosticReport {
        severity: diagnostic.severity,
        attribute: attribute.filter(|_| address.is_some()).map(ToString::to_string),
        address,
        site: diagnostic.span.as_ref().map(ToString::to_string),
        // A line of a variables file may hold a secret that could not be read.
        source: diagnostic
            .span
            .as_ref()
            .filter(|span| !is_variables_file(span.file()))
            .map(|span| excerpt(span, LongLine::Hide)),
        summary: diagnostic.summary,
        detail: diagnostic.detail,
    }
}

/// The same however the message was wrapped.
pub(crate) fn key(diagnostic: &Diagnostic) -> String {
    diagnostic.summary.split_whitespace().chain(diagnostic.detail.split_whitespace()).collect()
}

fn is_variables_file(name: &str) -> bool {
    name.strip_suffix(".json").unwrap_or(name).ends_with(".tfvars")
}

/// Reads `module.m.provider["host/namespace/name"].alias`.
fn provider_name(address: &str) -> Option<String> {
    let (before, after) = address.split_once("provider[\"")?;
    (before.is_empty() || before.starts_with("module.") && before.ends_with('.') && after.contains('/'))
        .then_some(())?;
    after.split('"').next()?.rsplit('/').next().map(Into::into)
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
    let (source, offset, mut ignored) = (span.source(), span.range().start, Vec::new());
    let file = Body::parse(source.name(), source.text()).ok()?;
    let (content, _) = file.split(&Shape { blocks: &BLOCKS, ..Shape::default() }, &mut ignored);
    let block = content
        .blocks
        .iter()
        .filter(|block| block.span.range().start <= offset)
        .max_by_key(|block| block.span.range().start)?;
    let labels = block.labels.iter().map(|label| &*label.text).collect::<Vec<_>>().join(".");
    let address = match &*block.kind {
        "resource" => labels,
        kind @ ("data" | "ephemeral" | "provider") => format!("{kind}.{labels}"),
        _ => return None,
    };
    let arguments = block.body.attributes(&mut ignored);
    let within = arguments.iter().find(|argument| {
        (argument.name_span.range().start..argument.expr.span().range().end).contains(&offset)
    });
    Some(Place { block: Some(address), argument: within.map(|argument| argument.name.to_string()) })
}
