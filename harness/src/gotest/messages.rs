//! What the processes of a Go run tell each other: one line of JSON each way.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use leakcheck::internal::INFORMANT_VARIABLE;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::os::files::link_to;
use crate::os::local_socket::{Listener, Socket};
use crate::recording::RequestCount;
use crate::settings::{Engine, Settings};
use crate::support::environment::variable;

const SOCKET: &str = "socket";
/// The beginnings of the variables that a command has from its library or from tfacc, and not from its test.
const NOT_THE_TESTS: [&str; 14] = [
    INFORMANT_VARIABLE,
    "TF_ACC_TERRAFORM_PATH",
    "TF_APPEND_USER_AGENT",
    "TF_DISABLE_PLUGIN_TLS",
    "TF_IN_AUTOMATION",
    "TF_LOG",
    "TF_REATTACH_PROVIDERS",
    "TF_SKIP_PROVIDER_VERIFY",
    "TF_WORKSPACE",
    "CHECKPOINT_DISABLE",
    "PLUGIN_PROTOCOL",
    "GODEBUG",
    "TMPDIR",
    "PWD",
];

/// What a host is told of the run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    pub settings: Settings,
    pub engine: Engine,
    /// The CLI that takes over where the embedded engine refuses.
    pub fallback: Option<PathBuf>,
    pub plugin_dirs: Vec<PathBuf>,
    /// Whether `go test` runs the binaries. It joins their two streams of output.
    pub is_under_go: bool,
    /// Those that a host adds, if it records or replays.
    pub proxy_variables: BTreeMap<String, String>,
    /// Those that have reached the host's proxy.
    #[serde(skip)]
    pub requests: RequestCount,
}

/// One command, as the stand-in was given it.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub pid: u32,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    pub environment: BTreeMap<String, String>,
}

impl Request {
    /// An empty variable counts as not set.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The variables that the test has set. Its provider may need them for a cleanup.
    pub fn variables_of_test(&self) -> BTreeMap<String, String> {
        let mut variables = self.environment.clone();
        variables.retain(|name, _| !NOT_THE_TESTS.iter().any(|start| name.starts_with(start)));
        variables.retain(|name, value| std::env::var_os(name).is_none_or(|ours| ours != value.as_str()));
        variables
    }

    /// The files that the libraries log to. terraform-exec names the test's own in the command's `TF_LOG_PATH`.
    pub fn log_files(&self) -> Vec<PathBuf> {
        let of_command = self.variable("TF_LOG_PATH").map(String::from);
        let named = [of_command, variable("TF_LOG_PATH")].into_iter().flatten();
        named.filter_map(|path| std::fs::canonicalize(path).ok()).collect()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reply {
    pub status: u8,
    pub stdout: String,
    pub stderr: String,
}

impl Reply {
    pub fn saying(stdout: impl Into<String>) -> Self {
        Self { stdout: stdout.into(), ..Self::default() }
    }

    /// A plan that finds changes may end with 2.
    pub fn is_error(&self) -> bool {
        self.status == 1
    }

    pub fn error(summary: &str, detail: &str) -> Self {
        Self { status: 1, stdout: String::new(), stderr: format!("\nError: {summary}\n\n{detail}\n") }
    }
}

pub(super) fn read_line<T: DeserializeOwned>(socket: &Socket) -> io::Result<T> {
    let mut line = Vec::new();
    BufReader::with_capacity(64 << 10, socket).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

/// Listens in `folder`, and puts a link to this program there. Started under that name, it calls back.
pub(super) fn listen_for(name: &str, folder: &Path) -> Result<(Listener, PathBuf), String> {
    let link = folder.join(name);
    let listening = || {
        link_to(&std::env::current_exe()?, &link)?;
        Listener::bind(folder.join(SOCKET))
    };
    let listener = listening().map_err(|error| format!("cannot listen in {}: {error}", folder.display()))?;
    Ok((listener, link))
}

/// Connects to whatever listens beside `link`.
pub(super) fn call_back(link: &Path) -> io::Result<Socket> {
    Socket::connect(link.with_file_name(SOCKET))
}
