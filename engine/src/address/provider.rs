//! Addresses of providers and their configurations.

use super::{ModulePath, Name, Target};
use crate::support::{Fallible, fail};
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

    /// Reads `[[host/]namespace/]type`.
    pub fn parse(written: &str) -> Fallible<Self> {
        let text = written.to_lowercase();
        let (host, namespace, kind) = match text.split('/').collect::<Vec<_>>()[..] {
            ref parts if parts.contains(&"") => return not_a_source(),
            [kind] => (Self::DEFAULT_HOST, "hashicorp", kind),
            [namespace, kind] => (Self::DEFAULT_HOST, namespace, kind),
            [host, namespace, kind] => (host, namespace, kind),
            _ => return not_a_source(),
        };
        if let Some(fault) = name_fault(kind) {
            let detail = format!("Invalid provider type {kind:?} in source {written:?}: {fault}\"");
            return fail("Invalid provider type", detail);
        }
        if let Some(fault) = name_fault(namespace).filter(|_| namespace != "-") {
            let detail = format!("Invalid provider namespace \"\" in source {written:?}: {fault}\"");
            return fail("Invalid provider namespace", detail);
        }
        let source = Self(format!("{host}/{namespace}/{kind}").into());
        if kind.starts_with("terraform-") {
            return fail("Invalid provider type", why_prefixed(source.short()));
        }
        Ok(source)
    }

    /// Without the default host.
    pub fn short(&self) -> &str {
        self.0.strip_prefix(Self::DEFAULT_HOST).and_then(|rest| rest.strip_prefix('/')).unwrap_or(&self.0)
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

fn not_a_source() -> Fallible<Source> {
    let detail = "The \"source\" attribute must be in the format \"[hostname/][namespace/]name\"";
    fail("Invalid provider source string", detail)
}

fn why_prefixed(source: &str) -> String {
    let meant = source.replace("/terraform-provider-", "/");
    if meant == source {
        return format!(
            "Provider source {source:?} has a type with the prefix \"terraform-\", which isn't allowed \
             because it would be redundant to name a Terraform provider with that prefix. If you are the \
             author of this provider, rename it to not include the prefix."
        );
    }
    format!(
        "Provider source {source:?} has a type with the prefix \"terraform-provider-\", which isn't valid. \
         Although that prefix is often used in the names of version control repositories for Terraform \
         providers, provider source strings should not include it.\n\nDid you mean {meant:?}?"
    )
}

/// What is wrong with the name of a provider or a namespace.
pub(crate) fn name_fault(name: &str) -> Option<&'static str> {
    if name.contains('.') {
        return Some("dots are not allowed");
    }
    if name.contains("--") {
        return Some("cannot use multiple consecutive dashes");
    }
    let is_valid = name.split('-').all(|word| !word.is_empty() && word.chars().all(char::is_alphanumeric));
    (!is_valid).then_some(
        "must contain only letters, digits, and dashes, and may not use leading or trailing dashes",
    )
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
