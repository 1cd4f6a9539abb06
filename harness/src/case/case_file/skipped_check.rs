//! The `skip_check` block, with which an example turns off a check of `tfacc explore`.

use tfacc_hcl::Shape;

use super::reader::Arguments;
use crate::report::Check;

const SHAPE: Shape = Shape { required: &["reason"], optional: &["attributes"], blocks: &[] };

#[derive(Clone)]
pub(crate) struct SkippedCheck {
    pub check: Check,
    /// With none, the whole check is off.
    pub attributes: Vec<String>,
    pub reason: String,
}

impl SkippedCheck {
    /// Whether it names `attribute`, or what that is within.
    pub fn covers(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|own| own == attribute || attribute.starts_with(&format!("{own}.")))
    }
}

pub(super) fn read_all(file: &Arguments) -> Vec<SkippedCheck> {
    file.blocks("skip_check", &SHAPE).filter_map(|block| read(&block)).collect()
}

fn read(block: &Arguments) -> Option<SkippedCheck> {
    let check = block.label.parse().inspect_err(|fault| block.refuse_block(fault)).ok()?;
    block.refuse_empty("attributes");
    Some(SkippedCheck { check, attributes: block.strings("attributes"), reason: block.words("reason")? })
}
