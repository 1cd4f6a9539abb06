//! The actions that a plan invokes, as `terraform show` prints them.

use std::collections::HashMap;
use std::fmt::Write;

use super::compare::{self, Sides};
use super::print::{Style, print};
use crate::address::InstanceAddress;
use crate::plan::{Invocation, Plan};

/// What follows the change to each instance that invokes any.
pub(super) fn of_changes(plan: &Plan) -> HashMap<&InstanceAddress, String> {
    let mut texts = HashMap::<_, String>::new();
    for (word, is_before) in [("before", true), ("after", false)] {
        let mut previous = None;
        for invocation in &plan.invocations {
            let trigger =
                invocation.trigger.as_ref().filter(|trigger| trigger.moment.is_before() == is_before);
            let Some(resource) = trigger.map(|trigger| &trigger.resource) else { continue };
            let text = texts.entry(resource).or_default();
            if previous.replace(resource) != Some(resource) {
                let _ = write!(text, "\n\n    # Actions to be invoked {word} this change in order:\n");
            }
            *text += &block(invocation);
        }
    }
    texts
}

/// The section for the actions that the plan's options name.
pub(super) fn asked_for(plan: &Plan) -> String {
    let asked = plan.invocations.iter().filter(|invocation| invocation.trigger.is_none());
    let entry = |invocation: &Invocation| {
        format!("  # {} will be invoked\n{}\n", invocation.action, block(invocation))
    };
    let entries: String = asked.map(entry).collect();
    if entries.is_empty() {
        entries
    } else {
        format!("\nTerraform will invoke the following action(s):\n\n{entries}")
    }
}

fn block(Invocation { action, kind, config, .. }: &Invocation) -> String {
    let diff = compare::block(&Sides::new(&kind.null(), config, &[]), &kind.block);
    let body =
        print(&diff, Style { depth: 1, shows_unchanged: true, hides_symbols: true, ..Style::default() });
    format!(
        "    action \"{}\" \"{}\" {{\n        config {body}\n    }}\n",
        action.kind(),
        action.resource.name.name
    )
}
