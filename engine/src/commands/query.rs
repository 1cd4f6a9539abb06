//! Running the `list` blocks of the query files.

use std::collections::BTreeSet;

use super::store::Access;
use super::validate::validate_inputs;
use super::{generated, load};
use crate::address::Mode;
use crate::config::{Files, variables};
use crate::graph::Node;
use crate::operation::Operation;
use crate::plan::{Options, Origins, PlanMode, Query};
use crate::support::{Fallible, fail};
use crate::walk::{self, PlanRequest, Planning, Route};

pub(super) async fn query(operation: &Operation, options: Options) -> Fallible<Query> {
    generated::refuse_existing_file(operation, &options)?;
    let config = load::configuration_with(operation, Files::WithQueries)?;
    let mut state = load::state(operation, &config, Access::Plan).await?;
    let inputs = load::inputs(operation, config, &mut state, Some(&options)).await?;
    variables::require_all(inputs.config.root(), &inputs.variables)?;
    validate_inputs(operation, &inputs).await?;
    operation.session.recycle_unconfigured().await;

    let graph = &inputs.graph;
    let roots = graph.select(|node| matches!(node, Node::Resource(_, list) if list.name.mode == Mode::List));
    if roots.is_empty() {
        let detail = "The configuration does not contain any resources that can be queried.";
        return fail("No resources to query", detail);
    }
    let planning = Planning { mode: PlanMode::Normal, refresh: true, before_destroy: false };
    let request = PlanRequest { planning, partly_planned: &BTreeSet::new(), moved: &Origins::new() };
    let query = walk::plan(operation, &inputs, state, request, Route { graph, roots }).await?.query;
    if let Some(file) = &options.generated_file {
        generated::write_found(operation, file, &query)?;
    }
    Ok(query)
}
