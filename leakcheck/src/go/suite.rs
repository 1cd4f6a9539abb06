//! The goroutines of a Go test binary that serves providers: a fresh one around each command of each test.
//!
//! A test's goroutine begins each server, and the server begins a goroutine for each call. So a goroutine's
//! ancestors tell its call, its server and its test, however many tests run at once.

use std::collections::BTreeSet;
use std::path::Path;

use super::author::Author;
use super::elf::Executable;
use super::goroutine::{Ancestor, Goroutine};
use super::informant::Informant;
use super::memory::Live;
use super::program::{UNREADABLE, with_retries};
use super::scheduler::{Scheduler, Selection};
use super::sockets::OpenSocket;
use super::{classify, idle, plugin, testing};
use crate::calls::FirstSeen;
use crate::os::{self, Target};
use crate::report::tally::Tally;

/// The goroutine that runs a test's commands and begins its servers. It is nearly always the test's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Runner(u64);

/// The test that has started a command.
#[derive(Clone, Debug)]
pub struct Caller {
    /// What began the command.
    pub runner: Runner,
    /// Tells the test from another run of it, as under `-count`.
    pub test_id: u64,
    /// As Go prints it.
    pub name: String,
    /// The test's line that led to the command.
    pub site: Option<String>,
}

/// Which of a runner's providers are meant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Instances {
    /// Those of the command that is under way.
    Serving,
    Ended,
}

/// Goroutines that providers have left.
pub(crate) struct Hosted(Vec<Goroutine>);

impl Hosted {
    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|goroutine| goroutine.id)
    }

    /// The descriptors that they wait for.
    pub fn descriptors(&self) -> impl Iterator<Item = i32> {
        self.0.iter().filter_map(|goroutine| goroutine.descriptor)
    }
}

#[derive(Debug)]
pub(crate) struct Suite {
    pid: u32,
    source: Source,
    author: Author,
}

/// Where the goroutines come from.
#[derive(Debug)]
enum Source {
    Memory(Box<Scheduler>),
    Dumps(Informant),
}

impl Suite {
    /// `module` is the path of the module under test. The error says why goroutines cannot be read.
    pub fn from_memory(pid: u32, module: Option<&str>) -> Result<Self, String> {
        let memory = Live::memory(pid)?;
        let program = Live::program(pid).and_then(|file| Executable::read(&file));
        let mut executable = program.ok_or("the test's program cannot be read")?;
        executable.relocate(os::entry_point(pid).ok_or("the process's entry point cannot be read")?);
        let mut scheduler = with_retries(|| Scheduler::find(&memory, &executable))?;
        let all = with_retries(|| scheduler.goroutines(&memory, Selection::All).ok_or(UNREADABLE))?;
        Self::new(pid, Source::Memory(Box::new(scheduler)), module, &all)
    }

    /// None if the binary has no informant in `folder`.
    pub fn from_dumps(pid: u32, module: Option<&str>, folder: &Path) -> Option<Result<Self, String>> {
        let mut informant = Informant::at(folder)?;
        let all = informant.select(Selection::All);
        Some(all.and_then(|all| Self::new(pid, Source::Dumps(informant), module, &all)))
    }

    fn new(pid: u32, source: Source, module: Option<&str>, all: &[Goroutine]) -> Result<Self, String> {
        if all.iter().all(|goroutine| goroutine.ancestors.is_empty()) {
            return Err("GODEBUG turns tracebackancestors off, so nothing tells their tests".into());
        }
        Ok(Self { pid, source, author: Author::new(module, all) })
    }

    pub fn reads_memory(&self) -> bool {
        matches!(self.source, Source::Memory(_))
    }

    fn select(&mut self, selection: Selection) -> Result<Vec<Goroutine>, String> {
        match &mut self.source {
            Source::Memory(scheduler) => {
                let memory = Live::memory(self.pid)?;
                with_retries(|| scheduler.select(&memory, selection).ok_or(UNREADABLE.into()))
            }
            Source::Dumps(informant) => informant.select(selection),
        }
    }

    /// The test that reads the `output` of a command. None if nothing reads it yet, and `Some(None)` if no test does.
    pub fn caller_of(&mut self, output: &Target) -> Option<Option<Caller>> {
        let readers = self.select(Selection::BegunBy(plugin::reads_commands)).ok()?;
        let reads_output = |reader: &&Goroutine| {
            reader.descriptor.and_then(|number| os::target_of(self.pid, number)).as_ref() == Some(output)
        };
        Some(self.test_among(&readers.iter().find(reads_output)?.ancestors))
    }

    /// The test whose provider has the one silent connection. None while there are several.
    pub fn caller_behind_silent_connection(&mut self) -> Option<Result<Option<Caller>, String>> {
        let connections = match self.select(Selection::BegunBy(plugin::accepts_connections)) {
            Ok(connections) => connections,
            Err(reason) => return Some(Err(format!("goroutines: {reason}"))),
        };
        match connections.iter().filter_map(plugin::behind_silent_connection).collect::<Vec<_>>()[..] {
            [] => Some(Ok(None)),
            [lineage] => Some(Ok(self.test_among(lineage))),
            _ => None,
        }
    }

    /// `lineage` begins with the runner.
    fn test_among(&mut self, lineage: &[Ancestor]) -> Option<Caller> {
        let runner = lineage.first()?;
        let test = lineage.iter().find(|it| testing::begins_tests(&it.creator.function))?;
        let site = test.frames.iter().rfind(|frame| self.author.wrote(frame)).map(|frame| frame.site());
        let goroutine = self.select(Selection::Test(test.id)).ok()?.pop()?;
        let name = match &mut self.source {
            Source::Memory(_) => testing::name_of(&Live::memory(self.pid).ok()?, &goroutine)?,
            Source::Dumps(informant) => informant.name_of(&goroutine)?,
        };
        Some(Caller { runner: Runner(runner.id), test_id: test.id, name, site })
    }

    /// How many tests have begun and are not paused.
    pub fn active_tests(&mut self) -> Option<usize> {
        let tests = self.select(Selection::Tests).ok()?;
        Some(tests.iter().filter(|test| !testing::is_paused(test)).count())
    }

    /// The ids of all goroutines, or none if there are very many or each look costs a dump.
    pub fn ids(&self) -> Vec<u64> {
        let Source::Memory(scheduler) = &self.source else { return Vec::new() };
        Live::memory(self.pid).ok().and_then(|memory| scheduler.ids(&memory)).unwrap_or_default()
    }

    /// The descriptors that any goroutine waits for.
    pub fn awaited_descriptors(&mut self) -> BTreeSet<i32> {
        Hosted(self.select(Selection::Stacks).unwrap_or_default()).descriptors().collect()
    }

    pub fn hosted(&mut self, runner: Runner, instances: Instances) -> Result<Hosted, String> {
        let selection = Selection::DescendantsOf(runner.0);
        let mut goroutines = match (&self.source, instances) {
            // A look at those that serve comes first, and a second dump would cost as much again.
            (Source::Dumps(informant), Instances::Ended) => informant.select_from_last_dump(selection)?,
            _ => self.select(selection)?,
        };
        let alive: BTreeSet<_> = goroutines.iter().map(|goroutine| goroutine.id).collect();
        goroutines.retain(|goroutine| {
            let Some(server) = plugin::server_of(goroutine) else { return false };
            match instances {
                Instances::Serving => alive.contains(&server) && is_of_a_call(goroutine),
                Instances::Ended if alive.contains(&server) => false,
                // One that runs has been woken by the end of its server.
                Instances::Ended if plugin::known_leak(goroutine).is_some() => goroutine.waiting,
                Instances::Ended => is_of_a_call(goroutine),
            }
        });
        Ok(Hosted(goroutines))
    }

    pub fn count(&self, hosted: &Hosted, sockets: Vec<OpenSocket>, seen: &FirstSeen<u64>, tally: &mut Tally) {
        classify::count(&hosted.0, sockets, &self.author, seen, tally);
    }
}

/// What the SDK is known to leak may end with its server, so it is judged only once that has ended.
fn is_of_a_call(goroutine: &Goroutine) -> bool {
    goroutine.ancestors.iter().any(plugin::is_handler)
        && plugin::known_leak(goroutine).is_none()
        && !plugin::serves_the_host(goroutine)
        && !idle::is_gos(goroutine)
}
