//! A step's configuration and variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tfacc_value::Json;

use crate::support::files::absolute;

/// A whole Terraform configuration. Text converts into one: HCL, or JSON if it starts with `{`.
#[derive(Clone, Debug, PartialEq)]
pub struct Config(pub(crate) Source);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    Inline(String),
    Path(PathBuf),
}

/// The configuration in a `.tf` or `.tf.json` file, or in a directory with all that is below it.
///
/// It is copied into the case's working directory, so local modules must lie within it.
pub fn path(path: impl AsRef<Path>) -> Config {
    Config(Source::Path(absolute(path.as_ref())))
}

impl From<String> for Config {
    fn from(text: String) -> Self {
        Self(Source::Inline(text))
    }
}

impl From<&String> for Config {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&str> for Config {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

pub(crate) type Variables = BTreeMap<String, Json>;

pub(crate) fn to_json(name: &str, value: &impl Serialize) -> Result<Json, String> {
    let text = serde_json::to_string(value).map_err(|error| error.to_string());
    text.and_then(|text| text.parse::<Json>().map_err(|error| error.to_string()))
        .map_err(|error| format!("the value of {name} is not one that Terraform can hold: {error}"))
}
