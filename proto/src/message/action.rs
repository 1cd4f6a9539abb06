//! The messages about actions.

use tfacc_value::{Diagnostics, Value};

use super::{ClientCapabilities, Codec, Deferred, Message};
use crate::wire::streams::InvokeEvents;
use crate::wire::v6::invoke_action::{Event, event};
use crate::wire::value::{read_diagnostics, write_diagnostics};

messages! {
    /// Plans or invokes an action.
    ActionRequest as plan_action::Request {
        /// The type's name.
        action_type: String,
        /// The configuration. In a plan it may hold unknowns.
        config: Value,
        /// What the host can do.
        client_capabilities: ClientCapabilities,
    }

    /// Whether an action could be invoked.
    PlanActionResponse as plan_action::Response {
        /// Why the provider puts this off.
        deferred: Option<Deferred>,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }
}

/// All that an action has said.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InvokeResponse {
    /// Its progress messages, in order.
    pub progress: Vec<String>,
    /// The stream has no event that says that the action is complete.
    pub unfinished: bool,
    /// Errors and warnings.
    pub diagnostics: Diagnostics,
}

impl Message for InvokeResponse {
    type Wire = InvokeEvents;

    fn write(&self, _: &mut Codec<'_>) -> InvokeEvents {
        let mut events = Vec::new();
        for message in &self.progress {
            events.push(event::Type::Progress(event::Progress { message: message.clone() }));
        }
        if !self.unfinished {
            let diagnostics = write_diagnostics(&self.diagnostics);
            events.push(event::Type::Completed(event::Completed { diagnostics }));
        }
        InvokeEvents { events: events.into_iter().map(|event| Event { r#type: Some(event) }).collect() }
    }

    fn read(wire: InvokeEvents, _: &mut Codec<'_>) -> Self {
        let mut response = Self { unfinished: true, ..Self::default() };
        for event in wire.events.into_iter().filter_map(|event| event.r#type) {
            match event {
                event::Type::Progress(progress) => response.progress.push(progress.message),
                event::Type::Completed(completed) => {
                    response.unfinished = false;
                    response.diagnostics.extend(read_diagnostics(completed.diagnostics));
                }
            }
        }
        response
    }
}
