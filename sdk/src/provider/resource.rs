//! The calls about a managed resource.

use std::sync::{Arc, OnceLock};

use tfacc_proto::message::*;
use tfacc_value::{Json, Path, Value, msgpack};

use super::catalog::{Entry, input};
use super::traits::{Provider, Resource};
use crate::call::context::Context;
use crate::call::life::{Call, Handler, Notes};
use crate::model::attributes::{Attributes, Plan, Stored, unreadable};
use crate::model::convert::Convert;
use crate::model::error::{Error, Result};
use crate::model::planning;
use crate::model::state::read_stored;

pub(crate) struct Handlers {
    create: Handler<Value, Value>,
    read: Handler<Value, Option<Value>>,
    update: Handler<(Value, Value), Value>,
    delete: Handler<Value, ()>,
    import: Handler<(String, Option<Value>), Option<Value>>,
    plan: Handler<Plan, Plan>,
    upgrade: fn(&Stored, &Context) -> Result<Value>,
    move_from: fn(&Stored, &Context) -> Result<Option<Value>>,
}

fn value_if_found(model: Option<impl Convert>) -> Option<Value> {
    model.map(|model| model.to_value())
}

impl Handlers {
    pub fn of<P: Provider, R: Resource<P>>() -> Self {
        Self {
            create: |planned, call| {
                Box::pin(async move {
                    Ok(R::create(input(&planned)?, &Context::configured(call)?).await?.to_value())
                })
            },
            read: |state, call| {
                Box::pin(async move {
                    R::read(input(&state)?, &Context::configured(call)?).await.map(value_if_found)
                })
            },
            update: |(planned, prior), call| {
                Box::pin(async move {
                    let updated =
                        R::update(input(&planned)?, input(&prior)?, &Context::configured(call)?).await?;
                    Ok(updated.to_value())
                })
            },
            delete: |prior, call| {
                Box::pin(async move { R::delete(input(&prior)?, &Context::configured(call)?).await })
            },
            import: |(id, identity), call| {
                Box::pin(async move {
                    let cx = Context::configured(call)?;
                    match identity {
                        Some(identity) => {
                            R::import_identity(&Attributes(identity), &cx).await.map(value_if_found)
                        }
                        None => R::import(&id, &cx).await.map(value_if_found),
                    }
                })
            },
            plan: |mut plan, call| {
                Box::pin(async move {
                    let configured = Context::<P>::configured(call.clone()).ok();
                    R::plan(&mut plan, configured.as_deref(), &Context::bare(call)).await.map(|()| plan)
                })
            },
            upgrade: |old, cx| Ok(R::upgrade(old, cx)?.to_value()),
            move_from: |source, cx| R::move_from(source, cx).map(value_if_found),
        }
    }
}

/// An identity's only attribute, as an import id.
pub(crate) fn sole_part(identity: &Attributes) -> Result<String> {
    match identity.value().children().collect::<Vec<_>>()[..] {
        [part] => Ok(part.as_str().map_or_else(|| part.to_string(), str::to_owned)),
        _ => Err(Error::new("This resource cannot be imported by identity")
            .detail("Its identity has several attributes, so it needs an `import_identity` method.")),
    }
}

/// Fails if a handler has left a computed attribute without a value.
pub(super) fn expect_known(value: &Value) -> Result<()> {
    // The walk follows the first unknown down to its deepest part.
    let mut unset = Path::default();
    value.walk(&mut |path, part| {
        let is_culprit = !part.is_wholly_known() && path.starts_with(&unset);
        if is_culprit {
            unset = path.clone();
        }
        is_culprit
    });
    if value.is_wholly_known() {
        return Ok(());
    }
    let detail = format!("It gave {unset} no value. This is a bug in the provider.");
    Err(Error::new("The provider left a computed attribute unknown").detail(detail).at(unset))
}

fn parse(state: &StoredState) -> Result<Json> {
    if state.json.is_empty() && !state.flatmap.is_empty() {
        return Err(Error::new("Cannot read state in the format of Terraform 0.11"));
    }
    Json::from_slice(&state.json).map_err(unreadable)
}

fn null(entry: &Entry<Handlers>) -> Value {
    Value::null(entry.shape.ty())
}

/// What a handler gave, as state. Here a computed attribute without a value is null.
fn stored(entry: &Entry<Handlers>, value: &Value, before: &Value) -> Value {
    entry.shape.storable(&value.unknown_as_null(), &before.unknown_as_null())
}

pub(crate) async fn plan(entry: &Entry<Handlers>, request: PlanRequest, call: Arc<Call>) -> PlanResponse {
    let PlanRequest { config, prior_state: prior, .. } = request;
    let unrefined = OnceLock::new();
    let planning = async {
        let implied = planning::plan(&entry.shape, &config, Some(&prior).filter(|prior| !prior.is_null()));
        unrefined.get_or_init(|| (implied.planned.0.clone(), implied.replace.clone()));
        let plan = (entry.handlers.plan)(implied, call.clone()).await?;
        call.defer(plan.deferral);
        Ok(plan)
    };
    let is_delete = request.proposed_new_state.is_null();
    let plan = if is_delete { None } else { call.run(None, planning).await };
    let Notes { diagnostics, private: planned_private, deferred, .. } = call.finish();
    let (planned_state, requires_replace) = match (plan, unrefined.get()) {
        (Some(plan), _) => (plan.planned.0, plan.replace),
        (None, Some(unrefined)) if deferred.is_some() => unrefined.clone(),
        (None, _) => (null(entry), Vec::new()),
    };
    let planned_identity = entry.shape.identity_of(&planned_state).or(request.prior_identity);
    PlanResponse {
        planned_state,
        requires_replace,
        planned_private,
        planned_identity,
        deferred,
        diagnostics,
        ..Default::default()
    }
}

/// What an apply does to its object.
#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Create,
    Update,
    Delete,
}

impl Operation {
    fn of(request: &ApplyRequest) -> Self {
        if request.planned_state.is_null() {
            Self::Delete
        } else if request.prior_state.is_null() {
            Self::Create
        } else {
            Self::Update
        }
    }

    /// Its name in a `timeouts` block.
    fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

/// Runs the author's create, update or delete, and gives the state to store.
async fn carry_out(entry: &Entry<Handlers>, request: &ApplyRequest, call: &Arc<Call>) -> Result<Value> {
    let ApplyRequest { prior_state: prior, planned_state: planned, config, .. } = request;
    let Entry { shape, handlers, .. } = entry;
    let wanted = shape.with_write_only(planned, config);
    let state = match Operation::of(request) {
        Operation::Create => (handlers.create)(wanted, call.clone()).await?,
        Operation::Update if shape.differs_only_in_timeouts(planned, prior) => return Ok(planned.clone()),
        Operation::Update => (handlers.update)((wanted, prior.clone()), call.clone()).await?,
        Operation::Delete => {
            (handlers.delete)(prior.clone(), call.clone()).await?;
            return Ok(null(entry));
        }
    };
    // The object exists, whatever goes wrong from here on.
    let earlier = call.notes().recorded.replace(state.clone());
    expect_known(&state)?;
    let state = shape.storable(&state, planned);
    if let Err(error) = msgpack::encode(&state, &shape.ty()) {
        call.notes().recorded = Some(shape.fitted(&state, earlier.as_ref().unwrap_or(planned)));
        return Err(Error::of_value("Provider produced a value that does not fit its schema", error));
    }
    Ok(state)
}

pub(crate) async fn apply(entry: &Entry<Handlers>, request: ApplyRequest, call: Arc<Call>) -> ApplyResponse {
    let operation = Operation::of(&request);
    let prior = &request.prior_state;
    let before = if operation == Operation::Delete { prior } else { &request.planned_state };
    let limit = entry.shape.time_limit(operation.name(), before);
    let applied = call.run(limit, carry_out(entry, &request, &call)).await;
    let Notes { diagnostics, private, recorded, .. } = call.finish();
    let new_state = match (applied.filter(|_| !diagnostics.has_errors()), recorded) {
        (Some(state), _) => state,
        (None, Some(recorded)) => {
            let recorded = entry.shape.known_from(&entry.shape.fitted(&recorded, before), prior);
            // Storing runs the author's comparisons, which may be what has failed.
            crate::call::panics::catch(|| stored(entry, &recorded, before))
                .unwrap_or_else(|_| stored(entry, &recorded, &null(entry)))
        }
        (None, None) => prior.clone(),
    };
    ApplyResponse {
        new_identity: entry.shape.identity_of(&new_state),
        new_state,
        private,
        diagnostics,
        ..Default::default()
    }
}

pub(crate) async fn read(entry: &Entry<Handlers>, request: ReadRequest, call: Arc<Call>) -> ReadResponse {
    let before = request.current_state;
    let reading = async {
        let found = (entry.handlers.read)(before.clone(), call.clone()).await?;
        let Some(found) = found else { return Ok(null(entry)) };
        Ok(stored(entry, &entry.shape.known_from(&found, &before), &before))
    };
    let read = if before.is_null() {
        None
    } else {
        call.run(entry.shape.time_limit("read", &before), reading).await
    };
    let new_state = read.unwrap_or_else(|| before.clone());
    let Notes { diagnostics, private, deferred, .. } = call.finish();
    let new_identity = entry.shape.identity_of(&new_state).or(request.current_identity);
    ReadResponse { new_state, private, new_identity, deferred, diagnostics }
}

pub(crate) async fn import(
    entry: &Entry<Handlers>,
    request: ImportRequest,
    call: Arc<Call>,
) -> ImportResponse {
    let ImportRequest { type_name, id, identity, .. } = request;
    let importing = async {
        let wanted =
            identity.as_ref().map_or_else(|| format!("id {id:?}"), |identity| format!("identity {identity}"));
        let missing = Error::new("Cannot import non-existent remote object")
            .detail(format!("There is no {type_name} with the {wanted}."));
        let found = (entry.handlers.import)((id, identity), call.clone()).await?.ok_or(missing)?;
        Ok(stored(entry, &found, &null(entry)))
    };
    let state = call.run(entry.shape.time_limit("read", &null(entry)), importing).await;
    let Notes { diagnostics, private, deferred, .. } = call.finish();
    let imported =
        state.map(|state| Imported { type_name, identity: entry.shape.identity_of(&state), state, private });
    ImportResponse { imported_resources: imported.into_iter().collect(), deferred, diagnostics }
}

pub(crate) async fn upgrade(
    entry: &Entry<Handlers>,
    request: UpgradeRequest,
    call: Arc<Call>,
) -> UpgradeResponse {
    let UpgradeRequest { type_name, version, raw_state } = request;
    let upgrading = async {
        let json = parse(&raw_state)?;
        let current = entry.shape.version;
        if version > current {
            let detail = format!(
                "The state has version {version}, and this provider knows {type_name} up to {current}."
            );
            return Err(Error::new("The state is from a newer version of the provider").detail(detail));
        }
        if version == current {
            let state = entry.shape.read_stored(&json).map_err(unreadable)?;
            return Ok(stored(entry, &state, &state));
        }
        let timeouts = Json::object([("timeouts", json["timeouts"].clone())]);
        let before = read_stored(&timeouts, &entry.shape.ty()).unwrap_or_else(|_| null(entry));
        let old = Stored { version, type_name, provider: None, json };
        let upgraded = (entry.handlers.upgrade)(&old, &Context::bare(call.clone()))?;
        Ok(stored(entry, &upgraded, &before))
    };
    let upgraded_state = call.run(None, upgrading).await.unwrap_or_else(|| null(entry));
    UpgradeResponse { upgraded_state, diagnostics: call.finish().diagnostics }
}

/// An identity is a copy of attributes of the state, so the next read fills in whatever is new.
pub(crate) async fn upgrade_identity(
    entry: &Entry<Handlers>,
    request: UpgradeIdentityRequest,
    call: Arc<Call>,
) -> UpgradeIdentityResponse {
    let upgrading = async {
        let Some(schema) = entry.shape.identity_schema() else { return Ok(None) };
        let json = parse(&request.raw_identity)?;
        let ty = schema.block.implied_type();
        Ok(Some(read_stored(&json, &ty).unwrap_or_else(|_| schema.block.empty_value())))
    };
    let upgraded_identity = call.run(None, upgrading).await.flatten();
    UpgradeIdentityResponse { upgraded_identity, diagnostics: call.finish().diagnostics }
}

pub(crate) async fn move_state(
    entry: &Entry<Handlers>,
    request: MoveRequest,
    call: Arc<Call>,
) -> MoveResponse {
    let moving = async {
        let source = Stored {
            version: request.source_schema_version,
            json: parse(&request.source_state)?,
            type_name: request.source_type_name,
            provider: Some(request.source_provider_address),
        };
        let refusal = format!("A {} cannot become a {}.", source.type_name, request.target_type_name);
        let state = (entry.handlers.move_from)(&source, &Context::bare(call.clone()))?
            .ok_or(Error::new("Unsupported move").detail(refusal))?;
        Ok(stored(entry, &state, &null(entry)))
    };
    let target_state = call.run(None, moving).await.unwrap_or_else(|| null(entry));
    let Notes { diagnostics, private: target_private, .. } = call.finish();
    MoveResponse {
        target_identity: entry.shape.identity_of(&target_state),
        target_state,
        target_private,
        diagnostics,
    }
}
