//! Starts the plugins that a configuration needs, and tells the engine where they are.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;

use tfacc_engine::internal::{Inspection, Need};
use tfacc_proto::host::Endpoint;

use super::{Halt, Testbed};
use crate::case::provider::{Origin, Place, binary};
use crate::driver::{Attachment, Driver, Operation, Provisioner, Wiring};
use crate::plugins::resolve::resolve;
use crate::plugins::set::{Configurations, Door};
use crate::report::Phase;
use crate::report::progress::Event;

/// Readies the testbed for the configuration in its working directory.
///
/// A provider that the configuration was not given is looked for in `fallback`.
pub(crate) fn attach_plugins(testbed: &mut Testbed, fallback: &[Vec<Origin>]) -> Result<(), Halt> {
    let kept = testbed.workspace.current();
    let groups = [&kept.providers, fallback].concat();
    let inspection = &testbed.workspace.inspection;
    let may_have_aliases = inspection.has_aliases || testbed.workspace.may_need_more();
    let mut wiring = Wiring {
        has_modules: inspection.has_modules,
        has_backend: inspection.has_backend,
        has_state_store: inspection.has_state_store,
        allow_deferral: testbed.allow_deferral,
        ..Wiring::default()
    };

    testbed.plugins.use_none();
    for (name, need) in needed_providers(testbed, &groups)? {
        let origin = testbed.or_fail(resolve(&name, &need, &groups))?;
        let Door { endpoint, proxy } = door_of(testbed, origin)?;
        wiring.providers.push(Attachment {
            name,
            sources: need.sources.into_iter().collect(),
            endpoint,
            proxy,
        });
    }
    testbed.plugins.expect(if may_have_aliases { Configurations::Several } else { Configurations::One });

    for (name, path) in kept.provisioners {
        // A CLI starts provisioners itself.
        let is_embedded = matches!(*testbed.driver, Driver::Embedded(_));
        let mut endpoint = None;
        if is_embedded && testbed.workspace.inspection.provisioners.contains(&name) {
            endpoint = Some(start_provisioner(testbed, binary(&path).named(&name).origin)?);
        }
        wiring.provisioners.push(Provisioner { name, binary: path, endpoint });
    }
    let wired = testbed.driver.wire(wiring);
    testbed.or_fail(wired)?;
    testbed.perform(Phase::Setup, Operation::Init)?;
    Ok(())
}

/// Those of the configuration and of the state. If part of the configuration is unread, all that were given too.
fn needed_providers(testbed: &mut Testbed, groups: &[Vec<Origin>]) -> Result<BTreeMap<String, Need>, Halt> {
    let state = testbed.run.read_state();
    let state = testbed.or_fail(state)?;
    let inspection = &testbed.workspace.inspection;
    let mut needs = Inspection { providers: inspection.providers.clone(), ..Inspection::default() };
    for source in state.objects().filter_map(|object| object.provider()) {
        needs.need(source);
    }
    if testbed.workspace.may_need_more() {
        for origin in groups.iter().flatten().filter(|origin| !origin.name.is_empty()) {
            needs.need(&origin.name);
        }
    }
    Ok(needs.providers)
}

pub(super) fn door_of(testbed: &mut Testbed, origin: Origin) -> Result<Door, Halt> {
    if let Some(door) = testbed.plugins.use_again(&origin) {
        return Ok(door);
    }
    let calls = Arc::clone(testbed.plugins.calls());
    // The calls in flight must be read before `starting` is dropped, which abandons them.
    let (started, in_flight) = {
        let mut starting = pin!(testbed.plugins.start_provider(origin.clone(), testbed.census.own()));
        let started = testbed.events.until(starting.as_mut(), testbed.clock.cutoff().reached());
        (started, calls.in_flight(Vec::new))
    };
    let Some(started) = started else {
        let halt = testbed.time_up_during(&in_flight);
        return Err(if in_flight.is_empty() { no_handshake(testbed, &origin) } else { halt });
    };
    let door = testbed.or_fail(started)?;
    testbed.progress.tell(Event::Started(origin.name));
    Ok(door)
}

fn start_provisioner(testbed: &mut Testbed, origin: Origin) -> Result<Endpoint, Halt> {
    let starting = testbed.plugins.start_provisioner(origin.clone());
    match testbed.events.until(starting, testbed.clock.cutoff().reached()) {
        Some(started) => testbed.or_fail(started),
        None => {
            testbed.time_up();
            Err(no_handshake(testbed, &origin))
        }
    }
}

fn no_handshake(testbed: &mut Testbed, origin: &Origin) -> Halt {
    match &origin.place {
        Place::Binary(path) => {
            testbed.fail(format!("the plugin {} had not yet printed its handshake", path.display()))
        }
        _ => Halt::Failed,
    }
}
