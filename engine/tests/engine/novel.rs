//! A provider with the newest parts of the protocol: actions, lists, deferral, and imports of several objects.

use tfacc_proto::host::Endpoint;
use tfacc_proto::message::*;
use tfacc_proto::plugin::{Context, Provider, Server};
use tfacc_proto::{Protocol, Schemas};
use tfacc_value::{
    Attribute, Block, Diagnostic, Diagnostics, Json, NestedBlock, NestedType, Nesting, Schema, Type, Value,
};

use crate::served::serve;

/// What it does depends on the `text` that it is given: see `said` and `deferred`.
struct Novel;

/// Serves the resources `novel_thing`, `novel_part` and `novel_rich`, lists of the first and the last, the data source
/// `novel_fact`, and the actions `novel_ring` and `novel_knock`.
pub fn novel() -> Endpoint {
    let mut schemas = Schemas::default();
    let identity = Block::new([("id", Attribute::required(Type::String))]);
    for name in ["novel_thing", "novel_part", "novel_rich"] {
        schemas.resources.insert(name.into(), Schema::new(0, schema_of(name)));
        schemas.identities.insert(name.into(), Schema::new(1, identity.clone()));
    }
    schemas.data_sources.insert("novel_fact".into(), Schema::new(0, schema_of("novel_fact")));
    let mut secret = Attribute::optional(Type::String);
    secret.write_only = true;
    let optional = Block::new([("text", Attribute::optional(Type::String)), ("secret", secret)]);
    let required = Block::new([("text", Attribute::required(Type::String))]);
    schemas.actions.insert("novel_ring".into(), Schema::new(0, optional));
    schemas.actions.insert("novel_knock".into(), Schema::new(0, required.clone()));
    let filter = Block::new([("text", Attribute::optional(Type::String))]);
    schemas.list_resources.insert("novel_thing".into(), Schema::new(0, filter));
    schemas.list_resources.insert("novel_rich".into(), Schema::new(0, required));
    serve(Server::provider(schemas, || Novel), Protocol::V6)
}

fn schema_of(type_name: &str) -> Block {
    let mut block =
        Block::new([("id", Attribute::computed(Type::String)), ("text", Attribute::optional(Type::String))]);
    if type_name != "novel_rich" {
        return block;
    }
    let plain = block.clone();
    let port = Type::object([("number", Type::Number), ("open", Type::Bool)]);
    let mut password = Attribute::optional(Type::String);
    password.sensitive = true;
    block.attributes.extend([
        ("password".into(), password),
        ("policy".into(), Attribute::optional(Type::String)),
        ("names".into(), Attribute::optional(Type::list(Type::String))),
        ("ports".into(), Attribute::optional(Type::list(port))),
        ("tags".into(), Attribute::optional(Type::map(Type::String))),
        ("unset".into(), Attribute::optional(Type::Number)),
    ]);
    for (name, nesting) in [("one", Nesting::Single), ("many", Nesting::List), ("keyed", Nesting::Map)] {
        block
            .attributes
            .insert(name.into(), Attribute::optional(NestedType::new(nesting, plain.attributes.clone())));
        block.blocks.insert(format!("{name}_block"), NestedBlock::new(nesting, plain.clone()));
    }
    block
}

const RICH: &str = r#"{
    "password": "hunter2", "policy": "{\"Allow\":[{\"to\":\"all\"}],\"a b\":{}}", "names": ["${a}", "\"b\"\n"],
    "ports": [{"number": 1.5, "open": true}, {"number": 80, "open": null}], "tags": {"a": "", "long key": "b"},
    "one": {"text": "a"}, "many": [{"text": "b"}, {"text": "d"}], "keyed": {"a b": {"text": "c"}},
    "one_block": {"text": "a"}, "many_block": [{"text": "b"}, {}], "keyed_block": {"k": {"text": "c"}}
}"#;

fn object(type_name: &str, id: &str) -> Value {
    let written = if type_name == "novel_rich" { RICH } else { "{}" };
    let mut members = Json::from_slice(written.as_bytes()).unwrap().members().clone();
    members.extend([("id".into(), id.into()), ("text".into(), id.into())]);
    Value::from_stored_json(&Json::Object(members), &schema_of(type_name).implied_type()).unwrap()
}

fn text(object: &Value) -> &str {
    object.get("text").and_then(Value::as_str).unwrap_or_default()
}

fn with_id(object: &Value, id: Value) -> Value {
    let Some(mut attributes) = object.entries().cloned() else { return object.clone() };
    attributes.insert("id".into(), id);
    Value::object(attributes)
}

fn identity(id: &str) -> Option<Value> {
    Some(Value::object([("id", id.into())]))
}

/// "fail CALL" gives an error in that call, "warn CALL" a warning, and "both CALL" one of each.
fn said(object: &Value, call: &str) -> Diagnostics {
    let error = Diagnostic::error("It broke", "For a reason.");
    let warning = Diagnostic::warning("It creaks", "");
    match text(object).strip_suffix(call) {
        Some("fail ") => error.into(),
        Some("warn ") => warning.into(),
        Some("both ") => [warning, error].into_iter().collect(),
        _ => Diagnostics::new(),
    }
}

/// "defer CALL" puts that call off, if the host allows it.
fn deferred(text: &str, call: &str, capabilities: ClientCapabilities) -> Option<Deferred> {
    let is_asked = text.strip_suffix(call) == Some("defer ");
    (is_asked && capabilities.deferral_allowed).then_some(Deferred::AbsentPrerequisite)
}

impl Provider for Novel {
    async fn plan(&self, request: PlanRequest, _: &Context) -> PlanResponse {
        let mut planned_state = request.proposed_new_state;
        let deferred = deferred(text(&planned_state), "plan", request.client_capabilities);
        if request.prior_state.is_null() {
            planned_state = with_id(&planned_state, Value::unknown(Type::String));
        }
        PlanResponse {
            planned_state,
            deferred,
            planned_identity: request.prior_identity,
            ..Default::default()
        }
    }

    async fn apply(&self, request: ApplyRequest, _: &Context) -> ApplyResponse {
        let diagnostics = said(&request.planned_state, "apply");
        let mut new_state = request.planned_state;
        if request.prior_state.is_null() {
            new_state = with_id(&new_state, "made".into());
        }
        ApplyResponse { new_state, diagnostics, new_identity: request.planned_identity, ..Default::default() }
    }

    async fn read(&self, request: ReadRequest, _: &Context) -> ReadResponse {
        let deferred = deferred(text(&request.current_state), "read", request.client_capabilities);
        let new_identity = request.current_identity;
        ReadResponse { new_state: request.current_state, new_identity, deferred, ..Default::default() }
    }

    async fn read_data_source(&self, request: ReadDataRequest, _: &Context) -> ReadDataResponse {
        let deferred = deferred(text(&request.config), "read", request.client_capabilities);
        let id = if deferred.is_some() { Value::unknown(Type::String) } else { "read".into() };
        ReadDataResponse { state: with_id(&request.config, id), deferred, ..Default::default() }
    }

    /// The id "several" also gives another object of its type, and two parts.
    async fn import(&self, request: ImportRequest, _: &Context) -> ImportResponse {
        let by_identity = request.identity.as_ref().and_then(|identity| identity.get("id")?.as_str());
        let id = by_identity.unwrap_or(&request.id);
        let imported = |type_name: &str, id: &str| Imported {
            type_name: type_name.into(),
            state: object(type_name, id),
            identity: identity(id),
            ..Default::default()
        };
        let mut imported_resources = vec![imported(&request.type_name, id)];
        if id == "several" {
            imported_resources.extend(
                [("novel_part", "p"), ("novel_thing", "t"), ("novel_part", "q")].map(|(a, b)| imported(a, b)),
            );
        }
        ImportResponse { imported_resources, ..Default::default() }
    }

    async fn validate_action(&self, request: ValidateRequest, _: &Context) -> Verdict {
        Verdict { diagnostics: said(&request.config, "validate") }
    }

    async fn plan_action(&self, request: ActionRequest, _: &Context) -> PlanActionResponse {
        PlanActionResponse { diagnostics: said(&request.config, "plan"), ..Default::default() }
    }

    async fn invoke_action(&self, request: ActionRequest, _: &Context) -> InvokeResponse {
        let progress = vec![format!("at {}", text(&request.config))];
        InvokeResponse { progress, diagnostics: said(&request.config, "invoke"), ..Default::default() }
    }

    async fn validate_list(&self, request: ValidateListRequest, _: &Context) -> Verdict {
        Verdict { diagnostics: said(&request.config, "validate") }
    }

    /// There are three objects, whatever the limit, and none for the text "nothing".
    async fn list(&self, request: ListRequest, _: &Context) -> ListResponse {
        let filter = text(&request.config);
        let listed = |number: usize| {
            let id = format!("{filter}{number}");
            let resource_object = Some(object(&request.type_name, &id));
            Listed { identity: identity(&id), display_name: format!("Number {number}"), resource_object }
        };
        let count = if filter == "nothing" { 0 } else { 3 };
        ListResponse { results: (0..count).map(listed).collect(), diagnostics: said(&request.config, "list") }
    }
}
