//! Answers a command with the embedded engine, in a CLI's words and with its exit status.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;

use tfacc_engine::internal::{Cause, cli_diagnostics, plan_text};
use tfacc_engine::{Engine, Options, Outcome, Plan, Plugins, TERRAFORM_VERSION};
use tfacc_proto::host::Connection;
use tfacc_value::{Diagnostic, Diagnostics, Json};
use tokio_util::sync::CancellationToken;

use super::command_line::{Command, Format};
use super::directory::Directory;
use super::json_log;
use super::messages::{Reply, Request};
use crate::os::platform;
use crate::plugins::member::Member;

/// What the engine does not implement, in a few words.
pub(super) struct Refusal(pub String);

pub(super) fn version(format: Format) -> Reply {
    if format == Format::Text {
        return Reply::saying(format!("Terraform v{TERRAFORM_VERSION}\non {}\n", platform()));
    }
    in_json(Json::object([
        ("terraform_version", TERRAFORM_VERSION.into()),
        ("platform", platform().into()),
        ("provider_selections", Json::object::<&str>([])),
        ("terraform_outdated", false.into()),
    ]))
}

pub(super) async fn answer(
    command: &Command,
    request: &Request,
    directory: &mut Directory,
    members: &[Arc<Member>],
    stop: &CancellationToken,
) -> Result<Reply, Refusal> {
    let engine = Engine::new(&request.directory).parallelism(command.parallelism());
    let engine = engine.environment(request.environment.clone());
    engine.set_plugins(plugins(members));
    let mut work = pin!(perform(&engine, command, directory));
    match stop.run_until_cancelled(work.as_mut()).await {
        Some(reply) => reply,
        None => tokio::join!(work, engine.stop()).0,
    }
}

fn plugins(members: &[Arc<Member>]) -> Plugins {
    let mut plugins = Plugins::new();
    for member in members {
        let name = member.name();
        let member = Arc::clone(member);
        plugins = plugins.provider(name, move || connect(Arc::clone(&member)));
    }
    plugins
}

async fn connect(member: Arc<Member>) -> Result<Connection, Diagnostic> {
    let door = member.door().await.map_err(|why| Diagnostic::error("Failed to load plugin schemas", why))?;
    Connection::open(door).await
}

async fn perform(engine: &Engine, command: &Command, directory: &mut Directory) -> Result<Reply, Refusal> {
    match command {
        Command::Version(format) => Ok(version(*format)),
        Command::Init => {
            said(engine.check_configuration().await, "Terraform has been successfully initialized!")
        }
        Command::Plan { planning, out, changes_status } => {
            let planned = engine.plan(&planning.options).await;
            reply_to(planned, |plan| save(plan, out.as_deref(), *changes_status, directory))
        }
        Command::Apply(planning) => {
            let Outcome { value, mut diagnostics, .. } = engine.plan(&planning.options).await;
            if let Some(plan) = value.filter(|_| !diagnostics.has_errors()) {
                diagnostics.extend(engine.apply(&plan).await.diagnostics);
            }
            said(diagnostics, "Apply complete!")
        }
        Command::ApplySaved { plan, .. } => match directory.saved_plan(plan) {
            Some(plan) => said(engine.apply(plan).await.diagnostics, "Apply complete!"),
            None => no_plan(plan),
        },
        Command::ShowPlan(file, format) => match directory.saved_plan(file) {
            Some(plan) if *format == Format::Json => Ok(in_json(plan.to_json())),
            Some(plan) => Ok(Reply::saying(plan_text(plan))),
            None => no_plan(file),
        },
        Command::Query(options) => {
            let queried = engine.query(options).await;
            refuse_unsupported(&queried.diagnostics)?;
            Ok(json_log::of_query(queried))
        }
        Command::ShowState => json_of(engine.state().await, |state| state.to_json()),
        Command::ProviderSchemas => json_of(engine.provider_schemas().await, |schemas| schemas),
        Command::Import { address, id } => {
            said(engine.import(address, id, &Options::new()).await.diagnostics, "Import successful!")
        }
        Command::Taint(address) => said(
            engine.taint(address).await,
            &format!("Resource instance {address} has been marked as tainted."),
        ),
        Command::RemoveFromState(address) => {
            said(engine.remove_from_state(address).await, &format!("Removed {address}"))
        }
    }
}

fn save(plan: Plan, out: Option<&Path>, changes_status: u8, directory: &mut Directory) -> Reply {
    let status = if plan.is_empty() { 0 } else { changes_status };
    let reply = Reply { status, ..Reply::saying(plan_text(&plan)) };
    match out.map(|file| directory.save_plan(file, plan)) {
        Some(Err(error)) => Reply::error("Failed to write plan file", &error.to_string()),
        _ => reply,
    }
}

fn no_plan(file: &Path) -> Result<Reply, Refusal> {
    match file.metadata() {
        Ok(_) => Err(Refusal("a plan or state file that it did not write".into())),
        Err(error) => Ok(Reply::error(
            &format!("Failed to load {:?} as a plan file", file.display()),
            &error.to_string(),
        )),
    }
}

fn in_json(json: Json) -> Reply {
    Reply::saying(format!("{json}\n"))
}

/// Nothing but the document goes to standard output.
fn json_of<T>(mut outcome: Outcome<T>, document: impl FnOnce(T) -> Json) -> Result<Reply, Refusal> {
    outcome.diagnostics.retain(Diagnostic::is_error);
    reply_to(outcome, |value| in_json(document(value)))
}

fn said(diagnostics: Diagnostics, success: &str) -> Result<Reply, Refusal> {
    with_diagnostics(diagnostics, || Reply::saying(format!("{success}\n")))
}

fn reply_to<T>(outcome: Outcome<T>, success: impl FnOnce(T) -> Reply) -> Result<Reply, Refusal> {
    let Outcome { value, diagnostics, .. } = outcome;
    with_diagnostics(diagnostics, || {
        value.map_or_else(|| Reply::error("The engine gave no result", ""), success)
    })
}

fn refuse_unsupported(diagnostics: &[Diagnostic]) -> Result<(), Refusal> {
    match diagnostics.iter().find(|error| error.cause == Some(Cause::Unsupported)) {
        Some(refusal) => Err(Refusal(refusal.summary.clone())),
        None => Ok(()),
    }
}

/// Errors go to standard error, and warnings to standard output.
fn with_diagnostics(diagnostics: Diagnostics, success: impl FnOnce() -> Reply) -> Result<Reply, Refusal> {
    refuse_unsupported(&diagnostics)?;
    let (errors, warnings): (Vec<_>, Vec<_>) = diagnostics.into_iter().partition(Diagnostic::is_error);
    let mut reply = match errors[..] {
        [] => success(),
        _ => Reply { status: 1, stdout: String::new(), stderr: cli_diagnostics(&errors) },
    };
    reply.stdout += &cli_diagnostics(&warnings);
    Ok(reply)
}
