//! Sees each call to one provider, whichever engine makes it.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tfacc_proto::grpc::Status;
use tfacc_proto::host::{Call as Wire, Reply, Tap};
use tfacc_proto::message::{Request, Response};
use tfacc_proto::{BoxFuture, Bytes, Rpc};
use tfacc_value::{Block, Diagnostic};

use super::bookkeeper::{Bookkeeper, ResourceCall};
use super::call_log::Effect;
use super::calls::{ASIDE, Calls, InFlight};
use super::contents::{self, has_secrets, note_secrets};
use super::exposure::Author;
use super::legacy;
use super::pool::Pool;
use super::process::PluginProcess;
use super::shared_answers::{Question, SLOW};
use crate::case::step_kinds::Call;
use crate::driver::diagnostics;
use crate::os;
use crate::report::{Failure, Phase};
use crate::support::lock;

pub(super) struct ProviderTap {
    pool: Arc<Pool>,
    calls: Arc<Calls>,
    bookkeeper: Bookkeeper,
    /// The requests to read, plan and apply that await their answers.
    pending: Mutex<HashMap<u64, Request>>,
    /// The resource types that have planned without the legacy flag, and need no second look.
    modern: Mutex<BTreeSet<String>>,
}

impl ProviderTap {
    pub fn new(pool: Arc<Pool>, calls: Arc<Calls>) -> Self {
        let bookkeeper = Bookkeeper::new(pool.origin().clone(), Arc::clone(&calls));
        Self { pool, calls, bookkeeper, pending: Mutex::default(), modern: Mutex::default() }
    }

    fn name(&self) -> &str {
        &self.pool.origin().name
    }

    /// Decoding costs about as much as the call, so only calls that can teach something are decoded.
    fn is_of_interest(&self, wire: &Wire, block: &Block) -> bool {
        let may_be_legacy = || wire.type_name.as_ref().is_some_and(|name| !lock(&self.modern).contains(name));
        matches!(wire.rpc, Rpc::ConfigureProvider | Rpc::ApplyResourceChange | Rpc::ReadResource)
            || matches!(wire.rpc, Rpc::ImportResourceState | Rpc::ListResource)
            || (wire.rpc == Rpc::PlanResourceChange && may_be_legacy())
            || has_secrets(block)
            || self.calls.coverage.has_begun()
    }

    /// The request, if it is of interest. Its secrets are noted.
    fn read_request(&self, wire: &Wire) -> Option<Request> {
        let schemas = self.pool.schemas()?;
        let block = contents::block_of(wire, schemas).filter(|block| self.is_of_interest(wire, block))?;
        let request = wire.request(schemas).ok()??;
        if let Some(configuration) = contents::configuration_in(&request) {
            note_secrets(block, configuration, &self.calls.secrets);
            self.calls.exposure.note(wire.type_name.as_deref(), block, configuration, Author::User);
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
            self.calls.exposure.note(wire.type_name.as_deref(), block, object, Author::Provider);
        }
        contents::note_found(wire, &response, schemas, &self.calls.secrets);
        Some((response, block))
    }

    fn answered(&self, wire: &Wire, reply: &[u8]) {
        let action = self.calls.end(wire.id).and_then(|ended| ended.call);
        let request = lock(&self.pending).remove(&wire.id);
        if wire.address.as_deref() == Some(ASIDE) {
            return;
        }
        self.follow_conversion(wire, reply);
        let Some((response, block)) = self.read_response(wire, reply) else { return };
        let said = contents::diagnostics_in(&response);
        self.note_attributes(said);
        let failed = said.iter().any(Diagnostic::is_error);
        let Some(type_name) = &wire.type_name else { return };
        if failed && action == Some(Call::Delete) {
            self.calls.a_delete_failed.store(true, Ordering::Relaxed);
        }
        if let Some(schemas) = self.pool.schemas().filter(|_| !failed) {
            self.calls.coverage.note(self.name(), schemas, type_name, request.as_ref(), &response);
        }
        let call = ResourceCall { wire, type_name, block };
        match (&response, &request) {
            (Response::ApplyResourceChange(answer), Some(Request::ApplyResourceChange(asked))) => {
                self.bookkeeper.applied(call, Some(asked), answer);
            }
            (Response::ApplyResourceChange(answer), _) => self.bookkeeper.applied(call, None, answer),
            (Response::ReadResource(answer), Some(Request::ReadResource(asked))) => {
                self.bookkeeper.read(call, asked, answer)
            }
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

    /// Later calls are about the values that a move, or an upgrade to another version, has answered with.
    fn follow_conversion(&self, wire: &Wire, reply: &[u8]) -> Option<()> {
        let converts = matches!(wire.rpc, Rpc::UpgradeResourceState | Rpc::MoveResourceState);
        let schemas = self.pool.schemas().filter(|_| converts)?;
        let type_name = wire.type_name.as_ref()?;
        let schema = schemas.resources.get(type_name)?;
        let (old_type, old) = match wire.request(schemas).ok()?? {
            Request::UpgradeResourceState(asked) if asked.version != schema.version => {
                (asked.type_name, asked.raw_state)
            }
            Request::MoveResourceState(asked) => (asked.source_type_name, asked.source_state),
            _ => return None,
        };
        let new = match wire.response(reply, schemas).ok()?? {
            Response::UpgradeResourceState(answer) => answer.upgraded_state,
            Response::MoveResourceState(answer) => answer.target_state,
            _ => return None,
        };
        let call = ResourceCall { wire, type_name, block: &schema.block };
        self.bookkeeper.converted(call, &old_type, &old, &new);
        Some(())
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

    /// Enters what the call may bring into being. An error means that it must not be sent.
    fn enter_in_inventory(&self, wire: &Wire, request: Option<&Request>) -> std::io::Result<()> {
        let planned = match (wire.rpc, request) {
            (Rpc::ConfigureProvider, _) => {
                self.bookkeeper.configuring(wire, request.and_then(contents::configuration_in));
                return Ok(());
            }
            (Rpc::ImportResourceState, _) => {
                self.calls.inventory().note_adoption();
                return Ok(());
            }
            (_, Some(Request::ApplyResourceChange(apply))) if apply.prior_state.is_null() => {
                Some(&apply.planned_state)
            }
            // An apply that cannot be read may be a create.
            (Rpc::ApplyResourceChange, None) => None,
            _ => return Ok(()),
        };
        let block = self.pool.schemas().and_then(|schemas| contents::block_of(wire, schemas));
        let (Some(type_name), Some(block)) = (&wire.type_name, block) else { return Ok(()) };
        self.bookkeeper.creating(ResourceCall { wire, type_name, block }, planned)
    }

    fn refuse_create(&self, error: &std::io::Error) -> Reply {
        let summary = "a create was not sent, since it could not first be recorded";
        // No test may take this for the error that it expects.
        if self.calls.is_news(summary.into()) {
            self.calls.fail(Failure::new(Phase::Apply, summary).detail(error));
        }
        Err(Status::aborted(format!("{summary}: {error}")))
    }

    fn question<'a>(&'a self, wire: &'a Wire) -> Question<'a> {
        Question { origin: self.pool.origin(), rpc: wire.rpc, request: &wire.bytes }
    }

    /// Keeps what need not be asked again. A provider on our SDK is always asked, since it validates on the instance.
    fn note_for_repeating(&self, wire: &Wire, process: &PluginProcess, answer: &Bytes) {
        let is_repeatable = matches!(wire.rpc, Rpc::GetProviderSchema | Rpc::ValidateProviderConfig);
        if !is_repeatable || process.keeps_connections_apart() {
            return;
        }
        let Some(took) = self.calls.time_of(wire.id) else { return };
        if wire.rpc == Rpc::GetProviderSchema {
            if took >= SLOW {
                self.pool.note_slow_schemas(answer);
            }
        } else if let Some(schemas) = self.pool.schemas()
            && contents::error_in(wire, answer, schemas).is_none()
        {
            self.pool.validations.note(wire, answer, process.id, took);
            if took >= SLOW {
                self.calls.shared_answers.offer(&self.question(wire), answer);
            }
        }
    }

    fn repeated_answer(&self, wire: &Wire) -> Option<Bytes> {
        let of_another_case = || self.calls.shared_answers.find(&self.question(wire));
        match wire.rpc {
            Rpc::GetProviderSchema => of_another_case(),
            Rpc::ValidateProviderConfig => self.pool.validations.repeat(wire, of_another_case),
            _ => None,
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
        if Effect::of(wire.rpc) == Effect::Write {
            self.calls.note_change();
        }
        let request = self.read_request(wire);
        let action = contents::action_of(wire, request.as_ref());
        if let Err(error) = self.enter_in_inventory(wire, request.as_ref()) {
            return Box::pin(std::future::ready(Some(self.refuse_create(&error))));
        }
        if let Some(request) = request
            && matches!(wire.rpc, Rpc::ReadResource | Rpc::PlanResourceChange | Rpc::ApplyResourceChange)
        {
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
        Box::pin(std::future::ready(self.repeated_answer(wire).map(Ok)))
    }

    fn after<'a>(&'a self, wire: &'a Wire, reply: &'a mut Reply) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let process = self.pool.call_ended(wire.id);
            if let (Some(process), Ok(answer)) = (&process, &reply) {
                self.note_for_repeating(wire, process, answer);
            }
            if self.is_failed_configure(wire, reply)
                && let Some(process) = &process
                && let Some(second_reply) = Box::pin(self.pool.configure_afresh(process, wire)).await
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
