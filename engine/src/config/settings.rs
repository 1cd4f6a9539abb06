//! The `terraform` block.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_hcl::{Attribute, Block, Body, Content, Expr, Shape, place};
use tfacc_value::{Diagnostics, Span, Value};

use super::arguments::{list, name_span, text};
use super::files::Role;
use super::providers::{ProviderName, check_local_name};
use super::refusal;
use super::version::Constraint;
use crate::address::{Name, Source};
use crate::support::TERRAFORM_VERSION;
use crate::support::{Fallible, fail_at, ok_or_report, with_default_place};

/// An entry of `required_providers`.
#[derive(Debug)]
pub(crate) struct Requirement {
    pub source: Source,
    pub version: Option<Constraint>,
    /// The configurations that a caller must pass.
    pub aliases: Vec<ProviderName>,
}

/// A `state_store` block.
#[derive(Debug)]
pub(crate) struct StateStore {
    pub type_name: Name,
    pub span: Span,
    pub body: Body,
    /// The local name of its provider.
    pub provider: Name,
    pub provider_body: Arc<Body>,
}

impl StateStore {
    fn read(block: &Block, diagnostics: &mut Diagnostics) -> Fallible<Self> {
        let (content, body) =
            block.body.split(&Shape { blocks: &[("provider", 1)], ..Shape::default() }, diagnostics);
        match &content.blocks[..] {
            [] => {
                let detail = "A 'provider' block is required in 'state_store' blocks";
                fail_at(&block.span, "Missing provider block", detail)
            }
            [provider] => Ok(Self {
                type_name: block.labels[0].text.clone(),
                span: block.span.clone(),
                body,
                provider: provider.labels[0].text.clone(),
                provider_body: provider.body.clone(),
            }),
            [_, second, ..] => {
                let detail = "Only one 'provider' block should be present in a 'state_store' block";
                fail_at(&second.span, "Duplicate provider block", detail)
            }
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Settings {
    pub required: BTreeMap<Name, Requirement>,
    pub provider_meta: BTreeMap<Name, Block>,
    pub state_store: Option<StateStore>,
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
            let detail = format!(
                "Terraform v{TERRAFORM_VERSION} only supports language edition TF2021. This module requires \
                 a different version of Terraform CLI."
            );
            diagnostics.push(edition.span().error("Unsupported language edition", detail));
        }
        for inner in &content.blocks {
            match &*inner.kind {
                "required_providers" => self.add_requirements(inner, role, diagnostics),
                "provider_meta" => self.add_provider_meta(inner, role, diagnostics),
                "backend" if &*inner.labels[0].text == "local" => {
                    self.add_local_backend(inner, role, diagnostics)
                }
                "state_store" => {
                    self.state_store = ok_or_report(StateStore::read(inner, diagnostics), diagnostics);
                }
                _ => diagnostics.push(refusal("remote backends", &inner.span)),
            }
        }
    }

    fn add_provider_meta(&mut self, block: &Block, role: Role, diagnostics: &mut Diagnostics) {
        let name = &block.labels[0];
        check_local_name(&name.text, &name.span, diagnostics);
        let earlier = self.provider_meta.insert(name.text.clone(), block.clone());
        if let Some(earlier) = earlier.filter(|_| role == Role::Ordinary) {
            let detail = format!(
                "A provider_meta block for provider {:?} was already declared at {}. Providers may only \
                 have one provider_meta block per module.",
                name.text,
                place(&earlier.span)
            );
            diagnostics.push(block.span.error("Duplicate provider_meta block", detail));
        }
    }

    fn add_local_backend(&mut self, block: &Block, role: Role, diagnostics: &mut Diagnostics) {
        if !block.body.is_empty() {
            diagnostics.push(refusal("settings of the local backend", &block.span));
        } else if let Some(earlier) = self.backend_at.replace(block.span.clone())
            && role == Role::Ordinary
        {
            let detail = format!(
                "A module may have only one 'backend' configuration block. The backend was previously \
                 configured at {}.",
                place(&earlier)
            );
            diagnostics.push(block.span.error("Duplicate 'backend' configuration block", detail));
        }
    }

    fn add_requirements(&mut self, block: &Block, role: Role, diagnostics: &mut Diagnostics) {
        if let Some(earlier) = self.required_at.replace(block.span.clone())
            && role == Role::Ordinary
        {
            let detail = format!(
                "A module may have only one required providers configuration. The required providers were \
                 previously configured at {}.",
                place(&earlier)
            );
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
            "This configuration does not support Terraform version {TERRAFORM_VERSION}. To proceed, either \
             choose another supported Terraform version or update this version constraint. Version \
             constraints are normally set for good reason, so updating the constraint may lead to other \
             errors or unexpected behavior."
        );
        let span = name_span(content, "required_version").unwrap_or(expr.span());
        diagnostics.push(span.error("Unsupported Terraform Core version", detail));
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
            version =
                Some(string(&entry.expr, INVALID, "required_providers entries must be strings or objects.")?);
        }
        for (key, expr) in entry.expr.pairs().unwrap_or_default() {
            match string(key, "Invalid Attribute", "Invalid attribute value for provider requirement.")?
                .as_str()
            {
                "version" => {
                    version = Some(string(
                        expr,
                        "Invalid version constraint",
                        "Version must be specified as a string.",
                    )?)
                }
                "source" => requirement.source = source(expr)?,
                "configuration_aliases" => requirement.aliases = aliases(&entry.name, expr, diagnostics)?,
                _ => {
                    let detail = "required_providers objects can only contain \"version\", \"source\" and \
                         \"configuration_aliases\" attributes. To configure a provider, use a \"provider\" \
                         block.";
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

fn string(expr: &Expr, summary: &str, detail: &str) -> Fallible<String> {
    match expr.constant().ok().as_ref().and_then(Value::as_str) {
        Some(text) => Ok(text.to_owned()),
        None => fail_at(expr.span(), summary, detail),
    }
}

fn source(expr: &Expr) -> Fallible<Source> {
    let text = string(expr, "Invalid source", "Source must be specified as a string.")?;
    Source::parse(&text).map_err(|errors| with_default_place(errors, None, Some(expr.span())))
}

fn aliases(provider: &Name, expr: &Expr, diagnostics: &mut Diagnostics) -> Fallible<Vec<ProviderName>> {
    let items = list(expr, diagnostics).iter();
    let aliases: Vec<_> = items.filter_map(|item| ProviderName::read(item, diagnostics)).collect();
    if let Some(alias) = aliases.iter().find(|alias| alias.name != *provider) {
        let detail = format!(
            "Configuration aliases must be prefixed with the provider name. Expected {provider:?}, but \
             found {:?}.",
            alias.name
        );
        return fail_at(expr.span(), "Invalid configuration_aliases value", detail);
    }
    Ok(aliases)
}
