//! Destroys all that a case made. The engine destroys what the state holds, and providers are asked for the rest.

use std::fs::File;
use std::sync::atomic::Ordering;

use super::case_run::Purpose;
use super::old_journal;
use crate::case::workspace_name::WorkspaceName;
use crate::driver::{Mode, Operation, Wanted};
use crate::report::{Failure, Phase};
use crate::store::inventory::ObjectId;
use crate::store::journal;
use crate::store::remains::Strays;
use crate::store::state_file::{StateFile, Stored};
use crate::testbed::wiring::attach_plugins;
use crate::testbed::{Halt, Testbed, removal};

struct Destruction<'a> {
    testbed: &'a mut Testbed,
    /// The latest first.
    workspaces: Vec<WorkspaceName>,
    /// The failures of attempts, which matter only if no later one succeeds.
    setbacks: Vec<Failure>,
    /// Whether `prevent_destroy` has kept the engine from starting.
    met_protection: bool,
    /// With a backend, the copy of a dead run's state may be behind.
    state_may_be_behind: bool,
}

/// One try of the engine's at destroying what the state holds.
#[derive(Clone, Copy)]
struct Attempt {
    /// The number of a kept configuration.
    configuration: usize,
    refresh: bool,
}

/// The only error is [`Halt::Stuck`].
pub(super) fn run(testbed: &mut Testbed, purpose: Purpose) -> Result<(), Halt> {
    testbed.calls().a_delete_failed.store(false, Ordering::Relaxed);
    let state_may_be_behind = purpose == Purpose::Recover && testbed.run.pulled_state().exists();
    let workspaces = testbed.run.workspaces();
    let mut destruction =
        Destruction { testbed, workspaces, setbacks: Vec::new(), met_protection: false, state_may_be_behind };
    destruction.discard_ruined_state();

    destruction.remove(destruction.strays().newest)?;
    destruction.ask_engine()?;
    let engine_gave_up = !destruction.occupied_workspaces().is_empty() && !destruction.a_delete_failed();
    if engine_gave_up {
        destruction.go_past_engine()?;
    }
    destruction.remove_strays()?;
    destruction.catch_up_on_disk();

    let Destruction { testbed, mut setbacks, met_protection, .. } = destruction;
    let is_under_test = purpose == Purpose::Run;
    if !testbed.remains().objects.is_empty() {
        setbacks.dedup();
        testbed.findings.failures.extend(setbacks);
    } else if is_under_test && engine_gave_up && !met_protection {
        testbed.note(Failure::new(
            Phase::Destroy,
            "the engine could not destroy, so the providers were asked directly",
        ));
        setbacks.dedup();
        testbed.findings.failures.extend(setbacks);
    } else if is_under_test && testbed.calls().a_delete_failed.load(Ordering::Relaxed) {
        testbed.note(Failure::new(Phase::Destroy, "a delete failed, though a later attempt left nothing"));
    } else if testbed.findings.failures.is_empty() {
        testbed.findings.diagnostics.retain(|diagnostic| !diagnostic.is_error());
    }
    Ok(())
}

impl Destruction<'_> {
    fn strays(&self) -> Strays {
        let states: Vec<_> =
            self.testbed.run.read_states().into_iter().flat_map(|(_, state)| state).collect();
        Strays::of(&self.testbed.calls().inventory(), &states)
    }

    /// The workspaces whose states hold objects, or may.
    fn occupied_workspaces(&self) -> Vec<WorkspaceName> {
        let run = &self.testbed.run;
        let is_empty = |state: &StateFile| {
            state.managed().next().is_none() && journal::unrecorded(run, state).is_empty()
        };
        let occupied = run.read_states().into_iter().filter(|(_, state)| !state.as_ref().is_ok_and(is_empty));
        occupied.map(|(workspace, _)| workspace).collect()
    }

    fn a_delete_failed(&self) -> bool {
        self.testbed.calls().a_delete_failed.load(Ordering::Relaxed)
    }

    /// A full disk or a killed CLI can leave half a state. If the inventory has all that was in it, it is not needed.
    fn discard_ruined_state(&self) {
        let run = &self.testbed.run;
        for file in run.workspaces().iter().map(|workspace| run.state_in(workspace)) {
            if StateFile::read(&file).is_err() && self.testbed.calls().inventory().is_complete() {
                let _ = File::create(file);
            }
        }
    }

    /// Runs one attempt, and sets its failures aside.
    fn attempt(&mut self, work: impl FnOnce(&mut Testbed) -> Result<(), Halt>) -> Result<(), Halt> {
        if self.testbed.clock.was_cut_short() {
            return Ok(());
        }
        let noted = self.testbed.findings.failures.len();
        if work(self.testbed) == Err(Halt::Stuck) {
            return Err(Halt::Stuck);
        }
        if !self.testbed.clock.was_cut_short() {
            self.setbacks.extend(self.testbed.findings.failures.drain(noted..));
        }
        self.testbed.report_exits();
        Ok(())
    }

    fn remove(&mut self, objects: Vec<ObjectId>) -> Result<(), Halt> {
        self.attempt(|testbed| removal::remove(testbed, objects))
    }

    /// The workspace that was used last comes first, since it may build on the others.
    fn ask_engine(&mut self) -> Result<(), Halt> {
        for workspace in self.workspaces.clone() {
            self.ask_engine_in(&workspace)?;
        }
        Ok(())
    }

    fn ask_engine_in(&mut self, workspace: &WorkspaceName) -> Result<(), Halt> {
        for attempt in attempts(self.testbed, workspace) {
            if !self.state_may_be_behind && !self.occupied_workspaces().contains(workspace) {
                break;
            }
            let mut has_succeeded = false;
            self.attempt(|testbed| destroy(testbed, workspace, attempt).inspect(|()| has_succeeded = true))?;
            self.state_may_be_behind &= !has_succeeded;
            // Under another configuration the protected object would be an orphan, and be deleted.
            if self.testbed.met_protection {
                self.met_protection = true;
                break;
            }
        }
        Ok(())
    }

    /// Deletes what the case created, where the engine cannot or will not. What was only imported keeps its protection.
    fn go_past_engine(&mut self) -> Result<(), Halt> {
        let existing = self.testbed.calls().inventory().existing();
        self.remove(existing)?;
        for workspace in self.workspaces.clone() {
            self.forget_deleted(&workspace)?;
        }
        Ok(())
    }

    /// Takes what is gone out of a state, and has the engine try the rest again.
    fn forget_deleted(&mut self, workspace: &WorkspaceName) -> Result<(), Halt> {
        let file = self.testbed.run.state_in(workspace);
        let Ok(state) = StateFile::read(&file) else { return Ok(()) };
        let inventory = self.testbed.calls().inventory();
        let is_gone = |stored: Stored| {
            inventory.has_deleted(stored.type_name(), stored.attributes())
                || (self.met_protection && stored.is_built_in())
        };
        let rest = state.retaining(|stored| !is_gone(stored));
        drop(inventory);
        if rest.managed().count() == state.managed().count() {
            return Ok(());
        }
        // An empty file needs no room on the disk.
        let rest = if rest.managed().next().is_some() { rest } else { StateFile::default() };
        let _ = rest.write(&file);
        self.ask_engine_in(workspace)
    }

    fn remove_strays(&mut self) -> Result<(), Halt> {
        let strays = self.strays().all;
        let count = strays.len();
        self.remove(strays)?;
        // One of them may have been in the way.
        if self.strays().all.len() < count { self.ask_engine() } else { Ok(()) }
    }

    /// The supervisor goes by the disk, which may have been too full to take every entry.
    fn catch_up_on_disk(&self) {
        let occupied = self.occupied_workspaces();
        if !occupied.is_empty() && self.testbed.remains().objects.is_empty() {
            for workspace in &occupied {
                let _ = File::create(self.testbed.run.state_in(workspace));
            }
        }
        let _ = self.testbed.calls().inventory().catch_up();
    }
}

fn attempts(testbed: &Testbed, workspace: &WorkspaceName) -> Vec<Attempt> {
    // Try applied configurations first, the latest first. An unapplied one may name another account,
    // where a delete succeeds and leaves the real object behind.
    let kept = &testbed.workspace.kept;
    let mut order: Vec<_> = (0..kept.len()).rev().collect();
    order.sort_by_key(|number| (kept[*number].workspace != *workspace, !kept[*number].applied));
    let mut attempts = Vec::new();
    for configuration in order {
        // Refreshing first would hide a read that wrongly reports an object as gone.
        attempts.push(Attempt { configuration, refresh: false });
        attempts.push(Attempt { configuration, refresh: true });
    }
    attempts
}

fn destroy(testbed: &mut Testbed, workspace: &WorkspaceName, attempt: Attempt) -> Result<(), Halt> {
    testbed.clock.enter(Phase::Setup);
    let selected = testbed.run.select_workspace(workspace);
    testbed.or_fail(selected)?;
    let installed = testbed.workspace.install(attempt.configuration);
    testbed.or_fail(installed)?;
    old_journal::adopt(testbed)?;
    let others: Vec<_> =
        testbed.workspace.kept.iter().rev().flat_map(|kept| kept.providers.clone()).collect();
    attach_plugins(testbed, &others)?;
    let Attempt { refresh, .. } = attempt;
    let inspection = &testbed.workspace.inspection;
    if inspection.has_aliases || inspection.partial {
        // With several configurations nothing shows when the plan's processes are done, and they may hold a lock.
        testbed
            .perform(Phase::Destroy, Operation::Plan { mode: Mode::Destroy, refresh, json: Wanted::Never })?;
        testbed.perform(Phase::Destroy, Operation::Apply)?;
    } else {
        testbed.perform(Phase::Destroy, Operation::Destroy { refresh, target: None })?;
    }
    Ok(())
}
