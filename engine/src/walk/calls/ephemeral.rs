//! Ephemeral resources: opened in each walk that needs them, renewed when they ask, and closed at its end.

use std::sync::Mutex;
use std::time::SystemTime;

use tfacc_proto::message::{LeaseRequest, OpenRequest};
use tfacc_value::{Marks, Value};
use tokio::sync::Notify;

use crate::address::InstanceAddress;
use crate::config::{ModuleId, Resource};
use crate::object::plan_faults;
use crate::operation::event::Activity;
use crate::support::{Fallible, lock, unless};
use crate::walk::calls::instance::Instance;
use crate::walk::{Phase, Walk};

#[derive(Default)]
pub(crate) struct Leases {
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

impl Walk<'_> {
    pub(crate) async fn open_all(&self, module: ModuleId, resource: &Resource) -> Fallible {
        let jobs = self.each(self.expand_resource(module, resource).await?, |address| async move {
            let instance = self.instance(&address)?;
            self.open(&instance, resource).await.map_err(|errors| instance.locate(errors))
        });
        jobs.await
    }

    async fn open(&self, instance: &Instance<'_>, resource: &Resource) -> Fallible {
        self.check_self_reference(resource, resource.body.references(&instance.kind.block))?;
        self.preconditions(instance).await?;
        let (kind, config) = (&instance.kind, self.configuration(instance, resource).await?);
        if !config.is_wholly_known()
            || (matches!(self.phase, Phase::Plan(_)) && self.has_pending_dependencies(instance))
        {
            return self
                .conclude(instance, Value::unknown(kind.ty.clone()).with_marks(Marks::EPHEMERAL))
                .await;
        }
        self.validate_config(instance, &config).await?;
        let opening = async {
            let mut request = OpenRequest {
                type_name: instance.type_name(),
                config: config.unmarked_deep(),
                ..Default::default()
            };
            // Terraform names no capability in this call.
            request.client_capabilities.write_only_attributes_allowed = false;
            let response = instance.provider.open_ephemeral(request).await;
            self.heed(instance, response.diagnostics)?;
            lock(&self.leases.open).push(Lease {
                address: instance.address.clone(),
                private: response.private,
                renew_at: response.renew_at,
            });
            self.leases.added.notify_one();
            instance.refuse_deferral(response.deferred)?;
            let faults = plan_faults(&kind.block, &kind.null(), &config.unmarked_deep(), &response.result);
            instance
                .blame_each(
                    "Provider produced invalid ephemeral resource instance",
                    "returned an invalid result",
                    faults,
                )
                .map(|()| response.result)
        };
        let result = self.during(instance, Activity::Open, opening).await?;
        self.conclude(instance, kind.marked_like(&result, &config).with_marks(Marks::EPHEMERAL)).await
    }

    fn next_renewal(&self) -> Option<(SystemTime, usize)> {
        lock(&self.leases.open)
            .iter()
            .enumerate()
            .filter_map(|(position, lease)| Some((lease.renew_at?, position)))
            .min()
    }

    /// Never ends.
    pub(crate) async fn renew_leases(&self) -> Fallible {
        loop {
            let Some((due, position)) = self.next_renewal() else {
                self.leases.added.notified().await;
                continue;
            };
            // Far-off times are waited for in steps, since a timer cannot hold them.
            let wait = due
                .duration_since(SystemTime::now())
                .unwrap_or_default()
                .min(std::time::Duration::from_secs(3600));
            if tokio::time::timeout(wait, self.leases.added.notified()).await.is_err()
                && due <= SystemTime::now()
            {
                self.operation.report(self.renew(position).await.err().into_iter().flatten());
            }
        }
    }

    async fn renew(&self, position: usize) -> Fallible {
        let Lease { address, private, .. } = {
            let lease = &mut lock(&self.leases.open)[position];
            lease.renew_at = None;
            lease.clone()
        };
        let instance = self.instance(&address)?;
        let renewing = async {
            let response = instance
                .provider
                .renew_ephemeral(LeaseRequest { type_name: instance.type_name(), private })
                .await;
            self.heed(&instance, response.diagnostics)?;
            lock(&self.leases.open)[position] =
                Lease { address, private: response.private, renew_at: response.renew_at };
            Ok(())
        };
        self.during(&instance, Activity::Renew, renewing).await
    }

    /// Closes the newest first, since it may depend on older ones.
    pub(crate) async fn close_leases(&self) -> Fallible {
        let (mut leases, mut errors) = (std::mem::take(&mut *lock(&self.leases.open)), Vec::new());
        while let Some(Lease { address, private, .. }) = leases.pop() {
            let instance = self.instance(&address)?;
            let request = LeaseRequest { type_name: instance.type_name(), private };
            let closing =
                async { self.heed(&instance, instance.provider.close_ephemeral(request).await.diagnostics) };
            errors.extend(self.during(&instance, Activity::Close, closing).await.err().into_iter().flatten());
        }
        unless(errors)
    }
}
