//! What an operation reads before it starts.

use std::collections::BTreeSet;
use std::fs;
use std::sync::{Arc, Mutex};

use tfacc_hcl::Traversal;
use tfacc_value::{Block, Diagnostics};

use super::store::{self, Access};
use crate::address::{InstanceAddress, Mode, Name, Target};
use crate::config::files::{Dialect, Directory};
use crate::config::{Config, Files, variables};
use crate::graph::declarations;
use crate::operation::Operation;
use crate::plan::{Inputs, Options};
use crate::provider::{Schemas, Session, local_exec};
use crate::state::State;
use crate::support::{Fallible, fail};

pub(super) fn configuration(operation: &Operation) -> Fallible<Config> {
    configuration_with(operation, Files::Configuration)
}

pub(super) fn configuration_with(operation: &Operation, files: Files) -> Fallible<Config> {
    let mut diagnostics = Diagnostics::new();
    let config = Config::load_with(&operation.root, files, &mut diagnostics);
    operation.warn_or_fail(diagnostics)?;
    Ok(config)
}

/// The configuration, if it may name a state store. Otherwise a command on the state alone does without it.
fn configuration_with_store(operation: &Operation) -> Fallible<Option<Config>> {
    let listing = Directory::list(&operation.root).unwrap_or_default();
    let speaks_of_store = |(name, _): &(&str, _)| {
        fs::read_to_string(operation.root.join(name)).is_ok_and(|text| text.contains("state_store"))
    };
    let has_store = listing.configuration_files(Dialect::Terraform).iter().any(speaks_of_store);
    has_store.then(|| configuration(operation)).transpose()
}

pub(super) async fn state(operation: &Operation, config: &Config, access: Access) -> Fallible<State> {
    store::open(operation, config, access).await?;
    operation.storage.read()
}

/// The state, for a command that needs nothing else.
pub(super) async fn state_alone(operation: &Operation, access: Access) -> Fallible<State> {
    match configuration_with_store(operation)? {
        Some(config) => state(operation, &config, access).await,
        None => operation.storage.read(),
    }
}

/// Without options, no variable gets a value.
pub(super) async fn inputs(
    operation: &Operation,
    config: Config,
    state: &mut State,
    options: Option<&Options>,
) -> Fallible<Inputs> {
    let mut variables = variables::Settings::default();
    let mut targets = Vec::new();
    let mut replace = Vec::new();
    let mut invoke = None;
    if let Some(options) = options {
        let mut diagnostics = Diagnostics::new();
        let Operation { root, environment, .. } = operation;
        variables =
            variables::collect(root, environment, config.root(), &options.variables, &mut diagnostics);
        operation.warn_or_fail(diagnostics)?;
        targets = options.targets.iter().map(|text| parse_target(text)).collect::<Fallible<_>>()?;
        replace = options.replace.iter().map(|text| parse_replaced(text)).collect::<Fallible<_>>()?;
        invoke = options.invoke.as_ref().map(|text| parse_action(text)).transpose()?;
    }
    let schemas = schemas(&operation.session, &config, state).await?;
    let graph = declarations::graph(&config, &schemas)?;
    Ok(Inputs {
        config,
        schemas,
        graph,
        variables: variables.values,
        variable_places: variables.places,
        targets,
        replace,
        invoke,
        allows_deferral: options.is_some_and(|options| options.allows_deferral),
        unknown_repetitions: Mutex::default(),
        generated_file: options
            .and_then(|options| options.generated_file.as_ref()?.file_name())
            .map(|name| name.to_string_lossy().into_owned()),
        generated: Mutex::default(),
        timestamp: tfacc_hcl::timestamp(),
        function_results: Mutex::default(),
        file_results: Arc::default(),
    })
}

fn parse_target(text: &str) -> Fallible<Target> {
    Target::parse(text).or_else(|errors| fail(format!("Invalid target {text:?}"), errors.to_string()))
}

fn parse_action(text: &str) -> Fallible<InstanceAddress> {
    match Traversal::parse(text).ok().as_ref().and_then(Target::action) {
        Some(address) => Ok(address),
        None => fail(format!("Invalid target {text:?}"), "The address of an action is required here."),
    }
}

fn parse_replaced(text: &str) -> Fallible<InstanceAddress> {
    match InstanceAddress::parse(text) {
        Ok(address) if address.mode() == Mode::Managed => Ok(address),
        _ => {
            let summary = format!("Invalid force-replace address {text:?}");
            fail(summary, "Only an instance of a managed resource can be replaced.")
        }
    }
}

pub(super) async fn schemas(session: &Session, config: &Config, state: &mut State) -> Fallible<Schemas> {
    let mut sources = config.required_providers();
    for stored in state.resources.values_mut() {
        if !sources.contains(&stored.provider.source) {
            // OpenTofu stores its own registry's host for a provider whose source names none.
            stored.provider.source = stored.provider.source.on_default_host();
        }
    }
    sources.extend(state.resources.values().map(|stored| stored.provider.source.clone()));

    let mut schemas = Schemas::default();
    for source in sources {
        let catalog = session.catalog(&source).await?;
        schemas.providers.insert(source, catalog);
    }
    for name in provisioner_names(config) {
        let schema = provisioner_schema(session, &name).await?;
        schemas.provisioners.insert(name, schema);
    }
    Ok(schemas)
}

fn provisioner_names(config: &Config) -> BTreeSet<Name> {
    let of_resources = config.resources().flat_map(|resource| &resource.provisioners.all);
    let of_removals = config.removals().flat_map(|(_, removed)| &removed.provisioners.all);
    of_resources.chain(of_removals).map(|provisioner| provisioner.kind.clone()).collect()
}

async fn provisioner_schema(session: &Session, name: &str) -> Fallible<Block> {
    if name == local_exec::NAME {
        return Ok(local_exec::schema());
    }
    session.with_provisioner(name, |plugin| async move { Ok(plugin.schema().await?.block.clone()) }).await
}
