//! The calls about data sources and ephemeral resources.

use std::sync::Arc;

use tfacc_proto::message::{OpenResponse, ReadDataResponse, RenewResponse, Verdict};
use tfacc_value::Value;

use super::catalog::{Entry, input};
use super::resource::expect_known;
use super::traits::{DataSource, Ephemeral, Provider};
use crate::call::context::Context;
use crate::call::life::{Call, Handler, Notes};
use crate::model::error::Result;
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

pub(crate) async fn read(
    entry: &Entry<Handler<Value, Value>>,
    config: Value,
    call: Arc<Call>,
) -> ReadDataResponse {
    let reading = complete(&entry.shape, entry.handlers, &config, &call);
    let state = call.run(entry.shape.time_limit("read", &config), reading).await;
    let state = state.unwrap_or_else(|| Value::null(entry.shape.ty()));
    ReadDataResponse { state, diagnostics: call.finish().diagnostics, ..Default::default() }
}

pub(crate) async fn open(entry: &Entry<Lease>, config: Value, call: Arc<Call>) -> OpenResponse {
    let opening = async {
        let opened = complete(&entry.shape, entry.handlers.open, &config, &call).await?;
        call.set_private(OPENED, &opened, &entry.shape.ty())?;
        Ok(opened)
    };
    let result = call.run(entry.shape.time_limit("read", &config), opening).await;
    let result = result.unwrap_or_else(|| Value::null(entry.shape.ty()));
    let Notes { diagnostics, private, renew_at, .. } = call.finish();
    OpenResponse { result, private, renew_at, diagnostics, ..Default::default() }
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
