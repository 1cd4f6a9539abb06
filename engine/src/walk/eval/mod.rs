//! Evaluating the configuration: expressions, repetition, named values and conditions.

pub(super) mod conditions;
mod deprecation;
pub(super) mod expand;
mod functions;
mod lookup;
pub(super) mod misused;
pub(super) mod named;
pub(super) mod references;
mod site;
mod values;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use tfacc_hcl::{Body, Environment, Expr, Scope, Splats, Traversal};
use tfacc_value::{Block, Value};

use self::expand::Expansions;
pub(super) use self::site::{Each, Site};
use self::values::Values;
use crate::address::{ModulePath, Name};
use crate::support::{Fallible, lock};
use crate::walk::context::{Context, Phase};

pub(super) struct Evaluator<'a> {
    pub context: &'a Context<'a>,
    pub expansions: Expansions,
    values: Mutex<Values>,
    /// By module, since each names its providers' functions in its own way.
    environments: Vec<Arc<Environment>>,
    splats: Arc<Splats>,
    /// Why the data source of a `check` block could not be read.
    unread_checks: Mutex<HashMap<(ModulePath, Name), String>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        conditions::declare_all(context);
        let values = if context.phase.is_passive() || context.phase.is_apply() {
            Values::of_state(&context.ledger.results().state, &context.inputs.schemas)
        } else {
            Values::default()
        };
        let modules = &context.config.modules;
        Self {
            context,
            expansions: Expansions::new(modules.len()),
            values: Mutex::new(values),
            environments: modules
                .iter()
                .map(|placed| functions::environment(context, &placed.module))
                .collect(),
            splats: Arc::default(),
            unread_checks: Mutex::default(),
        }
    }

    /// The guard must not be held across a wait.
    pub fn values(&self) -> MutexGuard<'_, Values> {
        lock(&self.values)
    }

    pub async fn evaluate(&self, site: &Site, expr: &Expr) -> Fallible<Value> {
        if self.context.phase == Phase::Validate {
            deprecation::warn_of_uses(self.context, site.module, &expr.references());
        }
        self.evaluate_without_warnings(site, expr).await
    }

    async fn evaluate_without_warnings(&self, site: &Site, expr: &Expr) -> Fallible<Value> {
        let scope = self.scope(site, &expr.references())?;
        self.with_provider_functions(site, &scope, || expr.evaluate(&scope)).await
    }

    pub async fn decode(&self, site: &Site, body: &Body, schema: &Block) -> Fallible<Value> {
        let uses = body.references(schema);
        deprecation::warn_of_uses(self.context, site.module, &uses);
        let scope = self.scope(site, &uses)?;
        self.with_provider_functions(site, &scope, || body.decode(schema, &scope)).await
    }

    /// Fails for each of `uses` that names nothing.
    pub fn check_declared(&self, site: &Site, uses: &[Traversal]) -> Fallible {
        self.scope(site, uses).map(drop)
    }

    /// An address whose keys are expressions, with their values put in. `summary` is for one that is no address.
    pub async fn evaluate_address(&self, site: &Site, expr: &Expr, summary: &str) -> Fallible<Traversal> {
        let mut keys = Vec::new();
        for key in expr.index_keys() {
            keys.push(self.evaluate(site, &key).await?);
        }
        let mut keys = keys.into_iter();
        let is_usable = |key: &Value| key.is_known() && key.marks().is_empty();
        let detail = "An address is required here, and its keys must be known and not sensitive.";
        expr.traversal_with(|_| keys.next().filter(is_usable))
            .ok_or_else(|| expr.span().error(summary, detail).into())
    }

    fn scope(&self, site: &Site, uses: &[Traversal]) -> Fallible<Scope> {
        let mut scope = Scope::new(self.environments[site.module].clone()).sharing(&self.splats);
        lookup::define_all(self, site, uses, &mut scope)?;
        Ok(scope)
    }

    /// Evaluates again until every provider function that is needed has answered.
    async fn with_provider_functions(
        &self,
        site: &Site,
        scope: &Scope,
        evaluate: impl Fn() -> Fallible<Value>,
    ) -> Fallible<Value> {
        let budget = &self.context.budget;
        loop {
            budget.check_values()?;
            let result = evaluate();
            let calls = scope.pending_calls();
            if calls.is_empty() {
                let value = result?;
                budget.count_value(&value)?;
                return Ok(value);
            }
            for call in calls {
                let answer = Box::pin(functions::call(self.context, site.module, &call)).await?;
                scope.answer(&call, answer);
            }
        }
    }
}
