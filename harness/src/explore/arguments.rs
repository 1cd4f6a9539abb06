//! Holds a block of an example against its schema, to find each argument that it sets or could set.

use std::collections::BTreeMap;

use tfacc_hcl::{Block, Expr, Shape};
use tfacc_value::{Attribute, AttributeType, Block as Schema, NestedBlock, Nesting, Path, Step, Type};

use super::edit::{self, Braces, Edit, Edits};

/// An argument with such a word in its name may say where a request goes, or who can reach an object.
const ABOUT_REACH: [&str; 11] = [
    "account", "address", "endpoint", "host", "project", "proxy", "public", "publicly", "region", "server",
    "url",
];

/// An attribute or a type of block, at any depth. Of repeated blocks and objects, only the first is looked into.
#[derive(Clone)]
pub(super) struct Argument {
    /// Where its value is in the state. Within a set, the index is a guess.
    pub path: Path,
    pub form: Form,
}

#[derive(Clone)]
pub(super) enum Form {
    Set { schema: Attribute, expr: Expr, removal: Edit },
    Unset { schema: Attribute, parent: Braces },
    Blocks { schema: NestedBlock, written: Vec<Block> },
    NoBlocks { schema: NestedBlock, parent: Braces },
}

impl Argument {
    fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.path.steps().iter().filter_map(|step| match step {
            Step::Attribute(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Such as `rule.port`.
    pub fn full_name(&self) -> String {
        self.names().collect::<Vec<_>>().join(".")
    }

    pub fn own_name(&self) -> &str {
        self.names().next_back().unwrap_or_default()
    }

    /// The name of the resource's own argument that this one is, or is within.
    pub fn outermost(&self) -> &str {
        self.names().next().unwrap_or_default()
    }

    pub fn name_has_any(&self, words: &[&str]) -> bool {
        self.names().flat_map(|name| name.split('_')).any(|word| words.contains(&word))
    }

    pub fn is_about_reach(&self) -> bool {
        self.name_has_any(&ABOUT_REACH)
    }

    pub fn is_written(&self) -> bool {
        matches!(self.form, Form::Set { .. } | Form::Blocks { .. })
    }

    pub fn attribute(&self) -> Option<&Attribute> {
        match &self.form {
            Form::Set { schema, .. } | Form::Unset { schema, .. } => Some(schema),
            Form::Blocks { .. } | Form::NoBlocks { .. } => None,
        }
    }

    pub fn is_secret(&self) -> bool {
        self.attribute().is_some_and(|schema| schema.sensitive || schema.write_only)
    }

    /// Gives an attribute this expression.
    pub fn assign(&self, text: &str) -> Edits {
        match &self.form {
            Form::Set { expr, .. } => vec![Edit::replace(expr.span(), text)],
            Form::Unset { parent, .. } => parent.insert(&format!("{} = {text}", self.own_name())),
            Form::Blocks { .. } | Form::NoBlocks { .. } => Edits::new(),
        }
    }
}

/// Nothing for a block in JSON, whose text is not edited.
pub(super) fn of(block: &Block, schema: &Schema) -> Vec<Argument> {
    let mut found = Vec::new();
    in_block(block, schema, &Path::default(), &mut found);
    found
}

fn in_block(block: &Block, schema: &Schema, parent: &Path, found: &mut Vec<Argument>) {
    let Some(braces) = Braces::of_block(block) else { return };
    let written = block.body.attributes(&mut Vec::new());
    let mut block_types = schema.blocks.clone();
    for (name, attribute) in configurable(&schema.attributes) {
        let path = parent.join(Step::Attribute(name.clone()));
        if let Some(argument) = written.iter().find(|argument| *argument.name == **name) {
            let removal = Edit::remove(&argument.name_span.to(argument.expr.span()));
            add_set(attribute, &argument.expr, removal, path, found);
        } else if let Some(nested) = as_blocks(attribute).filter(|_| !blocks_named(block, name).is_empty()) {
            block_types.insert(name.clone(), nested);
        } else {
            found.push(Argument {
                path,
                form: Form::Unset { schema: attribute.clone(), parent: braces.clone() },
            });
        }
    }
    for (name, nested) in block_types {
        let written = blocks_named(block, &name);
        let path = parent.join(Step::Attribute(name));
        let Some(first) = written.first().and_then(content_of) else {
            found.push(Argument { path, form: Form::NoBlocks { schema: nested, parent: braces.clone() } });
            continue;
        };
        found.push(Argument { path: path.clone(), form: Form::Blocks { schema: nested.clone(), written } });
        in_block(&first, &nested.block, &first_in(&path, nested.nesting), found);
    }
}

fn add_set(schema: &Attribute, expr: &Expr, removal: Edit, path: Path, found: &mut Vec<Argument>) {
    let form = Form::Set { schema: schema.clone(), expr: expr.clone(), removal };
    found.push(Argument { path: path.clone(), form });
    let AttributeType::Nested(nested) = &schema.ty else { return };
    let object = match nested.nesting {
        Nesting::Single | Nesting::Group => Some(expr),
        _ => first_element(expr),
    };
    let Some((object, members)) = object.and_then(|object| Some((object, object.pairs()?))) else { return };
    let parent = first_in(&path, nested.nesting);
    for (name, attribute) in configurable(&nested.attributes) {
        let path = parent.join(Step::Attribute(name.clone()));
        match members.iter().find(|(key, _)| key.span().text().trim_matches('"') == name) {
            // To remove the member would leave its comma behind.
            Some((_, value)) => add_set(attribute, value, Edit::replace(value.span(), "null"), path, found),
            None => {
                let form = Form::Unset { schema: attribute.clone(), parent: Braces::of_object(object) };
                found.push(Argument { path, form });
            }
        }
    }
}

/// The first value that is written between brackets or braces.
pub(super) fn first_element(expr: &Expr) -> Option<&Expr> {
    match expr.pairs() {
        Some(pairs) => pairs.first().map(|(_, value)| value),
        None => expr.list()?.first(),
    }
}

fn first_in(path: &Path, nesting: Nesting) -> Path {
    match nesting {
        Nesting::Single | Nesting::Group => path.clone(),
        Nesting::List | Nesting::Set | Nesting::Map => path.join(Step::Index(0)),
    }
}

fn configurable(attributes: &BTreeMap<String, Attribute>) -> impl Iterator<Item = (&String, &Attribute)> {
    // The legacy SDK calls every `id` optional, and lets nobody set it.
    let is_only_in_name = |name: &str, attribute: &Attribute| name == "id" && attribute.computed;
    attributes.iter().filter(move |(name, it)| (it.required || it.optional) && !is_only_in_name(name, it))
}

/// With the `dynamic` ones.
fn blocks_named(parent: &Block, name: &str) -> Vec<Block> {
    let mut blocks =
        parent.body.matching(&Shape { blocks: &[(name, 0), ("dynamic", 1)], ..Shape::default() }).blocks;
    blocks.retain(|block| block.labels.first().is_none_or(|label| &*label.text == name));
    blocks
}

fn content_of(block: &Block) -> Option<Block> {
    if block.labels.is_empty() { Some(block.clone()) } else { blocks_named(block, "content").pop() }
}

/// The legacy SDK lets a list or set of objects be written as blocks.
fn as_blocks(attribute: &Attribute) -> Option<NestedBlock> {
    let (nesting, element) = match attribute.implied_type() {
        Type::List(element) => (Nesting::List, element),
        Type::Set(element) => (Nesting::Set, element),
        _ => return None,
    };
    let members = element.attributes()?.iter();
    // Its schema does not say which members are optional, so none is left out.
    let members = members.map(|(name, ty)| (name, Attribute::required(ty.clone())));
    let mut nested = NestedBlock::new(nesting, Schema::new(members));
    nested.min_items = usize::from(attribute.required || attribute.computed);
    Some(nested)
}

/// Removes each of `blocks`.
pub(super) fn removal_of(blocks: &[Block]) -> Edits {
    blocks.iter().filter_map(edit::whole).map(|span| Edit::remove(&span)).collect()
}
