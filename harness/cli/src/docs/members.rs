//! The lists of attributes and blocks on a page, in the notation that the registry's readers know.

use std::collections::BTreeMap;

use tfacc_proto::{Function, Parameter};
use tfacc_value::{Attribute, AttributeType, Block, NestedBlock, Nesting, Type};

const WRITE_ONLY: &str = "[Write-only](https://developer.hashicorp.com/terraform/language/resources/ephemeral#write-only-arguments)";

/// The heading under which a member is listed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Group {
    Required,
    Optional,
    ReadOnly,
}

impl Group {
    fn title(self) -> &'static str {
        match self {
            Self::Required => "Required",
            Self::Optional => "Optional",
            Self::ReadOnly => "Read-Only",
        }
    }
}

/// An attribute, a block, or a field of an object type.
struct Member {
    group: Group,
    /// Its type, and then its flags.
    notes: Vec<String>,
    description: String,
    /// What the anchor of its own section begins with.
    anchor: &'static str,
    /// What that section lists. None if it has no section.
    inner: Option<Members>,
}

type Members = BTreeMap<String, Member>;

/// The section "Schema", with one more for each nested object.
pub fn schema(block: &Block) -> String {
    let mut members = of_block(block);
    // The older Go SDK gives each resource an `id`, calls it optional, and refuses a value for it.
    let is_implicit = |id: &Attribute| id.computed && id.description.is_empty();
    if block.attributes.get("id").is_some_and(is_implicit)
        && let Some(id) = members.get_mut("id")
    {
        id.group = Group::ReadOnly;
        id.description = "The ID of this resource.".into();
    }
    let mut paragraphs = vec!["## Schema".to_owned()];
    if members.is_empty() {
        paragraphs.push("It has no attributes.".into());
    }
    list(&members, &[], &|title| format!("### {title}"), &mut paragraphs);
    paragraphs.join("\n\n")
}

pub fn identity(block: &Block) -> String {
    let mut paragraphs = vec!["### Identity Schema".to_owned()];
    list(&of_block(block), &[], &|title| format!("#### {title}"), &mut paragraphs);
    paragraphs.join("\n\n")
}

/// The sections "Signature" and "Arguments".
pub fn signature(name: &str, function: &Function) -> String {
    let mut declared = Vec::new();
    let mut arguments = Vec::new();
    for parameter in &function.parameters {
        declared.push(format!("{} {}", parameter.name, in_signature(&parameter.ty)));
        arguments.push(argument(parameter, Vec::new()));
    }
    if let Some(rest) = &function.variadic {
        declared.push(format!("{} {}...", rest.name, in_signature(&rest.ty)));
        arguments.push(argument(rest, vec!["Variadic".into()]));
    }
    if arguments.is_empty() {
        arguments.push("It takes none.".into());
    }
    let returns = in_signature(&function.returns);
    let line = format!("{name}({}) {returns}", declared.join(", "));
    format!("## Signature\n\n```text\n{line}\n```\n\n## Arguments\n\n{}", arguments.join("\n"))
}

fn in_signature(ty: &Type) -> String {
    type_name(ty).replace("Boolean", "bool").to_lowercase()
}

fn argument(parameter: &Parameter, mut notes: Vec<String>) -> String {
    notes.push(type_name(&parameter.ty));
    if parameter.allow_null {
        notes.push("Nullable".into());
    }
    item("1.", &parameter.name, &notes, &parameter.description)
}

fn list(members: &Members, path: &[&str], heading: &dyn Fn(&str) -> String, paragraphs: &mut Vec<String>) {
    let mut sections = Vec::new();
    for group in [Group::Required, Group::Optional, Group::ReadOnly] {
        let mut items = Vec::new();
        for (name, member) in members.iter().filter(|(_, member)| member.group == group) {
            let mut text = member.description.clone();
            if let Some(inner) = &member.inner {
                let path = [path, &[name]].concat();
                let anchor = format!("{}--{}", member.anchor, path.join("--"));
                // A link on the line of a closing fence would keep the code block open.
                text += if text.ends_with("```") { "\n" } else { " " };
                text += &format!("(see [below for nested schema](#{anchor}))");
                sections.push(format!("<a id=\"{anchor}\"></a>\n### Nested Schema for `{}`", path.join(".")));
                list(inner, &path, &|title| format!("{title}:"), &mut sections);
            }
            items.push(item("-", name, &member.notes, &text));
        }
        if !items.is_empty() {
            paragraphs.push(heading(group.title()));
            paragraphs.push(items.join("\n"));
        }
    }
    paragraphs.append(&mut sections);
}

/// Further lines of the description are indented, so that they stay in the item.
fn item(bullet: &str, name: &str, notes: &[String], description: &str) -> String {
    let text = format!("{bullet} `{name}` ({}) {}", notes.join(", "), description.trim());
    let indent = " ".repeat(bullet.len() + 1);
    let indented = text.replace('\n', &format!("\n{indent}"));
    indented.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

fn of_block(block: &Block) -> Members {
    let mut members = of_attributes(&block.attributes);
    members.extend(block.blocks.iter().map(|(name, nested)| (name.clone(), of_nested_block(nested))));
    members
}

fn of_attributes(attributes: &BTreeMap<String, Attribute>) -> Members {
    attributes.iter().map(|(name, attribute)| (name.clone(), of_attribute(attribute))).collect()
}

fn of_attribute(attribute: &Attribute) -> Member {
    let group = match attribute {
        Attribute { required: true, .. } => Group::Required,
        Attribute { optional: true, .. } => Group::Optional,
        _ => Group::ReadOnly,
    };
    let (ty, inner) = match &attribute.ty {
        AttributeType::Plain(ty) => (type_name(ty), fields_within(ty, group)),
        AttributeType::Nested(nested) => {
            (format!("Attributes{}", collection(nested.nesting)), Some(of_attributes(&nested.attributes)))
        }
    };
    let flags = [
        (attribute.sensitive, "Sensitive"),
        (attribute.deprecated.is_some(), "Deprecated"),
        (attribute.write_only, WRITE_ONLY),
    ];
    let mut notes = vec![ty];
    notes.extend(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.to_owned()));
    let description = with_advice(&attribute.description, attribute.deprecated.as_deref());
    Member { group, notes, description, anchor: "nestedatt", inner }
}

fn of_nested_block(nested: &NestedBlock) -> Member {
    let inner = of_block(&nested.block);
    let is_computed = !inner.is_empty() && inner.values().all(|member| member.group == Group::ReadOnly);
    let (group, word) = match nested.min_items {
        1.. => (Group::Required, "Required"),
        0 if is_computed => (Group::ReadOnly, "Read-only"),
        0 => (Group::Optional, "Optional"),
    };
    let mut notes = vec![format!("Block{}", collection(nested.nesting))];
    if matches!(nested.nesting, Nesting::Single | Nesting::Group) {
        notes.push(word.into());
    } else if nested.min_items > 0 {
        notes.push(format!("Min: {}", nested.min_items));
    }
    if nested.max_items > 0 {
        notes.push(format!("Max: {}", nested.max_items));
    }
    if nested.block.deprecated.is_some() {
        notes.push("Deprecated".into());
    }
    let description = with_advice(&nested.block.description, nested.block.deprecated.as_deref());
    Member { group, notes, description, anchor: "nestedblock", inner: Some(inner) }
}

/// The fields of the objects that a type holds. They have no flags, so they take their attribute's group.
fn fields_within(ty: &Type, group: Group) -> Option<Members> {
    if let Some(element) = ty.element() {
        return fields_within(element, group);
    }
    let field = |ty| Member {
        group,
        notes: vec![type_name(ty)],
        description: String::new(),
        anchor: "nestedobjatt",
        inner: fields_within(ty, group),
    };
    Some(ty.attributes()?.iter().map(|(name, ty)| (name.clone(), field(ty))).collect())
}

fn with_advice(description: &str, deprecated: Option<&str>) -> String {
    match deprecated.map(str::trim) {
        None | Some("") => description.trim().into(),
        Some(advice) => format!("{}\n\nDeprecated: {advice}", description.trim()),
    }
}

fn collection(nesting: Nesting) -> &'static str {
    match nesting {
        Nesting::Single | Nesting::Group => "",
        Nesting::List => " List",
        Nesting::Set => " Set",
        Nesting::Map => " Map",
    }
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Dynamic => "Dynamic".into(),
        Type::Bool => "Boolean".into(),
        Type::Number => "Number".into(),
        Type::String => "String".into(),
        Type::List(element) => format!("List of {}", type_name(element)),
        Type::Set(element) => format!("Set of {}", type_name(element)),
        Type::Map(element) => format!("Map of {}", type_name(element)),
        Type::Tuple(_) => "Tuple".into(),
        Type::Object(_) => "Object".into(),
    }
}
