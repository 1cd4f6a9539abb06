//! Bodies: the arguments and blocks of a file or block, read against a list of what may be there.

use std::path::Path;
use std::sync::Arc;

use tfacc_value::{Diagnostic, Diagnostics, Span};

use super::expr::{Expr, Syntax};
use super::json;
use super::parser::Parser;
use super::source::{decode, read_limited, whole};
use crate::support::suggest::did_you_mean;

/// The contents of a file or block, in native or JSON syntax.
#[derive(Clone, Debug)]
pub struct Body {
    /// In JSON, every property: only a [`Shape`] can tell which are blocks.
    pub(super) attributes: Vec<Attribute>,
    pub(super) blocks: Vec<Block>,
    pub(super) syntax: Syntax,
    /// The body that this one overrides.
    base: Option<Arc<Body>>,
    span: Span,
}

/// `name = expr`
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attribute {
    /// The name before the equals sign.
    pub name: Arc<str>,
    /// Where the name was written.
    pub name_span: Span,
    /// The expression after the equals sign.
    pub expr: Expr,
}

/// `kind "label" { body }`
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    /// The block's type, such as `resource`.
    pub kind: Arc<str>,
    /// As many labels as the [`Shape`] asked for.
    pub labels: Vec<Label>,
    /// Where the type and labels were written.
    pub span: Span,
    /// What is between the braces.
    pub body: Arc<Body>,
}

/// One label of a block.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Label {
    /// The label without its quotes.
    pub text: Arc<str>,
    /// Where it was written.
    pub span: Span,
}

/// What a body may hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape<'a> {
    /// Arguments that must be set.
    pub required: &'a [&'a str],
    /// Arguments that may be set.
    pub optional: &'a [&'a str],
    /// Block types, each with its number of labels.
    pub blocks: &'a [(&'a str, usize)],
}

/// The part of a body that matched a [`Shape`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Content {
    /// The arguments, in the order written.
    pub attributes: Vec<Attribute>,
    /// The blocks, in the order written.
    pub blocks: Vec<Block>,
}

impl Content {
    /// The expression of the argument `name`, if it is set.
    pub fn get(&self, name: &str) -> Option<&Expr> {
        self.attributes.iter().find(|attribute| &*attribute.name == name).map(|attribute| &attribute.expr)
    }

    /// The blocks of one type.
    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| &*block.kind == kind)
    }

    /// An argument replaces that of the same name, and a block all those of its type.
    fn override_with(&mut self, over: Content) {
        self.attributes.retain(|attribute| over.get(&attribute.name).is_none());
        self.blocks
            .retain(|block| over.blocks.iter().all(|other| other.generated_kind() != block.generated_kind()));
        self.attributes.extend(over.attributes);
        self.blocks.extend(over.blocks);
    }
}

impl Block {
    pub(crate) fn is_dynamic(&self) -> bool {
        &*self.kind == "dynamic"
    }

    /// The type of the blocks that this one stands for, which for a `dynamic` block is its label.
    pub(crate) fn generated_kind(&self) -> &str {
        match &self.labels[..] {
            [label] if self.is_dynamic() => &label.text,
            _ => &self.kind,
        }
    }
}

impl Shape<'_> {
    fn has_argument(&self, name: &str) -> bool {
        self.required.contains(&name) || self.optional.contains(&name)
    }

    fn labels_of(&self, kind: &str) -> Option<usize> {
        self.blocks.iter().find(|(name, _)| *name == kind).map(|(_, labels)| *labels)
    }

    fn arguments(&self) -> impl Iterator<Item = &str> {
        self.required.iter().chain(self.optional).copied()
    }
}

impl Body {
    /// Reads and parses a file. `name` is what diagnostics call it.
    pub fn read(path: &Path, name: &str) -> Result<Body, Diagnostics> {
        let bytes = read_limited(path).map_err(|error| {
            Diagnostic::error("Failed to read file", format!("The file {name:?} could not be read: {error}."))
        })?;
        Self::parse(name, &decode(name, bytes).map_err(|error| *error)?)
    }

    /// Parses the text of a file: as JSON if `name` ends in `.json`, else as native syntax.
    pub fn parse(name: &str, text: &str) -> Result<Body, Diagnostics> {
        let file = whole(name, text);
        let body = if name.ends_with(".json") {
            json::parse(&file)
        } else {
            Parser::of_code(file.text(), &file).and_then(|mut parser| parser.body(None))
        };
        body.map_err(|error| (*error).into())
    }

    /// A body with nothing in it. A missing argument is reported at `span`.
    pub fn empty(span: Span) -> Self {
        Self { attributes: Vec::new(), blocks: Vec::new(), syntax: Syntax::Native, base: None, span }
    }

    /// Where the body starts.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// This body as an override file changes it.
    pub fn overridden_by(&self, over: &Body) -> Body {
        let base = over.base.as_ref().map_or_else(|| self.clone(), |middle| self.overridden_by(middle));
        Body { base: Some(Arc::new(base)), span: self.span.clone(), ..over.clone() }
    }

    /// Whether nothing is written in the body.
    pub fn is_empty(&self) -> bool {
        self.attributes.is_empty()
            && self.blocks.is_empty()
            && self.base.as_ref().is_none_or(|base| base.is_empty())
    }

    /// Whether the body assigns to `name`. In JSON, any property counts.
    pub(crate) fn has_argument(&self, name: &str) -> bool {
        self.attributes.iter().any(|attribute| &*attribute.name == name)
            || self.base.as_ref().is_some_and(|base| base.has_argument(name))
    }

    pub(crate) fn is_overridden(&self) -> bool {
        self.base.is_some()
    }

    /// Reads the whole body. Anything outside `shape` is an error.
    pub fn content(&self, shape: &Shape, errors: &mut Vec<Diagnostic>) -> Content {
        let (content, rest) = self.split(shape, errors);
        rest.refuse_all(shape, &content, errors);
        content
    }

    /// Reads what matches `shape`, and returns the rest as a body of its own.
    pub fn split(&self, shape: &Shape, errors: &mut Vec<Diagnostic>) -> (Content, Body) {
        let (content, rest) = self.take(shape, errors);
        for name in shape.required.iter().filter(|name| content.get(name).is_none()) {
            let detail = format!("The argument {name:?} is required, but no definition was found.");
            errors.push(self.span.error("Missing required argument", detail));
        }
        (content, rest)
    }

    /// Reads what matches `shape`, and passes over the rest and any error.
    pub fn matching(&self, shape: &Shape) -> Content {
        let (content, _rest) = self.take(shape, &mut Vec::new());
        content
    }

    /// The expression of the argument `name`, if it is set.
    pub fn argument(&self, name: &str) -> Option<Expr> {
        self.matching(&Shape { optional: &[name], ..Shape::default() }).get(name).cloned()
    }

    /// The expression of every argument, in blocks of any type and at any depth.
    pub fn all_expressions(&self) -> Vec<Expr> {
        let own = self.attributes.iter().map(|attribute| attribute.expr.clone());
        own.chain(self.blocks.iter().flat_map(|block| block.body.all_expressions())).collect()
    }

    /// Reads a body that holds arguments of any name, and no blocks.
    pub fn attributes(&self, errors: &mut Vec<Diagnostic>) -> Vec<Attribute> {
        if let Some(block) = self.blocks.first() {
            let summary = format!("Unexpected {:?} block", block.kind);
            errors.push(block.span.error(summary, "Blocks are not allowed here."));
        }
        let mut names = std::collections::HashSet::new();
        let mut found = Vec::new();
        for attribute in &self.attributes {
            if names.insert(&attribute.name) {
                found.push(attribute.clone());
            } else {
                errors.push(attribute.duplicate("Duplicate attribute definition"));
            }
        }
        let inherited = self.base.iter().flat_map(|base| base.attributes(errors));
        inherited.filter(|attribute| !names.contains(&attribute.name)).chain(found).collect()
    }

    /// Like [`split`](Self::split), without asking for the required arguments.
    fn take(&self, shape: &Shape, errors: &mut Vec<Diagnostic>) -> (Content, Body) {
        let is_json = self.syntax == Syntax::Json;
        let mut content = Content::default();
        let mut rest = Body { syntax: self.syntax, ..Body::empty(self.span.clone()) };
        for attribute in &self.attributes {
            if shape.has_argument(&attribute.name) {
                // In native syntax the parser has refused any repeat.
                if is_json && content.get(&attribute.name).is_some() {
                    errors.push(attribute.duplicate("Duplicate argument"));
                } else {
                    content.attributes.push(attribute.clone());
                }
            } else if is_json && let Some(labels) = shape.labels_of(&attribute.name) {
                if let Err(error) = json::blocks(attribute, labels, &mut content.blocks) {
                    errors.push(*error);
                }
            } else {
                rest.attributes.push(attribute.clone());
            }
        }
        for block in &self.blocks {
            match shape.labels_of(&block.kind) {
                Some(labels) if labels == block.labels.len() => content.blocks.push(block.clone()),
                Some(labels) => errors.push(wrong_labels(block, labels)),
                None => rest.blocks.push(block.clone()),
            }
        }
        let Some(base) = &self.base else { return (content, rest) };
        let (mut merged, base_rest) = base.take(shape, errors);
        merged.override_with(content);
        (merged, Body { base: Some(Arc::new(base_rest)), ..rest })
    }

    /// `found` is what did match.
    fn refuse_all(&self, shape: &Shape, found: &Content, errors: &mut Vec<Diagnostic>) {
        if let Some(base) = &self.base {
            base.refuse_all(shape, found, errors);
        }
        for Attribute { name, name_span, .. } in &self.attributes {
            let hint = match shape.labels_of(name) {
                Some(_) => format!(" Did you mean to define a block of type {name:?}?"),
                None => did_you_mean(name, shape.arguments().filter(|known| found.get(known).is_none())),
            };
            errors.push(if self.syntax == Syntax::Json {
                let detail = format!("No argument or block type is named {name:?}.{hint}");
                name_span.error("Extraneous JSON object property", detail)
            } else {
                name_span.error(
                    "Unsupported argument",
                    format!("An argument named {name:?} is not expected here.{hint}"),
                )
            });
        }
        errors.extend(self.blocks.iter().map(|block| unsupported_block(&block.kind, &block.span, shape)));
    }
}

impl Attribute {
    fn duplicate(&self, summary: &str) -> Diagnostic {
        self.name_span.error(summary, format!("The argument {:?} was already set.", self.name))
    }
}

pub(crate) fn unsupported_block(kind: &str, span: &Span, shape: &Shape) -> Diagnostic {
    let hint = if shape.has_argument(kind) {
        format!(" Did you mean to define argument {kind:?}? If so, use the equals sign to assign it a value.")
    } else {
        did_you_mean(kind, shape.blocks.iter().map(|(name, _)| *name))
    };
    span.error("Unsupported block type", format!("Blocks of type {kind:?} are not expected here.{hint}"))
}

fn wrong_labels(block: &Block, wanted: usize) -> Diagnostic {
    let kind = &block.kind;
    let names: &[&str] = match (&**kind, wanted) {
        (_, 0) => &[],
        ("provisioner" | "backend" | "dynamic", 1) => &["type"],
        ("provider_meta", 1) => &["provider"],
        (_, 1) => &["name"],
        _ => &["type", "name"],
    };
    let listed = format!("{wanted} labels ({})", names.join(", "));
    if let Some(extra) = block.labels.get(wanted) {
        let detail = match wanted {
            0 => format!("No labels are expected for {kind} blocks."),
            _ => format!("Only {listed} are expected for {kind} blocks."),
        };
        return extra.span.error(format!("Extraneous label for {kind}"), detail);
    }
    let missing = names.get(block.labels.len()).unwrap_or(&"name");
    block
        .body
        .span
        .error(format!("Missing {missing} for {kind}"), format!("All {kind} blocks must have {listed}."))
}
