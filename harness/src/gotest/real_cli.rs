//! Runs a command on a real CLI, which reaches the providers through our proxies.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use tfacc_proto::grpc::Listener;
use tokio::process::Command;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::messages::{Reply, Request};
use super::reattach::{self, Entry, Reattached, TERRAFORMS_HOST, TOFUS_HOST, name_in};
use crate::os;
use crate::plugins::member::Member;
use crate::support::files::name_of;

pub(super) struct RealCli<'a> {
    pub program: &'a Path,
    pub request: &'a Request,
    pub stop: &'a CancellationToken,
}

impl RealCli<'_> {
    /// Runs the request's own command. Each of the `sources` is served by the member of its name.
    pub async fn run_with(&self, sources: Vec<&String>, members: &[Arc<Member>]) -> Result<Reply, String> {
        let mut proxies = JoinSet::new();
        let mut reattached = Reattached::default();
        for member in members {
            let door = member.door().await?.clone();
            let listener = Listener::private().map_err(|error| format!("cannot {error}"))?;
            let entry = Entry::of_proxy(&listener.address(), door.protocol());
            for source in sources.iter().filter(|source| name_in(source) == member.name()) {
                reattached.0.insert(source.to_string(), entry.clone());
            }
            proxies.spawn(async move { door.proxy(&listener, &Handle::current()).await });
        }
        let reply = self.run(&self.request.arguments, &reattached).await;
        proxies.shutdown().await;
        reply
    }

    pub async fn run(&self, arguments: &[String], reattached: &Reattached) -> Result<Reply, String> {
        let finished = self.finish(arguments, reattached).await;
        finished.map_err(|error| format!("cannot run {}: {error}", self.program.display()))
    }

    async fn finish(&self, arguments: &[String], reattached: &Reattached) -> io::Result<Reply> {
        // Files, unlike pipes, need no reader and are not held open by what a provisioner leaves running.
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        let mut command = Command::new(self.program);
        command
            .args(arguments)
            .current_dir(&self.request.directory)
            .env_clear()
            .envs(&self.request.environment);
        command.env(reattach::VARIABLE, serde_json::to_string(&self.as_it_names(reattached))?);
        // The test's own value has our addition, which would slow the CLI.
        command.env("GODEBUG", std::env::var_os("GODEBUG").unwrap_or_default());
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let status = os::cli::run(command, self.stop).await?;
        let mut stderr = text_of(stderr)?;
        if status.code().is_none() {
            stderr += &format!("\n{} ended: {status}\n", self.program.display());
        }
        Ok(Reply { status: status.code().map_or(1, |code| code as u8), stdout: text_of(stdout)?, stderr })
    }

    /// OpenTofu has a default host of its own, and rejects the legacy namespace on any other.
    fn as_it_names(&self, reattached: &Reattached) -> Reattached {
        let mut entries = reattached.0.clone();
        if name_of(self.program).contains("tofu") {
            entries.retain(|source, _| !source.contains("/-/"));
            for (source, entry) in entries.clone() {
                entries.insert(source.replacen(TERRAFORMS_HOST, TOFUS_HOST, 1), entry);
            }
        }
        Reattached(entries)
    }
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
