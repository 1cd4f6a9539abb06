//! Checking a configuration.

use super::load;
use crate::operation::Operation;
use crate::plan::Inputs;
use crate::state::State;
use crate::support::Fallible;
use crate::walk::{self, Route};

pub(super) async fn validate(operation: &Operation) -> Fallible {
    let config = load::configuration(operation)?;
    let inputs = load::inputs(operation, config, &mut State::default(), None).await?;
    validate_inputs(operation, &inputs).await
}

pub(super) async fn validate_inputs(operation: &Operation, inputs: &Inputs) -> Fallible {
    let route = Route { graph: &inputs.graph, roots: inputs.graph.all_but_providers() };
    walk::validate(operation, inputs, route).await
}
