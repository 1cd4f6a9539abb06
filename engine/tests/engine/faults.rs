//! What the engine and terraform make of a provider that breaks the rules, and what they ask of one that keeps them.

use tfacc_peers::{Trial, peer_trial};

use crate::compare::compare_with;
use crate::rules::steps;
use crate::unruly::Fault::{self, *};
use crate::unruly::unruly;

const CREATE: &str = "resource \"unruly_thing\" \"a\" { text = 1 }";
const RULES: &str = "resource \"unruly_rules\" \"a\" { rules = [{ key = 1 }, { key = 2 }] }";
const DATA: &str = "data \"unruly_fact\" \"a\" { text = 1 }";
const EPHEMERAL: &str = "ephemeral \"unruly_lease\" \"a\" { text = 1 }";

/// Follows [`CREATE`].
const LIFE: &str = r#"
--- -refresh-only
---
resource "unruly_thing" "a" { secret = "updated" }
---
resource "unruly_thing" "a" { zone = "replaced" }
---
resource "unruly_thing" "a" {
  lifecycle { create_before_destroy = true }
}
--- -destroy
--- import unruly_thing.a id-1
---
terraform {
  required_providers { unruly = { source = "hashicorp/unruly" } }
}
---
resource "unruly_thing" "a" { text = "imported" }
import {
  to       = unruly_thing.a
  identity = { id = "id-1" }
}"#;

const INVALID_PLAN: &str = "Provider produced invalid plan";
const FINAL_PLAN: &str = "Provider produced inconsistent final plan";
const INCONSISTENT: &str = "Provider produced inconsistent result after apply";
const INVALID_RESULT: &str = "Provider returned invalid result object after apply";
const INVALID_OBJECT: &str = "Provider produced invalid object";
const INVALID_UPGRADE: &str = "Invalid resource state upgrade";
const INVALID_LEASE: &str = "Provider produced invalid ephemeral resource instance";
const ACCEPTED: &str = "";

/// Each row gives terraform's error, and then its error under `legacy_type_system` if that is tried. The engine is
/// held to terraform itself; the errors here prove that the fault was triggered.
pub fn trials() -> Vec<Trial> {
    let update = &format!("{CREATE}\n---\n{}", CREATE.replace('1', "2"));
    let destroy = &format!("{CREATE}\n--- -destroy");
    let import = &format!("--- import unruly_thing.a id-1\n{CREATE}");
    let stored = &format!("{EPHEMERAL}\n{}", CREATE.replace('1', "ephemeral.unruly_lease.a.text"));
    let rows: [(Fault, &str, &[&str]); _] = [
        (PlanDepartsFromConfig, CREATE, &[INVALID_PLAN, ACCEPTED]),
        (PlanSetsWhatIsNotComputed, CREATE, &[INVALID_PLAN, ACCEPTED]),
        (PlanDropsSetMember, RULES, &[INVALID_PLAN]),
        (PlanIdentityIsUnknown, update, &["Provider produced invalid identity"]),
        (ReplaceNamesNoAttribute, update, &[INVALID_PLAN, INVALID_PLAN]),
        (DestroyPlanIsNotNull, destroy, &[INVALID_PLAN, INVALID_PLAN]),
        (SecondPlanDiffers, CREATE, &[FINAL_PLAN, FINAL_PLAN]),
        (ResultDiffersFromPlan, CREATE, &[INCONSISTENT, ACCEPTED]),
        (ResultBreaksRefinement, CREATE, &[INCONSISTENT, ACCEPTED]),
        (CreateReturnsNull, CREATE, &[INCONSISTENT, INVALID_RESULT]),
        (ResultIsUnknown, CREATE, &[INVALID_RESULT, INVALID_RESULT]),
        (DeleteReturnsAnObject, destroy, &[INVALID_RESULT, INVALID_RESULT]),
        (DataIsNull, DATA, &["Provider produced null object"]),
        (DataIsUnknown, DATA, &[INVALID_OBJECT]),
        (ReadReturnsNull, import, &["Cannot import non-existent remote object"]),
        (CreateFailsWithAnObject, CREATE, &["Out of order"]),
        (UpdateFailsWithNull, update, &["Out of order"]),
        (DataContradictsConfig, DATA, &[ACCEPTED]),
        (PlanKeepsWriteOnly, CREATE, &[INVALID_PLAN, INVALID_PLAN]),
        (ApplyKeepsWriteOnly, CREATE, &[INVALID_OBJECT, INVALID_OBJECT]),
        (ReadKeepsWriteOnly, update, &[INVALID_OBJECT]),
        (UpgradeKeepsWriteOnly, update, &[INVALID_UPGRADE]),
        (ImportKeepsWriteOnly, import, &["Import returned a non-null value for a write-only attribute"]),
        (ReadIsUnknown, update, &[INVALID_OBJECT]),
        (UpgradeIsUnknown, update, &[INVALID_UPGRADE]),
        (EphemeralIsNull, EPHEMERAL, &[INVALID_LEASE]),
        (EphemeralContradictsConfig, EPHEMERAL, &[INVALID_LEASE]),
        (EphemeralIsUnknown, EPHEMERAL, &[ACCEPTED]),
        (None, stored, &["Invalid use of ephemeral value"]),
    ];
    let mut trials = Vec::new();
    let mut add = |name: String, fault, scenario: &str, errors: &[&'static str]| {
        // docs/engine.md lists these among the differences on purpose.
        let excused: &[&str] = match fault {
            ApplyKeepsWriteOnly => &[".state.resources:"],
            EphemeralIsNull | EphemeralContradictsConfig => &["calls for unruly_lease:"],
            _ if scenario.contains("ephemeral.") => &["calls for "],
            _ => &[],
        };
        for (&error, legacy) in errors.iter().zip([false, true]) {
            let steps = steps(scenario);
            trials.push(peer_trial(format!("{name}{}", if legacy { "::legacy" } else { "" }), move || {
                let summaries = compare_with(&steps, &[("unruly", &|| unruly(fault, legacy))], excused);
                let errors: Vec<_> =
                    summaries.iter().filter_map(|line| line.strip_prefix("Error: ")).collect();
                assert_eq!(errors.join("; "), error);
            }));
        }
    };
    for (fault, scenario, errors) in rows {
        add(format!("faults::judged_as_by_terraform::{fault:?}"), fault, scenario, errors);
    }
    add(
        "calls::a_whole_life_makes_terraforms_calls".into(),
        None,
        &format!("{CREATE}{LIFE}"),
        &[ACCEPTED, ACCEPTED],
    );
    trials
}
