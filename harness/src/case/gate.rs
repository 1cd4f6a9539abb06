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

    pub fn bar(&self, engine: &Identity) -> Option<Barred> {
        let of = |wanted| self.0.iter().filter(move |(rule, _)| *rule == wanted).map(|(_, gate)| gate);
        let unmet = |rule| {
            let texts: Vec<_> = of(rule).map(|gate| gate.text.as_str()).collect();
            let met = texts.is_empty() || of(rule).any(|gate| gate.admits(engine));
            (!met).then(|| format!("needs {}, but the engine is {}", texts.join(" or "), engine.description))
        };
        let excluded =
            of(Rule::SkipOn).find(|gate| gate.admits(engine)).map(|gate| format!("not for {}", gate.text));
        excluded
            .or_else(|| unmet(Rule::OnlyOn))
            .map(Barred::Skip)
            .or_else(|| unmet(Rule::Requires).map(Barred::Fail))
    }
}
