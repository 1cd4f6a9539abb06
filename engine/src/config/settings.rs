//! The `terraform` block.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_hcl::{Attribute, Block, Body, Content, Expr, Shape};
use tfacc_value::{Diagnostics, Span, Value};

use super::arguments::{list, text};
use super::files::Role;
use super::providers::{ProviderName, check_local_name};
use super::refusal;
use super::version::Constraint;
use crate::address::{Name, Source};
use crate::support::TERRAFORM_VERSION;
use crate::support::{Fallible, fail_at, ok_or_report};

/// An entry of `required_providers`.
#[derive(Debug)]
pub(crate) struct Requirement {
    pub source: Source,
    pub version: Option<Constraint>,
    /// The configurations that a caller must pass.
    pub aliases: Vec<ProviderName>,
}

#[derive(Debug, Default)]
pub(crate) struct Settings {
    pub required: BTreeMap<Name, Requirement>,
    pub provider_meta: BTreeMap<Name, Arc<Body>>,
    required_at: Option<Span>,
    backend_at: Option<Span>,
}

const SHAPE: Shape = Shape {
    required: &[],
    optional: &["required_version", "experiments", "language"],
    blocks: &[
        ("backend", 1),
        ("cloud", 0),
        ("required_providers", 0),
        ("provider_meta", 1),
        ("state_store", 1),
    ],
};

impl Settings {
    /// The provider configurations that a caller must pass.
    pub fn expected_aliases(&self) -> impl Iterator<Item = &ProviderName> {
        self.required.values().flat_map(|requirement| &requirement.aliases)
    }

    pub(super) fn add(&mut self, block: &Block, role: Role, diagnostics: &mut Diagnostics) {
        let content = block.body.content(&SHAPE, diagnostics);
        check_required_version(&content, diagnostics);
        if let Some(experiments) = content.get("experiments")
            && experiments.list().is_none_or(|items| !items.is_empty())
        {
            diagnostics.push(refusal("language experiments", experiments.span()));
        }
        if let Some(edition) = content.get("language")
            && edition.keyword().as_deref() != Some("TF2021")
        {
            diagnostics
                .push(edition.span().error("Unsupported language edition", "The only edition is TF2021."));
        }
        for inner in &content.blocks {
            match &*inner.kind {
                "required_providers" => self.add_requirements(inner, role, diagnostics),
                "provider_meta" => self.add_provider_meta(inner, role, diagnostics),
                "backend" if &*inner.labels[0].text == "local" => {
                    self.add_local_backend(inner, role, diagnostics)
                }
                "state_store" => diagnostics.push(refusal("state stores", &inner.span)),
                _ => diagnostics.push(refusal("remote backends", &inner.span)),
            }
        }
    }

    fn add_provider_meta(&mut self, block: &Block, role: Role, diagnostics: &mut Diagnostics) {
        let name = &block.labels[0];
        check_local_name(&name.text, &name.span, diagnostics);
        let earlier = self.provider_meta.insert(name.text.clone(), block.body.clone());
        if earlier.is_some() && role == Role::Ordinary {
            let detail = format!("A module may have one provider_meta block for {}.", name.text);
            diagnostics.push(block.span.error("Duplicate provider_meta block", detail));
        }
    }

    fn add_local_backend(&mut self, block: &Block, role: Role, diagnostics: &mut Diagnostics) {
        if !block.body.is_empty() {
            diagnostics.push(refusal("settings of the local backend", &block.span));
        } else if let Some(earlier) = self.backend_at.replace(block.span.clone())
            && role == Role::Ordinary
        {
            let detail = format!("A module may have one backend, and there is one at {earlier}.");
            diagnostics.push(block.span.error("Duplicate 'backend' configuration block", detail));
        }
    }

    fn add_requirements(&mut self, block: &Block, role: Role, diagnostics: &mut Diagnostics) {
        if let Some(earlier) = self.required_at.replace(block.span.clone())
            && role == Role::Ordinary
        {
            let detail =
                format!("A module may have one required_providers block, and there is one at {earlier}.");
            diagnostics.push(block.span.error("Duplicate required providers configuration", detail));
        }
        for entry in block.body.attributes(diagnostics) {
            check_local_name(&entry.name, &entry.name_span, diagnostics);
            if let Some(requirement) = ok_or_report(Requirement::read(&entry, diagnostics), diagnostics) {
                self.required.insert(entry.name, requirement);
            }
        }
    }
}

fn check_required_version(content: &Content, diagnostics: &mut Diagnostics) {
    if let Some(expr) = content.get("required_version")
        && let Some(wanted) = text(content, "required_version", diagnostics)
        && let Some(constraint) = version_constraint(&wanted, expr.span(), diagnostics)
        && TERRAFORM_VERSION.parse().is_ok_and(|version| !constraint.allows_terraform(&version))
    {
        let detail = format!(
            "This configuration needs Terraform {wanted}, and the embedded engine stands for {TERRAFORM_VERSION}."
        );
        diagnostics.push(expr.span().error("Unsupported Terraform Core version", detail));
    }
}

fn version_constraint(text: &str, span: &Span, diagnostics: &mut Diagnostics) -> Option<Constraint> {
    let constraint = Constraint::parse_strictly(text);
    if constraint.is_none() {
        let detail = "This string does not use correct version constraint syntax.";
        diagnostics.push(span.error("Invalid version constraint", detail));
    }
    constraint
}

impl Requirement {
    fn read(entry: &Attribute, diagnostics: &mut Diagnostics) -> Fallible<Self> {
        const INVALID: &str = "Invalid required_providers object";
        let mut requirement =
            Self { source: Source::implied(&entry.name), version: None, aliases: Vec::new() };
        let mut version = None;
        if entry.expr.pairs().is_none() {
            version = Some(string(&entry.expr, INVALID)?);
        }
        for (key, expr) in entry.expr.pairs().unwrap_or_default() {
            match string(key, INVALID)?.as_str() {
                "version" => version = Some(string(expr, "Invalid version constraint")?),
                "source" => requirement.source = source(expr)?,
                "configuration_aliases" => requirement.aliases = aliases(&entry.name, expr, diagnostics)?,
                _ => {
                    let detail = "The attributes are source, version and configuration_aliases.";
                    return fail_at(key.span(), INVALID, detail);
                }
            }
        }
        if let Some(version) = version {
            requirement.version = version_constraint(&version, entry.expr.span(), diagnostics);
        }
        Ok(requirement)
    }
}

fn string(expr: &Expr, summary: &str) -> Fallible<String> {
    match expr.constant().ok().as_ref().and_then(Value::as_str) {
        Some(text) => Ok(text.to_owned()),
        None => fail_at(expr.span(), summary, "A string is required here."),
    }
}

fn source(expr: &Expr) -> Fallible<Source> {
    let detail =
        "A provider's source is written as [hostname/][namespace/]name, in letters, digits and dashes.";
    Source::parse(&string(expr, "Invalid source")?).or_else(|summary| fail_at(expr.span(), summary, detail))
}

fn aliases(provider: &Name, expr: &Expr, diagnostics: &mut Diagnostics) -> Fallible<Vec<ProviderName>> {
    let items = list(expr, diagnostics).iter();
    let aliases: Vec<_> = items.filter_map(|item| ProviderName::read(item, diagnostics)).collect();
    if aliases.iter().any(|alias| alias.name != *provider) {
        let detail = format!("Each alias must start with the provider's name, {provider:?}.");
        return fail_at(expr.span(), "Invalid configuration_aliases value", detail);
    }
    Ok(aliases)
}
