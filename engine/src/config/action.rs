//! `action` blocks, and the `action_trigger` blocks by which resources invoke them.

use tfacc_hcl::{Block, Body, Content, Expr, Shape};
use tfacc_value::{Diagnostics, Span};

use super::arguments::{Declaration, Repetition, list};
use super::providers::ProviderName;
use super::resource::Resource;
use crate::address::reference::{Reference, Subject};
use crate::address::{Mode, ResourceName, Target};

const NO_ACTIONS: &str = "At least one action must be specified for an action_trigger.";

/// An action is declared as a resource is. Its body is that of its `config` block.
pub(super) fn read(declaration: &Declaration, diagnostics: &mut Diagnostics) -> Resource {
    let name = ResourceName {
        mode: Mode::Action,
        kind: declaration.name(0, "action type", diagnostics),
        name: declaration.name(1, "action", diagnostics),
    };
    let shape =
        Shape { required: &[], optional: &["count", "for_each", "provider"], blocks: &[("config", 0)] };
    let content = declaration.body().content(&shape, diagnostics);
    let config = config_block(&content, "An action", diagnostics);
    let mut action = Resource::bare(name, &declaration.block);
    action.repetition = Repetition::read_with(&content, ", only one should be used", diagnostics);
    action.has_body = config.is_some();
    if let Some(config) = config {
        action.body = Body::clone(&config.body);
        action.body_span = config.span.clone();
    }
    if let Some(provider) = content.get("provider").and_then(|expr| ProviderName::read(expr, diagnostics)) {
        action.provider = provider;
    }
    action
}

/// `owner` starts the sentence of an error.
pub(super) fn config_block<'a>(
    content: &'a Content,
    owner: &str,
    diagnostics: &mut Diagnostics,
) -> Option<&'a Block> {
    let mut blocks = content.blocks_of("config");
    let first = blocks.next()?;
    for extra in blocks {
        let detail = format!("{owner} must contain only one nested \"config\" block.");
        diagnostics.push(extra.span.error("Duplicate config block", detail));
    }
    Some(first)
}

/// A moment in the life of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Moment {
    BeforeCreate,
    AfterCreate,
    BeforeUpdate,
    AfterUpdate,
}

impl Moment {
    fn of_keyword(keyword: &str) -> Option<Self> {
        match keyword {
            "before_create" => Some(Self::BeforeCreate),
            "after_create" => Some(Self::AfterCreate),
            "before_update" => Some(Self::BeforeUpdate),
            "after_update" => Some(Self::AfterUpdate),
            _ => None,
        }
    }

    /// As the plan's JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::BeforeCreate => "BeforeCreate",
            Self::AfterCreate => "AfterCreate",
            Self::BeforeUpdate => "BeforeUpdate",
            Self::AfterUpdate => "AfterUpdate",
        }
    }

    pub fn is_before(self) -> bool {
        matches!(self, Self::BeforeCreate | Self::BeforeUpdate)
    }

    pub fn is_of_create(self) -> bool {
        matches!(self, Self::BeforeCreate | Self::AfterCreate)
    }
}

#[derive(Debug)]
pub(crate) struct ActionTrigger {
    pub moments: Vec<Moment>,
    pub condition: Option<Expr>,
    pub actions: Vec<TriggeredAction>,
}

#[derive(Debug)]
pub(crate) struct TriggeredAction {
    pub name: ResourceName,
    /// Its address, whose key may be an expression.
    pub expr: Expr,
}

impl ActionTrigger {
    pub(super) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Self {
        let shape = Shape { required: &["events", "actions"], optional: &["condition"], blocks: &[] };
        let content = block.body.content(&shape, diagnostics);
        let events = content.get("events").map(|expr| list(expr, diagnostics)).unwrap_or_default();
        let moments = moments(events, diagnostics);
        let items = content.get("actions").map(|expr| list(expr, diagnostics)).unwrap_or_default();
        if items.is_empty() {
            diagnostics.push(block.span.error("No actions specified", NO_ACTIONS));
        }
        if moments.is_empty() {
            let detail = "At least one event must be specified for an action_trigger.";
            diagnostics.push(block.span.error("No events specified", detail));
        }
        let actions = items.iter().filter_map(|item| TriggeredAction::read(item, diagnostics)).collect();
        Self { moments, condition: content.get("condition").cloned(), actions }
    }
}

fn moments(events: &[Expr], diagnostics: &mut Diagnostics) -> Vec<Moment> {
    let mut moments = Vec::new();
    for event in events {
        let keyword = event.keyword().unwrap_or_default();
        match Moment::of_keyword(&keyword) {
            None => {
                let detail = "The \"event\" argument supports the following values: before_create, \
                              after_create, before_update, after_update.";
                diagnostics.push(event.span().error(format!("Invalid \"event\" value {keyword}"), detail));
            }
            Some(moment) if moments.contains(&moment) => {
                let detail = "The event is already defined in this action_trigger block.";
                diagnostics.push(event.span().error(format!("Duplicate {keyword:?} event"), detail));
            }
            Some(moment) => moments.push(moment),
        }
    }
    moments
}

impl TriggeredAction {
    fn read(item: &Expr, diagnostics: &mut Diagnostics) -> Option<Self> {
        let expr = item.native().unwrap_or_else(|| item.clone());
        let span = expr.span();
        let mut names = Vec::new();
        for used in expr.references() {
            match Target::action(&used) {
                Some(address) if &*used.root == "action" => names.push(address.resource.name),
                _ => refuse_other(Reference::parse(&used).ok(), span, diagnostics),
            }
        }
        match &names[..] {
            [name] => return Some(Self { name: name.clone(), expr }),
            [] => diagnostics.push(span.error("No actions specified", NO_ACTIONS)),
            _ => {
                let detail = "Multiple action references in actions expression.";
                diagnostics.push(span.error("Invalid action expression", detail));
            }
        }
        None
    }
}

fn refuse_other(reference: Option<Reference>, span: &Span, diagnostics: &mut Diagnostics) {
    match reference.map(|reference| reference.subject) {
        Some(Subject::Module { .. }) => diagnostics.push(span.error(
            "Invalid reference to action outside this module",
            "Actions can only be referenced in the module they are declared in.",
        )),
        Some(Subject::Resource(..)) => diagnostics.push(span.error(
            "Invalid action argument inside action_triggers",
            "action_triggers.actions must only refer to actions in the current module.",
        )),
        _ => {}
    }
}
