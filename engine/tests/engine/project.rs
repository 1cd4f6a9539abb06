//! A directory with an engine of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::LazyLock;
use std::time::Duration;

use tempfile::TempDir;
use tfacc_engine::{Engine, Options, Plugins, State, required_providers};
use tfacc_proto::host::{Connection, Endpoint, Launch, Plugin};
use tfacc_value::{Diagnostics, Json};

use crate::calls::Recorder;

/// Names a build of terraform that allows experiments, to run in place of the release.
pub const EXPERIMENTAL_CLI: &str = "TFACC_EXPERIMENTAL_TERRAFORM";

static NESTED: LazyLock<PathBuf> = LazyLock::new(|| tfacc_peers::go_fixture("nested"));
static NOTES: LazyLock<PathBuf> = LazyLock::new(|| {
    // `cargo test --workspace` has built it. Building it again by itself would take other features, and minutes.
    let binary =
        std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("terraform-provider-notes");
    assert!(binary.exists(), "{} is missing: run cargo build -p terraform-provider-notes", binary.display());
    binary
});

/// Runs a test's future on a runtime of its own, for at most five minutes.
pub fn block_on<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        tokio::time::timeout(Duration::from_secs(300), test).await.expect("the test to end")
    })
}

pub fn errors(diagnostics: &Diagnostics) -> Vec<&str> {
    diagnostics.iter().filter(|found| found.is_error()).map(|found| found.summary.as_str()).collect()
}

pub struct Project {
    pub engine: Engine,
    /// Our own providers, which a CLI reaches by reattaching.
    pub fixtures: BTreeMap<String, Recorder>,
    providers: Vec<(String, Plugin)>,
    written: Vec<PathBuf>,
    directory: TempDir,
}

impl Project {
    pub fn new() -> Self {
        Self::with(|engine| engine)
    }

    pub fn with(adjust: impl FnOnce(Engine) -> Engine) -> Self {
        let directory = TempDir::new().unwrap();
        Self {
            engine: adjust(Engine::new(directory.path())),
            fixtures: BTreeMap::new(),
            providers: Vec::new(),
            written: Vec::new(),
            directory,
        }
    }

    pub fn root(&self) -> &Path {
        self.directory.path()
    }

    /// Replaces the configuration with these files.
    pub fn set_files(&mut self, files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) {
        for file in self.written.drain(..) {
            let _ = fs::remove_file(file);
        }
        for (name, bytes) in files {
            let path = self.root().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, bytes).unwrap();
            self.written.push(path);
        }
    }

    /// Replaces the configuration. The text is `main.tf`, up to a line `==> NAME` that starts another file.
    pub fn configure(&mut self, text: &str) {
        let text = format!("main.tf\n{text}");
        let files = text.split("\n==> ").map(|file| file.split_once('\n').unwrap_or((file, "")));
        self.set_files(files.map(|(name, text)| (name.into(), format!("{text}\n").into())));
    }

    pub async fn attach(&mut self, name: &str, endpoint: Endpoint) {
        self.fixtures.insert(name.to_owned(), Recorder::before(endpoint).await);
    }

    /// The types of the providers that the configuration needs.
    pub fn needs(&self) -> Vec<String> {
        required_providers(self.root())
            .iter()
            .map(|source| source.rsplit('/').next().unwrap().into())
            .collect()
    }

    async fn launch(&mut self, name: &str, binary: impl FnOnce() -> PathBuf) -> Option<Endpoint> {
        if self.providers.iter().any(|(started, _)| started == name) {
            return None;
        }
        let plugin = Launch::new(binary()).current_dir(self.root()).start_async().await.unwrap();
        let endpoint = plugin.endpoint().clone();
        self.providers.push((name.to_owned(), plugin));
        Some(endpoint)
    }

    /// Starts those of our fixtures that the configuration needs.
    pub async fn start_fixtures(&mut self) {
        for name in self.needs() {
            let started = match name.as_str() {
                "nested" => self.launch(&name, || NESTED.clone()).await,
                "notes" => self.launch(&name, || NOTES.clone()).await,
                _ => None,
            };
            if let Some(endpoint) = started {
                self.attach(&name, endpoint).await;
            }
        }
    }

    /// Gives the engine the fixtures, and those of HashiCorp's providers, that the configuration needs.
    pub async fn start_providers(&mut self) {
        self.start_fixtures().await;
        for name in self.needs() {
            if ["random", "null", "local", "time", "tls"].contains(&name.as_str()) {
                self.launch(&name, || tfacc_peers::provider(&name)).await;
            }
        }
        let mut endpoints: BTreeMap<_, _> =
            self.providers.iter().map(|(name, plugin)| (name, plugin.endpoint().clone())).collect();
        endpoints.extend(self.fixtures.iter().map(|(name, fixture)| (name, fixture.endpoint.clone())));
        self.engine.set_plugins(endpoints.into_iter().fold(Plugins::new(), |plugins, (name, endpoint)| {
            plugins.provider(name, move || Connection::open(&endpoint))
        }));
    }

    pub async fn apply(&self) -> Result<State, Diagnostics> {
        self.engine.apply(&self.engine.plan(&Options::new()).await.into_result()?).await.into_result()
    }

    pub fn state_file(&self) -> Json {
        fs::read(self.root().join("terraform.tfstate"))
            .map_or(Json::Null, |bytes| Json::from_slice(&bytes).unwrap())
    }

    /// Runs `terraform` or `tofu` here.
    pub async fn cli(&self, name: &str, arguments: &[&str]) -> Output {
        let attached = (self.fixtures.iter())
            .map(|(name, fixture)| (format!("registry.terraform.io/hashicorp/{name}"), fixture.attachment()));
        let mut command = tfacc_peers::cli(name);
        if let Some(program) = std::env::var_os(EXPERIMENTAL_CLI) {
            let released = std::mem::replace(&mut command, std::process::Command::new(program));
            command.envs(released.get_envs().filter_map(|(name, value)| Some((name, value?))));
        }
        tokio::process::Command::from(command)
            .kill_on_drop(true)
            .env("TF_REATTACH_PROVIDERS", Json::object(attached).to_string())
            .args(arguments)
            .env("TF_CLI_ARGS", "-no-color")
            .current_dir(self.root())
            .output()
            .await
            .unwrap()
    }

    pub async fn init(&self, cli: &str) -> Output {
        let mirror = self.root().join("mirror");
        if fs::create_dir(&mirror).is_ok() {
            for host in ["registry.terraform.io", "registry.opentofu.org"] {
                fs::create_dir(mirror.join(host)).unwrap();
                let copied = std::process::Command::new("cp")
                    .arg("-Rs")
                    .arg(tfacc_peers::plugin_dir().join("registry.terraform.io/hashicorp"))
                    .arg(mirror.join(host))
                    .status();
                assert!(copied.unwrap().success());
            }
        }
        self.cli(cli, &["init", &format!("-plugin-dir={}", mirror.display())]).await
    }
}
