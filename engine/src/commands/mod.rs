//! The engine's public face, and a function for each of its commands.

mod apply;
mod generated;
mod load;
mod moves;
mod plan;
mod query;
mod state;
mod store;
mod validate;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tfacc_proto::BoxFuture;
use tfacc_value::{Diagnostics, Json, Value};
use tokio::sync::watch;

use crate::address::Source;
use crate::config::Config;
use crate::operation::{Event, Hook, Operation};
use crate::plan::{Options, Plan, PlanMode, Query};
use crate::provider::Plugins;
use crate::state::{State, Workspace};
use crate::support::limits::MAX_INSTANCES;
use crate::support::{EnvironmentVariables, Fallible, lock};

/// What an operation gives, with its errors and warnings.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Outcome<T> {
    /// The result. After an error there is none, except that a failed apply gives the state that it left.
    pub value: Option<T>,
    /// The errors and warnings.
    pub diagnostics: Diagnostics,
}

impl<T> Outcome<T> {
    /// The value, or all the diagnostics if any is an error.
    pub fn into_result(self) -> Result<T, Diagnostics> {
        match self.value {
            Some(value) if !self.diagnostics.has_errors() => Ok(value),
            _ => Err(self.diagnostics),
        }
    }
}

/// Plans and applies the configuration in one directory. Operations run one at a time; a second one waits.
///
/// To end an operation early, call [`stop`](Self::stop) and let it finish. Dropping its future also keeps the
/// state, but forgets any object that a provider is just creating.
pub struct Engine {
    root: PathBuf,
    environment: EnvironmentVariables,
    plugins: Mutex<Plugins>,
    workspace: Mutex<Workspace>,
    hook: Option<Hook>,
    parallelism: usize,
    running: tokio::sync::Mutex<()>,
    /// How often `stop` was called. An operation stops when this changes.
    stops: watch::Sender<u64>,
}

/// The source addresses of the providers that the configuration in `root` and its local modules need, without
/// the built-in one. Errors in the configuration, and what the engine refuses, are passed over.
pub fn required_providers(root: &Path) -> Vec<String> {
    let sources = Config::load(root, &mut Diagnostics::new()).required_providers();
    sources
        .into_iter()
        .filter(|source| *source != Source::builtin())
        .map(|source| source.to_string())
        .collect()
}

impl Engine {
    /// An engine for the configuration in `root`, with no plugins.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        Self {
            root: std::path::absolute(&root).unwrap_or(root),
            environment: EnvironmentVariables::Inherited,
            plugins: Mutex::default(),
            workspace: Mutex::default(),
            hook: None,
            parallelism: 10,
            running: tokio::sync::Mutex::default(),
            stops: watch::Sender::new(0),
        }
    }

    /// Sets how many resource instances are worked on at once. The default is 10, and the least is 1.
    #[must_use]
    pub fn parallelism(self, parallelism: usize) -> Self {
        Self { parallelism: parallelism.clamp(1, MAX_INSTANCES), ..self }
    }

    /// Tells `hook` of all progress. It is called within the operation, so it must not block.
    #[must_use]
    pub fn hook(self, hook: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { hook: Some(Arc::new(hook)), ..self }
    }

    /// Uses `variables` in place of this process's environment: for `TF_VAR_` values, `local-exec` and `~`.
    #[must_use]
    #[doc(hidden)]
    pub fn environment(self, variables: BTreeMap<String, String>) -> Self {
        Self { environment: EnvironmentVariables::Given(Arc::new(variables)), ..self }
    }

    /// Replaces the providers and provisioners, from the next operation on.
    pub fn set_plugins(&self, plugins: Plugins) {
        *lock(&self.plugins) = plugins;
    }

    /// Chooses the workspace, from the next operation on. One that does not exist is made by its first change.
    pub fn set_workspace(&self, name: &str) -> Result<(), Diagnostics> {
        *lock(&self.workspace) = Workspace::named(name)?;
        Ok(())
    }

    async fn run<T>(
        &self,
        work: impl for<'a> FnOnce(&'a Operation) -> BoxFuture<'a, Fallible<T>>,
    ) -> Outcome<T> {
        let stops = self.stops.subscribe();
        let _running = self.running.lock().await;
        let plugins = lock(&self.plugins).clone();
        let operation = Operation::new(
            self.root.clone(),
            lock(&self.workspace).clone(),
            self.environment.clone(),
            plugins,
            self.hook.clone(),
            self.parallelism,
            stops,
        );
        let stopping = async {
            operation.stop_requested().await;
            operation.session.stop().await;
            std::future::pending().await
        };
        // The watch for a stop ends with the work, so no provider is stopped after it.
        let result = tokio::select! {
            biased;
            result = work(&operation) => result,
            never = stopping => never,
        };
        operation.report_failure(store::close(&operation).await);
        operation.session.close().await;
        let value = match result {
            Ok(value) => Some(value),
            Err(errors) => {
                operation.report(errors);
                None
            }
        };
        Outcome { value, diagnostics: operation.into_diagnostics() }
    }

    /// Checks the configuration, without variables, state or configured providers.
    pub async fn validate(&self) -> Diagnostics {
        self.run(|operation| Box::pin(validate::validate(operation))).await.diagnostics
    }

    /// The errors with which `terraform init` would fail on the configuration, and what the engine refuses in it.
    /// No provider is connected to.
    #[doc(hidden)]
    pub async fn check_configuration(&self) -> Diagnostics {
        self.run(|operation| Box::pin(async { load::configuration(operation) })).await.diagnostics
    }

    /// The schemas of the providers that the configuration or the state needs, like `terraform providers schema -json`.
    #[doc(hidden)]
    pub async fn provider_schemas(&self) -> Outcome<Json> {
        self.run(|operation| Box::pin(state::provider_schemas(operation))).await
    }

    /// Validates, and then plans. Nothing is written.
    pub async fn plan(&self, options: &Options) -> Outcome<Plan> {
        let options = options.clone();
        self.run(|operation| Box::pin(plan::plan(operation, options))).await
    }

    /// Runs the `list` blocks of the `.tfquery.hcl` files, like `terraform query`.
    pub async fn query(&self, options: &Options) -> Outcome<Query> {
        let options = options.clone();
        self.run(|operation| Box::pin(query::query(operation, options))).await
    }

    /// Carries a plan out, unless the state has changed since it was made.
    pub async fn apply(&self, plan: &Plan) -> Outcome<State> {
        let plan = plan.clone();
        self.run(|operation| Box::pin(apply::apply(operation, plan))).await
    }

    /// Brings the state up to date with the objects.
    pub async fn refresh(&self, options: &Options) -> Outcome<State> {
        self.plan_and_apply(options.clone().mode(PlanMode::RefreshOnly)).await
    }

    /// Destroys every object, or the targets and what depends on them.
    pub async fn destroy(&self, options: &Options) -> Outcome<State> {
        self.plan_and_apply(options.clone().mode(PlanMode::Destroy)).await
    }

    async fn plan_and_apply(&self, options: Options) -> Outcome<State> {
        self.run(|operation| {
            Box::pin(async {
                let plan = plan::plan(operation, options).await?;
                apply::apply(operation, plan).await
            })
        })
        .await
    }

    /// Adds the object `id` to the state as the resource instance at `address`, like `terraform import`.
    pub async fn import(&self, address: &str, id: &str, options: &Options) -> Outcome<State> {
        let address = address.to_owned();
        let id = id.to_owned();
        let options = options.clone();
        self.run(|operation| Box::pin(state::import(operation, address, id, options))).await
    }

    /// Marks a resource instance to be replaced by the next plan.
    pub async fn taint(&self, address: &str) -> Diagnostics {
        let address = address.to_owned();
        self.run(|operation| Box::pin(state::taint(operation, address))).await.diagnostics
    }

    /// Forgets the objects of a module, a resource or an instance, like `terraform state rm`.
    #[doc(hidden)]
    pub async fn remove_from_state(&self, address: &str) -> Diagnostics {
        let address = address.to_owned();
        self.run(|operation| Box::pin(state::remove(operation, address))).await.diagnostics
    }

    /// The value of an expression in the root module, with resources as the state has them.
    pub async fn evaluate(&self, expression: &str, options: &Options) -> Outcome<Value> {
        let expression = expression.to_owned();
        let options = options.clone();
        self.run(|operation| Box::pin(state::evaluate(operation, expression, options))).await
    }

    /// The stored state. It needs no configuration, and does without the schemas of a provider that fails.
    pub async fn state(&self) -> Outcome<State> {
        self.run(|operation| Box::pin(state::show(operation))).await
    }

    /// Asks the running operation, its providers and its provisioners to stop, and returns when it has ended.
    /// Calls in flight are waited for, and their results are stored. Later operations run as usual.
    pub async fn stop(&self) {
        self.stops.send_modify(|count| *count += 1);
        drop(self.running.lock().await);
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("root", &self.root).finish_non_exhaustive()
    }
}
