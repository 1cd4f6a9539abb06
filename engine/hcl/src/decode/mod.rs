//! Reading a body against a provider's schema, `dynamic` blocks included.

mod decoder;
mod dynamic;
mod layout;

use tfacc_value::{Block as Schema, Diagnostics, Path, Span, Step, Value};

use self::decoder::Decoder;
use self::dynamic::Dynamic;
use self::layout::Layout;
use crate::eval::Evaluator;
use crate::eval::scope::Scope;
use crate::syntax::body::{Block, Body, Content};
use crate::syntax::expr::Expr;
use crate::syntax::traversal::Traversal;

/// An attribute that is written as blocks, as the configuration in a plan shows it: without `dynamic` blocks.
#[derive(Debug)]
pub struct AttributeAsBlocks {
    /// The attribute's name.
    pub name: String,
    /// The blocks' values in the order written, if all are constant.
    pub constant: Option<Value>,
    /// What the blocks' own arguments refer to.
    pub references: Vec<Traversal>,
}

impl Body {
    /// The object that the body gives under `schema`.
    pub fn decode(&self, schema: &Schema, scope: &Scope) -> Result<Value, Diagnostics> {
        let layout = Layout::of(self, schema);
        Evaluator::run(Some(scope), |evaluator| Decoder::new(evaluator).object(&layout))
    }

    /// Every use of a variable in the body, less the iterators of `dynamic` blocks.
    pub fn references(&self, schema: &Schema) -> Vec<Traversal> {
        references(&Layout::of(self, schema))
    }

    /// The arguments and blocks of the body that `schema` knows, unevaluated.
    pub fn content_under(&self, schema: &Schema) -> Content {
        Layout::of(self, schema).content()
    }

    /// The attributes of `schema` that the body writes as blocks.
    pub fn attributes_as_blocks(&self, schema: &Schema) -> Vec<AttributeAsBlocks> {
        let layout = Layout::of(self, schema);
        let content = layout.content();
        let mut attributes = Vec::new();
        for (name, nested) in layout.attributes_as_blocks() {
            let blocks: Vec<_> = content.blocks_of(name).collect();
            if !blocks.is_empty() {
                attributes.push(AttributeAsBlocks::of(name, &blocks, &nested.block));
            }
        }
        attributes
    }

    /// Where the part at `path` of the decoded value was written, as nearly as can be told.
    pub fn locate(&self, schema: &Schema, path: &Path) -> Option<Span> {
        locate(&Layout::of(self, schema), path.steps())
    }
}

impl AttributeAsBlocks {
    fn of(name: &str, blocks: &[&Block], schema: &Schema) -> Self {
        let mut constants = Vec::new();
        let mut references = Vec::new();
        for block in blocks {
            let layout = Layout::of(&block.body, schema);
            references.extend(argument_references(&layout.content()));
            constants.extend(Evaluator::run(None, |evaluator| {
                Decoder::skipping_dynamic(evaluator).object(&layout)
            }));
        }
        let constant = (constants.len() == blocks.len()).then(|| Value::tuple(constants));
        Self { name: name.to_owned(), constant, references }
    }
}

fn argument_references(content: &Content) -> Vec<Traversal> {
    content.attributes.iter().flat_map(|attribute| attribute.expr.references()).collect()
}

fn references(layout: &Layout) -> Vec<Traversal> {
    let content = layout.content();
    let mut found = argument_references(&content);
    for block in &content.blocks {
        let kind = block.generated_kind();
        let Some(nested) = layout.nested(kind) else { continue };
        if !block.is_dynamic() {
            found.extend(references(&layout.inside(kind, nested, &block.body)));
        } else if let Some(dynamic) = Dynamic::read(block, nested, &mut Vec::new()) {
            found.extend(dynamic.for_each.references());
            let in_labels = dynamic.labels.iter().flat_map(Expr::references);
            let in_content = references(&layout.inside(kind, nested, &dynamic.content));
            found.extend(in_labels.chain(in_content).filter(|used| used.root != dynamic.iterator));
        }
    }
    found
}

fn locate(layout: &Layout, path: &[Step]) -> Option<Span> {
    let [Step::Attribute(name), rest @ ..] = path else { return None };
    let content = layout.content();
    if let Some(expr) = content.get(name) {
        return Some(expr.span().clone());
    }
    let mut blocks = content.blocks.iter().filter(|block| block.generated_kind() == name);
    let (block, rest) = match rest {
        [Step::Index(index), rest @ ..] => (blocks.nth(*index)?, rest),
        [Step::Key(key), rest @ ..] => {
            (blocks.find(|block| block.labels.iter().any(|label| *label.text == **key))?, rest)
        }
        _ => (blocks.next()?, rest),
    };
    let inner = layout.inside(name, layout.nested(name)?, &block.body);
    locate(&inner, rest).or_else(|| Some(block.span.clone()))
}
