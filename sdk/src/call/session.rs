//! What a provisioner is given for one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_proto::plugin::Output;

/// One run of a provisioner. Clone it for a task that has something to say.
#[derive(Clone)]
pub struct Session {
    pub(crate) connection: Arc<BTreeMap<String, String>>,
    pub(crate) output: Output,
}

impl Session {
    /// Shows a line of output.
    pub async fn say(&self, line: impl Into<String>) {
        self.output.line(line).await;
    }

    /// An argument of the `connection` block, such as `host`.
    pub fn connection(&self, argument: &str) -> Option<&str> {
        self.connection.get(argument).map(String::as_str)
    }
}
