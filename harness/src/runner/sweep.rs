//! Sweepers delete what tests left in an account, whether or not any state knows of it.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::ExitCode;

use crate::report::text::inert;
use crate::support::text::listed;
use crate::support::{Result, guarded};

type Find = Box<dyn Fn(&str) -> Result<Vec<String>>>;
type Delete = Box<dyn Fn(&str, &str) -> Result>;

/// Finds and deletes one sort of leftover. Add it to a [`Suite`](crate::Suite).
///
/// | Argument of the test binary | Meaning |
/// |---|---|
/// | `--sweep a,b` | run the sweepers, and no case, in each of these regions |
/// | `--sweep-run x,y` | only those whose name holds one of these, and those that they come after |
/// | `--sweep-dry-run` | list what would be deleted |
/// | `--sweep-allow-failures` | go on after a failure; the exit status is still 1 |
#[must_use = "a sweeper does nothing until it is added to a suite"]
pub struct Sweeper {
    name: String,
    after: Vec<String>,
    find: Find,
    delete: Delete,
}

/// A sweeper. `find(region)` lists the leftovers by any name, and `delete(region, name)` deletes one. A dry run
/// calls only `find`, so it cannot delete by mistake.
pub fn sweeper(
    name: impl Into<String>,
    find: impl Fn(&str) -> Result<Vec<String>> + 'static,
    delete: impl Fn(&str, &str) -> Result + 'static,
) -> Sweeper {
    Sweeper { name: name.into(), after: Vec::new(), find: Box::new(find), delete: Box::new(delete) }
}

impl Sweeper {
    /// Runs this sweeper only after the named one.
    pub fn after(mut self, other: impl Into<String>) -> Self {
        self.after.push(other.into());
        self
    }

    /// Returns whether all went well.
    fn sweep(&self, region: &str, options: &Options) -> bool {
        let tell = |news: String| {
            let line = inert(&format!("{region} {}: {news}", self.name));
            let _ = writeln!(std::io::stdout(), "{line}");
        };
        let leftovers = match guarded(|| (self.find)(region)) {
            Ok(leftovers) => leftovers,
            Err(error) => {
                tell(format!("FAILED to look: {error}"));
                return false;
            }
        };
        if leftovers.is_empty() {
            tell("nothing to delete".into());
        }
        let mut well = true;
        for leftover in leftovers {
            if options.dry_run {
                tell(format!("would delete {leftover}"));
            } else if let Err(error) = guarded(|| (self.delete)(region, &leftover)) {
                tell(format!("FAILED to delete {leftover}: {error}"));
                well = false;
            } else {
                tell(format!("deleted {leftover}"));
            }
        }
        well
    }
}

#[derive(Default)]
struct Options {
    regions: Vec<String>,
    filters: Vec<String>,
    dry_run: bool,
    allow_failures: bool,
}

impl Options {
    fn parse(mut arguments: impl Iterator<Item = String>) -> std::result::Result<Self, String> {
        let mut options = Self::default();
        while let Some(argument) = arguments.next() {
            let (flag, attached) = match argument.split_once('=') {
                Some((flag, value)) => (flag, Some(value.to_owned())),
                None => (&*argument, None),
            };
            let list = || parse_list(flag, attached.or_else(|| arguments.next()));
            match flag {
                "--sweep" => options.regions.extend(list()?),
                "--sweep-run" => options.filters.extend(list()?.iter().map(|filter| filter.to_lowercase())),
                "--sweep-dry-run" => options.dry_run = true,
                "--sweep-allow-failures" => options.allow_failures = true,
                // Anything else may be a misspelt dry run.
                _ => return Err(format!("{argument:?} does not go with --sweep")),
            }
        }
        if options.regions.is_empty() { Err("name the regions with --sweep".into()) } else { Ok(options) }
    }
}

fn parse_list(flag: &str, value: Option<String>) -> std::result::Result<Vec<String>, String> {
    let value = value.unwrap_or_default();
    let items: Vec<_> = value.split(',').map(str::to_owned).collect();
    if value.starts_with('-') || items.iter().any(String::is_empty) {
        return Err(format!("{flag} needs a value"));
    }
    Ok(items)
}

/// None unless the command line speaks of sweeping.
pub(super) fn run_if_asked(sweepers: &[Sweeper]) -> Option<std::result::Result<ExitCode, String>> {
    let arguments = || std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    if !arguments().any(|argument| argument.starts_with("--sweep")) {
        return None;
    }
    Some(Options::parse(arguments()).and_then(|options| run(sweepers, &options)))
}

fn run(sweepers: &[Sweeper], options: &Options) -> std::result::Result<ExitCode, String> {
    let mut names = BTreeSet::new();
    if let Some(twice) = sweepers.iter().find(|sweeper| !names.insert(&sweeper.name)) {
        return Err(format!("two sweepers are named {:?}", twice.name));
    }
    let mut order = Vec::new();
    for sweeper in sweepers {
        let name = sweeper.name.to_lowercase();
        if options.filters.is_empty() || options.filters.iter().any(|filter| name.contains(filter)) {
            place(sweeper, sweepers, &mut Vec::new(), &mut order)?;
        }
    }
    if order.is_empty() {
        return Err(format!("no sweeper was chosen; there is {}", listed(names)));
    }
    let mut well = true;
    for region in &options.regions {
        for sweeper in &order {
            well &= sweeper.sweep(region, options);
            if !well && !options.allow_failures {
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(if well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Puts `sweeper` into `order`, behind all that it comes after.
fn place<'a>(
    sweeper: &'a Sweeper,
    all: &'a [Sweeper],
    chain: &mut Vec<&'a str>,
    order: &mut Vec<&'a Sweeper>,
) -> std::result::Result<(), String> {
    if chain.contains(&&*sweeper.name) {
        return Err(format!(
            "sweepers wait for each other: {} after {}",
            chain.join(" after "),
            sweeper.name
        ));
    }
    if order.iter().any(|placed| placed.name == sweeper.name) {
        return Ok(());
    }
    chain.push(&sweeper.name);
    for name in &sweeper.after {
        let unknown = || format!("sweeper {:?} comes after {name:?}, which does not exist", sweeper.name);
        place(all.iter().find(|other| other.name == *name).ok_or_else(unknown)?, all, chain, order)?;
    }
    chain.pop();
    order.push(sweeper);
    Ok(())
}
