//! The embedded engine, behind the same operations as a CLI.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::sync::{Arc, Mutex};

use tfacc_engine::internal::encode_state;
use tfacc_engine::{Activity, Engine, Event, Options, Plan, PlanMode, Plugins, TERRAFORM_VERSION};
use tfacc_proto::host::{Connection, ProvisionerConnection};
use tfacc_value::Diagnostic;
use tokio_util::sync::CancellationToken;

use super::{Mode, Operation, Outcome, Wanted, Wiring, output};
use crate::case::gate::Identity;
use crate::store::run_dir::RunDir;
use crate::store::workspace::GENERATED;
use crate::support::lock;
use crate::view::events::Events;

pub(crate) struct Embedded {
    engine: Engine,
    saved: RefCell<Option<Plan>>,
    run: RunDir,
    allow_deferral: Cell<bool>,
    has_state_store: Cell<bool>,
    /// Of the operation under way.
    events: Arc<Mutex<Events>>,
}

pub(super) fn identity() -> Result<Identity, String> {
    let description = format!("embedded, as Terraform v{TERRAFORM_VERSION}");
    Ok(Identity { product: "terraform", version: TERRAFORM_VERSION.parse()?, embedded: true, description })
}

fn outcome_of<T>(
    outcome: tfacc_engine::Outcome<T>,
    json: impl FnOnce(T) -> Option<tfacc_value::Json>,
) -> Outcome {
    Outcome {
        diagnostics: outcome.diagnostics.into_iter().collect(),
        json: outcome.value.and_then(json),
        ..Outcome::default()
    }
}

impl Embedded {
    pub fn new(run: &RunDir) -> Self {
        let events = Arc::<Mutex<Events>>::default();
        let heard = Arc::clone(&events);
        let engine = Engine::new(run.work()).hook(move |event| match event {
            Event::Output { address, provisioner, line, .. } => {
                crate::support::say(&format!("{address} ({provisioner}): {line}"));
            }
            Event::Started { address, activity: Activity::Invoke, .. } => {
                lock(&heard).progress.entry(address.into()).or_default();
            }
            Event::Progress { address, message, .. } => {
                lock(&heard).progress.entry(address.into()).or_default().push(message.into());
            }
            _ => {}
        });
        Self {
            engine,
            saved: RefCell::default(),
            run: run.clone(),
            allow_deferral: Cell::new(false),
            has_state_store: Cell::new(false),
            events,
        }
    }

    pub fn wire(&self, wiring: Wiring) -> Result<(), String> {
        self.has_state_store.set(wiring.has_state_store);
        self.allow_deferral.set(wiring.allow_deferral);
        let mut plugins = Plugins::new();
        for provider in wiring.providers {
            plugins = plugins.provider(provider.name, move || Connection::open(&provider.endpoint));
        }
        for provisioner in wiring.provisioners {
            if let Some(endpoint) = provisioner.endpoint {
                plugins =
                    plugins.provisioner(provisioner.name, move || ProvisionerConnection::open(&endpoint));
            }
        }
        self.engine.set_plugins(plugins);
        self.engine.set_workspace(self.run.current_workspace().as_str()).map_err(|errors| errors.to_string())
    }

    pub async fn perform(&self, operation: Operation<'_>, stop: &CancellationToken) -> Outcome {
        let mut work = pin!(self.attempt(operation));
        let mut outcome = match stop.run_until_cancelled(work.as_mut()).await {
            Some(outcome) => outcome,
            None => tokio::join!(work, self.engine.stop()).0,
        };
        outcome.events.append(std::mem::take(&mut lock(&self.events)));
        if self.has_state_store.get() && (operation.changes_state() || operation == Operation::Init) {
            self.pull(&mut outcome).await;
        }
        outcome
    }

    async fn pull(&self, outcome: &mut Outcome) {
        let pulled = self.engine.state().await;
        outcome.diagnostics.extend(pulled.diagnostics);
        let Some(state) = pulled.value else { return };
        let encoded = encode_state(&state).map_err(|error| super::copy_failed(&*error));
        outcome.diagnostics.extend(encoded.and_then(|bytes| super::keep_copy(&self.run, &bytes)).err());
    }

    /// Makes a plan, and keeps it for `Apply`.
    async fn plan(&self, options: Options, json: Wanted) -> Outcome {
        self.saved.take();
        outcome_of(self.engine.plan(&options).await, |plan| {
            // To the engine, a plan that only defers is empty.
            let may_have_changes = self.allow_deferral.get() || !plan.is_empty();
            let wanted = json == Wanted::Always || (json == Wanted::UnlessEmpty && may_have_changes);
            let json = wanted.then(|| plan.to_json());
            self.saved.replace(Some(plan));
            json
        })
    }

    async fn attempt(&self, operation: Operation<'_>) -> Outcome {
        let engine = &self.engine;
        let options =
            if self.allow_deferral.get() { Options::new().allow_deferral() } else { Options::new() };
        match operation {
            Operation::Init => Outcome::default(),
            Operation::Plan { mode, refresh, json } => {
                let mode = match mode {
                    Mode::Normal => PlanMode::Normal,
                    Mode::Destroy => PlanMode::Destroy,
                    Mode::RefreshOnly => PlanMode::RefreshOnly,
                };
                self.plan(options.mode(mode).skip_refresh(!refresh), json).await
            }
            Operation::PlanInvocation(address) => self.plan(options.invoke(address), Wanted::Always).await,
            Operation::GenerateConfig => self.plan(options.generate_config(GENERATED), Wanted::Never).await,
            Operation::Query => {
                let queried = engine.query(&options).await;
                let events = output::events(queried.value.iter().flat_map(|query| query.messages()));
                Outcome { events, ..outcome_of(queried, |_| None) }
            }
            Operation::Apply => match self.saved.take() {
                Some(plan) => outcome_of(engine.apply(&plan).await, |_| None),
                None => Outcome {
                    diagnostics: vec![Diagnostic::error("No plan to apply", "")],
                    ..Outcome::default()
                },
            },
            Operation::Refresh => outcome_of(engine.refresh(&options).await, |_| None),
            Operation::Destroy { refresh, target } => {
                let mut options = options.skip_refresh(!refresh);
                if let Some(address) = target {
                    options = options.target(address);
                }
                outcome_of(engine.destroy(&options).await, |_| None)
            }
            Operation::Import { address, id } => {
                outcome_of(engine.import(address, id, &options).await, |_| None)
            }
            Operation::Taint(address) => {
                Outcome { diagnostics: engine.taint(address).await.to_vec(), ..Outcome::default() }
            }
            Operation::ShowState => outcome_of(engine.state().await, |state| Some(state.to_json())),
        }
    }
}
