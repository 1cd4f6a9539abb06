//! Carries out one command of one test: chooses the engine, lines up the providers, and takes the census.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use leakcheck::internal::Collector;
use tfacc_engine::internal::Inspection;
use tokio_util::sync::CancellationToken;

use super::command_line::Command;
use super::directory::Directory;
use super::embedded::{self, Refusal};
use super::installation::{self, Installation, Needs, Wanted};
use super::messages::{Job, Reply, Request};
use super::module::Module;
use super::real_cli::RealCli;
use super::reattach::{Reattached, name_in};
use super::seat::Seat;
use super::session::Session;
use crate::case::provider::{Origin, Place};
use crate::census::hosted::Visited;
use crate::plugins::launcher::{Children, Launcher};
use crate::plugins::logs::Logs;
use crate::plugins::member::Member;
use crate::support::event_loop::EventLoop;
use crate::support::lock;

/// Where a real CLI puts the providers that it installs.
const INSTALLED: &str = ".terraform/providers";

pub(super) struct Answer<'a> {
    pub job: &'a Job,
    pub module: &'a Module,
    pub scratch: &'a Path,
    pub session: &'a Session,
    pub seat: &'a Arc<Seat>,
    pub request: &'a Request,
    pub reattached: &'a Reattached,
    pub events: &'a Rc<EventLoop>,
    /// Cancelled when the stand-in has gone.
    pub stop: &'a CancellationToken,
}

impl Answer<'_> {
    /// An error is tfacc's own, and no test may take it for the one that it expects.
    pub fn give(&self) -> Result<Reply, String> {
        let directory = self.session.directory(&self.request.directory);
        let mut directory = lock(&directory);
        if self.request.arguments.first().is_some_and(|name| name == "init") {
            directory.acquaintances.clear();
            return self.events.runtime.block_on(self.init(&mut directory));
        }
        let members = self.line_up(&mut directory)?;
        let reply = self.events.runtime.block_on(async {
            let reply = self.perform(&mut directory, &members).await;
            for member in &members {
                member.shut_down().await;
            }
            reply
        });
        self.take_census(&members, &reply);
        reply
    }

    async fn perform(&self, directory: &mut Directory, members: &[Arc<Member>]) -> Result<Reply, String> {
        let was_embedded = self.cli_of(directory).is_none();
        let program = match self.try_embedded(directory, members).await {
            Ok(reply) => return Ok(reply),
            Err(refusal) => self.take_over(directory, refusal)?,
        };
        let cli = self.real_cli(program);
        if was_embedded {
            self.catch_up(&cli, directory).await?;
        }
        cli.run_with(self.reattached.0.keys().chain(directory.binaries.keys()).collect(), members).await
    }

    /// Does for a real CLI what the embedded `init` had no need of. If that fails, the command itself will say
    /// what is missing.
    async fn catch_up(&self, cli: &RealCli<'_>, directory: &Directory) -> Result<(), String> {
        let inspection = Inspection::of(&self.request.directory);
        if inspection.has_backend {
            let init = ["init", "-no-color", "-input=false"].map(Into::into);
            cli.run(&init, &self.not_to_install(directory)).await?;
        } else if inspection.has_modules {
            cli.run(&["get", "-no-color"].map(Into::into), self.reattached).await?;
        }
        Ok(())
    }

    async fn try_embedded(
        &self,
        directory: &mut Directory,
        members: &[Arc<Member>],
    ) -> Result<Reply, Refusal> {
        let command = Command::parse(&self.request.arguments, &self.request.directory).map_err(Refusal)?;
        let has_the_plan = command.saved_plan().is_some_and(|file| directory.saved_plan(file).is_some());
        if self.cli_of(directory).is_some() && !has_the_plan {
            return Err(Refusal("an earlier command".into()));
        }
        let changes_commands = |name: &&String| name.starts_with("TF_CLI_ARGS") || *name == "TF_WORKSPACE";
        let mut names = self.request.environment.keys().filter(changes_commands);
        if let Some(name) = names.find(|name| self.request.variable(name).is_some()) {
            return Err(Refusal(format!("the variable {name}")));
        }
        embedded::answer(&command, self.request, directory, members, self.stop).await
    }

    /// The real CLI that has this directory, if one does.
    fn cli_of(&self, directory: &Directory) -> Option<&Path> {
        self.job.engine.cli.as_deref().or(self.job.fallback.as_deref().filter(|_| directory.is_refused))
    }

    fn take_over(&self, directory: &mut Directory, Refusal(what): Refusal) -> Result<&Path, String> {
        if let Some(program) = self.cli_of(directory) {
            return Ok(program);
        }
        let program = self.fallback_for(what)?;
        directory.is_refused = true;
        Ok(program)
    }

    fn fallback_for(&self, what: String) -> Result<&Path, String> {
        let Some(program) = &self.job.fallback else {
            let advice = "put terraform on the PATH, or name it in TF_ACC_TERRAFORM_PATH";
            return Err(format!(
                "the test needs a real CLI, and there is none\nit is needed for: {what}\n{advice}"
            ));
        };
        lock(&self.session.notes).refused.get_or_insert(what);
        Ok(program)
    }

    fn real_cli<'a>(&'a self, program: &'a Path) -> RealCli<'a> {
        RealCli { program, request: self.request, stop: self.stop }
    }

    async fn init(&self, directory: &mut Directory) -> Result<Reply, String> {
        self.download_modules(directory).await?;
        let Needs { mut wanted, namesake, has_state_store } =
            installation::needs(self.request, self.reattached);
        let installation = Installation::of(self.request);
        // A real CLI installs and starts the providers that share a name.
        wanted.retain(|one| Some(name_in(&one.source)) != namesake.as_deref());
        directory.binaries = found(&wanted, |one| installation.find(one, &self.job.plugin_dirs));
        let missing = wanted.iter().find(|one| !directory.binaries.contains_key(&one.source));

        let answered = match namesake {
            Some(name) => Err(Refusal(format!("two providers named {name}"))),
            // Only an experimental build of a CLI accepts one, so the verdict depends on which the user has.
            None if has_state_store => Err(Refusal("a state store".into())),
            None => self.try_embedded(directory, &[]).await,
        };
        let program = match (answered, missing) {
            (Ok(reply), Some(missing)) if reply.status == 0 => {
                let versions = missing.need.versions.join(", ");
                self.fallback_for(format!("installing {} {versions}", missing.source).trim_end().into())?
            }
            (Ok(reply), _) => return Ok(reply),
            (Err(refusal), _) => self.take_over(directory, refusal)?,
        };
        let reply =
            self.real_cli(program).run(&self.request.arguments, &self.not_to_install(directory)).await?;
        let installed = [self.request.directory.join(INSTALLED)];
        for (source, binary) in found(&wanted, |one| one.find_in(&installed)) {
            directory.binaries.entry(source).or_insert(binary);
        }
        Ok(reply)
    }

    /// Has a real CLI download what is not installed, which the embedded engine can then use. If that fails, the
    /// engine refuses the module, and the CLI's own `init` says why.
    async fn download_modules(&self, directory: &Directory) -> Result<(), String> {
        let Some(program) = self.job.fallback.as_deref().filter(|_| self.cli_of(directory).is_none()) else {
            return Ok(());
        };
        let inspection = Inspection::of(&self.request.directory);
        if inspection.has_modules && inspection.partial {
            self.real_cli(program).run(&["get", "-no-color"].map(Into::into), self.reattached).await?;
        }
        Ok(())
    }

    /// `init` calls no provider, and installs none that is said to be running.
    fn not_to_install(&self, directory: &Directory) -> Reattached {
        let mut entries = self.reattached.0.clone();
        for source in directory.binaries.keys() {
            entries.insert(source.clone(), super::reattach::Entry::never_called());
        }
        Reattached(entries)
    }

    fn line_up(&self, directory: &mut Directory) -> Result<Vec<Arc<Member>>, String> {
        let launcher = Arc::new(Launcher {
            work: self.request.directory.clone(),
            scratch: self.scratch.into(),
            logs: Logs::discarded(),
            timeout: self.job.settings.start_timeout,
            collector: Collector::Free,
            children: Children::default(),
            of_this_run: self.job.proxy_variables.clone(),
        });
        let mut env = self.request.variables_of_test();
        env.retain(|name, _| !self.job.proxy_variables.contains_key(name));
        let mut member = |name: &str, place| {
            let origin = Origin { name: name.into(), place, env: env.clone() };
            let acquaintance = directory.acquaintances.entry(name.into()).or_default().clone();
            Arc::new(Member::new(
                origin,
                Arc::clone(&launcher),
                Arc::clone(&self.session.calls),
                acquaintance,
            ))
        };
        let mut members = BTreeMap::new();
        for (name, entry) in self.reattached.by_name() {
            let attached = member(name, Place::Attached);
            attached.attach(entry.endpoint()?.named(name), self.seat.clone());
            members.insert(name, attached);
        }
        for (source, binary) in &directory.binaries {
            members.insert(name_in(source), member(name_in(source), Place::Binary(binary.clone())));
        }
        Ok(members.into_values().collect())
    }

    fn take_census(&self, members: &[Arc<Member>], reply: &Result<Reply, String>) {
        let served: Vec<_> = members.iter().filter_map(|member| member.served()).collect();
        let Some(mut probe) = self.seat.probe(self.module).filter(|_| !self.stop.is_cancelled()) else {
            return;
        };
        let events = Rc::clone(self.events);
        let has_failed = reply.as_ref().is_ok_and(Reply::is_error);
        let visited =
            Visited { probe: &mut probe, served: &served, has_failed, events, interrupt: self.stop.clone() };
        lock(&self.session.census).after_command(visited, &self.job.settings);
    }
}

/// The binaries that `find` knows, by their sources.
fn found(wanted: &[Wanted], find: impl Fn(&Wanted) -> Option<PathBuf>) -> BTreeMap<String, PathBuf> {
    wanted.iter().filter_map(|one| Some((one.source.clone(), find(one)?))).collect()
}
