//! The seam between steps and engines: operations go in, and Terraform's JSON and diagnostics come out.

mod cli;
pub(crate) mod diagnostics;
mod embedded;
mod output;

use std::fs::File;
use std::path::{Path, PathBuf};

use tfacc_engine::internal::Cause;
use tfacc_proto::grpc::Address;
use tfacc_proto::host::Endpoint;
use tfacc_value::{Diagnostic, Json};
use tokio_util::sync::CancellationToken;

pub(crate) use self::cli::stored_address;
use crate::case::gate::Identity;
use crate::case::step_kinds::Call;
use crate::settings::Engine;
use crate::store::run_dir::RunDir;
use crate::support::files::write_private;
use crate::view::events::Events;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation<'a> {
    /// Readies the working directory after its configuration has changed.
    Init,
    /// Makes a plan, and keeps it for `Apply`.
    Plan {
        mode: Mode,
        refresh: bool,
        json: Wanted,
    },
    /// Plans to invoke the action at this address, and keeps the plan for `Apply`.
    PlanInvocation(&'a str),
    /// Writes a resource block for each import block that lacks one.
    GenerateConfig,
    Query,
    Apply,
    Refresh,
    Destroy {
        refresh: bool,
        target: Option<&'a str>,
    },
    Import {
        address: &'a str,
        id: &'a str,
    },
    Taint(&'a str),
    ShowState,
}

impl Operation<'_> {
    pub fn changes_state(self) -> bool {
        !matches!(
            self,
            Self::Init
                | Self::Plan { .. }
                | Self::PlanInvocation(_)
                | Self::GenerateConfig
                | Self::Query
                | Self::ShowState
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Normal,
    Destroy,
    RefreshOnly,
}

/// When a plan's JSON is needed. It costs a CLI a second command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wanted {
    Always,
    UnlessEmpty,
    Never,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub diagnostics: Vec<Diagnostic>,
    /// The plan or the state, if one was asked for.
    pub json: Option<Json>,
    pub events: Events,
    /// The engine died.
    pub crashed: bool,
}

impl Outcome {
    pub fn failed(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub fn is_refused_by_protection(&self) -> bool {
        let mut errors = self.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        self.failed() && errors.all(|error| error.cause == Some(Cause::Protected))
    }

    /// The error by which an engine refused a feature. No test can be about that error.
    pub fn refusal(&self) -> Option<&Diagnostic> {
        self.diagnostics.iter().find(|it| it.is_error() && it.cause == Some(Cause::Unsupported))
    }
}

/// Keeps a copy of a state that is stored elsewhere, by which the supervisor knows what remains.
fn keep_copy(run: &RunDir, state: &[u8]) -> Result<(), Diagnostic> {
    write_private(&run.pulled_state(), state).map_err(|error| copy_failed(&error))
}

fn copy_failed(error: &dyn std::error::Error) -> Diagnostic {
    Diagnostic::error("Failed to save a copy of the state", error.to_string())
}

/// What the current configuration needs.
#[derive(Clone, Default)]
pub(crate) struct Wiring {
    pub providers: Vec<Attachment>,
    pub provisioners: Vec<Provisioner>,
    pub has_modules: bool,
    pub has_backend: bool,
    /// Whether that backend is a provider.
    pub has_state_store: bool,
    pub allow_deferral: bool,
}

#[derive(Clone)]
pub(crate) struct Attachment {
    pub name: String,
    /// The source addresses that it answers to, as configuration and state write them.
    pub sources: Vec<String>,
    pub endpoint: Endpoint,
    /// Where a CLI reaches it.
    pub proxy: Option<Address>,
}

#[derive(Clone)]
pub(crate) struct Provisioner {
    pub name: String,
    pub binary: PathBuf,
    /// None for a CLI, which starts provisioners itself.
    pub endpoint: Option<Endpoint>,
}

/// What an engine says that it is doing to a resource.
pub(crate) struct Underway {
    pub address: String,
    pub type_name: String,
    pub call: Call,
}

/// Where an engine works.
pub(crate) struct Places<'a> {
    pub run: &'a RunDir,
    pub temporary: &'a Path,
    pub log: Option<&'a Path>,
    pub work_lock: File,
}

#[allow(clippy::large_enum_variant, reason = "a process has only one")]
pub(crate) enum Driver {
    Embedded(embedded::Embedded),
    Cli(cli::Cli),
}

impl Driver {
    pub fn new(engine: &Engine, places: Places) -> Result<Self, String> {
        Ok(match &engine.cli {
            None => Self::Embedded(embedded::Embedded::new(places.run)),
            Some(program) => Self::Cli(cli::Cli::new(program, places)?),
        })
    }

    pub fn wire(&self, wiring: Wiring) -> Result<(), String> {
        match self {
            Self::Embedded(engine) => engine.wire(wiring),
            Self::Cli(cli) => cli.wire(wiring),
        }
    }

    pub async fn identity(&self) -> Result<Identity, String> {
        match self {
            Self::Embedded(_) => embedded::identity(),
            Self::Cli(cli) => cli.identity().await,
        }
    }

    /// When `stop` is cancelled, the engine stops as on Ctrl-C.
    pub async fn perform(&self, operation: Operation<'_>, stop: &CancellationToken) -> Outcome {
        let mut outcome = match self {
            Self::Embedded(engine) => engine.perform(operation, stop).await,
            Self::Cli(cli) => cli.perform(operation, stop).await,
        };
        if operation == Operation::GenerateConfig {
            // This is about our choice of flags, and not about the provider.
            outcome.diagnostics.retain(|it| it.summary != "Config generation is experimental");
        }
        outcome
    }

    /// A CLI's calls do not say which resource they are about, but its output does.
    pub fn underway(&self) -> Vec<Underway> {
        match self {
            Self::Embedded(_) => Vec::new(),
            Self::Cli(cli) => cli.underway(),
        }
    }
}
