//! The file of a recording.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::{fmt, fs};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::Names;
use super::message::{Request, Response};
use crate::os::files::shared_permissions;
use crate::report::Phase;
use crate::report::progress::Stage;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Recording {
    format: u32,
    pub random_names: Names,
    /// In the order of their answers.
    pub exchanges: Vec<Exchange>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Exchange {
    /// A Go suite has no steps that tfacc knows of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub during: Option<Moment>,
    pub request: Request,
    pub response: Response,
}

/// A place in a case that is the same on every engine. It is stored as `step 2, apply`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Moment {
    pub stage: Stage,
    pub phase: Phase,
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stage {
            Stage::Starting => write!(f, "start, {}", self.phase),
            Stage::Step(index) => write!(f, "step {}, {}", index + 1, self.phase),
            Stage::Teardown => write!(f, "teardown, {}", self.phase),
        }
    }
}

impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        moment.to_string()
    }
}

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = || {
            let (stage, phase) = text.split_once(", ")?;
            let stage = match stage {
                "start" => Stage::Starting,
                "teardown" => Stage::Teardown,
                _ => Stage::Step(stage.strip_prefix("step ")?.parse::<usize>().ok()?.checked_sub(1)?),
            };
            Some(Self { stage, phase: serde_json::from_value(phase.into()).ok()? })
        };
        parse().ok_or_else(|| format!("{text:?} is no place in a case, such as \"step 2, apply\""))
    }
}

impl Recording {
    pub fn new(random_names: Names, exchanges: Vec<Exchange>) -> Self {
        Self { format: FORMAT, random_names, exchanges }
    }

    /// None if there is no such file.
    pub fn read(file: &Path) -> Result<Option<Self>, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let unreadable = |error: &dyn fmt::Display| format!("cannot read {}: {error}", file.display());
        let text = match fs::read_to_string(file) {
            Ok(text) => text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(unreadable(&error)),
        };
        match serde_json::from_str::<Versioned>(&text).map_err(|error| unreadable(&error))?.format {
            FORMAT => serde_json::from_str(&text).map_err(|error| unreadable(&error)),
            other => Err(format!("{} has format {other}, which needs a newer tfacc", file.display())),
        }
    }

    /// Refuses a file that holds anything but a recording, since its name may have been mistyped.
    pub fn require_replaceable(file: &Path) -> Result<(), String> {
        let bytes = match fs::read(file) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(format!("cannot read {}: {error}", file.display())),
        };
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim();
        let members: BTreeMap<String, IgnoredAny> = serde_json::from_str(text).unwrap_or_default();
        if text.is_empty()
            || ["format", "random_names", "exchanges"].iter().all(|name| members.contains_key(*name))
        {
            return Ok(());
        }
        let advice = "move or delete it, or give the recording another name";
        Err(format!(
            "{} is no recording of tfacc, and to record would overwrite it; {advice}",
            file.display()
        ))
    }

    /// Replaces the file whole or not at all.
    pub fn write(&self, file: &Path) -> Result<(), String> {
        Self::require_replaceable(file)?;
        let writing = || -> io::Result<()> {
            let folder = file.parent().unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            let mut draft = tempfile::Builder::new().permissions(shared_permissions()).tempfile_in(folder)?;
            draft.write_all((serde_json::to_string_pretty(self)? + "\n").as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist(file)?;
            Ok(())
        };
        writing().map_err(|error| format!("cannot write {}: {error}", file.display()))
    }
}
