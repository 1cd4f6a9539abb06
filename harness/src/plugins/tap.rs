//! Sees each call to one provider, whichever engine makes it.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use base64::Engine;
use tfacc_proto::host::{Call as Wire, Reply, Tap};
use tfacc_proto::message::{ApplyResponse, Request, Response};
use tfacc_proto::{BoxFuture, Bytes, Rpc, Schemas};
use tfacc_value::{Block, Diagnostic, Value};

use super::calls::{Calls, InFlight};
use super::contents::{self, has_secrets, note_secrets};
use super::legacy;
use super::pool::Pool;
use super::process::PluginProcess;
use crate::case::step_kinds::Call;
use crate::driver::diagnostics;
use crate::os;
use crate::store::journal::{self, Created};
use crate::support::lock;

pub(super) struct ProviderTap {
    pool: Arc<Pool>,
    calls: Arc<Calls>,
    /// The requests to plan and apply that await their answers.
    pending: Mutex<HashMap<u64, Request>>,
    /// The resource types that have planned without the legacy flag, and need no second look.
    modern: Mutex<BTreeSet<String>>,
}

impl ProviderTap {
    pub fn new(pool: Arc<Pool>, calls: Arc<Calls>) -> Self {
        Self { pool, calls, pending: Mutex::default(), modern: Mutex::default() }
    }

    fn name(&self) -> &str {
        &self.pool.origin().name
    }

    /// Decoding costs about as much as the call, so only calls that can teach something are decoded.
    fn is_of_interest(&self, wire: &Wire, block: &Block) -> bool {
        let may_be_legacy = || wire.type_name.as_ref().is_some_and(|name| !lock(&self.modern).contains(name));
        wire.rpc == Rpc::ApplyResourceChange
            || (wire.rpc == Rpc::PlanResourceChange && may_be_legacy())
            || has_secrets(block)
    }

    /// The request, if it is of interest. Its secrets are noted.
    fn read_request(&self, wire: &Wire) -> Option<Request> {
        let schemas = self.pool.schemas()?;
        let block = contents::block_of(wire, schemas).filter(|block| self.is_of_interest(wire, block))?;
        let request = wire.request(schemas).ok()??;
        if let Some(configuration) = contents::configuration_in(&request) {
            note_secrets(block, configuration, &self.calls.secrets);
        }
        Some(request)
    }

    /// The response, if it is of interest, with the schema of its object. Its secrets are noted.
    fn read_response(&self, wire: &Wire, reply: &[u8]) -> Option<(Response, &Block)> {
        let schemas = self.pool.schemas()?;
        let block = contents::block_of(wire, schemas)?;
        if !self.calls.proxied && !self.is_of_interest(wire, block) {
            return None;
        }
        let response = wire.response(reply, schemas).ok()??;
        if let Some(object) = contents::object_in(&response) {
            note_secrets(block, object, &self.calls.secrets);
        }
        Some((response, block))
    }

    fn answered(&self, wire: &Wire, reply: &[u8]) {
        let action = self.calls.end(wire.id).and_then(|ended| ended.call);
        let request = lock(&self.pending).remove(&wire.id);
        let Some((response, block)) = self.read_response(wire, reply) else { return };
        let said = contents::diagnostics_in(&response);
        self.note_attributes(said);
        let failed = said.iter().any(Diagnostic::is_error);
        let Some(type_name) = &wire.type_name else { return };
        match (&response, action) {
            (Response::ApplyResourceChange(applied), Some(Call::Create)) => self.note_created(wire, applied),
            (_, Some(Call::Delete)) if failed => self.calls.a_delete_failed.store(true, Ordering::Relaxed),
            (Response::PlanResourceChange(planned), _) if planned.legacy_type_system => {
                self.calls.note_legacy(type_name)
            }
            (Response::PlanResourceChange(planned), _) if !failed && !planned.planned_state.is_null() => {
                lock(&self.modern).insert(type_name.clone());
            }
            _ => {}
        }
        if !failed && let Some(request) = request {
            legacy::note_faults(&self.calls, type_name, block, &request, &response);
        }
    }

    /// A CLI does not pass on which attribute a diagnostic is about.
    fn note_attributes(&self, said: &[Diagnostic]) {
        for diagnostic in said.iter().filter(|diagnostic| !diagnostic.attribute.is_empty()) {
            let attributes = &mut lock(&self.calls.seen).attributes;
            let known = attributes.entry(diagnostics::key(diagnostic)).or_default();
            if !known.contains(&diagnostic.attribute) {
                known.push(diagnostic.attribute.clone());
            }
        }
    }

    /// Every engine takes such an answer to mean that there is no object, and so would never destroy it.
    fn refuse_empty_upgrade(&self, wire: &Wire, reply: &[u8]) -> Option<Bytes> {
        let schemas = self.pool.schemas().filter(|_| wire.rpc == Rpc::UpgradeResourceState)?;
        let Response::UpgradeResourceState(mut upgraded) = wire.response(reply, schemas).ok()?? else {
            return None;
        };
        if !upgraded.upgraded_state.is_null() || upgraded.diagnostics.has_errors() {
            return None;
        }
        let detail =
            format!("The provider {} upgraded a stored object to null, which would lose it.", self.name());
        upgraded.diagnostics.push(Diagnostic::error("Invalid resource state upgrade", detail));
        wire.reply(&Response::UpgradeResourceState(upgraded), schemas).ok()
    }

    fn note_created(&self, wire: &Wire, applied: &ApplyResponse) {
        if !applied.new_state.is_null() {
            // A create whose object cannot be written down stays on record as unanswered.
            let Some(created) = self.pool.schemas().and_then(|schemas| self.entry(wire, applied, schemas))
            else {
                return;
            };
            self.journalled(journal::note(&self.calls.run, &created));
        }
        self.journalled(journal::note_create(&self.calls.run, wire.id, None));
    }

    fn entry(&self, wire: &Wire, applied: &ApplyResponse, schemas: &Schemas) -> Option<Created> {
        let type_name = wire.type_name.clone()?;
        let schema = schemas.resources.get(&type_name)?;
        let state =
            schema.block.replace_where(&applied.new_state, &|it| it.write_only, &|it| Value::null(it.ty()));
        Some(Created {
            provider: self.name().into(),
            type_name,
            address: wire.address.clone(),
            schema_version: schema.version,
            attributes: tfacc_engine::storable(&state).to_stored_json(&schema.block.implied_type()).ok()?,
            private: base64::engine::general_purpose::STANDARD.encode(&applied.private),
        })
    }

    fn journalled(&self, written: std::io::Result<()>) {
        if let Err(error) = written
            && self.calls.is_news("journal".into())
        {
            self.calls.warn(format!("cannot write the journal, so a crash may lose a resource: {error}"));
        }
    }

    fn is_failed_configure(&self, wire: &Wire, reply: &Reply) -> bool {
        match (reply, self.pool.schemas()) {
            _ if wire.rpc != Rpc::ConfigureProvider => false,
            (Ok(reply), Some(schemas)) => contents::error_in(wire, reply, schemas).is_some(),
            _ => true,
        }
    }
}

fn kill(process: &PluginProcess) {
    match process.child() {
        Some(child) => {
            child.plugin.kill();
        }
        None => os::worker::kill_self(),
    }
}

impl Tap for ProviderTap {
    fn before<'a>(&'a self, wire: &'a Wire) -> BoxFuture<'a, Option<Reply>> {
        let request = self.read_request(wire);
        let action = contents::action_of(wire, request.as_ref());
        if action == Some(Call::Create) {
            let subject = wire.address.as_deref().or(wire.type_name.as_deref());
            self.journalled(journal::note_create(&self.calls.run, wire.id, subject));
        }
        if let Some(request @ (Request::PlanResourceChange(_) | Request::ApplyResourceChange(_))) = request {
            lock(&self.pending).insert(wire.id, request);
        }
        let call = InFlight {
            provider: self.name().into(),
            rpc: wire.rpc,
            call: action,
            type_name: wire.type_name.clone(),
            address: wire.address.clone(),
            began: Instant::now(),
        };
        self.calls.begin(wire.id, call);
        Box::pin(async { None })
    }

    fn after<'a>(&'a self, wire: &'a Wire, reply: &'a mut Reply) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let process = self.pool.call_ended(wire.id);
            if self.is_failed_configure(wire, reply)
                && let Some(process) = &process
                && let Some(second_reply) = self.pool.configure_afresh(process, wire).await
            {
                *reply = second_reply;
            }
            if let Some(refusal) =
                reply.as_ref().ok().and_then(|reply| self.refuse_empty_upgrade(wire, reply))
            {
                *reply = Ok(refusal);
            }
            match reply {
                Ok(reply) => self.answered(wire, reply),
                Err(_) => self.abandoned(wire),
            }
            if self.calls.count_answer()
                && let Some(process) = &process
            {
                kill(process);
            }
        })
    }

    fn abandoned(&self, wire: &Wire) {
        self.pool.call_ended(wire.id);
        self.calls.end(wire.id);
        lock(&self.pending).remove(&wire.id);
    }
}
