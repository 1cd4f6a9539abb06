//! Planning the change to each instance.

mod actions;
mod data;
mod generate;
mod import;
mod list;
mod managed;
mod orphans;
mod refactoring;
mod triggers;

use std::collections::{BTreeSet, HashMap};

pub(super) use self::actions::plan_triggers;
pub(crate) use self::generate::without_configuration;
pub(crate) use self::import::already_managed;
pub(super) use self::import::import_by_id;
use crate::address::{InstanceAddress, Mode, ResourceAddress};
use crate::config::{ModuleId, Resource};
use crate::plan::{Origins, PlanMode};
use crate::state::{CURRENT, Deposed};
use crate::support::{Fallible, all_succeeded};
use crate::walk::calls::Providers;
use crate::walk::context::{Context, Planning};
use crate::walk::eval::expand;
use crate::walk::eval::references::refuse_self_references;

pub(crate) struct PlanRequest<'a> {
    pub planning: Planning,
    /// The resources of which only the targeted instances are planned.
    pub partly_planned: &'a BTreeSet<ResourceAddress>,
    pub moved: &'a Origins,
}

pub(super) struct Planner<'a> {
    context: &'a Context<'a>,
    providers: &'a Providers<'a>,
    request: PlanRequest<'a>,
    /// The resources in the state at the start, by their address in the configuration.
    stored: HashMap<ResourceAddress, Vec<ResourceAddress>>,
}

impl<'a> Planner<'a> {
    pub fn new(providers: &'a Providers<'a>, request: PlanRequest<'a>) -> Self {
        let context = providers.context;
        let mut stored = HashMap::<_, Vec<_>>::new();
        for address in context.ledger.results().state.resources.keys() {
            stored.entry(address.in_config()).or_default().push(address.clone());
        }
        Self { context, providers, request, stored }
    }

    /// Plans the instances that a block declares, and the end of those that it no longer does.
    pub async fn plan_resource(&self, module: ModuleId, resource: &Resource) -> Fallible {
        if resource.name.mode == Mode::Action {
            return Box::pin(actions::plan_declared(self.providers, module, resource)).await;
        }
        let in_config = &self.context.config.address_of(module, resource);
        let addresses = expand::resource(self.providers.evaluator, module, resource).await?;
        refactoring::warn_of_replacements_without_key(self.providers.evaluator, in_config);
        let imports = &import::keys_for(self.providers, in_config).await?;
        if let Some(first) = addresses.first() {
            let kind = self.providers.instance(first)?.kind;
            refuse_self_references(first, resource.body.references(&kind.block))?;
        }
        let plan_instance = |address| async move {
            let instance = self.providers.instance(&address)?;
            if self.is_left_out(in_config, &address) {
                instance.publish(instance.stored_value());
                return Ok(());
            }
            let planned = match resource.name.mode {
                Mode::Managed => managed::plan(&instance, resource, imports.get(&address)).await,
                Mode::List => Box::pin(list::run(&instance, resource)).await,
                _ => data::plan(&instance, resource).await,
            };
            planned.map_err(|errors| instance.locate(errors))
        };
        let declared = self.context.run_each(addresses, plan_instance).await;
        let orphans = self.plan_orphans(in_config).await;
        all_succeeded([declared, orphans])
    }

    /// Plans the end of what is stored under an address of the configuration, and is not declared.
    pub async fn plan_orphans(&self, in_config: &ResourceAddress) -> Fallible {
        let expansions = &self.providers.evaluator.expansions;
        let mut objects = self.stored_objects(in_config);
        objects.retain(|(address, deposed)| deposed.is_some() || !expansions.has_instance(address));
        objects.retain(|(address, _)| !self.is_left_out(in_config, address));
        let plan_orphan = |(address, deposed): (InstanceAddress, Deposed)| async move {
            if deposed == *CURRENT && expansions.may_have_instance(&address) {
                return managed::keep(&self.providers.instance(&address)?).await;
            }
            orphans::plan(self.providers, &address, &deposed, self.request.moved).await
        };
        self.context.run_each(objects, plan_orphan).await
    }

    /// Holds `moved` blocks against the instances that the walk has found.
    pub fn check_against_instances(&self) -> Fallible {
        if self.request.planning.mode == PlanMode::Destroy {
            return Ok(());
        }
        refactoring::check_moved_blocks(self.providers.evaluator)
    }

    fn is_left_out(&self, in_config: &ResourceAddress, address: &InstanceAddress) -> bool {
        self.request.partly_planned.contains(in_config) && !self.context.inputs.is_targeted(address)
    }

    fn stored_objects(&self, in_config: &ResourceAddress) -> Vec<(InstanceAddress, Deposed)> {
        let results = self.context.ledger.results();
        let mut objects = Vec::new();
        for resource in self.stored.get(in_config).into_iter().flatten() {
            let Some(stored) = results.state.resources.get(resource) else { continue };
            for (key, deposed) in stored.objects.keys() {
                objects.push((resource.instance(key.clone()), deposed.clone()));
            }
        }
        objects
    }
}
