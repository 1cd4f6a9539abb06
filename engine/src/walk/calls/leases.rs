//! Ephemeral resources: opened in each walk that needs them, renewed when they ask, and closed at its end.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use tfacc_proto::message::{LeaseRequest, OpenRequest};
use tfacc_value::{Marks, Value};
use tokio::sync::Notify;

use super::{Bug, Instance, Providers};
use crate::address::InstanceAddress;
use crate::config::{ModuleId, Resource};
use crate::object::plan_faults;
use crate::operation::Activity;
use crate::support::{Fallible, all_succeeded, lock};
use crate::walk::eval::expand;
use crate::walk::eval::references::refuse_self_references;

/// A timer cannot hold a far-off time, so that is waited for in steps.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub(crate) struct Leases<'a> {
    providers: &'a Providers<'a>,
    /// In the order of opening.
    open: Mutex<Vec<Lease>>,
    added: Notify,
}

#[derive(Clone)]
struct Lease {
    address: InstanceAddress,
    private: Vec<u8>,
    renew_at: Option<SystemTime>,
}

impl<'a> Leases<'a> {
    pub fn new(providers: &'a Providers<'a>) -> Self {
        Self { providers, open: Mutex::default(), added: Notify::new() }
    }

    pub async fn open_all(&self, module: ModuleId, resource: &Resource) -> Fallible {
        let addresses = expand::resource(self.providers.evaluator, module, resource).await?;
        let open = |address| async move {
            let instance = self.providers.instance(&address)?;
            self.open(&instance, resource).await.map_err(|errors| instance.locate(errors))
        };
        self.providers.context.run_each(addresses, open).await
    }

    async fn open(&self, instance: &Instance<'_>, resource: &Resource) -> Fallible {
        let kind = &instance.kind;
        refuse_self_references(&instance.address, resource.body.references(&kind.block))?;
        instance.test_preconditions().await?;
        let config = instance.configuration(resource).await?;
        let must_wait = !config.is_wholly_known()
            || instance.deferral().is_some()
            || (instance.context.phase.is_plan() && instance.has_pending_dependencies());
        let value = if must_wait {
            Value::unknown(kind.ty.clone())
        } else {
            instance.validate(&config).await?;
            let result =
                instance.during(Activity::Open, self.take_lease(instance, config.unmarked_deep())).await?;
            kind.marked_like(&result, &config)
        };
        if instance.deferral().is_some() {
            instance.context.ledger.note_deferred(&instance.address);
        }
        instance.finish(value.with_marks(Marks::EPHEMERAL)).await
    }

    async fn take_lease(&self, instance: &Instance<'_>, config: Value) -> Fallible<Value> {
        let mut request =
            OpenRequest { type_name: instance.type_name(), config: config.clone(), ..Default::default() };
        // Terraform names no other capability than deferral in this call.
        request.client_capabilities.write_only_attributes_allowed = false;
        request.client_capabilities.deferral_allowed = instance.context.may_defer();
        let response = instance.provider.open_ephemeral(request).await;
        instance.warn_or_fail(response.diagnostics)?;
        if response.deferred.is_some() && instance.context.may_defer() {
            instance.accept_deferral(response.deferred)?;
            return Ok(Value::unknown(instance.kind.ty.clone()));
        }
        // The lease must be closed even if the answer is refused below.
        let lease = Lease {
            address: instance.address.clone(),
            private: response.private,
            renew_at: response.renew_at,
        };
        lock(&self.open).push(lease);
        self.added.notify_one();
        instance.accept_deferral(response.deferred)?;
        let faults = plan_faults(&instance.kind.block, &instance.kind.null(), &config, &response.result);
        instance.blame_each(faults.into_iter().map(Bug::InvalidEphemeral))?;
        Ok(response.result)
    }

    pub async fn keep_renewing(&self) -> Infallible {
        loop {
            let Some((due, position)) = self.next_renewal() else {
                self.added.notified().await;
                continue;
            };
            let wait = due.duration_since(SystemTime::now()).unwrap_or_default().min(LONGEST_WAIT);
            let was_added = tokio::time::timeout(wait, self.added.notified()).await.is_ok();
            if !was_added && due <= SystemTime::now() {
                self.providers.context.operation.report_failure(self.renew(position).await);
            }
        }
    }

    /// The earliest time to renew a lease, and that lease's position.
    fn next_renewal(&self) -> Option<(SystemTime, usize)> {
        let open = lock(&self.open);
        open.iter().enumerate().filter_map(|(position, lease)| Some((lease.renew_at?, position))).min()
    }

    async fn renew(&self, position: usize) -> Fallible {
        // A renewal that fails is not tried again.
        lock(&self.open)[position].renew_at = None;
        let Lease { address, private, .. } = lock(&self.open)[position].clone();
        let instance = self.providers.instance(&address)?;
        let request = LeaseRequest { type_name: instance.type_name(), private };
        let renewing = async {
            let response = instance.provider.renew_ephemeral(request).await;
            instance.warn_or_fail(response.diagnostics)?;
            lock(&self.open)[position] =
                Lease { address, private: response.private, renew_at: response.renew_at };
            Ok(())
        };
        instance.during(Activity::Renew, renewing).await
    }

    /// Closes the newest first, since it may depend on older ones.
    pub async fn close_all(&self) -> Fallible {
        let leases = std::mem::take(&mut *lock(&self.open));
        let mut results = Vec::new();
        for Lease { address, private, .. } in leases.into_iter().rev() {
            let instance = self.providers.instance(&address)?;
            let request = LeaseRequest { type_name: instance.type_name(), private };
            let closing =
                async { instance.warn_or_fail(instance.provider.close_ephemeral(request).await.diagnostics) };
            results.push(instance.during(Activity::Close, closing).await);
        }
        all_succeeded(results)
    }
}
