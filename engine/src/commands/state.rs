//! The commands that work on the state without a plan.

use std::collections::HashSet;
use std::sync::Arc;

use tfacc_hcl::Expr;
use tfacc_value::{Json, Value};

use super::load;
use super::store::Access;
use crate::address::{InstanceAddress, Mode, ResourceAddress, Target};
use crate::config::{ROOT, variables};
use crate::graph::{Graph, Node};
use crate::operation::Operation;
use crate::plan::Options;
use crate::show::schemas::schemas_json;
use crate::state::{CURRENT, State};
use crate::support::{Fallible, fail};
use crate::walk::{self, Route};

pub(super) async fn show(operation: &Operation) -> Fallible<State> {
    let state = load::state_alone(operation, Access::Read).await?;
    Ok(decoded(operation, state).await)
}

pub(super) async fn evaluate(operation: &Operation, expression: String, options: Options) -> Fallible<Value> {
    let expr = Expr::parse("<expression>", &expression)?;
    let config = load::configuration(operation)?;
    let mut state = load::state(operation, &config, Access::Read).await?;
    let inputs = load::inputs(operation, config, &mut state, Some(&options)).await?;
    let graph = inputs.graph.with_frozen_resources();
    walk::evaluate(operation, &inputs, state, through_named_values(&graph), &expr).await
}

pub(super) async fn import(
    operation: &Operation,
    address: String,
    id: String,
    options: Options,
) -> Fallible<State> {
    let address = InstanceAddress::parse(&address)?;
    let config = load::configuration(operation)?;
    let mut state = load::state(operation, &config, Access::Change).await?;
    let inputs = load::inputs(operation, config, &mut state, Some(&options)).await?;
    variables::require_all(inputs.config.root(), &inputs.variables)?;
    let is_only_imported = inputs.config.awaits_generation(&address.resource);
    let provider = match inputs.config.provider_of(&address.resource) {
        Some(provider) if address.mode() == Mode::Managed && !is_only_imported => provider,
        _ => {
            let summary = format!("resource address \"{address}\" does not exist in the configuration.");
            let ResourceAddress { module, name } = &address.resource;
            let detail = format!(
                "Before importing this resource, please create its configuration in {}. For \
                 example:\n\nresource {:?} {:?} {{\n  # (resource arguments)\n}}",
                module.in_words(),
                name.kind,
                name.name
            );
            return fail(summary, detail);
        }
    };
    if state.get(&address, CURRENT).is_some() {
        return Err(walk::already_managed(&address));
    }

    let mut graph = inputs.graph.with_frozen_resources();
    let mut roots = graph.select(|node| matches!(node, Node::Variable(ROOT, _)));
    roots.push(graph.provider(&provider));
    let imported =
        walk::import(operation, &inputs, state, Route { graph: &graph, roots }, &address, &id).await?;
    // As in Terraform, the outputs follow the new object, and an error in any value undoes the import.
    let mut updated =
        walk::update_outputs(operation, &inputs, imported.state, through_named_values(&graph)).await?;
    operation.storage.writer().write(&mut updated.state)?;
    imported.closed?;
    updated.closed?;
    Ok(decoded(operation, updated.state).await)
}

pub(super) async fn taint(operation: &Operation, address: String) -> Fallible {
    let address = InstanceAddress::parse(&address)?;
    let mut state = load::state_alone(operation, Access::Change).await?;
    match state.current_mut(&address) {
        Some(object) if address.mode() == Mode::Managed => object.tainted = true,
        _ => {
            let detail = format!(
                "There is no resource instance in the state with the address {address}. If the resource \
                 configuration has just been added, you must run \"terraform apply\" once to create the \
                 corresponding instance(s) before they can be tainted."
            );
            return fail("No such resource instance", detail);
        }
    }
    operation.storage.writer().write(&mut state)
}

pub(super) async fn remove(operation: &Operation, address: String) -> Fallible {
    let target = Target::parse(&address)?;
    let mut state = load::state_alone(operation, Access::Change).await?;
    let matching =
        state.entries().filter(|entry| target.contains(&entry.address.resource, &entry.address.key));
    let matching: Vec<_> = matching.map(|entry| (entry.address, entry.deposed.clone())).collect();
    if matching.is_empty() {
        let detail = "No matching objects found. To view the available instances, use \"terraform state \
                      list\". Please modify the address to reference a specific instance.";
        return fail("Invalid target address", detail);
    }
    for (address, deposed) in matching {
        state.take(&address, &deposed);
    }
    operation.storage.writer().write(&mut state)
}

pub(super) async fn provider_schemas(operation: &Operation) -> Fallible<Json> {
    let config = load::configuration(operation)?;
    let mut state = load::state(operation, &config, Access::Read).await?;
    let schemas = load::schemas(&operation.session, &config, &mut state).await?;
    Ok(schemas_json(&schemas))
}

/// `state` with the value of each object, as far as its provider gives a schema.
pub(super) async fn decoded(operation: &Operation, mut state: State) -> State {
    let mut failed = HashSet::new();
    for (address, stored) in &mut state.resources {
        let source = &stored.provider.source;
        if failed.contains(source) || stored.objects.values().all(|object| object.value.is_some()) {
            continue;
        }
        let Ok(catalog) = operation.session.catalog(source).await else {
            failed.insert(source.clone());
            continue;
        };
        let Some(kind) = catalog.kind(address.name.mode, &address.name.kind) else { continue };
        for object in stored.objects.values_mut() {
            Arc::make_mut(object).value = object.decode(&kind);
        }
    }
    state
}

fn through_named_values(graph: &Graph) -> Route<'_> {
    let is_named_value = |node: &Node| {
        matches!(node, Node::Variable(..) | Node::Local(..) | Node::Output(..) | Node::Module(_))
    };
    Route { graph, roots: graph.select(is_named_value) }
}
