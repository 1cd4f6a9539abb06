//! Addresses of providers and their configurations.

use super::{ModulePath, Name, Target};
use std::fmt;

/// `host/namespace/type`, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Source(Name);

impl Source {
    const DEFAULT_HOST: &str = "registry.terraform.io";

    pub fn builtin() -> Self {
        Self("terraform.io/builtin/terraform".into())
    }

    /// The provider that a local name means when no `required_providers` entry says otherwise.
    pub fn implied(name: &str) -> Self {
        if name == "terraform" {
            Self::builtin()
        } else {
            Self(format!("{}/hashicorp/{name}", Self::DEFAULT_HOST).into())
        }
    }

    /// Reads `[[host/]namespace/]type`. The error is a summary.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.to_lowercase();
        let (host, namespace, kind) = match text.split('/').collect::<Vec<_>>()[..] {
            ref parts if parts.contains(&"") => return Err("Invalid provider source string"),
            [kind] => (Self::DEFAULT_HOST, "hashicorp", kind),
            [namespace, kind] => (Self::DEFAULT_HOST, namespace, kind),
            [host, namespace, kind] => (host, namespace, kind),
            _ => return Err("Invalid provider source string"),
        };
        if !is_provider_name(kind) || kind.starts_with("terraform-") {
            return Err("Invalid provider type");
        }
        if !is_provider_name(namespace) && namespace != "-" {
            return Err("Invalid provider namespace");
        }
        Ok(Self(format!("{host}/{namespace}/{kind}").into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn type_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The same provider on Terraform's registry, if this one is on OpenTofu's.
    pub fn on_default_host(&self) -> Self {
        match self.0.strip_prefix("registry.opentofu.org/") {
            Some(path) => Self(format!("{}/{path}", Self::DEFAULT_HOST).into()),
            None => self.clone(),
        }
    }
}

pub(crate) fn is_provider_name(name: &str) -> bool {
    name.split('-').all(|word| !word.is_empty() && word.chars().all(char::is_alphanumeric))
}

/// One configuration of a provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ProviderAddress {
    pub module: ModulePath,
    pub source: Source,
    pub alias: Option<Name>,
}

impl ProviderAddress {
    /// Reads the form in state files: `module.m.provider["host/namespace/type"].alias`.
    pub fn parse(text: &str) -> Option<Self> {
        let (module, rest) = text.split_once("provider[\"")?;
        let (source, alias) = rest.split_once("\"]")?;
        let module = match module.strip_suffix('.') {
            Some(path) => Target::parse(path).ok()?.module,
            None => ModulePath::default(),
        };
        Some(Self {
            module,
            source: Source::parse(source).ok()?,
            alias: alias.strip_prefix('.').map(Name::from),
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.module.qualify(format_args!("provider[\"{}\"]", self.source)))?;
        if let Some(alias) = &self.alias {
            write!(f, ".{alias}")?;
        }
        Ok(())
    }
}
