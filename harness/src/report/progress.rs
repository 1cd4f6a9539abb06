//! How a case tells that it is getting on.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stage {
    Starting,
    Step(usize),
    Teardown,
}
