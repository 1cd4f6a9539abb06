//! A provider that breaks one rule of the protocol, or none.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tfacc_proto::host::Endpoint;
use tfacc_proto::message::*;
use tfacc_proto::plugin::{Context, Provider, Server};
use tfacc_proto::{Protocol, Schemas};
use tfacc_value::{
    Attribute, Block, Diagnostic, Json, NestedType, Nesting, Path, Refinements, Schema, Type, Value,
};

use crate::served::serve;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    PlanDepartsFromConfig,
    PlanSetsWhatIsNotComputed,
    PlanDropsSetMember,
    PlanIdentityIsUnknown,
    ReplaceNamesNoAttribute,
    DestroyPlanIsNotNull,
    SecondPlanDiffers,
    ResultDiffersFromPlan,
    ResultBreaksRefinement,
    CreateReturnsNull,
    CreateFailsWithAnObject,
    UpdateFailsWithNull,
    ResultIsUnknown,
    DeleteReturnsAnObject,
    DataIsNull,
    DataIsUnknown,
    DataContradictsConfig,
    ReadReturnsNull,
    PlanKeepsWriteOnly,
    ApplyKeepsWriteOnly,
    ReadKeepsWriteOnly,
    UpgradeKeepsWriteOnly,
    ImportKeepsWriteOnly,
    ReadIsUnknown,
    UpgradeIsUnknown,
    EphemeralIsNull,
    EphemeralContradictsConfig,
    EphemeralIsUnknown,
}

#[derive(Clone)]
struct Unruly {
    fault: Fault,
    legacy: bool,
    plans: Arc<AtomicUsize>,
}

/// Serves `unruly_thing`, the data source `unruly_fact` and the ephemeral resource `unruly_lease`.
pub fn unruly(fault: Fault, legacy: bool) -> Endpoint {
    let mut schemas = Schemas::default();
    let mut plain = thing();
    plain.attributes.remove("secret");
    schemas.resources.insert("unruly_thing".into(), Schema::new(0, thing()));
    if fault == Fault::PlanDropsSetMember {
        let attributes = [
            ("key".into(), Attribute::required(Type::String)),
            ("id".into(), Attribute::computed(Type::String)),
        ];
        let mut rules = Attribute::new(NestedType::new(Nesting::Set, attributes));
        rules.required = true;
        schemas.resources.insert("unruly_rules".into(), Schema::new(0, Block::new([("rules", rules)])));
    }
    let identity = Block::new([("id", Attribute::required(Type::String))]);
    schemas.identities.insert("unruly_thing".into(), Schema::new(0, identity));
    schemas.data_sources.insert("unruly_fact".into(), Schema::new(0, plain.clone()));
    schemas.ephemeral_resources.insert("unruly_lease".into(), Schema::new(0, plain));
    // Like SDKv2, the legacy provider speaks protocol 5 and plans no destroy, unless its fault is there.
    schemas.capabilities.plan_destroy = !legacy || fault == Fault::DestroyPlanIsNotNull;
    let provider = Unruly { fault, legacy, plans: Arc::default() };
    serve(
        Server::provider(schemas, move || provider.clone()),
        if legacy { Protocol::V5 } else { Protocol::V6 },
    )
}

/// A change of `zone` replaces it.
fn thing() -> Block {
    let mut secret = Attribute::optional(Type::String);
    secret.write_only = true;
    Block::new([
        ("id", Attribute::computed(Type::String)),
        ("text", Attribute::optional(Type::String)),
        ("zone", Attribute::optional(Type::String)),
        ("secret", secret),
    ])
}

fn with(object: &Value, name: &str, value: impl Into<Value>) -> Value {
    let Some(mut attributes) = object.entries().cloned() else { return object.clone() };
    attributes.insert(name.into(), value.into());
    Value::object(attributes)
}

fn unknown() -> Value {
    Value::unknown(Type::String)
}

fn identity() -> Option<Value> {
    Some(Value::object([("id", "id-1".into())]))
}

/// Each answer adds its letter to the private bytes, so that they show the way that they took.
fn trail(private: &[u8], letter: u8) -> Vec<u8> {
    [private, &[letter]].concat()
}

impl Provider for Unruly {
    async fn upgrade_state(&self, request: UpgradeRequest, _: &Context) -> UpgradeResponse {
        let stored = Json::from_slice(&request.raw_state.json).unwrap();
        let state = Value::from_stored_json(&stored, &thing().implied_type()).unwrap();
        let upgraded_state = match self.fault {
            Fault::UpgradeKeepsWriteOnly => with(&state, "secret", "kept"),
            Fault::UpgradeIsUnknown => with(&state, "id", unknown()),
            _ => state,
        };
        UpgradeResponse { upgraded_state, ..Default::default() }
    }

    async fn upgrade_identity(&self, _: UpgradeIdentityRequest, _: &Context) -> UpgradeIdentityResponse {
        UpgradeIdentityResponse { upgraded_identity: identity(), ..Default::default() }
    }

    async fn read(&self, request: ReadRequest, _: &Context) -> ReadResponse {
        let state = request.current_state;
        let new_state = match self.fault {
            Fault::ReadReturnsNull => Value::null(state.ty()),
            Fault::ReadKeepsWriteOnly => with(&state, "secret", "kept"),
            Fault::ReadIsUnknown => with(&state, "id", unknown()),
            _ => state,
        };
        let private = trail(&request.private, b'r');
        ReadResponse { new_state, private, new_identity: identity(), ..Default::default() }
    }

    async fn plan(&self, request: PlanRequest, _: &Context) -> PlanResponse {
        if let Some(first) = request.config.get("rules").and_then(|rules| rules.children().next()) {
            let rules = Value::set(first.ty(), [with(first, "id", unknown())]);
            return PlanResponse { planned_state: Value::object([("rules", rules)]), ..Default::default() };
        }
        let mut id = Refinements::not_null();
        id.prefix = "id-".into();
        let mut state = with(&request.proposed_new_state, "secret", Value::null(Type::String));
        if request.prior_state.is_null() {
            state = with(&state, "id", Value::refined(Type::String, id));
        }
        let planned_state = match self.fault {
            Fault::PlanDepartsFromConfig => with(&state, "text", "other"),
            Fault::PlanSetsWhatIsNotComputed => with(&state, "zone", "other"),
            Fault::DestroyPlanIsNotNull if state.is_null() => request.prior_state,
            Fault::SecondPlanDiffers => {
                with(&state, "id", format!("id-{}", self.plans.fetch_add(1, Ordering::Relaxed)))
            }
            Fault::PlanKeepsWriteOnly => with(&state, "secret", "kept"),
            _ => state,
        };
        let forcing = if self.fault == Fault::ReplaceNamesNoAttribute { "nowhere" } else { "zone" };
        PlanResponse {
            planned_state,
            requires_replace: vec![Path::attribute(forcing)],
            planned_private: trail(&request.prior_private, b'p'),
            planned_identity: match self.fault {
                Fault::PlanIdentityIsUnknown if request.prior_identity.is_some() => {
                    Some(Value::object([("id", unknown())]))
                }
                _ => request.prior_identity,
            },
            legacy_type_system: self.legacy,
            ..Default::default()
        }
    }

    async fn apply(&self, request: ApplyRequest, _: &Context) -> ApplyResponse {
        let state = with(&request.planned_state, "id", "id-1");
        let creating = request.prior_state.is_null();
        let failing =
            self.fault == if creating { Fault::CreateFailsWithAnObject } else { Fault::UpdateFailsWithNull };
        let new_state = match self.fault {
            Fault::ResultDiffersFromPlan => with(&state, "text", "other"),
            Fault::ResultBreaksRefinement => with(&state, "id", "other"),
            Fault::CreateReturnsNull => Value::null(state.ty()),
            Fault::UpdateFailsWithNull if failing => Value::null(state.ty()),
            Fault::ResultIsUnknown => with(&state, "id", unknown()),
            Fault::DeleteReturnsAnObject if state.is_null() => request.prior_state,
            Fault::ApplyKeepsWriteOnly => with(&state, "secret", "kept"),
            _ => state,
        };
        ApplyResponse {
            new_identity: identity().filter(|_| !new_state.is_null()),
            new_state,
            private: trail(&request.planned_private, b'a'),
            legacy_type_system: self.legacy,
            diagnostics: failing.then(|| Diagnostic::error("Out of order", "")).into_iter().collect(),
        }
    }

    async fn import(&self, request: ImportRequest, _: &Context) -> ImportResponse {
        let mut state = with(&thing().empty_value(), "id", "id-1");
        if self.fault == Fault::ImportKeepsWriteOnly {
            state = with(&state, "secret", "kept");
        }
        let found =
            Imported { type_name: request.type_name, state, private: b"i".into(), identity: identity() };
        ImportResponse { imported_resources: vec![found], ..Default::default() }
    }

    async fn read_data_source(&self, request: ReadDataRequest, _: &Context) -> ReadDataResponse {
        let state = match self.fault {
            Fault::DataIsNull => Value::null(request.config.ty()),
            Fault::DataIsUnknown => with(&request.config, "id", unknown()),
            Fault::DataContradictsConfig => with(&request.config, "text", "other"),
            _ => request.config,
        };
        ReadDataResponse { state, ..Default::default() }
    }

    async fn open_ephemeral(&self, request: OpenRequest, _: &Context) -> OpenResponse {
        let result = match self.fault {
            Fault::EphemeralIsNull => Value::null(request.config.ty()),
            Fault::EphemeralIsUnknown => with(&request.config, "id", unknown()),
            Fault::EphemeralContradictsConfig => with(&request.config, "text", "other"),
            _ => request.config,
        };
        OpenResponse { result, private: b"o".into(), ..Default::default() }
    }
}
