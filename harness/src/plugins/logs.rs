//! Where providers' output goes: to the supervisor, and to a file if the user names one.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::os::files::append_privately;
use crate::support::environment::{path_variable, variable};
use crate::support::files::absolute;
use crate::support::{lock, say};

/// The SDKs' own tracing is a megabyte for ten commands, and costs more time than the calls.
const SDK_LEVELS: [&str; 4] =
    ["TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_SDK_HELPER_SCHEMA"];

const MOST_RECORDED_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub(crate) struct Logs {
    file: Option<Arc<LogFile>>,
    /// Whether a supervisor reads this process's standard error.
    is_supervised: bool,
    /// None unless a check wants the log.
    recorded: Arc<Mutex<Option<Recorded>>>,
}

#[derive(Default)]
pub(crate) struct Recorded {
    pub text: String,
    pub is_cut_short: bool,
}

impl Recorded {
    fn add(&mut self, line: &str) {
        self.is_cut_short |= self.text.len() > MOST_RECORDED_BYTES;
        if !self.is_cut_short {
            self.text.extend([line, "\n"]);
        }
    }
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
        let Some(path) = chosen_path(case) else {
            return Ok(Self { is_supervised: true, ..Self::discarded() });
        };
        let file = append_privately(&path)
            .map_err(|error| format!("cannot open the log {}: {error}", path.display()))?;
        Ok(Self {
            file: Some(Arc::new(LogFile { path, file })),
            is_supervised: true,
            recorded: Arc::default(),
        })
    }

    /// For providers that are not under test.
    pub fn discarded() -> Self {
        Self { file: None, is_supervised: false, recorded: Arc::default() }
    }

    /// Keeps all that providers log from now on.
    pub fn record(&self) {
        lock(&self.recorded).get_or_insert_default();
    }

    pub fn take_recorded(&self) -> Recorded {
        lock(&self.recorded).take().unwrap_or_default()
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|log| &*log.path)
    }

    pub fn sink(&self) -> impl Fn(&str) + Send + Sync + use<> {
        let log = self.file.clone();
        let is_supervised = self.is_supervised;
        let recorded = Arc::clone(&self.recorded);
        move |line| {
            if let Some(recorded) = &mut *lock(&recorded) {
                recorded.add(line);
            }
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
