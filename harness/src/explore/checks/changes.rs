//! `update`, `omit-optional` and `empty-vs-null`. The value is ours, so the provider may refuse it.

use std::collections::BTreeSet;

use tfacc_hcl::Expr;
use tfacc_value::{AttributeType, Json, Nesting, Step, Type, Value};

use super::Tally;
use super::subject::Subject;
use crate::explore::arguments::{Argument, Form, removal_of};
use crate::explore::edit::{self, Edit, Edits, enclosable};
use crate::explore::example::Resource;
use crate::explore::lab::{Ending, Lab, Outcome};
use crate::explore::values::{self, Hints};
use crate::report::secrets::MASK;
use crate::view::typing::implied_value;

/// For one way to change a value.
const MOST_ATTEMPTS: usize = 6;

pub(in crate::explore) fn can_update(argument: &Argument) -> bool {
    match &argument.form {
        // The members of nested objects are arguments of their own.
        Form::Set { schema, .. } => !schema.write_only && matches!(schema.ty, AttributeType::Plain(_)),
        // What the provider has chosen for a string is often a name that only it can make.
        Form::Unset { schema, .. } => {
            let ty = schema.implied_type();
            let is_guessable = ty.is_primitive() || ty.element().is_some_and(Type::is_primitive);
            let is_free = !schema.computed || matches!(ty, Type::Bool | Type::Number);
            schema.optional && !schema.write_only && is_guessable && is_free
        }
        Form::Blocks { .. } | Form::NoBlocks { .. } => false,
    }
}

pub(super) fn update(lab: &mut Lab, resource: &Resource, argument: &Argument) -> Outcome {
    let mut subject = Subject::new(lab, resource, argument);
    let mut tally = Tally::default();
    let mut tried = BTreeSet::new();
    let name = argument.full_name();
    for way in 0..new_texts(lab, &subject)?.len() {
        for _ in 0..MOST_ATTEMPTS {
            // Each refusal may have named values that the provider does accept.
            let candidates = new_texts(lab, &subject)?.into_iter().nth(way).unwrap_or_default();
            let is_new = |text: &String| !tried.contains(text) && is_harmless(argument, text);
            let Some(text) = candidates.into_iter().find(is_new) else { break };
            let shown =
                if argument.is_secret() || text.len() > 60 { String::new() } else { format!(" to {text}") };
            let deed = format!("changes `{name}`{shown}");
            subject.is_zero = text == "0";
            if tally.add(subject.update(lab, &argument.assign(&text), &[], &deed))? {
                // Go's `omitempty` drops a `false` from a request.
                if text == "true" {
                    subject.trusts_import = false;
                    let deed = format!("changes `{name}` from true to false");
                    tally.add(subject.update(
                        lab,
                        &argument.assign(&text),
                        &[argument.assign("false")],
                        &deed,
                    ))?;
                }
                tried.insert(text);
                break;
            }
            tried.insert(text);
        }
    }
    tally.outcome()
}

/// A neighbouring host, account or region is somebody else's. One with our mark in it is nobody's.
fn is_harmless(argument: &Argument, text: &str) -> bool {
    !argument.is_about_reach() || values::has_mark(text)
}

/// For each way to change the argument, the expressions to try.
fn new_texts(lab: &Lab, subject: &Subject) -> Result<Vec<Vec<String>>, Ending> {
    let argument = subject.argument;
    let Some(schema) = argument.attribute() else { return Ok(Vec::new()) };
    let ty = schema.implied_type();
    let stored = at(&lab.instance(subject.resource)?.values, argument.path.steps()).clone();
    let mut value = (!stored.to_string().contains(MASK)).then(|| implied_value(&stored));
    let mut wrapped = None;
    if let Form::Set { expr, .. } = &argument.form {
        if refers_to(expr, &|root| !matches!(root, "var" | "local" | "path" | "terraform" | "count" | "each"))
        {
            return Err(Ending::Skipped("it refers to another object".into()));
        }
        // What a variable has from the environment may be a secret, however the example has changed it.
        let may_be_secret = value.is_none() || !lab.example.case.environment_values.is_empty();
        if let Ok(constant) = expr.constant() {
            value = Some(tfacc_hcl::convert(&constant, &ty).unwrap_or(constant));
        } else if may_be_secret || refers_to(expr, &|root| matches!(root, "count" | "each" | "path")) {
            value = None;
            wrapped = wrapping(expr, &ty);
        }
    }
    let Some(value) = value else { return Ok(vec![Vec::from_iter(wrapped)]) };
    let hints = Hints::in_text(&format!("{} {}", subject.refusals, schema.description));
    let written = |candidates: Vec<Value>| candidates.iter().map(Value::to_string).collect();
    Ok(values::changes(&value, &ty, &hints).into_iter().map(written).collect())
}

pub(super) fn refers_to(expr: &Expr, is_chosen: &dyn Fn(&str) -> bool) -> bool {
    expr.references().iter().any(|reference| is_chosen(&reference.root))
}

/// Another value, for an expression whose own must not be written down, or differs between instances.
fn wrapping(expr: &Expr, ty: &Type) -> Option<String> {
    let text = enclosable(expr.span().text());
    match ty {
        Type::String => Some(format!("format(\"%stfacc\", {text})")),
        Type::Number => Some(format!("({text}) + 1")),
        Type::Bool => Some(format!("!({text})")),
        _ => None,
    }
}

fn at<'a>(value: &'a Json, steps: &[Step]) -> &'a Json {
    match steps {
        [] => value,
        [Step::Attribute(name) | Step::Key(name), rest @ ..] => at(&value[name.as_str()], rest),
        [Step::Index(index), rest @ ..] => {
            at(value.members().values().next().unwrap_or(&value[*index]), rest)
        }
    }
}

/// Each way to leave the argument out.
pub(in crate::explore) fn omissions(argument: &Argument) -> Vec<Edits> {
    match &argument.form {
        Form::Set { schema, removal, .. } if schema.optional => vec![vec![removal.clone()]],
        Form::Blocks { schema, written } => {
            let all = (schema.min_items == 0).then(|| removal_of(written));
            let first = (written.len() > schema.min_items.max(1)).then(|| removal_of(&written[..1]));
            all.into_iter().chain(first).collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn omit(lab: &mut Lab, resource: &Resource, argument: &Argument) -> Outcome {
    let mut subject = Subject::new(lab, resource, argument);
    // Terraform lets a computed attribute keep its value.
    subject.trusts_import &= !argument.attribute().is_some_and(|schema| schema.computed);
    let mut tally = Tally::default();
    let name = argument.full_name();
    for edits in omissions(argument) {
        if tally.add(subject.create(lab, &edits, &format!("leaves `{name}` out")))? {
            tally.add(subject.update(lab, &edits, &[], &format!("removes `{name}`")))?;
        }
    }
    tally.outcome()
}

/// The edits that make the argument empty, and how it is then written.
pub(in crate::explore) fn emptied(argument: &Argument) -> Option<(Edits, String)> {
    let empty_block = format!("{} {{}}", argument.own_name());
    let may_be_empty = |block: &tfacc_value::Block| {
        block.attributes.values().all(|it| !it.required) && block.blocks.values().all(|it| it.min_items == 0)
    };
    match &argument.form {
        Form::Set { schema, .. } | Form::Unset { schema, .. } => {
            let ty = schema.implied_type();
            let text = match &schema.ty {
                AttributeType::Nested(nested) if nested.nesting == Nesting::Single => {
                    nested.attributes.values().all(|member| !member.required).then_some("{}")?
                }
                _ => values::empty(&ty)?,
            };
            // A required string is most often a name, and an empty name may stand for every object.
            let is_allowed = schema.optional || (ty != Type::String && argument.is_written());
            let written = format!("{} = {text}", argument.full_name());
            (is_allowed && !schema.write_only).then(|| (argument.assign(text), written))
        }
        Form::Blocks { schema, written } if may_be_empty(&schema.block) => {
            Some((vec![Edit::replace(&edit::whole(written.first()?)?, &empty_block)], empty_block))
        }
        Form::NoBlocks { schema, parent }
            if may_be_empty(&schema.block) && schema.nesting != Nesting::Map =>
        {
            Some((parent.insert(&empty_block), empty_block))
        }
        Form::Blocks { .. } | Form::NoBlocks { .. } => None,
    }
}

pub(super) fn empty(lab: &mut Lab, resource: &Resource, argument: &Argument) -> Outcome {
    let mut subject = Subject::new(lab, resource, argument);
    // The legacy SDK cannot tell an empty value from none, with which a computed attribute keeps its own.
    subject.trusts_import &=
        argument.is_written() && !argument.attribute().is_some_and(|schema| schema.computed);
    let mut tally = Tally::default();
    if let Some((edits, written)) = emptied(argument)
        && tally.add(subject.create(lab, &edits, &format!("writes `{written}`")))?
        && argument.is_written()
    {
        tally.add(subject.update(lab, &edits, &[], &format!("changes the example to `{written}`")))?;
    }
    tally.outcome()
}
