//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Arg, Args, Parser, Subcommand};
use tfacc::command::{Budget, CoverageForms, Http, Leaks, Settings, parse_duration};
use tfacc::report::Check;

use crate::{docs, doctor, release};

pub const PREFIX: &str = "terraform-provider-";

/// Up to this length, a name fits in the lines of the templates as rustfmt lays them out.
const LONGEST_NAME: usize = 40;

const EXIT_STATUS: &str = "Exit status: 0 all passed; 1 a case failed; 2 a wrong call; 130 interrupted.";

const RUN_EXAMPLES: &str = "\
A case is a directory. It holds one configuration, or the folders 1/, 2/, ... with one for each step, or a
tfacc.hcl that lists the steps.

Examples:
  tfacc run --provider random=./terraform-provider-random cases/*
  tfacc run --plugin-dir ./plugins --engine embedded --engine terraform cases/replace
  tfacc run --plugin-dir ./plugins --strict --growth 20 --junit results.xml cases/*
  tfacc run --plugin-dir ./plugins --baseline leaks.json --write-baseline cases/*

Exit status: 0 all passed; 1 a case failed; 2 a wrong call; 130 interrupted.";

const EXPLORE_EXAMPLES: &str = "\
Each CASE is an example that works. Its objects are created, changed and destroyed many times, so use a sandbox.

Examples:
  tfacc explore --provider acme=./terraform-provider-acme --list examples/resources/*
  tfacc explore --provider acme=./terraform-provider-acme --out findings examples/resources/*
  tfacc explore --provider acme=./terraform-provider-acme --check import,update --budget 10m examples/resources/*

Exit status: 0 nothing found; 1 a scenario failed; 2 a wrong call; 130 interrupted.";

const GO_EXAMPLES: &str = "\
Options before `test` are tfacc's, and all after it are Go's.

Examples:
  TF_ACC=1 tfacc go test ./...
  TF_ACC=1 tfacc go --engine terraform test -v -run TestAccBucket ./internal/provider
  TF_ACC=1 tfacc go --baseline leaks.json --write-baseline test ./...

Exit status: that of `go test`, and 1 if that is 0 and a test leaked; 2 a wrong call; 130 interrupted.";

const CLEANUP_EXAMPLES: &str = "\
Examples:
  tfacc cleanup --dry-run    list what dead runs left
  tfacc cleanup              destroy it";

const NEW_EXAMPLES: &str = "\
The crate takes the SDK and the harness from where this command was built from, unless an option says otherwise.

Examples:
  tfacc new acme                    write ./terraform-provider-acme
  tfacc new acme --path ../tfacc    the same, with tfacc from that checkout";

/// Acceptance tests and leak detection for Terraform and OpenTofu providers
#[derive(Parser)]
#[command(name = "tfacc", version, after_help = EXIT_STATUS)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a Go suite on terraform-plugin-testing as it is, faster, and fail on what its provider leaks
    #[command(after_help = GO_EXAMPLES)]
    Go(Box<Go>),
    /// Find a provider's bugs from its schema and one example of each resource
    #[command(after_help = EXPLORE_EXAMPLES)]
    #[command(mut_arg("baseline", hidden), mut_arg("write_baseline", hidden), mut_arg("http", hidden))]
    #[command(mut_arg("leaks", |leaks| leaks.help("fail, or report: show leaks, and go on [default: report]")))]
    Explore(Box<Explore>),
    /// Take providers through the steps of some cases, and fail on what they leak
    #[command(after_help = RUN_EXAMPLES)]
    Run(Box<Run>),
    /// Destroy what killed runs left behind. A live run is never touched
    #[command(after_help = CLEANUP_EXAMPLES)]
    Cleanup(Cleanup),
    /// Write a provider crate, with a resource, a passing test, and workflows that test and release it
    #[command(after_help = NEW_EXAMPLES)]
    New(New),
    /// Write the registry's pages from a provider's schemas and examples
    #[command(after_help = docs::EXAMPLES)]
    Docs(docs::Docs),
    /// Turn built binaries into what a registry takes: zips, a manifest, checksums and their signature
    #[command(after_help = release::EXAMPLES)]
    Release(release::Release),
    /// Say what this machine can check, what it cannot, and what to change
    #[command(after_help = doctor::EXIT_STATUS)]
    Doctor(doctor::Doctor),
    /// Print a completion script
    #[command(after_help = "Example:\n  source <(tfacc completions bash)")]
    Completions {
        /// The shell that the script is for
        shell: clap_complete::Shell,
    },
}

/// For an option of `run` that another command refuses.
fn hidden(option: Arg) -> Arg {
    option.hide(true)
}

#[derive(Args)]
pub struct Run {
    /// The case directories
    #[arg(value_name = "CASE", required = true, value_hint = clap::ValueHint::DirPath)]
    pub cases: Vec<String>,
    /// A provider binary; repeatable
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path)]
    pub provider: Vec<(String, PathBuf)>,
    /// A filesystem mirror to take providers from; repeatable
    #[arg(long, value_name = "DIR")]
    pub plugin_dir: Vec<PathBuf>,
    /// A provisioner binary; repeatable
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path)]
    pub provisioner: Vec<(String, PathBuf)>,
    /// embedded, terraform, tofu or a CLI's path. With several, a disagreement fails the case [default: embedded]
    #[arg(long)]
    pub engine: Vec<String>,
    /// Print the report as JSON, and nothing else on standard output
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reporting: Reporting,
    /// End each case by planning N times, and report what grows
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(4..=100_000))]
    pub growth: Option<u32>,
    /// Cases at once [default: the number of cores]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// The time for one step [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub step_timeout: Option<Duration>,
    /// The time for all the steps of a case [default: 4h]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub case_timeout: Option<Duration>,
}

#[derive(Args)]
pub struct Explore {
    /// List the scenarios, and run none
    #[arg(long)]
    pub list: bool,
    /// Only these: import, disappears, destroyed, unknown-input, unknown-provider-config, omit-optional,
    /// empty-vs-null, update, secret-in-log, upgrade
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    pub check: Vec<Check>,
    /// For each example, a number of scenarios, or a time after which none begins
    #[arg(long, value_name = "N|TIME")]
    pub budget: Option<Budget>,
    /// An older release of the provider, whose state must plan nothing under this one
    #[arg(long, value_name = "[NAME=]PATH", value_parser = perhaps_named_path)]
    pub from: Option<(Option<String>, PathBuf)>,
    /// Where to write a case for each finding [default: a new temporary directory]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub run: Run,
}

/// How leaks are judged and reported.
#[derive(Args)]
pub struct Reporting {
    /// Write the report as JUnit XML too
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Print which attributes the tests have set, changed, removed and imported
    #[arg(long)]
    pub coverage: bool,
    /// Write that as JSON
    #[arg(long, value_name = "FILE")]
    pub coverage_json: Option<PathBuf>,
    /// Write that as a page, which needs no network
    #[arg(long, value_name = "FILE")]
    pub coverage_html: Option<PathBuf>,
    /// Show sensitive values in reports
    #[arg(long)]
    pub show_sensitive: bool,
    /// Fail a step on the census's warnings
    #[arg(long)]
    pub strict: bool,
    /// fail, or report: show leaks, and go on [default: fail]
    #[arg(long, value_name = "MODE")]
    pub leaks: Option<Leaks>,
    /// A file of `allow` blocks that apply to every case
    #[arg(long, value_name = "FILE")]
    pub allowances: Option<PathBuf>,
    /// A file of known leaks. Only new or larger ones fail
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Record the leaks of these cases in the baseline, in place of failing on them
    #[arg(long)]
    pub write_baseline: bool,
    /// record: store the providers' HTTP traffic; replay: answer it from what was stored; live: do neither
    #[arg(long, value_name = "MODE")]
    pub http: Option<Http>,
    /// Show every warning in full, and the survivors that are allowed or bounded
    #[arg(long, short)]
    pub verbose: bool,
    /// How long the census waits for a survivor to end [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub grace: Option<Duration>,
}

impl Reporting {
    pub fn coverage_forms(&self) -> CoverageForms {
        CoverageForms {
            table: self.coverage,
            json: self.coverage_json.clone(),
            html: self.coverage_html.clone(),
        }
    }

    pub fn apply_to(self, settings: &mut Settings) {
        settings.coverage = self.coverage_forms().is_any_wanted();
        settings.strict |= self.strict;
        settings.show_sensitive |= self.show_sensitive;
        settings.verbose |= self.verbose;
        settings.leaks = self.leaks.unwrap_or(settings.leaks);
        settings.allowances_file = self.allowances.or(settings.allowances_file.take());
        settings.baseline_file = self.baseline.or(settings.baseline_file.take());
        settings.http = self.http.or(settings.http);
        settings.write_baseline |= self.write_baseline;
        settings.grace = self.grace.unwrap_or(settings.grace);
        settings.junit = self.junit.or(settings.junit.take());
    }
}

#[derive(Args)]
pub struct Go {
    /// embedded, terraform, tofu or a CLI's path [default: embedded]
    #[arg(long)]
    pub engine: Option<String>,
    /// A filesystem mirror to take ExternalProviders from; repeatable
    #[arg(long, value_name = "DIR")]
    pub plugin_dir: Vec<PathBuf>,
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    pub json_file: Option<PathBuf>,
    /// Never repeat a read to tell a pool from a leak, for a suite that counts its requests
    #[arg(long)]
    pub no_repeat: bool,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(subcommand)]
    pub command: GoCommand,
}

#[derive(Subcommand)]
pub enum GoCommand {
    /// Run `go test` with these arguments
    #[command(disable_help_flag = true)]
    Test {
        /// Packages and flags, as for `go test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Run a binary that `go test -c` has built
    Exec {
        /// The binary
        binary: PathBuf,
        /// Its flags, such as -test.run
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

#[derive(Args)]
pub struct Cleanup {
    /// A run's directory, or one that holds some [default: TF_ACC_TEMP_DIR, or else the temporary directory]
    #[arg(value_name = "DIR")]
    pub directories: Vec<PathBuf>,
    /// A binary to stand in for a provider, such as one that a Go test served; repeatable
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path)]
    pub provider: Vec<(String, PathBuf)>,
    /// Only list what would be destroyed
    #[arg(long)]
    pub dry_run: bool,
    /// Print the report as JSON, and nothing else on standard output
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct New {
    /// The provider's name. The crate is written to ./terraform-provider-NAME
    #[arg(value_parser = parse_name)]
    pub name: String,
    /// Take tfacc from this git repository
    #[arg(long, value_name = "URL", value_hint = clap::ValueHint::Url)]
    pub git: Option<String>,
    /// The commit or tag in that repository [default: its default branch]
    #[arg(long, requires = "git", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub rev: Option<String>,
    /// Take tfacc from a checkout, or from a folder of unpacked packages
    #[arg(long, value_name = "DIR", conflicts_with_all = ["git", "rev"], value_hint = clap::ValueHint::DirPath)]
    pub path: Option<PathBuf>,
}

fn named_path(text: &str) -> Result<(String, PathBuf), String> {
    match text.split_once('=') {
        // A source address, or the name of its binary, names the provider too.
        Some((name, path)) if !name.is_empty() && !name.ends_with('/') && !path.is_empty() => {
            let name = name.rsplit('/').next().unwrap_or(name);
            Ok((name.strip_prefix("terraform-provider-").unwrap_or(name).into(), path.into()))
        }
        _ => Err("write it as NAME=PATH, such as random=./terraform-provider-random".into()),
    }
}

pub fn perhaps_named_path(text: &str) -> Result<(Option<String>, PathBuf), String> {
    if !text.contains('=') || Path::new(text).exists() {
        return Ok((None, text.into()));
    }
    named_path(text).map(|(name, path)| (Some(name), path))
}

/// A name that Terraform and cargo both accept. It may come with the prefix of its binary.
pub fn parse_name(text: &str) -> Result<String, String> {
    let name = text.strip_prefix(PREFIX).unwrap_or(text);
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9'));
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.split('-').all(is_word) {
        Err("start with a letter, and use lower-case letters, digits and dashes between them".into())
    } else if name.len() > LONGEST_NAME {
        Err(format!("use at most {LONGEST_NAME} characters"))
    } else if name.split('-').next() == Some("terraform") {
        Err("Terraform keeps this name for itself".into())
    } else {
        Ok(name.into())
    }
}
