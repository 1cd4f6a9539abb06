//! The embedded engine, behind the same operations as a CLI.

use std::cell::RefCell;
use std::pin::pin;

use tfacc_engine::{Engine, Event, Options, Plan, PlanMode, Plugins, TERRAFORM_VERSION};
use tfacc_proto::host::{Connection, ProvisionerConnection};
use tfacc_value::Diagnostic;
use tokio_util::sync::CancellationToken;

use super::{Mode, Operation, Outcome, Wanted, Wiring};
use crate::case::gate::Identity;
use crate::store::run_dir::RunDir;

pub(crate) struct Embedded {
    engine: Engine,
    saved: RefCell<Option<Plan>>,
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
        crashed: false,
    }
}

impl Embedded {
    pub fn new(run: &RunDir) -> Self {
        let engine = Engine::new(run.work()).hook(|event| {
            if let Event::Output { address, provisioner, line, .. } = event {
                crate::support::say(&format!("{address} ({provisioner}): {line}"));
            }
        });
        Self { engine, saved: RefCell::default() }
    }

    pub fn wire(&self, wiring: Wiring) {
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
    }

    pub async fn perform(&self, operation: Operation<'_>, stop: &CancellationToken) -> Outcome {
        let mut work = pin!(self.attempt(operation));
        match stop.run_until_cancelled(work.as_mut()).await {
            Some(outcome) => outcome,
            None => tokio::join!(work, self.engine.stop()).0,
        }
    }

    async fn attempt(&self, operation: Operation<'_>) -> Outcome {
        let engine = &self.engine;
        let options = Options::new();
        match operation {
            Operation::Init => Outcome::default(),
            Operation::Plan { mode, refresh, json } => {
                let mode = match mode {
                    Mode::Normal => PlanMode::Normal,
                    Mode::Destroy => PlanMode::Destroy,
                    Mode::RefreshOnly => PlanMode::RefreshOnly,
                };
                self.saved.take();
                outcome_of(engine.plan(&options.mode(mode).skip_refresh(!refresh)).await, |plan| {
                    let wanted = json == Wanted::Always || (json == Wanted::UnlessEmpty && !plan.is_empty());
                    let json = wanted.then(|| plan.to_json());
                    self.saved.replace(Some(plan));
                    json
                })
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
