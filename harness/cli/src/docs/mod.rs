//! `tfacc docs`.

mod examples;
mod folder;
mod members;
mod pages;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use tfacc::command::{Printer, Settings};
use tfacc_proto::Schemas;
use tfacc_proto::host::{Connection, Launch};

use self::examples::Examples;
use self::folder::Change;
use crate::arguments::{PREFIX, perhaps_named_path};
use crate::output::print;

pub const EXAMPLES: &str = "\
Examples:
  tfacc docs --provider target/debug/terraform-provider-acme
  tfacc docs --provider acme=./provider --check

Exit status: 0 the pages are up to date; 1 --check found a stale page; 2 a wrong call.";

#[derive(Args)]
pub struct Docs {
    /// The provider's binary. It is asked for its schemas, and never configured
    #[arg(long, value_name = "[NAME=]PATH", value_parser = perhaps_named_path)]
    provider: (Option<String>, PathBuf),
    /// Where the examples are [default: examples]
    #[arg(long, value_name = "DIR")]
    examples: Option<PathBuf>,
    /// Where the pages are
    #[arg(long, value_name = "DIR", default_value = "docs")]
    out: PathBuf,
    /// Write nothing, and fail if a page is missing, changed or left over
    #[arg(long)]
    check: bool,
}

pub fn run(arguments: Docs) -> Result<ExitCode, String> {
    let (name, binary) = arguments.provider;
    let name = match name {
        Some(name) => name,
        None => name_of(&binary)?,
    };
    let examples = Examples::at(arguments.examples)?;
    let schemas = ask_for_schemas(&binary)
        .map_err(|error| format!("cannot get the schemas of {}\n{error}", binary.display()))?;
    let pages = pages::render(&name, &schemas, &examples)?;
    let survey = folder::survey(&arguments.out, &pages)?;

    let printer = Printer::new(&io::stdout());
    let tell = |line: String| print(&printer.text(&line));
    for unused in examples.unused(&pages)? {
        tell(format!("warning: {} is on no page, since the provider has no such name", unused.display()))?;
    }
    for file in &survey.hand_written {
        tell(format!("not checked: {} is not tfacc's, and stays as it is", file.display()))?;
    }
    for file in &survey.edited {
        let advice = "delete it, or delete its second line to make it yours";
        tell(format!("warning: {} is left over, but was edited and so stays: {advice}", file.display()))?;
    }
    for (file, change) in &survey.changes {
        let (found, done) = match change {
            Change::Create(_) => ("missing:", "wrote"),
            Change::Update(_) => ("changed:", "wrote"),
            Change::Remove => ("left over:", "removed"),
        };
        if !arguments.check {
            change.apply_to(file)?;
        }
        tell(format!("{} {}", if arguments.check { found } else { done }, file.display()))?;
    }
    if arguments.check && !survey.changes.is_empty() {
        print("the pages are stale: run this command without --check")?;
        return Ok(ExitCode::FAILURE);
    }
    tell(format!("tfacc's pages in {} are up to date", arguments.out.display()))?;
    Ok(ExitCode::SUCCESS)
}

/// The NAME in `terraform-provider-NAME`, which may go on with `_v1.2.3`.
fn name_of(binary: &Path) -> Result<String, String> {
    let file = binary.file_name().unwrap_or_default().to_string_lossy();
    match file.strip_prefix(PREFIX).and_then(|rest| rest.split(['_', '.']).next()) {
        Some(name) if !name.is_empty() => Ok(name.into()),
        _ => Err(format!("{file:?} does not say the provider's name: give it as --provider NAME=PATH")),
    }
}

fn ask_for_schemas(binary: &Path) -> Result<Arc<Schemas>, Box<dyn std::error::Error>> {
    let settings = Settings::from_env()?;
    let plugin = Launch::new(std::path::absolute(binary)?).timeout(settings.start_timeout).start()?;
    let asking = async {
        let connection = Connection::open(plugin.endpoint()).await?;
        let schemas = connection.schemas().await;
        connection.close().await;
        Ok(schemas?)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let limit = settings.start_timeout;
    let answer = runtime.block_on(async { tokio::time::timeout(limit, asking).await });
    answer.map_err(|_| format!("it did not answer within {limit:?}"))?
}

/// A file's text, without the byte order mark and the line endings that Windows may have given it.
fn normalised(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// What is in a folder, in the order of its names. A folder that does not exist is empty.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let listing = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = match listing {
        Ok(paths) => paths,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(format!("cannot read {}: {error}", folder.display())),
    };
    paths.sort();
    Ok(paths)
}
