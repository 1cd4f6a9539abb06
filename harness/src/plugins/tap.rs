//! Sees each call to one provider, whichever engine makes it.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Instant;

use base64::Engine;
use tfacc_proto::host::{Call as Wire, Plugin, Reply, Tap};
use tfacc_proto::message::{ApplyResponse, Request, Response};
use tfacc_proto::{BoxFuture, Bytes, Rpc, Schemas};
use tfacc_value::{Attribute, AttributeType, Block, Diagnostic, Marks, Value};

use super::calls::{Calls, InFlight};
use super::legacy;
use crate::case::step_kinds::Call;
use crate::driver::diagnostics;
use crate::store::journal::{self, Created};
use crate::support::lock;
use crate::worker::link;

pub(crate) struct ProviderTap {
    pub name: String,
    calls: Arc<Calls>,
    /// None for a provider in this process.
    child: Option<Weak<Plugin>>,
    schemas: OnceLock<Arc<Schemas>>,
    /// The requests to plan and apply that await their answers.
    pending: Mutex<HashMap<u64, Request>>,
    /// The resource types that have planned without the legacy flag, and need no second look.
    modern: Mutex<BTreeSet<String>>,
}

impl ProviderTap {
    pub fn new(name: &str, calls: Arc<Calls>, child: Option<Weak<Plugin>>) -> Self {
        let (schemas, pending, modern) = Default::default();
        Self { name: name.into(), calls, child, schemas, pending, modern }
    }

    pub fn learn(&self, schemas: &Arc<Schemas>) {
        let _ = self.schemas.set(Arc::clone(schemas));
    }

    fn block(&self, wire: &Wire) -> Option<&Block> {
        let schemas = self.schemas.get()?;
        let of_type = match wire.rpc {
            Rpc::ValidateProviderConfig | Rpc::ConfigureProvider => return Some(&schemas.provider.block),
            Rpc::ValidateDataResourceConfig | Rpc::ReadDataSource => &schemas.data_sources,
            Rpc::ValidateEphemeralResourceConfig | Rpc::OpenEphemeralResource => &schemas.ephemeral_resources,
            _ => &schemas.resources,
        };
        Some(&of_type.get(wire.type_name.as_ref()?)?.block)
    }

    /// Decoding costs about as much as the call, so only calls that can teach something are decoded.
    fn is_of_interest(&self, wire: &Wire, block: &Block) -> bool {
        let maybe_legacy = || wire.type_name.as_ref().is_some_and(|name| !lock(&self.modern).contains(name));
        wire.rpc == Rpc::ApplyResourceChange
            || (wire.rpc == Rpc::PlanResourceChange && maybe_legacy())
            || has_secrets(block)
    }

    fn asked(&self, wire: &Wire) -> Option<Call> {
        let reading = matches!(wire.rpc, Rpc::ReadResource | Rpc::ReadDataSource).then_some(Call::Read);
        let Some(block) = self.block(wire).filter(|block| self.is_of_interest(wire, block)) else {
            return reading;
        };
        let Some(request) = wire.request(self.schemas.get()?).ok().flatten() else { return reading };
        let (config, call) = match &request {
            Request::ApplyResourceChange(apply) if apply.planned_state.is_null() => {
                (&apply.config, Some(Call::Delete))
            }
            Request::ApplyResourceChange(apply) if apply.prior_state.is_null() => {
                (&apply.config, Some(Call::Create))
            }
            Request::ApplyResourceChange(apply) => (&apply.config, Some(Call::Update)),
            Request::PlanResourceChange(plan) => (&plan.config, None),
            Request::ValidateProviderConfig(validate) => (&validate.config, None),
            Request::ValidateResourceConfig(validate) => (&validate.config, None),
            Request::ValidateDataResourceConfig(validate)
            | Request::ValidateEphemeralResourceConfig(validate) => (&validate.config, None),
            _ => return reading,
        };
        note_secrets(block, config);
        if call == Some(Call::Create) {
            self.journalled(journal::note_create(
                &self.calls.run,
                wire.id,
                wire.address.as_deref().or(wire.type_name.as_deref()),
            ));
        }
        if matches!(wire.rpc, Rpc::PlanResourceChange | Rpc::ApplyResourceChange) {
            lock(&self.pending).insert(wire.id, request);
        }
        call
    }

    fn answered(&self, wire: &Wire, call: Option<Call>, reply: &[u8]) -> Option<()> {
        let request = lock(&self.pending).remove(&wire.id);
        let block =
            self.block(wire).filter(|block| self.calls.proxied || self.is_of_interest(wire, block))?;
        let response = wire.response(reply, self.schemas.get()?).ok()??;
        let (value, said) = contents(&response)?;
        value.into_iter().for_each(|value| note_secrets(block, value));
        for diagnostic in said.iter().filter(|diagnostic| !diagnostic.attribute.is_empty()) {
            let attributes = &mut lock(&self.calls.seen).attributes;
            let known = attributes.entry(diagnostics::key(diagnostic)).or_default();
            known.extend(Some(diagnostic.attribute.clone()).filter(|path| !known.contains(path)));
        }
        let (failed, type_name) = (said.iter().any(Diagnostic::is_error), wire.type_name.as_ref()?);
        match (&response, call) {
            (Response::ApplyResourceChange(applied), Some(Call::Create)) => {
                if !applied.new_state.is_null() {
                    self.note_created(wire, applied)?;
                }
                self.journalled(journal::note_create(&self.calls.run, wire.id, None));
            }
            (_, Some(Call::Delete)) if failed => self.calls.a_delete_failed.store(true, Ordering::Relaxed),
            (Response::PlanResourceChange(planned), _)
                if !failed && !planned.legacy_type_system && !planned.planned_state.is_null() =>
            {
                lock(&self.modern).insert(type_name.clone());
            }
            _ => {}
        }
        if !failed {
            legacy::note_faults(&self.calls, type_name, block, &request?, &response);
        }
        Some(())
    }

    /// Every engine takes such an answer to mean that there is no object, and so would never destroy it.
    fn refuse_empty_upgrade(&self, wire: &Wire, reply: &[u8]) -> Option<Bytes> {
        let schemas = self.schemas.get().filter(|_| wire.rpc == Rpc::UpgradeResourceState)?;
        let Response::UpgradeResourceState(mut upgraded) = wire.response(reply, schemas).ok()?? else {
            return None;
        };
        if !upgraded.upgraded_state.is_null() || upgraded.diagnostics.has_errors() {
            return None;
        }
        let detail =
            format!("The provider {} upgraded a stored object to null, which would lose it.", self.name);
        upgraded.diagnostics.push(Diagnostic::error("Invalid resource state upgrade", detail));
        wire.reply(&Response::UpgradeResourceState(upgraded), schemas).ok()
    }

    fn note_created(&self, wire: &Wire, applied: &ApplyResponse) -> Option<()> {
        let type_name = wire.type_name.clone()?;
        let schema = self.schemas.get()?.resources.get(&type_name)?;
        let state =
            schema.block.replace_where(&applied.new_state, &|it| it.write_only, &|it| Value::null(it.ty()));
        let created = Created {
            provider: self.name.clone(),
            type_name,
            address: wire.address.clone(),
            schema_version: schema.version,
            attributes: tfacc_engine::storable(&state).to_stored_json(&schema.block.implied_type()).ok()?,
            private: base64::engine::general_purpose::STANDARD.encode(&applied.private),
        };
        self.journalled(journal::note(&self.calls.run, &created));
        Some(())
    }

    fn journalled(&self, written: std::io::Result<()>) {
        if let Err(error) = written
            && self.calls.is_news("journal".into())
        {
            self.calls.warn(format!("cannot write the journal, so a crash may lose a resource: {error}"));
        }
    }

    fn kill_if_asked(&self) {
        if self.calls.kill_at == Some(self.calls.answered.fetch_add(1, Ordering::Relaxed)) {
            match &self.child {
                Some(child) => drop(child.upgrade().map(|child| child.kill())),
                None => drop(rustix::process::kill_process(
                    rustix::process::getpid(),
                    rustix::process::Signal::KILL,
                )),
            }
        }
    }
}

impl Tap for ProviderTap {
    fn before<'a>(&'a self, wire: &'a Wire) -> BoxFuture<'a, Option<Reply>> {
        let (provider, type_name, address) =
            (self.name.clone(), wire.type_name.clone(), wire.address.clone());
        self.calls.begin(
            wire.id,
            InFlight {
                provider,
                rpc: wire.rpc,
                call: self.asked(wire),
                type_name,
                address,
                began: Instant::now(),
            },
        );
        Box::pin(async { None })
    }

    fn after<'a>(&'a self, wire: &'a Wire, reply: &'a mut Reply) -> BoxFuture<'a, ()> {
        if let Some(refusal) = reply.as_ref().ok().and_then(|reply| self.refuse_empty_upgrade(wire, reply)) {
            *reply = Ok(refusal);
        }
        match reply {
            Ok(reply) => _ = self.answered(wire, self.calls.end(wire.id).and_then(|ended| ended.call), reply),
            Err(_) => self.abandoned(wire),
        }
        self.kill_if_asked();
        Box::pin(async {})
    }

    fn abandoned(&self, wire: &Wire) {
        self.calls.end(wire.id);
        lock(&self.pending).remove(&wire.id);
    }
}

/// The object in a response, and its diagnostics.
fn contents(response: &Response) -> Option<(Option<&Value>, &[Diagnostic])> {
    Some(match response {
        Response::ValidateProviderConfig(it) => (None, &it.diagnostics),
        Response::ConfigureProvider(it)
        | Response::ValidateResourceConfig(it)
        | Response::ValidateDataResourceConfig(it)
        | Response::ValidateEphemeralResourceConfig(it) => (None, &it.diagnostics),
        Response::ImportResourceState(it) => {
            (it.imported_resources.first().map(|imported| &imported.state), &it.diagnostics)
        }
        Response::ReadResource(it) => (Some(&it.new_state), &it.diagnostics),
        Response::PlanResourceChange(it) => (Some(&it.planned_state), &it.diagnostics),
        Response::ApplyResourceChange(it) => (Some(&it.new_state), &it.diagnostics),
        Response::ReadDataSource(it) => (Some(&it.state), &it.diagnostics),
        Response::OpenEphemeralResource(it) => (Some(&it.result), &it.diagnostics),
        _ => return None,
    })
}

fn is_secret(attribute: &Attribute) -> bool {
    attribute.sensitive || attribute.write_only
}

fn has_secrets(block: &Block) -> bool {
    fn within(attribute: &Attribute) -> bool {
        is_secret(attribute)
            || matches!(&attribute.ty, AttributeType::Nested(nested) if nested.attributes.values().any(within))
    }
    block.attributes.values().any(within) || block.blocks.values().any(|nested| has_secrets(&nested.block))
}

/// A call that fails leaves no plan or state to learn its secrets from, and its error may quote them.
fn note_secrets(block: &Block, value: &Value) {
    if has_secrets(block) {
        let marked =
            block.replace_where(value, &is_secret, &|secret| secret.clone().with_marks(Marks::SENSITIVE));
        link::with_secrets(|secrets| secrets.add_marked(&marked));
    }
}
