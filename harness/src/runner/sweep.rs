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
            drop(writeln!(std::io::stdout(), "{}", inert(&format!("{region} {}: {news}", self.name))))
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
            match (!options.dry_run).then(|| guarded(|| (self.delete)(region, &leftover))) {
                None => tell(format!("would delete {leftover}")),
                Some(Ok(())) => tell(format!("deleted {leftover}")),
                Some(Err(error)) => {
                    tell(format!("FAILED to delete {leftover}: {error}"));
                    well = false;
                }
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
            let (flag, attached) =
                argument.split_once('=').map_or((&*argument, None), |(flag, value)| (flag, Some(value)));
            let mut list = || {
                let value = attached.map(str::to_owned).or_else(|| arguments.next());
                let value = value
                    .filter(|value| !value.starts_with('-') && value.split(',').all(|item| !item.is_empty()));
                value
                    .map(|value| value.split(',').map(str::to_owned).collect::<Vec<_>>())
                    .ok_or(format!("{flag} needs a value"))
            };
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

/// None unless the command line speaks of sweeping.
pub(super) fn run_if_asked(sweepers: &[Sweeper]) -> Option<std::result::Result<ExitCode, String>> {
    let arguments = || std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    arguments()
        .any(|argument| argument.starts_with("--sweep"))
        .then(|| run(sweepers, &Options::parse(arguments())?))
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
    for (region, sweeper) in
        options.regions.iter().flat_map(|region| order.iter().map(move |sweeper| (region, sweeper)))
    {
        well &= sweeper.sweep(region, options);
        if !well && !options.allow_failures {
            break;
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
