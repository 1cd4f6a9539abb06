//! Conditions on the engine under which a case or a step runs.

use tfacc_engine::internal::{Constraint, Version};

/// What an engine says that it is.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    /// `terraform` or `tofu`. The embedded engine is the Terraform whose answers it gives.
    pub product: &'static str,
    pub version: Version,
    pub embedded: bool,
    pub description: String,
}

/// An engine's name with an optional constraint: `terraform >= 1.10`.
#[derive(Clone, Debug)]
struct Gate {
    text: String,
    name: String,
    constraint: Constraint,
}

impl Gate {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (name, constraint) =
            text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()));
        if !matches!(name, "terraform" | "tofu" | "embedded") {
            return Err(format!(
                "{text:?} must start with terraform, tofu or embedded, as in \"terraform >= 1.10\""
            ));
        }
        Ok(Self { text: text.into(), name: name.into(), constraint: constraint.parse()? })
    }

    fn admits(&self, engine: &Identity) -> bool {
        let named = self.name == engine.product || (self.name == "embedded" && engine.embedded);
        named && self.constraint.allows(&engine.version)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rule {
    OnlyOn,
    SkipOn,
    Requires,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Gates(Vec<(Rule, Gate)>);

pub(crate) enum Barred {
    Skip(String),
    Fail(String),
}

impl Gates {
    pub fn add(&mut self, rule: Rule, text: &str) -> Result<(), String> {
        self.0.push((rule, Gate::parse(text)?));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Why the gates keep `engine` out, if they do.
    pub fn bar(&self, engine: &Identity) -> Option<Barred> {
        if let Some(gate) = self.with(Rule::SkipOn).find(|gate| gate.admits(engine)) {
            return Some(Barred::Skip(format!("not for {}", gate.text)));
        }
        if let Some(reason) = self.unmet(Rule::OnlyOn, engine) {
            return Some(Barred::Skip(reason));
        }
        self.unmet(Rule::Requires, engine).map(Barred::Fail)
    }

    fn with(&self, wanted: Rule) -> impl Iterator<Item = &Gate> {
        self.0.iter().filter(move |(rule, _)| *rule == wanted).map(|(_, gate)| gate)
    }

    /// One gate of a rule is enough.
    fn unmet(&self, rule: Rule, engine: &Identity) -> Option<String> {
        let texts: Vec<_> = self.with(rule).map(|gate| gate.text.as_str()).collect();
        if texts.is_empty() || self.with(rule).any(|gate| gate.admits(engine)) {
            return None;
        }
        Some(format!("needs {}, but the engine is {}", texts.join(" or "), engine.description))
    }
}
