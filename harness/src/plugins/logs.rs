//! Where providers' output goes: to the supervisor, and to a file if the user names one.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::os::files::append_privately;
use crate::support::environment::{path_variable, variable};
use crate::support::files::absolute;
use crate::support::say;

/// The SDKs' own tracing is a megabyte for ten commands, and costs more time than the calls.
const SDK_LEVELS: [&str; 4] =
    ["TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_SDK_HELPER_SCHEMA"];

#[derive(Clone)]
pub(crate) struct Logs {
    file: Option<Arc<LogFile>>,
    /// Whether a supervisor reads this process's standard error.
    is_supervised: bool,
}

struct LogFile {
    path: PathBuf,
    file: File,
}

fn chosen_path(case: &str) -> Option<PathBuf> {
    match variable("TF_LOG_PATH_MASK") {
        Some(mask) => Some(absolute(mask.replace("%s", &case.replace('/', "__")).as_ref())),
        None => path_variable("TF_ACC_LOG_PATH").or_else(|| path_variable("TF_LOG_PATH")),
    }
}

impl Logs {
    /// Call it before the working directory changes.
    pub fn open(case: &str) -> Result<Self, String> {
        let Some(path) = chosen_path(case) else { return Ok(Self { file: None, is_supervised: true }) };
        let file = append_privately(&path)
            .map_err(|error| format!("cannot open the log {}: {error}", path.display()))?;
        Ok(Self { file: Some(Arc::new(LogFile { path, file })), is_supervised: true })
    }

    /// For providers that are not under test.
    pub fn discarded() -> Self {
        Self { file: None, is_supervised: false }
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|log| &*log.path)
    }

    pub fn sink(&self) -> impl Fn(&str) + Send + Sync + use<> {
        let log = self.file.clone();
        let is_supervised = self.is_supervised;
        move |line| {
            if is_supervised {
                say(line);
            }
            if let Some(log) = &log {
                let _ = (&log.file).write_all(format!("{line}\n").as_bytes());
            }
        }
    }

    /// Quiets a child's SDK, unless the user has asked for logs.
    pub fn child_environment(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let asked = self.file.is_some()
            || variable("TF_LOG").is_some()
            || SDK_LEVELS.iter().any(|name| variable(name).is_some());
        SDK_LEVELS.into_iter().filter(move |_| !asked).map(|name| (name, "warn"))
    }
}
