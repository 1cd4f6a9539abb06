//! The calls about an action.

use std::sync::Arc;

use tfacc_proto::message::{InvokeResponse, PlanActionResponse};
use tfacc_proto::plugin;
use tfacc_value::Value;

use super::catalog::{Entry, input};
use super::traits::{Action, Provider};
use crate::call::context::Context;
use crate::call::life::{Call, Handler, Notes};
use crate::model::attributes::Attributes;

/// Where an action says how far it has come. Clone it for a task that has something to say.
#[derive(Clone)]
pub struct Progress(plugin::Context);

impl Progress {
    /// Shows a message at once. One that is sent after the action has ended is dropped.
    pub async fn say(&self, message: impl Into<String>) {
        self.0.progress(message).await;
    }
}

pub(crate) struct Handlers {
    plan: Handler<Value, ()>,
    invoke: Handler<Value, ()>,
}

impl Handlers {
    pub fn of<P: Provider, A: Action<P>>() -> Self {
        Self {
            plan: |config, call| {
                Box::pin(async move {
                    let configured = Context::<P>::configured(call.clone()).ok();
                    A::plan(&Attributes(config), configured.as_deref(), &Context::bare(call)).await
                })
            },
            invoke: |config, call| {
                Box::pin(async move {
                    let progress = Progress(call.wire.clone());
                    A::invoke(input(&config)?, &progress, &Context::configured(call)?).await
                })
            },
        }
    }
}

pub(crate) async fn plan(entry: &Entry<Handlers>, config: Value, call: Arc<Call>) -> PlanActionResponse {
    call.run(None, (entry.handlers.plan)(entry.shape.with_defaults(&config), call.clone())).await;
    let Notes { diagnostics, deferred, .. } = call.finish();
    PlanActionResponse { deferred, diagnostics }
}

pub(crate) async fn invoke(entry: &Entry<Handlers>, config: Value, call: Arc<Call>) -> InvokeResponse {
    // Terraform validates an action only while parts of it may be unknown.
    let mut diagnostics = entry.errors_in(config.clone(), call.clone()).await;
    if diagnostics.is_empty() {
        call.run(None, (entry.handlers.invoke)(entry.shape.with_defaults(&config), call.clone())).await;
        diagnostics = call.finish().diagnostics;
    }
    InvokeResponse { diagnostics, ..Default::default() }
}
