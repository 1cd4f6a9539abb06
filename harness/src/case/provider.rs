//! Where a case gets its providers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::in_process::Served;
use crate::support::files::absolute;

/// Where a case gets a provider. It answers to any source address that ends in its name.
#[derive(Clone)]
pub struct Provider {
    pub(crate) origin: Origin,
    pub(crate) served: Option<Served>,
}

/// All that can be written down about a provider, so that another process can find it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Empty for a mirror, which stands for whatever it holds.
    pub name: String,
    pub place: Place,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Binary(PathBuf),
    Mirror(PathBuf),
    /// The name of the Rust type.
    InProcess(String),
    Echo,
    /// A Go test serves it, for one command at a time.
    Attached,
}

/// A provider written on `tfacc-sdk`, served over gRPC within the case's own process.
pub fn in_process<P: tfacc_sdk::Provider>() -> Provider {
    let place = Place::InProcess(std::any::type_name::<P>().into());
    Provider { served: Some(Served::sdk::<P>()), ..Provider::new(P::NAME, place) }
}

/// A provider binary in any language, run as a child. `terraform-provider-NAME_v1.0` gives its name.
pub fn binary(path: impl AsRef<Path>) -> Provider {
    let file = path.as_ref().file_name().unwrap_or_default().to_string_lossy();
    let name = file.strip_prefix("terraform-provider-").unwrap_or(&file);
    Provider::new(name.split('_').next().unwrap_or(name), Place::Binary(absolute(path.as_ref())))
}

/// Whichever providers a configuration needs, from a filesystem mirror:
/// `HOST/NAMESPACE/NAME/VERSION/OS_ARCH/terraform-provider-NAME`. The newest version that the configuration
/// allows is taken.
pub fn mirror(directory: impl AsRef<Path>) -> Provider {
    Provider::new("", Place::Mirror(absolute(directory.as_ref())))
}

/// The `echo` provider. Its resource `echo` copies the provider's `data` argument into the state, which is how
/// to check an ephemeral value. Every case has it, unless it has another provider of that name.
pub fn echo() -> Provider {
    Provider::new("echo", Place::Echo)
}

impl Provider {
    fn new(name: &str, place: Place) -> Self {
        Self { origin: Origin { name: name.into(), place, env: BTreeMap::new() }, served: None }
    }

    /// Gives the provider another name. On a [`mirror`], takes only the provider of that name from it.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.origin.name = name.into();
        self
    }

    /// Sets a variable in the environment of a provider that runs as a child.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.origin.env.insert(name.into(), value.into());
        self
    }
}
