//! A directory with an engine of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::Duration;

use tempfile::TempDir;
use tfacc_engine::{Engine, Options, Plugins, State, required_providers};
use tfacc_proto::host::{Connection, Launch, Plugin};
use tfacc_value::{Diagnostics, Json};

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
        self.written.drain(..).for_each(|file| drop(fs::remove_file(file)));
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

    /// Starts those of HashiCorp's providers that the configuration needs.
    pub async fn start_providers(&mut self) {
        for source in required_providers(self.root()) {
            let name = source.rsplit('/').next().unwrap();
            if ["random", "null", "local", "time", "tls"].contains(&name)
                && self.providers.iter().all(|(started, _)| started != name)
            {
                let plugin = Launch::new(tfacc_peers::provider(name))
                    .current_dir(self.root())
                    .start_async()
                    .await
                    .unwrap();
                self.providers.push((name.to_owned(), plugin));
            }
        }
        self.engine.set_plugins(self.providers.iter().fold(Plugins::new(), |plugins, (name, plugin)| {
            let endpoint = plugin.endpoint().clone();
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
    pub fn cli(&self, name: &str, arguments: &[&str]) -> Output {
        tfacc_peers::cli(name)
            .args(arguments)
            .env("TF_CLI_ARGS", "-no-color")
            .current_dir(self.root())
            .output()
            .unwrap()
    }

    pub fn init(&self, cli: &str) -> Output {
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
        self.cli(cli, &["init", &format!("-plugin-dir={}", mirror.display())])
    }
}
