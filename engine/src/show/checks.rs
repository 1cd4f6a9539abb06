//! The `checks` member of a plan or a state.

use tfacc_value::Json;

use super::Members;
use crate::address::{ResourceName, Target};
use crate::state::checks::{CheckedKind, Checks, Verdict, Verdicts};

pub(super) fn checks(checks: &Checks) -> Json {
    checks.blocks.iter().map(|((kind, address), verdicts)| block(*kind, address, verdicts)).collect()
}

fn block(kind: CheckedKind, address: &str, verdicts: &Verdicts) -> Json {
    let (mut parts, name) = address_parts(address);
    if let Some(name) = name {
        parts.add("kind", if kind == CheckedKind::Output { "output_value" } else { kind.name() });
        parts.add("name", &*name.name);
        if kind == CheckedKind::Resource {
            parts.add("mode", name.mode.name());
            parts.add("type", &*name.kind);
        }
    }
    let instances = verdicts.instances.iter().map(|(address, verdict)| instance(address, verdict));
    let mut members = Members::new();
    members.add("address", parts);
    members.add("status", verdicts.status().name());
    members.add_unless_empty("instances", instances.collect::<Json>());
    members.into()
}

fn instance(address: &str, verdict: &Verdict) -> Json {
    let (parts, _) = address_parts(address);
    let problems =
        verdict.messages.iter().map(|message| Json::object([("message", message.as_str().into())]));
    let mut members = Members::new();
    members.add("address", parts);
    members.add("status", verdict.status.name());
    members.add_unless_empty("problems", problems.collect::<Json>());
    members.into()
}

/// The members that the addresses of blocks and instances share, and the name within the module.
fn address_parts(address: &str) -> (Members, Option<ResourceName>) {
    let mut parts = Members::new();
    parts.add("to_display", address);
    // `output.a`, `check.a` and `var.a` have the form of a resource's address.
    let Some(Target { module, resource: Some((name, key)) }) = Target::parse_own(address) else {
        return (parts, None);
    };
    parts.add_unless_empty("module", module.to_string());
    parts.add_some("instance_key", key.to_json());
    (parts, Some(name))
}
