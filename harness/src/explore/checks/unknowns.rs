//! `unknown-input` and `unknown-provider-config`. The value is the example's own, so no error is about the value.

use std::sync::LazyLock;

use regex::Regex;
use tfacc_hcl::Block;
use tfacc_value::{AttributeType, Nesting};

use super::Tally;
use crate::explore::arguments::{self, Argument, Form, first_element};
use crate::explore::edit::{self, Braces, Edit, Edits, unknown};
use crate::explore::example::{Example, Resource};
use crate::explore::lab::{Ending, Finding, Lab, Outcome};
use crate::explore::symptom::{self, Suspect, Symptom, gist};
use crate::explore::trial::{Stage, Trial};
use crate::explore::values::pattern;

pub(in crate::explore) fn applies_to(argument: &Argument) -> bool {
    !variants(argument).is_empty()
}

/// Each way to make the argument unknown, with the words for what then is.
fn variants(argument: &Argument) -> Vec<(Edits, String)> {
    let name = argument.full_name();
    let mut variants = Vec::new();
    match &argument.form {
        Form::Set { expr, schema, .. } => {
            variants.push((Edit::replace(expr.span(), unknown(expr.span().text())), format!("`{name}`")));
            // The members of a nested object are arguments of their own.
            let is_object =
                matches!(&schema.ty, AttributeType::Nested(nested) if nested.nesting == Nesting::Single);
            if let Some(element) = first_element(expr).filter(|_| !is_object) {
                let edit = Edit::replace(element.span(), unknown(element.span().text()));
                variants.push((edit, format!("an element of `{name}`")));
            }
        }
        Form::Blocks { written, .. } => {
            let edit = written.first().and_then(with_unknown_count);
            variants.extend(edit.map(|edit| (edit, format!("the `for_each` of a dynamic `{name}`"))));
        }
        Form::Unset { .. } | Form::NoBlocks { .. } => {}
    }
    variants.into_iter().map(|(edit, what)| (vec![edit, Edit::add_later()], what)).collect()
}

fn with_unknown_count(block: &Block) -> Option<Edit> {
    if let Some(for_each) = block.body.argument("for_each").filter(|_| !block.labels.is_empty()) {
        return Some(Edit::replace(for_each.span(), unknown(for_each.span().text())));
    }
    let text = format!(
        "dynamic \"{}\" {{\n    for_each = {}\n    iterator = tfacc_once\n    content {}\n  }}",
        block.kind,
        unknown("[1]"),
        Braces::of_block(block)?.text()
    );
    Some(Edit::replace(&edit::whole(block)?, text))
}

pub(super) fn in_resource(lab: &mut Lab, resource: &Resource, argument: &Argument) -> Outcome {
    lab.instance(resource)?;
    let mut tally = Tally::default();
    for (edits, what) in variants(argument) {
        let trial = Trial::of([Stage::Variant(edits)]);
        let report = lab.attempt(&trial)?;
        tally.add(match symptom::of(&report, Suspect::Resource(&resource.address)) {
            None => Ok(()),
            Some((_, symptom)) => {
                Err(judge(&symptom, trial, &resource.type_name, argument.outermost(), &what))
            }
        })?;
    }
    tally.outcome()
}

fn judge(symptom: &Symptom, trial: Trial, owner: &str, argument: &str, what: &str) -> Ending {
    match symptom {
        Symptom::Unrelated(why) => Ending::Skipped(why.clone()),
        // terraform-plugin-framework says this of any unknown object in a collection, before the provider is asked.
        Symptom::Error { summary, .. } if summary == "Missing Configuration for Required Attribute" => {
            Ending::Skipped(format!("its SDK cannot validate {what} while that is unknown"))
        }
        Symptom::Error { text, .. } if is_refusal_of_unknowns(text) => {
            Ending::Skipped(format!("the provider asks for a known value: {}", gist(text)))
        }
        _ => {
            let deed = format!("takes {what} from a resource that is yet to be created");
            Finding::of(symptom, trial, owner, argument, &deed).into()
        }
    }
}

/// Whether the provider has seen that the value is unknown, and says so. One that reads it as `""` has not.
fn is_refusal_of_unknowns(text: &str) -> bool {
    static DELIBERATE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b(be|not|yet|n't|only) known\b|\bknown (only )?(after|at|before|during|until|when)\b",
            r"|\b(is|are|be|was|still) unknown\b|\bunknown (configuration )?values?\b|\bstatically\b|\bplan[ -]time\b",
        ))
    });
    DELIBERATE.is_match(text) && !quotes_a_missing_value(text)
}

fn quotes_a_missing_value(text: &str) -> bool {
    text.contains("\"\"") || text.contains("<unknown>")
}

fn provider_block<'a>(example: &'a Example, resource: &Resource) -> Option<&'a Block> {
    example.provider_blocks.iter().find(|block| {
        let alias =
            block.body.argument("alias").map(|alias| format!(".{}", alias.span().text().trim_matches('"')));
        format!("{}{}", block.labels[0].text, alias.unwrap_or_default()) == resource.provider_reference
    })
}

pub(in crate::explore) fn provider_arguments(example: &Example, resource: &Resource) -> Vec<Argument> {
    let block = provider_block(example, resource);
    block.map(|block| arguments::of(block, &resource.schemas.provider.block)).unwrap_or_default()
}

pub(in crate::explore) fn has_unset_provider_arguments(example: &Example, resource: &Resource) -> bool {
    unknown_nulls(example, resource).is_some()
}

/// Gives each optional argument that the provider's block lacks a value that turns out to be null.
fn unknown_nulls(example: &Example, resource: &Resource) -> Option<Edits> {
    let block = provider_block(example, resource);
    let written = provider_arguments(example, resource);
    let mut lines = Vec::new();
    for (name, attribute) in &resource.schemas.provider.block.attributes {
        if attribute.optional && !written.iter().any(|it| it.is_written() && it.outermost() == name) {
            lines.push(format!("{name} = {}", unknown("null")));
        }
    }
    if lines.is_empty() {
        return None;
    }
    let lines = lines.join("\n  ");
    let mut edits = match block {
        Some(block) => Braces::of_block(block)?.insert(&lines),
        None => vec![Edit::add_block(&format!(
            "provider \"{}\" {{\n  {lines}\n}}\n\n",
            resource.provider_reference
        ))],
    };
    edits.push(Edit::add_later());
    Some(edits)
}

/// With no `argument`, all that the example leaves out are unknown.
pub(super) fn in_provider(lab: &mut Lab, resource: &Resource, argument: Option<&Argument>) -> Outcome {
    let variant = match argument {
        Some(argument) => variants(argument).into_iter().next(),
        None => unknown_nulls(lab.example, resource).map(|edits| (edits, "an optional argument".into())),
    };
    let Some((edits, what)) = variant else { return Tally::default().outcome() };
    let trial = Trial::of([Stage::Variant(edits)]);
    let report = lab.attempt(&trial)?;
    let Some((_, symptom)) = symptom::of(&report, Suspect::Providers) else { return Ok(()) };
    if let Symptom::Error { text, .. } = &symptom
        // Arguments that the example does not set may well exclude each other.
        && (argument.is_none() || (text.to_lowercase().starts_with("unknown ") && !quotes_a_missing_value(text)))
    {
        return Err(Ending::Skipped(format!("the provider refuses: {}", gist(text))));
    }
    let owner = format!("provider {}", resource.provider);
    Err(judge(&symptom, trial, &owner, "", &format!("{what} of the provider")))
}
