//! Planning the end of objects: those that the configuration no longer has, and all in a destroy.

use crate::address::{InstanceAddress, Key, Mode, ResourceAddress};
use crate::config::{Removed, Repetition};
use crate::operation::event::Activity;
use crate::plan::moves::rooted;
use crate::plan::{Action, Change};
use crate::state::Deposed;
use crate::support::{Fallible, nothing};
use crate::walk::calls::instance::Instance;
use crate::walk::{Phase, Walk};

impl<'a> Walk<'a> {
    /// `resource` is an address in the configuration.
    pub(crate) async fn plan_orphans(&self, resource: &ResourceAddress) -> Fallible {
        let mut objects = Vec::new();
        for address in self.stored.get(resource).into_iter().flatten() {
            let shared = self.shared();
            let keys = shared
                .results
                .state
                .resources
                .get(address)
                .into_iter()
                .flat_map(|stored| stored.objects.keys());
            objects.extend(keys.map(|(key, deposed)| (address.instance(key.clone()), deposed.clone())));
        }
        let aimed = self.aimed.contains(resource);
        objects.retain(|(address, deposed)| {
            (deposed.is_some() || self.declared(address).is_none())
                && (!aimed || self.inputs.is_targeted(address))
        });
        let jobs = self.each(objects, |(address, deposed)| async move {
            if address.mode() == Mode::Data {
                return self.drop_data(&address);
            }
            let instance = self.instance(&address)?;
            self.plan_orphan(&instance, &deposed).await.map_err(|errors| instance.locate(errors))
        });
        jobs.await
    }

    fn drop_data(&self, address: &InstanceAddress) -> Fallible {
        let provider = self
            .shared()
            .results
            .state
            .resources
            .get(&address.resource)
            .map(|stored| stored.provider.clone());
        let kind = provider
            .as_ref()
            .and_then(|provider| self.inputs.schemas.kind(&provider.source, &address.resource.name).ok());
        match provider.zip(kind).filter(|_| self.is_passive()) {
            // A provider's configuration may need it until the end.
            Some((provider, kind)) => {
                self.record(address, &None, Change::new(provider, kind, Action::Delete, nothing(), nothing()))
            }
            None => drop(self.shared().results.state.take(address, &None)),
        }
        Ok(())
    }

    /// The `removed` block that covers a resource that is no longer declared.
    pub(crate) fn removed(&self, resource: &ResourceAddress) -> Option<&'a Removed> {
        let (config, resource) = (self.config, resource.in_config());
        let mut blocks = config
            .modules
            .iter()
            .flat_map(|placed| placed.module.removed.iter().map(move |removed| (&placed.path, removed)));
        blocks
            .find(|(base, removed)| rooted(base, &removed.from).contains(&resource, &Key::None))
            .map(|(_, removed)| removed)
    }

    async fn plan_orphan(&self, instance: &Instance<'_>, deposed: &Deposed) -> Fallible {
        let forget = self.removed(&instance.address.resource).is_some_and(|removed| !removed.destroy);
        let Some(object) = self.refreshed(instance, deposed, !forget).await? else { return Ok(()) };
        if self.is_refresh_only() {
            return Ok(());
        }
        let mut change = match forget {
            true => instance.change(Action::Forget, instance.value_of(Some(&object)), instance.kind.null()),
            false => self.during(instance, Activity::Plan, self.diff_destroy(instance, &object)).await?,
        };
        if deposed.is_none() && !matches!(self.phase, Phase::Plan(planning) if planning.before_destroy) {
            self.check_prevent_destroy(instance, &change)?;
            change.reason = self.reason(instance).filter(|_| !self.is_passive());
        }
        self.record(&instance.address, deposed, change);
        Ok(())
    }

    fn reason(&self, instance: &Instance) -> Option<&'static str> {
        let address = &instance.address;
        Some(match (instance.config.map(|resource| &resource.repetition), &address.key) {
            (None, _) if self.moved.is_some_and(|moved| moved.contains_key(address)) => {
                "delete_because_no_move_target"
            }
            (None, _) => "delete_because_no_resource_config",
            _ if !self.shared().expansions.contains_key(&address.resource) => "delete_because_no_module",
            (Some(Repetition::Count(_)), Key::Index(_)) => "delete_because_count_index",
            (Some(Repetition::ForEach(_)), Key::Name(_)) => "delete_because_each_key",
            (Some(Repetition::Single), Key::None) => return None,
            _ => "delete_because_wrong_repetition",
        })
    }
}
