//! A provider with the kind of schema that SDKv2 makes: some lists and sets of objects are attributes.

use tfacc_proto::host::Endpoint;
use tfacc_proto::message::{ApplyRequest, ApplyResponse, PlanRequest, PlanResponse};
use tfacc_proto::plugin::{Context, Provider, Server};
use tfacc_proto::{Protocol, Schemas};
use tfacc_value::{Attribute, Block, NestedBlock, Nesting, Schema, Type};

use crate::served::serve;

/// Plans and stores whatever it is configured with.
struct Legacy;

impl Provider for Legacy {
    async fn plan(&self, request: PlanRequest, _: &Context) -> PlanResponse {
        PlanResponse { planned_state: request.config, legacy_type_system: true, ..Default::default() }
    }

    async fn apply(&self, request: ApplyRequest, _: &Context) -> ApplyResponse {
        ApplyResponse { new_state: request.planned_state, legacy_type_system: true, ..Default::default() }
    }
}

fn rule() -> Type {
    let peer = Type::object([("name", Type::String)]);
    Type::object([("port", Type::Number), ("note", Type::String), ("peer", Type::list(peer))])
}

fn group() -> Block {
    let mut group = Block::new([
        ("ingress", Attribute::optional(Type::set(rule()))),
        ("route", Attribute::optional(Type::list(rule()))),
    ]);
    let timeouts = Block::new([("create", Attribute::optional(Type::String))]);
    let zone = Block::new([("route", Attribute::optional(Type::list(rule())))]);
    group.blocks.insert("timeouts".into(), NestedBlock::new(Nesting::Single, timeouts));
    group.blocks.insert("zone".into(), NestedBlock::new(Nesting::List, zone));
    group
}

fn group_with(name: &str, attribute: Attribute) -> Block {
    let mut group = group();
    group.attributes.insert(name.into(), attribute);
    group
}

/// Serves `legacy_group`, and variants of it that each differ in one attribute.
pub fn legacy() -> Endpoint {
    let resources = [
        ("legacy_group", group()),
        ("legacy_required", group_with("route", Attribute::required(Type::list(rule())))),
        ("legacy_dynamic", group_with("extra", Attribute::optional(Type::Dynamic))),
        ("legacy_object", group_with("extra", Attribute::optional(rule()))),
        ("legacy_map", group_with("extra", Attribute::optional(Type::map(rule())))),
        ("legacy_lists", group_with("extra", Attribute::optional(Type::list(Type::list(rule()))))),
    ];
    let mut schemas = Schemas::default();
    for (name, block) in resources {
        schemas.resources.insert(name.into(), Schema::new(0, block));
    }
    serve(Server::provider(schemas, || Legacy), Protocol::V5)
}
