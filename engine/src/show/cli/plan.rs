//! A plan as `terraform show` prints it.

use std::fmt::Write;

use tfacc_value::{Block, Type, go_quote};

use super::actions;
use super::compare::{self, Sides};
use super::print::{Style, print, symbol};
use super::wrap::wrap;
use crate::address::{InstanceAddress, Key, Mode};
use crate::plan::{Action, Change, Plan, PlanMode, Reason};
use crate::show::plan::drift;
use crate::state::Deposed;
use crate::support::{lock, padded};

const LEGEND: [(Action, &str); 6] = [
    (Action::Create, "create"),
    (Action::Update, "update in-place"),
    (Action::Delete, "destroy"),
    (Action::DeleteThenCreate, "destroy and then create replacement"),
    (Action::CreateThenDelete, "create replacement and then destroy"),
    (Action::Read, "read (data resources)"),
];

/// A change that is worth showing.
struct Shown<'a> {
    address: &'a InstanceAddress,
    deposed: &'a Deposed,
    moved_from: Option<&'a InstanceAddress>,
    change: &'a Change,
    is_generated: bool,
}

/// What `terraform show -no-color PLAN` prints. No sensitive value is in it.
pub fn plan_text(plan: &Plan) -> String {
    let changes = shown_changes(plan);
    let outputs = output_lines(plan);
    let mut text = if plan.mode == PlanMode::RefreshOnly { drift_section(plan) } else { String::new() };
    let has_work = !changes.is_empty() || !plan.invocations.is_empty();
    if !has_work && outputs.is_empty() {
        return if text.is_empty() { no_changes(plan.mode) } else { text };
    }
    if !text.is_empty() {
        let _ = writeln!(text, "\n{}", "─".repeat(77));
    }
    if has_work {
        write_legend(&mut text, &changes);
        text += "\nTerraform will perform the following actions:\n";
        let invoked = actions::of_changes(plan);
        for shown in &changes {
            write_change(&mut text, shown);
            if let Some(invoked) = invoked.get(shown.address).filter(|_| shown.deposed.is_none()) {
                text.pop();
                let _ = writeln!(text, "{invoked}");
            }
        }
        write_totals(&mut text, &changes, plan.invocations.len());
        text += &actions::asked_for(plan);
    }
    if !outputs.is_empty() {
        let _ = write!(text, "\nChanges to Outputs:\n{outputs}");
    }
    if changes.is_empty() && !outputs.is_empty() {
        text += &wrap(
            "\nYou can apply this plan to save these new output values to the Terraform state, without changing \
             any real infrastructure.\n",
        );
    }
    text
}

fn shown_changes(plan: &Plan) -> Vec<Shown<'_>> {
    let mut shown = Vec::new();
    for ((address, deposed), change) in &plan.changes {
        let moved_from = plan.moved.get(address);
        let stays = change.action == Action::NoOp && moved_from.is_none() && change.importing.is_none();
        let drops_data = change.action == Action::Delete && address.mode() != Mode::Managed;
        if !stays && !drops_data {
            let is_generated = lock(&plan.inputs.generated).contains_key(address);
            shown.push(Shown { address, deposed, moved_from, change, is_generated });
        }
    }
    shown
}

fn no_changes(mode: PlanMode) -> String {
    let (headline, explanation) = match mode {
        PlanMode::Normal => (
            "Your infrastructure matches the configuration.",
            "Terraform has compared your real infrastructure against your configuration and found no \
             differences, so no changes are needed.",
        ),
        PlanMode::Destroy => (
            "No objects need to be destroyed.",
            "Either you have not created any objects yet or the existing objects were already deleted outside \
             of Terraform.",
        ),
        PlanMode::RefreshOnly => (
            "Your infrastructure still matches the configuration.",
            "Terraform has checked that the real remote objects still match the result of your most recent \
             changes, and found no differences.",
        ),
    };
    format!("\nNo changes. {headline}\n\n{}\n", wrap(explanation))
}

fn drift_section(plan: &Plan) -> String {
    let mut text = String::new();
    for found in drift(plan) {
        let address = &found.address;
        let Ok(kind) = plan.inputs.schemas.kind(&found.provider.source, &address.resource.name) else {
            continue;
        };
        let _ = match (found.action, plan.moved.get(address)) {
            (Action::NoOp, Some(from)) => writeln!(text, "\n  # {from} has moved to {address}"),
            (Action::Delete, _) => writeln!(text, "\n  # {address} has been deleted"),
            (_, Some(from)) => writeln!(text, "\n  # {address} has changed\n  # (moved from {from})"),
            (_, None) => writeln!(text, "\n  # {address} has changed"),
        };
        let sides = Sides::new(found.before, &found.after, &[]);
        write_resource(&mut text, address, found.action, &sides, &kind.block, Style::default());
    }
    if text.is_empty() {
        return text;
    }
    let before = wrap(
        "Terraform detected the following changes made outside of Terraform since the last \"terraform apply\" \
         which may have affected this plan:",
    );
    let after = wrap(
        "This is a refresh-only plan, so Terraform will not take any actions to undo these. If you were \
         expecting these changes then you can apply this plan to record the updated values in the Terraform \
         state without changing any remote objects.",
    );
    format!("\nNote: Objects have changed outside of Terraform\n\n{before}\n{text}\n\n{after}\n")
}

fn write_legend(text: &mut String, changes: &[Shown]) {
    if changes.iter().all(|shown| shown.change.action == Action::NoOp) {
        return;
    }
    *text += &wrap(
        "\nTerraform used the selected providers to generate the following execution plan. Resource actions are \
         indicated with the following symbols:\n",
    );
    for (action, meaning) in LEGEND {
        if changes.iter().any(|shown| shown.change.action == action) {
            let _ = writeln!(text, "{} {meaning}", symbol(action));
        }
    }
}

fn write_totals(text: &mut String, changes: &[Shown], invocations: usize) {
    let count = |counts: fn(&Change) -> bool| changes.iter().filter(|shown| counts(shown.change)).count();
    let imported = count(|change| change.importing.is_some());
    let added = count(|change| change.action == Action::Create || change.action.is_replace());
    let changed = count(|change| change.action == Action::Update);
    let destroyed = count(|change| change.action.destroys());
    let imports = if imported > 0 { format!("{imported} to import, ") } else { String::new() };
    let actions = if invocations > 0 { format!(" Actions: {invocations} to invoke.") } else { String::new() };
    let _ = writeln!(
        text,
        "\nPlan: {imports}{added} to add, {changed} to change, {destroyed} to destroy.{actions}"
    );
}

fn write_change(text: &mut String, shown: &Shown) {
    let Shown { address, change, .. } = shown;
    let indent = if change.action == Action::Forget { " " } else { "  " };
    let _ = writeln!(text, "\n{indent}# {}", headline(shown));
    if change.action == Action::Forget {
        *text += " # (destroy = false is set in the configuration)\n";
    }
    for remark in remarks(shown) {
        let _ = writeln!(text, "  # {remark}");
    }
    // An object that is forgotten stays as it is.
    let after = if change.action == Action::Forget { &change.before } else { &change.after };
    let sides = Sides::new(&change.before, after, &change.replace_paths);
    let style = Style { shows_unchanged: change.importing.is_some(), ..Style::default() };
    write_resource(text, address, change.action, &sides, &change.kind.block, style);
}

fn write_resource(
    text: &mut String,
    address: &InstanceAddress,
    action: Action,
    sides: &Sides,
    schema: &Block,
    style: Style,
) {
    let keyword = if address.mode() == Mode::Managed { "resource" } else { "data" };
    let body = print(&compare::block(sides, schema), style);
    let _ = writeln!(
        text,
        "{} {keyword} \"{}\" \"{}\" {body}",
        symbol(action),
        address.kind(),
        address.resource.name.name
    );
}

fn headline(Shown { address, deposed, moved_from, change, .. }: &Shown) -> String {
    let fate = match (change.action, change.reason) {
        (Action::NoOp, _) if let Some(from) = moved_from => return format!("{from} has moved to {address}"),
        (Action::NoOp, _) => "will be imported",
        (Action::Create, _) => "will be created",
        (Action::Read, _) => "will be read during apply",
        (Action::Update, _) => "will be updated in-place",
        (Action::Delete, _) => "will be destroyed",
        (Action::Forget, _) if deposed.is_some() => {
            "will be removed from Terraform state, but will not be destroyed"
        }
        (Action::Forget, _) => "will no longer be managed by Terraform, but will not be destroyed",
        (_, Some(Reason::ReplaceBecauseTainted)) => "is tainted, so must be replaced",
        (_, Some(Reason::ReplaceByRequest)) => "will be replaced, as requested",
        (_, Some(Reason::ReplaceByTriggers)) => "will be replaced due to changes in replace_triggered_by",
        _ => "must be replaced",
    };
    match deposed {
        Some(key) => format!("{address} (deposed object {key}) {fate}"),
        None => format!("{address} {fate}"),
    }
}

fn remarks(shown: &Shown) -> Vec<String> {
    let Shown { deposed, moved_from, change, .. } = shown;
    let mut remarks = Vec::new();
    if change.action != Action::Forget {
        remarks.extend(explanation(shown).map(|why| format!("({why})")));
    }
    if deposed.is_some() {
        remarks.push("(left over from a partially-failed replacement of this instance)".to_owned());
    }
    if change.action == Action::NoOp {
        remarks.extend(shown.is_generated.then(|| "(config will be generated)".to_owned()));
        return remarks;
    }
    remarks.extend(moved_from.map(|from| format!("(moved from {from})")));
    if let Some(key) = &change.importing {
        remarks.push(match key.as_str() {
            Some(id) => format!("(imported from \"{id}\")"),
            None => "(will be imported first)".to_owned(),
        });
        if change.action.is_replace() {
            remarks.push("Warning: this will destroy the imported resource".to_owned());
        }
    }
    remarks
}

/// Why an object is destroyed, or read late.
fn explanation(Shown { address, moved_from, change, .. }: &Shown) -> Option<String> {
    let key = &address.key;
    Some(match change.reason? {
        Reason::ReadBecauseConfigUnknown => "config refers to values not yet known".to_owned(),
        Reason::ReadBecauseDependencyPending => {
            "depends on a resource or a module with changes pending".to_owned()
        }
        Reason::ReadBecauseCheckNested => "config will be reloaded to verify a check block".to_owned(),
        Reason::DeleteBecauseNoResourceConfig => {
            format!("because {} is not in configuration", address.resource.name)
        }
        Reason::DeleteBecauseNoModule => {
            format!("because {} is not in configuration", address.resource.module)
        }
        Reason::DeleteBecauseNoMoveTarget => {
            format!("because {} was moved to {address}, which is not in configuration", (*moved_from)?)
        }
        Reason::DeleteBecauseCountIndex => format!("because index {key} is out of range for count"),
        Reason::DeleteBecauseEachKey => {
            format!("because key [{}] is not in for_each map", go_quote(key.name()?))
        }
        Reason::DeleteBecauseWrongRepetition => match key {
            Key::None | Key::Unknown => "because resource uses count or for_each".to_owned(),
            Key::Index(_) => "because resource does not use count".to_owned(),
            Key::Name(_) => "because resource does not use for_each".to_owned(),
        },
        _ => return None,
    })
}

fn output_lines(plan: &Plan) -> String {
    let width = plan.outputs.keys().map(|name| name.len()).max().unwrap_or(0);
    let mut lines = String::new();
    for (name, change) in &plan.outputs {
        // If either side is sensitive, the CLI takes both to be.
        let marks = change.before.marks() | change.after.marks();
        let sides = Sides::new(
            &change.before.clone().with_marks(marks),
            &change.after.clone().with_marks(marks),
            &[],
        );
        let diff = compare::value(&sides, &Type::Dynamic);
        if diff.action != Action::NoOp {
            let name = padded(name, width);
            let _ = writeln!(lines, "{} {name} = {}", symbol(diff.action), print(&diff, Style::default()));
        }
    }
    lines
}
