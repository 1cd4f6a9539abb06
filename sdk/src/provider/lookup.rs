//! The calls about data sources and ephemeral resources.

use std::sync::Arc;

use tfacc_proto::message::{Deferred, OpenResponse, ReadDataResponse, RenewResponse, Verdict};
use tfacc_value::Value;

use super::catalog::{Entry, input};
use super::resource::expect_known;
use super::traits::{DataSource, Ephemeral, Provider};
use crate::call::context::Context;
use crate::call::life::{Call, Handler, Notes};
use crate::model::error::Result;
use crate::model::planning;
use crate::model::shape::Shape;

/// The key under which the host holds an ephemeral resource's value for renew and close. It never stores it.
const OPENED: &str = "tfacc:opened";

pub(crate) fn data_source<P: Provider, D: DataSource<P>>() -> Handler<Value, Value> {
    |config, call| {
        Box::pin(async move { Ok(D::read(input(&config)?, &Context::configured(call)?).await?.to_value()) })
    }
}

pub(crate) struct Lease {
    open: Handler<Value, Value>,
    renew: Handler<Value, ()>,
    close: Handler<Value, ()>,
}

impl Lease {
    pub fn of<P: Provider, E: Ephemeral<P>>() -> Self {
        Self {
            open: |config, call| {
                Box::pin(async move {
                    Ok(E::open(input(&config)?, &Context::configured(call)?).await?.to_value())
                })
            },
            renew: |opened, call| {
                Box::pin(async move { E::renew(input(&opened)?, &Context::configured(call)?).await })
            },
            close: |opened, call| {
                Box::pin(async move { E::close(input(&opened)?, &Context::configured(call)?).await })
            },
        }
    }
}

/// Has `handler` fill in what the configuration leaves to the provider.
async fn complete(
    shape: &Shape,
    handler: Handler<Value, Value>,
    config: &Value,
    call: &Arc<Call>,
) -> Result<Value> {
    let value = handler(shape.with_defaults(config), call.clone()).await?;
    expect_known(&value)?;
    Ok(shape.storable(&value, config))
}

/// Null after an error. What is put off has its configuration, and is otherwise unknown.
fn no_result(shape: &Shape, config: &Value, deferred: Option<Deferred>) -> Value {
    match deferred {
        Some(_) => planning::plan(shape, config, None).planned.0,
        None => Value::null(shape.ty()),
    }
}

pub(crate) async fn read(
    entry: &Entry<Handler<Value, Value>>,
    config: Value,
    call: Arc<Call>,
) -> ReadDataResponse {
    let reading = complete(&entry.shape, entry.handlers, &config, &call);
    let state = call.run(entry.shape.time_limit("read", &config), reading).await;
    let Notes { diagnostics, deferred, .. } = call.finish();
    let state = state.unwrap_or_else(|| no_result(&entry.shape, &config, deferred));
    ReadDataResponse { state, deferred, diagnostics }
}

pub(crate) async fn open(entry: &Entry<Lease>, config: Value, call: Arc<Call>) -> OpenResponse {
    let opening = async {
        let opened = complete(&entry.shape, entry.handlers.open, &config, &call).await?;
        call.set_private(OPENED, &opened, &entry.shape.ty())?;
        Ok(opened)
    };
    let result = call.run(entry.shape.time_limit("read", &config), opening).await;
    let Notes { diagnostics, private, renew_at, deferred, .. } = call.finish();
    let result = result.unwrap_or_else(|| no_result(&entry.shape, &config, deferred));
    OpenResponse { result, private, renew_at, deferred, diagnostics }
}

async fn with_opened(entry: &Entry<Lease>, handler: Handler<Value, ()>, call: Arc<Call>) -> Notes {
    call.run(None, async { handler(call.private(OPENED, &entry.shape.ty())?, call.clone()).await }).await;
    call.finish()
}

pub(crate) async fn renew(entry: &Entry<Lease>, call: Arc<Call>) -> RenewResponse {
    let Notes { diagnostics, private, renew_at, .. } = with_opened(entry, entry.handlers.renew, call).await;
    RenewResponse { private, renew_at, diagnostics }
}

pub(crate) async fn close(entry: &Entry<Lease>, call: Arc<Call>) -> Verdict {
    Verdict { diagnostics: with_opened(entry, entry.handlers.close, call).await.diagnostics }
}
