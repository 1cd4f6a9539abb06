//! The `terraform` block.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_hcl::{Attribute, Block, Body, Expr, Shape};
use tfacc_value::{Diagnostics, Span};

use super::arguments::{list, text};
use super::providers::{ProviderName, check_local_name};
use super::refusal;
use super::version::Constraint;
use crate::address::{Name, Source};
use crate::support::TERRAFORM_VERSION;

/// An entry of `required_providers`.
#[derive(Debug)]
pub(crate) struct Requirement {
    pub source: Source,
    pub version: Option<String>,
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

impl Settings {
    pub(super) fn add(&mut self, block: &Block, overriding: bool, diagnostics: &mut Diagnostics) {
        let blocks = &[
            ("backend", 1),
            ("cloud", 0),
            ("required_providers", 0),
            ("provider_meta", 1),
            ("state_store", 1),
        ];
        let shape =
            Shape { required: &[], optional: &["required_version", "experiments", "language"], blocks };
        let content = block.body.content(&shape, diagnostics);
        if let (Some(wanted), Some(expr)) =
            (text(&content, "required_version", diagnostics), content.get("required_version"))
            && let Some(constraint) = version_constraint(&wanted, expr.span(), diagnostics)
            && TERRAFORM_VERSION.parse().is_ok_and(|version| !constraint.allows_terraform(&version))
        {
            let detail = format!(
                "This configuration needs Terraform {wanted}, and the embedded engine stands for {TERRAFORM_VERSION}."
            );
            diagnostics.push(expr.span().error("Unsupported Terraform Core version", detail));
        }
        let experiments =
            content.get("experiments").filter(|expr| expr.list().is_none_or(|items| !items.is_empty()));
        diagnostics.extend(experiments.map(|expr| refusal("language experiments", expr.span())));
        let edition = content.get("language").filter(|expr| expr.keyword().as_deref() != Some("TF2021"));
        diagnostics
            .extend(edition.map(|expr| {
                expr.span().error("Unsupported language edition", "The only edition is TF2021.")
            }));
        for inner in &content.blocks {
            match &*inner.kind {
                "required_providers" => self.require(inner, overriding, diagnostics),
                "provider_meta" => {
                    let name = &inner.labels[0];
                    check_local_name(&name.text, &name.span, diagnostics);
                    if self.provider_meta.insert(name.text.clone(), inner.body.clone()).is_some()
                        && !overriding
                    {
                        let detail = format!("A module may have one provider_meta block for {}.", name.text);
                        diagnostics.push(inner.span.error("Duplicate provider_meta block", detail));
                    }
                }
                "backend" if &*inner.labels[0].text == "local" && inner.body.is_empty() => {
                    if let Some(earlier) = self.backend_at.replace(inner.span.clone()).filter(|_| !overriding)
                    {
                        let detail = format!("A module may have one backend, and there is one at {earlier}.");
                        diagnostics.push(inner.span.error("Duplicate 'backend' configuration block", detail));
                    }
                }
                "backend" if &*inner.labels[0].text == "local" => {
                    diagnostics.push(refusal("settings of the local backend", &inner.span))
                }
                "state_store" => diagnostics.push(refusal("state stores", &inner.span)),
                _ => diagnostics.push(refusal("remote backends", &inner.span)),
            }
        }
    }

    fn require(&mut self, block: &Block, overriding: bool, diagnostics: &mut Diagnostics) {
        if let Some(earlier) = self.required_at.replace(block.span.clone()).filter(|_| !overriding) {
            let detail =
                format!("A module may have one required_providers block, and there is one at {earlier}.");
            diagnostics.push(block.span.error("Duplicate required providers configuration", detail));
        }
        for entry in block.body.attributes(diagnostics) {
            check_local_name(&entry.name, &entry.name_span, diagnostics);
            match Requirement::read(&entry, diagnostics) {
                Ok(requirement) => drop(self.required.insert(entry.name, requirement)),
                Err(errors) => diagnostics.extend(errors),
            }
        }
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
    fn read(entry: &Attribute, diagnostics: &mut Diagnostics) -> Result<Self, Diagnostics> {
        const INVALID: &str = "Invalid required_providers object";
        let string = |expr: &Expr, summary| {
            let text = expr.constant().ok().and_then(|value| value.as_str().map(str::to_owned));
            text.ok_or_else(|| Diagnostics::from(expr.span().error(summary, "A string is required here.")))
        };
        let mut requirement =
            Self { source: Source::implied(&entry.name), version: None, aliases: Vec::new() };
        if entry.expr.pairs().is_none() {
            requirement.version = Some(string(&entry.expr, INVALID)?);
        }
        for (key, expr) in entry.expr.pairs().unwrap_or_default() {
            match string(key, INVALID)?.as_str() {
                "version" => requirement.version = Some(string(expr, "Invalid version constraint")?),
                "source" => {
                    let detail = "A provider's source is written as [hostname/][namespace/]name, in letters, digits and dashes.";
                    requirement.source = Source::parse(&string(expr, "Invalid source")?)
                        .map_err(|summary| expr.span().error(summary, detail))?;
                }
                "configuration_aliases" => {
                    requirement.aliases = list(expr, diagnostics)
                        .iter()
                        .filter_map(|item| ProviderName::read(item, diagnostics))
                        .collect();
                    if requirement.aliases.iter().any(|alias| alias.name != entry.name) {
                        let detail =
                            format!("Each alias must start with the provider's name, {:?}.", entry.name);
                        return Err(expr.span().error("Invalid configuration_aliases value", detail).into());
                    }
                }
                _ => {
                    return Err(key
                        .span()
                        .error(INVALID, "The attributes are source, version and configuration_aliases.")
                        .into());
                }
            }
        }
        if let Some(version) = &requirement.version {
            version_constraint(version, entry.expr.span(), diagnostics);
        }
        Ok(requirement)
    }
}
