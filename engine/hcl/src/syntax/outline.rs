//! Which top-level block a place in a file belongs to.

use tfacc_value::Source;

use super::body::{Block, Body};

/// The top-level blocks of a file.
pub struct Outline {
    blocks: Vec<Block>,
}

impl Outline {
    /// The outline of a file. One that cannot be parsed has no blocks.
    pub fn of(source: &Source) -> Self {
        Self { blocks: Body::parse(source.name(), source.text()).map(|body| body.blocks).unwrap_or_default() }
    }

    /// The header of the block around a byte, such as `resource "random_pet" "a"`.
    pub fn block_at(&self, offset: usize) -> Option<String> {
        let started = self.blocks.partition_point(|block| block.span.range().start <= offset);
        let block = self.blocks[..started].last()?;
        let labels: String = block.labels.iter().map(|label| format!(" {:?}", label.text)).collect();
        Some(format!("{}{labels}", block.kind))
    }
}
