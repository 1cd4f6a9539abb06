//! What can be wrong with a reference, whatever the values are.

use tfacc_hcl::{Selector, did_you_mean};
use tfacc_value::{Block, Diagnostic, NestedBlock, Nesting, Span, Value};

use crate::address::reference::Reference;
use crate::address::{Key, Mode, ResourceName};
use crate::config::{Placed, Repetition, Resource};
use crate::support::{Fallible, fail_at};

/// The error for an attribute of `count`, `each`, `path` or `terraform` that has no value here.
pub(super) fn builtin(root: &str, name: &str, span: &Span) -> Diagnostic {
    let advice = match (root, name) {
        ("count", "index") => {
            let detail = "The \"count\" object can only be used in \"module\", \"resource\", and \"data\" \
                          blocks, and only when the \"count\" argument is set.";
            return span.error(r#"Reference to "count" in non-counted context"#, detail);
        }
        ("each", "key") => {
            let detail = "The \"each\" object can be used only in \"module\" or \"resource\" blocks, and \
                          only when the \"for_each\" argument is set.";
            return span.error(r#"Reference to "each" in context without for_each"#, detail);
        }
        ("each", "value") => {
            let detail = "A reference to \"each.value\" has been used in a context in which it is \
                          unavailable, such as when the configuration no longer contains the value in its \
                          \"for_each\" expression. Remove this reference to each.value in your \
                          configuration to work around this error.";
            return span.error("each.value cannot be used in this context", detail);
        }
        ("terraform", "env") => {
            let detail = "The terraform.env attribute was deprecated in v0.10 and removed in v0.12. The \
                          \"state environment\" concept was renamed to \"workspace\" in v0.12, and so the \
                          workspace name can now be accessed using the terraform.workspace attribute.";
            return span.error(r#"Invalid "terraform" attribute"#, detail);
        }
        ("count", _) => " The only supported attribute is count.index, which is the index of each instance \
                         of a resource block that has the \"count\" argument set."
            .into(),
        ("each", _) => " The supported attributes are each.key and each.value, the current key and value \
                        pair of the \"for_each\" attribute set."
            .into(),
        ("terraform", _) => " The only supported attributes are terraform.workspace, the name of the \
                             currently-selected workspace, and terraform.applying, a boolean which is true \
                             only during apply."
            .into(),
        _ => did_you_mean(name, ["cwd", "module", "root"]),
    };
    let detail = format!("The {root:?} object does not have an attribute named {name:?}.{advice}");
    span.error(format!("Invalid {root:?} attribute"), detail)
}

pub(super) fn undeclared_resource(placed: &Placed, name: &ResourceName, span: &Span) -> Diagnostic {
    let subject = match name.mode {
        Mode::Managed => "A managed resource",
        Mode::Action => "An action",
        Mode::List => "A list resource",
        Mode::Data => "A data resource",
        Mode::Ephemeral => "An ephemeral resource",
    };
    let as_data = ResourceName { mode: Mode::Data, ..name.clone() };
    let hint = if name.mode == Mode::Managed && placed.module.resources.contains_key(&as_data) {
        format!("\n\nDid you mean the data resource {as_data}?")
    } else {
        String::new()
    };
    let module = placed.path.in_words();
    let detail =
        format!("{subject} {:?} {:?} has not been declared in {module}.{hint}", name.kind, name.name);
    span.error("Reference to undeclared resource", detail)
}

pub(super) fn check_key(reference: &Reference, resource: &Resource, key: &Key) -> Fallible {
    let name = &resource.name;
    let (argument, index) = match (&resource.repetition, key) {
        (Repetition::Single, Key::Index(_) | Key::Name(_)) => {
            let detail = format!(
                "Because {name} does not have \"count\" or \"for_each\" set, references to it must not \
                 include an index key. Remove the bracketed index to refer to the single instance of this \
                 resource."
            );
            return fail_at(&reference.span, "Unexpected resource instance key", detail);
        }
        (Repetition::Count(_), Key::None) if !reference.rest.is_empty() => ("count", "count.index"),
        (Repetition::ForEach(_), Key::None) if !reference.rest.is_empty() => ("for_each", "each.key"),
        _ => return Ok(()),
    };
    let detail = format!(
        "Because {name} has {argument:?} set, its attributes must be accessed on specific instances.\n\nFor \
         example, to correlate with indices of a referring resource, use:\n    {name}[{index}]"
    );
    fail_at(&reference.span, "Missing resource instance key", detail)
}

/// Holds the steps of a reference against the schema, which catches mistakes also where there is no instance.
pub(super) fn check_attributes(reference: &Reference, name: &ResourceName, block: &Block) -> Fallible {
    let first = reference.rest.first().and_then(Selector::name);
    if first.is_some_and(|attribute| &**attribute == "count") && !block.attributes.contains_key("count") {
        let detail = format!(
            "The special \"count\" attribute is no longer supported after Terraform v0.12. Instead, use \
             length({name}) to count resource instances."
        );
        return fail_at(&reference.span, "Invalid resource count attribute", detail);
    }
    let steps: Vec<_> = reference.rest.iter().zip(&reference.rest_spans).collect();
    check_steps(block, &steps)
}

/// Each step comes with its place.
pub(crate) fn check_steps(block: &Block, steps: &[(&Selector, &Span)]) -> Fallible {
    let [(step, span), rest @ ..] = steps else { return Ok(()) };
    let name = match step {
        Selector::Attribute(name) => name,
        Selector::Index(key) => {
            let detail = match key.as_str() {
                Some(name) => format!(
                    "Only attribute access is allowed here. Did you mean to access attribute {name:?} using \
                     the dot operator?"
                ),
                None => "Only attribute access is allowed here, using the dot operator.".into(),
            };
            return fail_at(span, "Invalid index operation", detail);
        }
    };
    if let Some(attribute) = block.attributes.get(&**name) {
        let mut value = Value::unknown(attribute.implied_type());
        for (step, span) in rest {
            value = step.select(&value, span)?;
        }
        return Ok(());
    }
    if let Some(nested) = block.blocks.get(&**name) {
        return check_within(name, nested, rest);
    }
    let hint = did_you_mean(name, block.attributes.keys().chain(block.blocks.keys()).map(String::as_str));
    let detail =
        format!("This object has no argument, nested block, or exported attribute named {name:?}.{hint}");
    fail_at(span, "Unsupported attribute", detail)
}

fn check_within(kind: &str, nested: &NestedBlock, steps: &[(&Selector, &Span)]) -> Fallible {
    let [(step, span), rest @ ..] = steps else { return Ok(()) };
    match (nested.nesting, step) {
        (Nesting::Single | Nesting::Group, _) => check_steps(&nested.block, steps),
        (Nesting::Set, _) => {
            let detail = format!(
                "Block type {kind:?} is represented by a set of objects, and set elements do not have \
                 addressable keys. To find elements matching specific criteria, use a \"for\" expression \
                 with an \"if\" clause."
            );
            fail_at(span, "Cannot index a set value", detail)
        }
        (Nesting::List, Selector::Attribute(_)) => {
            let detail = format!(
                "Block type {kind:?} is represented by a list of objects, so it must be indexed using a \
                 numeric key, like .{kind}[0]."
            );
            fail_at(span, "Invalid operation", detail)
        }
        (Nesting::List | Nesting::Map, _) => check_steps(&nested.block, rest),
    }
}
