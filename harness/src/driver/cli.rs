//! A real `terraform` or `tofu`, attached to providers that are already running.

use std::cell::{Cell, RefCell};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{env, io};

use tfacc_proto::grpc::Address;
use tfacc_value::{Diagnostic, Json};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::{Mode, Operation, Outcome, Places, Underway, Wanted, Wiring, output};
use crate::case::gate::Identity;
use crate::os;
use crate::store::run_dir::RunDir;
use crate::store::workspace::GENERATED;
use crate::support::environment::variable;

/// With no `direct` block, a CLI has no way to reach a provider registry.
const OFFLINE: &str = "disable_checkpoint = true\nprovider_installation {\n  filesystem_mirror {\n    path = \"no-providers\"\n  }\n}\n";

/// The default hosts of Terraform and of OpenTofu.
const HOSTS: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];

/// Beside the working directory, which belongs to the configuration.
const PLAN: &str = "../saved.tfplan";

/// What would change the meaning of our commands, or move the state out of sight.
const NOT_INHERITED: [&str; 7] = [
    "TF_CLI_ARGS",
    "TF_WORKSPACE",
    "TF_DATA_DIR",
    "TF_PLUGIN_CACHE",
    "TF_LOG",
    "TF_ENCRYPTION",
    "TF_TEMP_LOG_PATH",
];

pub(crate) struct Cli {
    program: PathBuf,
    run: RunDir,
    /// Each command holds a share in it, so that no other worker tears down while one runs.
    work_lock: File,
    environment: Vec<(&'static str, OsString)>,
    wiring: RefCell<Wiring>,
    /// Whether the last `init` left the state in a backend.
    in_backend: Cell<bool>,
}

struct Finished {
    status: ExitStatus,
    stdout: Vec<u8>,
    stderr: String,
}

impl Finished {
    fn diagnostics(&self, arguments: &[&str], work: &Path) -> Vec<Diagnostic> {
        let mut diagnostics = match arguments {
            _ if has_json_log(arguments) => output::in_json(&self.stdout, work),
            ["import", ..] => output::in_text(&String::from_utf8_lossy(&self.stdout), work),
            _ => Vec::new(),
        };
        diagnostics.extend(output::in_text(&self.stderr, work));
        for diagnostic in &mut diagnostics {
            output::mark_missing_feature(diagnostic);
        }
        diagnostics
    }
}

fn has_json_log(arguments: &[&str]) -> bool {
    matches!(arguments, ["plan" | "apply" | "destroy" | "query", ..])
}

fn is_inherited(variable: &OsStr) -> bool {
    !NOT_INHERITED.iter().any(|prefix| variable.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

impl Cli {
    pub fn new(program: &Path, places: Places) -> Result<Self, String> {
        let Places { run, temporary, log, work_lock } = places;
        let settings = run.0.join("offline.tfrc");
        fs::write(&settings, OFFLINE)
            .map_err(|error| format!("cannot write {}: {error}", settings.display()))?;
        let mut environment = vec![
            ("TF_CLI_CONFIG_FILE", settings.into()),
            ("TMPDIR", temporary.into()),
            ("CHECKPOINT_DISABLE", "1".into()),
            ("TF_IN_AUTOMATION", "1".into()),
            ("TF_INPUT", "0".into()),
        ];
        // A command spends a sixth of its time collecting the garbage of its own start.
        environment.push(("GOGC", env::var_os("GOGC").unwrap_or("400".into())));
        if let Some(log) = log {
            environment.push(("TF_LOG_PATH", log.into()));
            match variable("TF_LOG_CORE") {
                Some(level) => environment.push(("TF_LOG_CORE", level.into())),
                None => environment.push(("TF_LOG", variable("TF_ACC_LOG").unwrap_or("TRACE".into()).into())),
            }
        }
        let in_backend = Cell::new(run.pulled_state().exists());
        Ok(Self {
            program: program.into(),
            run: run.clone(),
            work_lock,
            environment,
            wiring: RefCell::default(),
            in_backend,
        })
    }

    pub fn wire(&self, wiring: Wiring) -> Result<(), String> {
        let folder = self.run.work().join("terraform.d/plugins").join(os::platform());
        for provisioner in &wiring.provisioners {
            let link = folder.join(format!("terraform-provisioner-{}", provisioner.name));
            let linked =
                fs::create_dir_all(&folder).and_then(|()| os::files::link_to(&provisioner.binary, &link));
            linked.map_err(|error| format!("cannot make {}: {error}", link.display()))?;
        }
        self.wiring.replace(wiring);
        Ok(())
    }

    fn reattach(&self) -> Json {
        let mut entries = Vec::new();
        for provider in &self.wiring.borrow().providers {
            let Some(Address::Unix(socket)) = &provider.proxy else { continue };
            let address = [("Network", "unix".into()), ("String", (*socket.to_string_lossy()).into())];
            let entry = Json::object([
                ("Protocol", "grpc".into()),
                ("ProtocolVersion", i64::from(provider.endpoint.protocol().number()).into()),
                ("Pid", std::process::id().into()),
                // Or the CLI would shut the provider down after its first phase.
                ("Test", true.into()),
                ("Addr", Json::object(address)),
            ]);
            for source in full_addresses(&provider.name, &provider.sources) {
                entries.push((source, entry.clone()));
            }
        }
        Json::object(entries)
    }

    async fn run(&self, arguments: &[&str], stop: &CancellationToken) -> io::Result<Finished> {
        // Files, unlike pipes, need no reader and cannot break under a CLI that outlives this process.
        let stdout = self.stdout();
        let stderr = self.run.0.join("cli.stderr");
        let mut command = Command::new(&self.program);
        for (name, _) in env::vars_os().filter(|(name, _)| !is_inherited(name)) {
            command.env_remove(name);
        }
        let mut arguments = arguments.to_vec();
        if self.wiring.borrow().allow_deferral && matches!(arguments[..], ["plan" | "apply", "-json", ..]) {
            // After `-json`, so that a CLI which refuses it says so in JSON.
            arguments.insert(2, "-allow-deferral");
        }
        command.args(arguments).current_dir(self.run.work()).envs(self.environment.iter().cloned());
        if self.wiring.borrow().has_state_store {
            command.env("TF_ENABLE_PLUGGABLE_STATE_STORAGE", "1");
        }
        let workspace = self.run.current_workspace();
        if !workspace.is_default() {
            command.env("TF_WORKSPACE", workspace.as_str());
        }
        command.env("TF_REATTACH_PROVIDERS", self.reattach().to_string());
        command
            .stdin(self.work_lock.try_clone()?)
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?);
        let status = os::cli::run(command, stop).await?;
        Ok(Finished {
            status,
            stdout: fs::read(stdout)?,
            stderr: String::from_utf8_lossy(&fs::read(stderr)?).into(),
        })
    }

    fn stdout(&self) -> PathBuf {
        self.run.0.join("cli.stdout")
    }

    /// Runs a command, and notes its diagnostics. Returns it if it succeeded.
    async fn command(
        &self,
        arguments: &[&str],
        stop: &CancellationToken,
        outcome: &mut Outcome,
    ) -> Option<Finished> {
        let name = format!("{} {}", self.program.display(), arguments[0]);
        let finished = match self.run(arguments, stop).await {
            Ok(finished) => finished,
            Err(error) => {
                outcome.diagnostics.push(Diagnostic::error(format!("Cannot run {name}"), error.to_string()));
                return None;
            }
        };
        outcome.diagnostics.extend(finished.diagnostics(arguments, &self.run.work()));
        if matches!(arguments, ["apply" | "query", ..]) {
            outcome.events.append(output::events_in(&finished.stdout));
        }
        let problem = match finished.status.code() {
            Some(0 | 1) if outcome.failed() => return None,
            // A wrapper may turn any status into 0, so success needs the CLI's own word for it.
            Some(0) if has_json_log(arguments) && !output::has_summary(&finished.stdout) => {
                "ended without its summary".into()
            }
            Some(0) => return Some(finished),
            _ => format!("failed ({})", finished.status),
        };
        outcome.crashed |= finished.status.code() != Some(1);
        let said = Some(finished.stderr.trim()).filter(|said| !said.is_empty());
        outcome
            .diagnostics
            .push(Diagnostic::error(format!("{name} {problem}"), said.unwrap_or("It printed no error.")));
        None
    }

    async fn show(&self, plan: Option<&str>, stop: &CancellationToken, outcome: &mut Outcome) -> Option<()> {
        let arguments: Vec<_> = ["show", "-json", "-no-color"].into_iter().chain(plan).collect();
        match Json::from_slice(&self.command(&arguments, stop, outcome).await?.stdout) {
            Ok(json) => outcome.json = Some(json),
            Err(error) => outcome
                .diagnostics
                .push(Diagnostic::error("The engine's `show -json` cannot be read", error.to_string())),
        }
        Some(())
    }

    pub async fn identity(&self) -> Result<Identity, String> {
        let finished = self
            .run(&["version"], &CancellationToken::new())
            .await
            .map_err(|error| format!("cannot run {}: {error}", self.program.display()))?;
        let text = String::from_utf8_lossy(&finished.stdout);
        let description = text.lines().next().unwrap_or_default();
        let (product, version) = match description.split_once(" v") {
            Some(("Terraform", version)) => ("terraform", version),
            Some(("OpenTofu", version)) => ("tofu", version),
            _ => {
                return Err(format!(
                    "{} is neither Terraform nor OpenTofu: its version is {description:?}",
                    self.program.display()
                ));
            }
        };
        Ok(Identity { product, version: version.parse()?, embedded: false, description: description.into() })
    }

    pub async fn perform(&self, operation: Operation<'_>, stop: &CancellationToken) -> Outcome {
        let mut outcome = Outcome::default();
        self.attempt(operation, stop, &mut outcome).await;
        if self.in_backend.get() && (operation.changes_state() || operation == Operation::Init) {
            self.pull(&mut outcome).await;
        }
        outcome
    }

    async fn attempt(
        &self,
        operation: Operation<'_>,
        stop: &CancellationToken,
        outcome: &mut Outcome,
    ) -> Option<()> {
        let refreshing = |refresh| if refresh { "-refresh=true" } else { "-refresh=false" };
        let targeting;
        let arguments = match operation {
            Operation::Init => return self.init(stop, outcome).await,
            Operation::ShowState => return self.show(None, stop, outcome).await,
            Operation::Plan { mode, refresh, json } => {
                let mut arguments = vec!["plan", "-json", refreshing(refresh), "-out", PLAN];
                arguments.extend(match mode {
                    Mode::Normal => None,
                    Mode::Destroy => Some("-destroy"),
                    Mode::RefreshOnly => Some("-refresh-only"),
                });
                let planned = self.command(&arguments, stop, outcome).await?;
                // What is deferred is not listed.
                let may_have_changes =
                    self.wiring.borrow().allow_deferral || output::lists_changes(&planned.stdout);
                let wanted = json == Wanted::Always || (json == Wanted::UnlessEmpty && may_have_changes);
                return if wanted { self.show(Some(PLAN), stop, outcome).await } else { Some(()) };
            }
            Operation::PlanInvocation(address) => {
                self.command(&["plan", "-json", "-invoke", address, "-out", PLAN], stop, outcome).await?;
                return self.show(Some(PLAN), stop, outcome).await;
            }
            Operation::GenerateConfig => vec!["plan", "-json", "-generate-config-out", GENERATED],
            Operation::Query => vec!["query", "-json"],
            Operation::Apply => vec!["apply", "-json", "-auto-approve", PLAN],
            Operation::Refresh => vec!["apply", "-json", "-auto-approve", "-refresh-only"],
            Operation::Destroy { refresh, target } => {
                targeting = target.map(|address| format!("-target={address}"));
                ["destroy", "-json", "-auto-approve", refreshing(refresh)]
                    .into_iter()
                    .chain(targeting.as_deref())
                    .collect()
            }
            Operation::Import { address, id } => vec!["import", "-no-color", "--", address, id],
            Operation::Taint(address) => vec!["taint", "-no-color", "--", address],
        };
        self.command(&arguments, stop, outcome).await.map(drop)
    }

    /// Attached providers need no `init`, so most cases never pay for one.
    async fn init(&self, stop: &CancellationToken, outcome: &mut Outcome) -> Option<()> {
        let has_modules = self.wiring.borrow().has_modules;
        let has_backend = self.wiring.borrow().has_backend;
        if has_modules || has_backend || self.in_backend.get() {
            self.command(&["init", "-no-color", "-upgrade", "-force-copy"], stop, outcome).await?;
            if !has_backend {
                let _ = fs::remove_file(self.run.pulled_state());
            }
            self.in_backend.set(has_backend);
        }
        Some(())
    }

    async fn pull(&self, outcome: &mut Outcome) {
        let mut pulling = Outcome::default();
        if let Some(pulled) =
            self.command(&["state", "pull", "-no-color"], &CancellationToken::new(), &mut pulling).await
            && let Err(failure) = super::keep_copy(&self.run, &pulled.stdout)
        {
            pulling.diagnostics.push(failure);
        }
        outcome.diagnostics.append(&mut pulling.diagnostics);
    }

    pub fn underway(&self) -> Vec<Underway> {
        output::underway(&fs::read(self.stdout()).unwrap_or_default())
    }
}

/// Every address under which either CLI may look for the provider.
fn full_addresses(name: &str, sources: &[String]) -> Vec<String> {
    let namespace = variable("TF_ACC_PROVIDER_NAMESPACE").unwrap_or_else(|| "hashicorp".into());
    let chosen = match variable("TF_ACC_PROVIDER_HOST") {
        Some(host) => format!("{host}/{namespace}/{name}"),
        None => format!("{namespace}/{name}"),
    };
    let expand = |source: &String| match source.matches('/').count() {
        1 => HOSTS.map(|host| format!("{host}/{source}")).into(),
        _ => vec![source.clone()],
    };
    sources.iter().chain([&chosen]).flat_map(expand).collect()
}

/// The address under which an engine keeps `source` in its state.
pub(crate) fn stored_address(source: &str, engine: &Identity) -> String {
    let [terraforms, tofus] = HOSTS;
    let host = if engine.product == "tofu" { tofus } else { terraforms };
    if source.matches('/').count() == 1 { format!("{host}/{source}") } else { source.into() }
}
