//! Checking a configuration.

use crate::graph::Node;
use crate::operation::Operation;
use crate::plan::Inputs;
use crate::state::State;
use crate::support::Fallible;
use crate::walk::{Phase, Walk};

impl Operation {
    pub async fn validate(&self) -> Fallible {
        self.validate_inputs(&self.load(&mut State::default(), None).await?).await
    }

    pub async fn validate_inputs(&self, inputs: &Inputs) -> Fallible {
        let roots = inputs.graph.select(|node| !matches!(node, Node::Provider(_)));
        Walk::new(self, inputs, Phase::Validate, State::default()).run(&inputs.graph, roots).await
    }
}
