//! The `echo` provider, which lets checks see an ephemeral value by copying it into the state.

use std::sync::Mutex;

use tfacc_proto::Schemas;
use tfacc_proto::message::*;
use tfacc_proto::plugin::{Context, Provider, Server};
use tfacc_value::{Attribute, Block, Schema, Type, Value};

use crate::support::lock;

pub(crate) fn server() -> Server {
    let mut schemas = Schemas::default();
    schemas.provider = Schema::new(0, Block::new([("data", Attribute::optional(Type::Dynamic))]));
    schemas
        .resources
        .insert("echo".into(), Schema::new(0, Block::new([("data", Attribute::computed(Type::Dynamic))])));
    Server::provider(schemas, || Echo(Mutex::new(Value::null(Type::Dynamic))))
}

struct Echo(Mutex<Value>);

impl Provider for Echo {
    async fn configure(&self, request: ConfigureRequest, _: &Context) -> Verdict {
        *lock(&self.0) = request.config.get("data").cloned().unwrap_or(Value::null(Type::Dynamic));
        Verdict::default()
    }

    /// An ephemeral value differs from run to run, so it is copied only when the resource is created.
    async fn plan(&self, request: PlanRequest, _: &Context) -> PlanResponse {
        let creating = request.prior_state.is_null() && !request.proposed_new_state.is_null();
        let planned_state = if creating {
            Value::object([("data", Value::unknown(Type::Dynamic))])
        } else {
            request.proposed_new_state
        };
        PlanResponse { planned_state, ..Default::default() }
    }

    async fn apply(&self, request: ApplyRequest, _: &Context) -> ApplyResponse {
        let planned = request.planned_state;
        let new_state = if planned.is_wholly_known() {
            planned
        } else {
            Value::object([("data", lock(&self.0).clone())])
        };
        ApplyResponse { new_state, ..Default::default() }
    }
}
