//! An SDK provisioner, as the protocol sees it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_proto::BoxFuture;
use tfacc_proto::plugin::{self, Output};
use tfacc_value::{Diagnostics, Value};

use crate::call::life::{Call, Handler};
use crate::call::session::Session;
use crate::model::validation::WriteOnly;
use crate::provider::catalog::Entry;

pub(super) type Served = Entry<Handler<(Value, Session), ()>>;

/// A call that is its own instance, so that background tasks end with it too.
fn lone_call(cx: &plugin::Context) -> Arc<Call> {
    Call::new(&Arc::default(), cx, "", Vec::new())
}

impl plugin::Provisioner for Served {
    fn validate<'a>(&'a self, config: Value, cx: &'a plugin::Context) -> BoxFuture<'a, Diagnostics> {
        Box::pin(Entry::validate(self, config, WriteOnly::Refused, lone_call(cx)))
    }

    fn provision<'a>(
        &'a self,
        config: Value,
        connection: BTreeMap<String, String>,
        output: Output,
        cx: &'a plugin::Context,
    ) -> BoxFuture<'a, Diagnostics> {
        Box::pin(async move {
            // What was unknown at validation has not been checked yet.
            let mut found = plugin::Provisioner::validate(self, config.clone(), cx).await;
            if found.has_errors() {
                found.retain(tfacc_value::Diagnostic::is_error);
                return found;
            }
            let call = lone_call(cx);
            let session = Session { connection: connection.into(), output };
            let input = (self.shape.with_defaults(&config), session);
            call.run(None, (self.handlers)(input, call.clone())).await;
            call.instance.tasks.end().await;
            call.finish().diagnostics
        })
    }
}
