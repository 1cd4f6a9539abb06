//! A step's configuration and variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use tfacc_value::Json;

use crate::support::files::{self, absolute};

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

impl Config {
    /// Makes `folder` hold this configuration, and nothing else.
    pub(crate) fn copy_to(&self, folder: &Path, leave_out: &dyn Fn(&Path) -> bool) -> io::Result<()> {
        let _ = fs::remove_dir_all(folder);
        fs::create_dir_all(folder)?;
        match &self.0 {
            // An object's first key is quoted, and no HCL file starts so.
            Source::Inline(text) if text.trim_start().starts_with('{') => {
                fs::write(folder.join("main.tf.json"), text)
            }
            Source::Inline(text) => fs::write(folder.join("main.tf"), text),
            Source::Path(directory) if directory.is_dir() => {
                if !files::holds_configuration(directory) {
                    return Err(io::Error::other(format!("{} holds no .tf file", directory.display())));
                }
                for file in files::list(directory, leave_out)? {
                    files::copy(&directory.join(&file), &folder.join(&file))?;
                }
                Ok(())
            }
            Source::Path(file) => files::copy(file, &folder.join(name_to_load_by(file)))
                .map_err(|error| io::Error::other(format!("{}: {error}", file.display()))),
        }
    }
}

/// A name under which every engine reads the file.
fn name_to_load_by(file: &Path) -> String {
    match files::name_of(file) {
        name if (name.ends_with(".tf") || name.ends_with(".tf.json")) && !name.starts_with('.') => name,
        name if name.ends_with(".json") => "main.tf.json".into(),
        _ => "main.tf".into(),
    }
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
