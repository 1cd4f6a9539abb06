//! A case, and the methods that build one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use leakcheck::{Allowance, Bound, Selector};
use serde::Serialize;

use super::case_file::CaseDirectory;
use super::case_file::skipped_check::SkippedCheck;
use super::config::{Variables, to_json};
use super::expected::Expected;
use super::fixture::{AnyFixture, Fixture};
use super::gate::{Gates, Rule};
use super::provider::Provider;
use super::step::{Step, StepSpec};
use super::workspace_name::WorkspaceName;
use super::{Hook, Sited, caller, case_file};
use crate::report::Check;
use crate::support::files::absolute;
use crate::support::hook_runtime::block_on;
use crate::support::{Callback, Result};
use crate::view::state::State;

/// A test: steps that run one after another over one state, in a process and a directory of their own.
///
/// Whatever the steps say, each is followed by a census, and the case ends by destroying all that it made.
#[derive(Clone)]
#[must_use = "a case does nothing until it is run"]
pub struct Case {
    pub(crate) site: String,
    pub(crate) live: bool,
    pub(crate) providers: Vec<Provider>,
    pub(crate) provisioners: BTreeMap<String, PathBuf>,
    pub(crate) steps: Vec<StepSpec>,
    pub(crate) variables: Variables,
    pub(crate) allowances: Vec<Allowance>,
    pub(crate) gates: Gates,
    pub(crate) skip: Option<String>,
    pub(crate) fixtures: Vec<&'static dyn AnyFixture>,
    pub(crate) before: Vec<Sited<Callback<()>>>,
    pub(crate) after_destroy: Vec<Hook>,
    pub(crate) destroyed: bool,
    pub(crate) deny_logged_secrets: bool,
    /// What `tfacc explore` must not try with this case as its example.
    pub(crate) skipped_checks: Vec<SkippedCheck>,
    pub(crate) skip_on_errors: Vec<Expected>,
    pub(crate) initial_state: Option<PathBuf>,
    pub(crate) recording: Option<PathBuf>,
    pub(crate) workspace: WorkspaceName,
    pub(crate) engines: Option<Vec<String>>,
    pub(crate) deny_warnings: bool,
    pub(crate) strict: bool,
    pub(crate) timeout: Option<Duration>,
    pub(crate) grace: Option<Duration>,
    pub(crate) kill_at_call: Option<usize>,
    /// The case directories that it was read from.
    pub(crate) directories: Vec<CaseDirectory>,
    /// The values that its `tfacc.hcl` takes from the environment. No message may show them.
    pub(crate) environment_values: Vec<String>,
    /// What is known to deserve a look before it runs.
    pub(crate) warnings: Vec<String>,
    /// What was wrong with the arguments of builder methods, which cannot return an error.
    pub(crate) faults: Vec<Sited<String>>,
}

impl Case {
    pub(crate) fn empty(site: String) -> Self {
        Self {
            site,
            live: false,
            providers: Vec::new(),
            provisioners: BTreeMap::new(),
            steps: Vec::new(),
            variables: Variables::new(),
            allowances: Vec::new(),
            gates: Gates::default(),
            skip: None,
            fixtures: Vec::new(),
            before: Vec::new(),
            after_destroy: Vec::new(),
            destroyed: false,
            deny_logged_secrets: false,
            skipped_checks: Vec::new(),
            skip_on_errors: Vec::new(),
            initial_state: None,
            recording: None,
            workspace: WorkspaceName::default(),
            engines: None,
            deny_warnings: false,
            strict: false,
            timeout: None,
            grace: None,
            kill_at_call: None,
            directories: Vec::new(),
            environment_values: Vec::new(),
            warnings: Vec::new(),
            faults: Vec::new(),
        }
    }

    /// A case that touches no real infrastructure, and so always runs.
    #[track_caller]
    pub fn local(provider: Provider) -> Self {
        Self::empty(caller()).provider(provider)
    }

    /// A case that touches real infrastructure. It is ignored unless `TF_ACC` is set.
    #[track_caller]
    pub fn live(provider: Provider) -> Self {
        Self { live: true, ..Self::local(provider) }
    }

    /// Adds a provider. It replaces an earlier one of the same name.
    pub fn provider(mut self, provider: Provider) -> Self {
        self.providers.push(provider);
        self
    }

    /// Adds a provisioner plugin.
    pub fn provisioner(mut self, name: impl Into<String>, binary: impl AsRef<Path>) -> Self {
        self.provisioners.insert(name.into(), absolute(binary.as_ref()));
        self
    }

    /// Adds a step.
    pub fn step<K>(mut self, step: Step<K>) -> Self {
        self.steps.push(step.spec);
        self
    }

    /// Adds the steps and settings of a case directory, as `tfacc run` reads it.
    pub fn steps_from(self, directory: impl AsRef<Path>) -> Self {
        case_file::load(self, directory.as_ref())
    }

    /// Sets a variable in every step whose configuration declares it.
    #[track_caller]
    pub fn var(mut self, name: &str, value: impl Serialize) -> Self {
        match to_json(name, &value) {
            Ok(json) => self.variables.insert(name.into(), json),
            Err(fault) => return self.with_fault(fault),
        };
        self
    }

    /// Starts from a copy of this state file. **Teardown destroys what it holds.**
    pub fn state(mut self, file: impl AsRef<Path>) -> Self {
        self.initial_state = Some(absolute(file.as_ref()));
        self
    }

    /// Answers the provider's HTTP requests from this file, with no network and no need for `TF_ACC`.
    ///
    /// A run with `TFACC_HTTP=record` writes the file, without credentials. It needs the feature `record`.
    pub fn recording(mut self, file: impl AsRef<Path>) -> Self {
        self.recording = Some(absolute(file.as_ref()));
        self
    }

    /// Starts in this workspace, in place of `default`. A [step](Step::workspace) can select another.
    #[track_caller]
    pub fn workspace(mut self, name: &str) -> Self {
        match name.parse() {
            Ok(name) => self.workspace = name,
            Err(fault) => return self.with_fault(fault),
        }
        self
    }

    /// Starts `fixture` before any hook or step, and drops it after teardown. Several start in the order given.
    pub fn fixture<T: Send + Sync>(mut self, fixture: Fixture<T>) -> Self {
        let fixture = fixture.erased();
        if !self.fixtures.iter().any(|given| std::ptr::addr_eq(*given, fixture)) {
            self.fixtures.push(fixture);
        }
        self
    }

    /// Runs `hook` in the working directory before the first step, and only if the case runs. If the case's
    /// process dies, the hook runs again in the one that tears down. What it leaves running is no leak.
    #[track_caller]
    pub fn before(mut self, hook: impl Fn() -> Result + Send + Sync + 'static) -> Self {
        self.before.push(Sited::here(Arc::new(move |()| hook())));
        self
    }

    /// As [`before`](Self::before), with an async closure.
    #[track_caller]
    pub fn before_async(self, hook: impl AsyncFn() -> Result + Send + Sync + 'static) -> Self {
        self.before(move || block_on(hook()))
    }

    /// Checks that things are really gone. It runs after teardown, and is given the state from before it: or, if
    /// a [`destroy`](crate::destroy) step left nothing to tear down, from before that step.
    #[track_caller]
    pub fn after_destroy(mut self, check: impl Fn(&State) -> Result + Send + Sync + 'static) -> Self {
        self.after_destroy.push(Sited::here(Arc::new(check)));
        self
    }

    /// As [`after_destroy`](Self::after_destroy), with an async closure.
    #[track_caller]
    pub fn after_destroy_async(self, check: impl AsyncFn(&State) -> Result + Send + Sync + 'static) -> Self {
        self.after_destroy(move |state| block_on(check(state)))
    }

    /// After teardown, asks the provider to read each object that it has deleted, and fails if it finds one.
    ///
    /// An object whose read cannot tell, such as one that lives only in the state, is listed as not checked.
    pub fn destroyed(mut self) -> Self {
        self.destroyed = true;
        self
    }

    /// Fails the case if a value that the provider's schema calls sensitive is in its log or in a diagnostic.
    pub fn deny_logged_secrets(mut self) -> Self {
        self.deny_logged_secrets = true;
        self
    }

    /// Lets up to `bound` survivors pass the census. `which` is a [`Kind`](crate::Kind), a name in which `*`
    /// stands for any text, or a [`Selector`]. An allowance that is never needed is reported.
    #[track_caller]
    pub fn allow(mut self, which: impl Into<Selector>, bound: Bound, reason: &str) -> Self {
        self.allowances.push(Allowance::new(which, bound, reason));
        if reason.trim().is_empty() { self.with_fault("an allowance needs a reason".into()) } else { self }
    }

    /// Skips the case, and says why.
    pub fn skip(mut self, reason: impl Into<String>) -> Self {
        self.skip = Some(reason.into());
        self
    }

    /// Skips the rest of the case if a step meets this error, say because a region lacks a feature.
    #[track_caller]
    pub fn skip_on_error(mut self, error: impl Into<Expected>) -> Self {
        self.skip_on_errors.push(error.into());
        self
    }

    /// Skips the case except on this engine: `"terraform >= 1.10"`, `"tofu"` or `"embedded"`. Call it again to
    /// name more. The embedded engine also counts as the Terraform whose answers it gives.
    #[track_caller]
    pub fn only_on(self, engine: &str) -> Self {
        self.gate(Rule::OnlyOn, engine)
    }

    /// Skips the case on this engine, named as for [`only_on`](Self::only_on).
    #[track_caller]
    pub fn skip_on(self, engine: &str) -> Self {
        self.gate(Rule::SkipOn, engine)
    }

    /// Like [`only_on`](Self::only_on), but on another engine the case fails.
    #[track_caller]
    pub fn requires(self, engine: &str) -> Self {
        self.gate(Rule::Requires, engine)
    }

    /// Runs the case on this engine, whatever `TFACC_ENGINE` says: `embedded`, `terraform`, `tofu` or the path
    /// of a CLI. Call it again to run on several, which must then agree.
    pub fn engine(mut self, engine: impl Into<String>) -> Self {
        self.engines.get_or_insert_default().push(engine.into());
        self
    }

    /// Fails any step that gives a warning which it does not expect.
    pub fn deny_warnings(mut self) -> Self {
        self.deny_warnings = true;
        self
    }

    /// Makes the census's warnings fail the step.
    pub fn strict(mut self) -> Self {
        self.strict = true;
        self
    }

    /// Limits the time for all steps together, by default to 4 hours. Teardown has a step's time besides.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Sets how long the census waits for a survivor to end, by default 2 s. A clean step never waits.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = Some(grace);
        self
    }

    /// Kills the provider just after it answers the case's call of this number, counted from 0, and before the
    /// engine hears of it. For tfacc's own tests of recovery.
    #[doc(hidden)]
    pub fn kill_provider_at_call(mut self, call: usize) -> Self {
        self.kill_at_call = Some(call);
        self
    }

    #[track_caller]
    fn gate(mut self, rule: Rule, engine: &str) -> Self {
        match self.gates.add(rule, engine) {
            Ok(()) => self,
            Err(fault) => self.with_fault(fault),
        }
    }

    #[track_caller]
    fn with_fault(mut self, fault: String) -> Self {
        self.faults.push(Sited::here(fault));
        self
    }

    /// Its own, and those of its steps.
    pub(crate) fn all_providers(&self) -> impl Iterator<Item = &Provider> {
        self.providers.iter().chain(self.steps.iter().flat_map(|step| &step.providers))
    }

    /// Whether `tfacc explore` must leave `attribute` out of `check`.
    pub(crate) fn skips(&self, check: Check, attribute: &str) -> bool {
        self.skipped_checks.iter().any(|rule| rule.check == check && rule.covers(attribute))
    }

    /// Whether anything depends on which engine it is, which costs a CLI a command to say.
    pub(crate) fn has_gates(&self) -> bool {
        !self.gates.is_empty() || self.steps.iter().any(|step| !step.gates.is_empty())
    }
}
