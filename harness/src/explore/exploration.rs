//! Takes one example through its scenarios, one after another, since they use the same real names.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use super::checks::{self, lifecycle};
use super::choices::{Budget, Choices};
use super::example::{Example, Unfit};
use super::findings::{Findings, Reported};
pub(crate) use super::lab::Census;
use super::lab::{Ending, Finding, Lab, Outcome};
use super::reports::{as_example, excused, of_unfit, skipped, titled};
use super::scenario::{self, Planned};
use super::schemas::Library;
use super::trial::{Stage, Trial};
use crate::case::builder::Case;
use crate::case::provider::Origin;
use crate::report::{About, CaseReport, Check, Document, Status};
use crate::settings::Settings;
use crate::steps::destroyed::NO_TELLING;
use crate::supervisor::signals;
use crate::support::files::{absolute, remove_tree};

/// The reason why a scenario is skipped under `--list`.
pub(crate) const ONLY_LISTED: &str = "only listed";

const LEFT_BEHIND: &str = "an earlier scenario has left objects behind, and this one would leave more";

/// What the examples of one run share.
pub(crate) struct Explorer<'a> {
    choices: &'a Choices,
    settings: &'a Settings,
    /// The providers of the command line.
    given: &'a [Origin],
    library: Library,
    findings: Findings,
}

/// How one example's cases are run and told of.
pub(crate) struct Outlet<'a> {
    pub engine: &'a str,
    pub run_case: &'a dyn Fn(&Path, Census) -> CaseReport,
    /// The command that runs the case in a directory.
    pub rerun: &'a dyn Fn(&Path) -> String,
    /// Told the name of each scenario as it begins.
    pub begin: &'a dyn Fn(&str),
    pub finished: &'a dyn Fn(CaseReport),
}

impl<'a> Explorer<'a> {
    pub fn new(choices: &'a Choices, settings: &'a Settings, given: &'a [Origin]) -> Self {
        Self {
            choices,
            settings,
            given,
            library: Library::default(),
            findings: Findings::new(choices.out.clone()),
        }
    }

    pub fn explore(&self, name: &str, case: Case, outlet: &Outlet) {
        let out = self.choices.out.as_deref().map(absolute);
        let example =
            match Example::read(name, case, self.given, &self.library, self.settings, out.as_deref()) {
                Ok(example) => example,
                Err(unfit) => return (outlet.finished)(of_unfit(name, outlet.engine, unfit)),
            };
        let scenarios = scenario::derive(&example, &|check| self.choices.include(check));
        if self.choices.list {
            for planned in &scenarios {
                let reason = planned.objection(&example).unwrap_or_else(|| ONLY_LISTED.into());
                (outlet.finished)(skipped(
                    titled(CaseReport::default(), &example, planned, outlet.engine),
                    reason,
                ));
            }
            return;
        }
        if scenarios.is_empty() {
            let unfit = Unfit::Skipped("none of the chosen checks applies to it".into());
            return (outlet.finished)(of_unfit(name, outlet.engine, unfit));
        }
        let lab = Lab {
            example: &example,
            run_case: outlet.run_case,
            state: Default::default(),
            state_only: Default::default(),
            importable: BTreeMap::new(),
            latest: None,
        };
        Exploration { explorer: self, outlet, lab, began: Instant::now(), count: 0, halt: None }
            .run(&scenarios);
    }
}

struct Exploration<'a> {
    explorer: &'a Explorer<'a>,
    outlet: &'a Outlet<'a>,
    lab: Lab<'a>,
    began: Instant,
    /// Of the scenarios that have run.
    count: usize,
    /// Why no further scenario may run.
    halt: Option<&'static str>,
}

impl Exploration<'_> {
    fn run(mut self, scenarios: &[Planned]) {
        let example = self.lab.example;
        // Other checks need to know, too, whether a read can tell that an object is gone.
        let trial = Trial { destroyed: true, ..Trial::of([Stage::Example]) };
        let Some(mut of_example) = self.try_example(&trial) else { return };
        self.report_unasked(scenarios, &trial, &of_example);
        for planned in scenarios {
            let blank = titled(CaseReport::default(), example, planned, self.outlet.engine);
            if let Some(reason) = planned.objection(example).or_else(|| self.reason_to_stop()) {
                (self.outlet.finished)(skipped(blank, reason));
                continue;
            }
            (self.outlet.begin)(&blank.name);
            let began = Instant::now();
            self.count += 1;
            let outcome = if planned.check == Check::Destroyed {
                let outcome = lifecycle::destroyed(&self.lab, &trial, &of_example);
                if outcome.is_err() {
                    of_example.teardown.not_checked.retain(|entry| !entry.starts_with(NO_TELLING));
                }
                self.halt_after_survivors(&of_example);
                self.lab.latest = Some(std::mem::take(&mut of_example));
                outcome
            } else {
                let older = self.older(planned);
                checks::run(&mut self.lab, planned, older)
            };
            let mut report = self.conclude(planned, outcome);
            report.seconds = report.seconds.max(began.elapsed().as_secs_f64());
            (self.outlet.finished)(report);
        }
    }

    /// The example's own run is reported as `destroyed`. Without that check, what it has left must still be told.
    fn report_unasked(&mut self, scenarios: &[Planned], trial: &Trial, report: &CaseReport) {
        let example = self.lab.example;
        let planned = Planned { check: Check::Destroyed, resource: &example.resources[0], argument: None };
        let is_on = planned.objection(example).is_none();
        if is_on && scenarios.iter().any(|it| it.check == Check::Destroyed) {
            return;
        }
        let outcome = lifecycle::destroyed(&self.lab, trial, report);
        if is_on {
            self.halt_after_survivors(report);
        }
        if is_on && matches!(outcome, Err(Ending::Found(_))) {
            self.lab.latest = Some(report.clone());
            let report = self.conclude(&planned, outcome);
            (self.outlet.finished)(report);
        } else if report.all_leaks().next().is_some() || !report.warnings.is_empty() {
            (self.outlet.finished)(as_example(excused(report.clone()), &example.name));
        }
    }

    /// A provider that warns of a survivor is in the right, but each further scenario would leave one too.
    fn halt_after_survivors(&mut self, report: &CaseReport) {
        if report.all_failures().any(|failure| matches!(failure.about, Some(About::Undeleted(_)))) {
            self.halt = Some(LEFT_BEHIND);
        }
    }

    /// Runs the example as it is. If that does not pass, it is all that is reported.
    fn try_example(&mut self, trial: &Trial) -> Option<CaseReport> {
        let example = self.lab.example;
        (self.outlet.begin)(&example.name);
        let mut report = match self.lab.run(trial, Census::Full) {
            Ok(report) => report,
            Err(why) => of_unfit(&example.name, self.outlet.engine, Unfit::Broken(why)),
        };
        report.warnings.extend(example.warnings.iter().cloned());
        let is_fit = report.status != Status::Skipped
            && report.all_failures().all(|failure| matches!(failure.about, Some(About::Undeleted(_))));
        if !is_fit {
            report.rerun = (self.outlet.rerun)(example.name.as_ref());
            (self.outlet.finished)(as_example(report, &example.name));
            return None;
        }
        self.lab.state = report.steps.first()?.state.as_ref().map(Document::to_json).unwrap_or_default();
        let state_only = example.resources.iter().filter(|it| lifecycle::no_telling(&report, it).is_some());
        self.lab.state_only = state_only.map(|resource| resource.type_name.clone()).collect();
        Some(report)
    }

    fn reason_to_stop(&self) -> Option<String> {
        let is_spent = match self.explorer.choices.budget {
            Some(Budget::Scenarios(most)) => self.count >= most,
            Some(Budget::Time(time)) => self.count > 0 && self.began.elapsed() >= time,
            None => false,
        };
        let interrupted = signals::interrupted().then_some("interrupted");
        self.halt.or(interrupted).or(is_spent.then_some("the budget is spent")).map(String::from)
    }

    fn older(&self, planned: &Planned) -> Option<Stage> {
        let (name, path) = self.explorer.choices.from.as_ref()?;
        let provider = name.clone().unwrap_or_else(|| planned.resource.provider.clone());
        Some(Stage::Older { provider, path: absolute(path) })
    }

    fn conclude(&mut self, planned: &Planned, outcome: Outcome) -> CaseReport {
        let example = self.lab.example;
        let latest = self.lab.latest.take().unwrap_or_default();
        let finding = match outcome {
            Ok(()) => return titled(excused(latest), example, planned, self.outlet.engine),
            Err(Ending::Skipped(why)) => {
                return skipped(titled(excused(latest), example, planned, self.outlet.engine), why);
            }
            Err(Ending::Found(finding)) => *finding,
            Err(Ending::Stranded(trial)) => Finding {
                trial,
                cause: format!("{} is stranded", example.name),
                harm: "A user with this configuration cannot destroy it.".into(),
                attribute: None,
            },
        };
        let leaves_objects = planned.check == Check::Destroyed || !latest.teardown.remaining.is_empty();
        let report = self.report_finding(planned, finding, latest, leaves_objects);
        if leaves_objects || !report.teardown.remaining.is_empty() {
            self.halt = Some(LEFT_BEHIND);
        }
        report
    }

    /// Writes the finding out. It counts only if that case fails too, but one that `leaves_objects` is not run again.
    fn report_finding(
        &self,
        planned: &Planned,
        finding: Finding,
        latest: CaseReport,
        leaves_objects: bool,
    ) -> CaseReport {
        let example = self.lab.example;
        let findings = &self.explorer.findings;
        let mut report = titled(latest, example, planned, self.outlet.engine);
        let cause = format!("{} {}", self.outlet.engine, finding.cause);
        let mut scenario = report.scenario.take().unwrap_or_default();
        scenario.attribute = scenario.attribute.or(finding.attribute);
        if let Some(earlier) = findings.earlier(&cause).filter(|_| !leaves_objects) {
            scenario.same_as = Some(earlier.name);
            scenario.written_to = Some(earlier.directory);
        } else {
            let attribute = scenario.attribute.as_deref().unwrap_or_default();
            let made = findings
                .new_directory(&format!("{} {} {attribute}", planned.resource.type_name, planned.check));
            let heading = format!("{}\n{}", report.name, finding.harm);
            match made.and_then(|folder| finding.trial.write(example, &heading, &folder).map(|()| folder)) {
                Ok(directory) if !leaves_objects => {
                    let again = (self.outlet.run_case)(&directory, Census::Brief);
                    let has_got_as_far = again.steps.len() == again.step_count;
                    if again.status != Status::Failed || !has_got_as_far {
                        let _ = remove_tree(&directory);
                        let why = format!("it failed once, and not when it was run again. {}", finding.harm);
                        return skipped(titled(excused(again), example, planned, self.outlet.engine), why);
                    }
                    report = CaseReport { name: report.name, ..again };
                    findings
                        .note(cause, Reported { name: report.name.clone(), directory: directory.clone() });
                    scenario.written_to = Some(directory);
                }
                Ok(directory) => scenario.written_to = Some(directory),
                Err(error) => report.warnings.push(format!("cannot write the case that repeats it: {error}")),
            }
        }
        let seed = report.seed.map(|seed| format!("TFACC_SEED={seed} ")).unwrap_or_default();
        report.rerun =
            scenario.written_to.as_ref().map(|it| seed + &(self.outlet.rerun)(it)).unwrap_or_default();
        scenario.harm = Some(finding.harm);
        CaseReport { scenario: Some(scenario), status: Status::Failed, ..report }
    }
}
