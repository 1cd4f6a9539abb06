//! Preconditions, postconditions, validations and assertions.

use tfacc_hcl::convert;
use tfacc_value::{Diagnostics, Marks, Severity, Type, Value};

use crate::address::Key;
use crate::config::{Check, Condition};
use crate::graph::Node;
use crate::state::checks::{Checked, Status};
use crate::support::Fallible;
use crate::walk::calls::instance::Instance;
use crate::walk::{Phase, Site, Walk};

const ASSERTION: &str = "Check block assertion failed";
pub(crate) const VALIDATION: &str = "Invalid value for variable";

impl Walk<'_> {
    /// Tests each condition. `summary` is what a failure is reported as.
    pub(crate) async fn test(
        &self,
        site: &Site,
        conditions: &[Condition],
        summary: &str,
        checked: &Checked,
    ) -> Fallible {
        // A plan that only refreshes must be able to record objects that break a condition.
        let refreshing = matches!(self.phase, Phase::Plan(planning) if planning.before_destroy)
            || self.is_refresh_only()
            || self.is_passive();
        let severity = if summary == ASSERTION || (refreshing && summary != VALIDATION) {
            Severity::Warning
        } else {
            Severity::Error
        };
        let mut diagnostics = Diagnostics::new();
        for condition in conditions {
            let verdict = self.verdict(site, condition, summary).await;
            let (status, message) = verdict.unwrap_or_else(|errors| {
                diagnostics.extend(errors);
                (Status::Error, None)
            });
            // Validation only looks for mistakes in a condition, except that it holds constant arguments to theirs.
            if self.phase == Phase::Validate && summary != VALIDATION {
                continue;
            }
            if let Some(message) = &message {
                let mut failure = condition.test.span().error(summary, message);
                failure.severity = severity;
                diagnostics.push(failure);
            } else if status == Status::Unknown
                && summary == ASSERTION
                && matches!(self.phase, Phase::Plan(_))
            {
                diagnostics.push(condition.test.span().warning(
                    "Check block assertion known after apply",
                    "The condition depends on values that are not known yet.",
                ));
            }
            if !self.is_passive() {
                self.shared().results.checks.record(checked, status, message);
            }
        }
        self.operation.accept(diagnostics)
    }

    /// With a failure comes its message.
    async fn verdict(
        &self,
        site: &Site,
        condition: &Condition,
        summary: &str,
    ) -> Fallible<(Status, Option<String>)> {
        let (result, message) =
            (self.evaluate(site, &condition.test).await?, self.evaluate(site, &condition.message).await);
        let invalid = if summary == VALIDATION {
            "Invalid variable validation result"
        } else {
            "Invalid condition result"
        };
        let result = convert(&result, &Type::Bool).ok().filter(|result| !result.is_null());
        let result = result.ok_or_else(|| {
            condition.test.span().error(invalid, "A condition must give either true or false.")
        })?;
        let message = message?;
        if summary != VALIDATION && convert(&message, &Type::String).is_err() {
            self.message(condition, &message, summary)?;
        }
        Ok(match result.as_bool() {
            None => (Status::Unknown, None),
            Some(true) => (Status::Pass, None),
            Some(false) => (Status::Fail, Some(self.message(condition, &message, summary)?)),
        })
    }

    fn message(&self, condition: &Condition, message: &Value, summary: &str) -> Fallible<String> {
        let span = condition.message.span();
        let text = convert(message, &Type::String).ok().filter(|text| !text.is_null());
        let text =
            text.ok_or_else(|| span.error("Invalid error message", "An error message must be a string."))?;
        let hidden = [(Marks::SENSITIVE, "sensitive"), (Marks::EPHEMERAL, "ephemeral")]
            .into_iter()
            .find(|(mark, _)| text.marks().has(*mark));
        if let Some((_, word)) = hidden {
            let mut notice =
                span.warning(format!("Error message refers to {word} values"), "The message is not shown.");
            if summary == VALIDATION {
                notice.severity = Severity::Error;
            }
            self.operation.report([notice]);
            return Ok(format!("The condition is not met, and its message holds {word} values."));
        }
        Ok(text
            .as_str()
            .map_or("The condition is not met, and its message is not known yet.", str::trim)
            .to_owned())
    }

    /// Notes all that has conditions, so that what the walk does not reach is recorded as unknown.
    pub(crate) fn declare_checks(&self) {
        for node in &self.inputs.graph.nodes {
            let Some(checked) = self.checked(node) else { continue };
            self.shared().results.checks.declare(&checked, false);
            if matches!(node, Node::Output(0, _)) && self.is_passive() {
                self.shared().results.checks.record(&checked, Status::Unknown, None);
            }
        }
    }

    /// What a node declares, if that has conditions.
    pub(crate) fn checked(&self, node: &Node) -> Option<Checked> {
        let (module, kind, name) = match node {
            Node::Variable(id, variable) if !variable.validations.is_empty() => {
                (id, "var", format!("var.{}", variable.name))
            }
            Node::Output(id, output) if !output.preconditions.is_empty() => {
                (id, "output", format!("output.{}", output.name))
            }
            Node::Check(id, check) => (id, "check", format!("check.{}", check.name)),
            Node::Resource(id, resource) if resource.conditions().next().is_some() => {
                (id, "resource", resource.name.to_string())
            }
            _ => return None,
        };
        Some(Checked { kind, module: self.config.modules[*module].path.clone(), name, key: Key::None })
    }

    pub(crate) async fn check(&self, site: Site, check: &Check) -> Fallible {
        if matches!(self.phase, Phase::Plan(planning) if planning.before_destroy) {
            return Ok(());
        }
        let checked = Checked {
            kind: "check",
            module: site.path.clone(),
            name: format!("check.{}", check.name),
            key: Key::None,
        };
        let unread = self.shared().unread.remove(&(site.path.clone(), check.name.clone()));
        if unread.is_some() {
            self.shared().results.checks.record(&checked, Status::Fail, unread);
            return Ok(());
        }
        self.test(&Site { check: Some(check.name.clone()), ..site }, &check.assertions, ASSERTION, &checked)
            .await
    }

    async fn test_instance(
        &self,
        instance: &Instance<'_>,
        site: &Site,
        conditions: &[Condition],
        summary: &str,
    ) -> Fallible {
        if conditions.is_empty() {
            return Ok(());
        }
        let (resource, key) = (&instance.address.resource, instance.address.key.clone());
        let checked = Checked {
            kind: "resource",
            module: resource.module.clone(),
            name: resource.name.to_string(),
            key,
        };
        Box::pin(self.test(site, conditions, summary, &checked)).await
    }

    pub(crate) async fn preconditions(&self, instance: &Instance<'_>) -> Fallible {
        let conditions = instance.config.map_or(&[][..], |resource| &resource.preconditions);
        self.test_instance(instance, &instance.site, conditions, "Resource precondition failed").await
    }

    /// Makes `value` what expressions see of the instance, and holds it against the postconditions.
    pub(crate) async fn conclude(&self, instance: &Instance<'_>, value: Value) -> Fallible {
        if self.phase != Phase::Validate {
            self.shared().values.set_instance(&instance.address, Some(value.clone()));
        }
        let conditions = instance.config.map_or(&[][..], |resource| &resource.postconditions);
        self.test_instance(
            instance,
            &Site { own: Some(value), ..instance.site.clone() },
            conditions,
            "Resource postcondition failed",
        )
        .await
    }
}
