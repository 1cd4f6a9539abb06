//! What an operation reads before it starts, and what a plan keeps for its apply.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use tfacc_hcl::did_you_mean;
use tfacc_value::{Block, Diagnostic, Diagnostics, Value};

use crate::address::{InstanceAddress, Key, Mode, Name, ResourceAddress, ResourceName, Source, Target};
use crate::config::Config;
use crate::config::variables;
use crate::graph::Graph;
use crate::operation::Operation;
use crate::plan::options::Options;
use crate::provider::local_exec;
use crate::provider::{Catalog, Kind};
use crate::state::State;
use crate::support::{Fallible, fail};

pub(crate) struct Inputs {
    pub config: Config,
    pub schemas: Schemas,
    pub graph: Graph,
    pub variables: BTreeMap<Name, Value>,
    pub targets: Vec<Target>,
    pub replace: Vec<InstanceAddress>,
    pub timestamp: String,
    /// What each call of a provider function has given, which must hold through plan and apply.
    pub function_results: Mutex<HashMap<String, Value>>,
}

#[derive(Default)]
pub(crate) struct Schemas {
    pub providers: HashMap<Source, Arc<Catalog>>,
    pub provisioners: HashMap<Name, Block>,
}

impl Schemas {
    pub fn kind(&self, source: &Source, resource: &ResourceName) -> Fallible<Arc<Kind>> {
        let (catalog, ResourceName { mode, kind, .. }) = (self.providers.get(source), resource);
        catalog.and_then(|catalog| catalog.kind(*mode, kind)).ok_or_else(|| {
            let other = [Mode::Managed, Mode::Data, Mode::Ephemeral]
                .into_iter()
                .find(|mode| catalog.is_some_and(|c| c.kind(*mode, kind).is_some()));
            let hint = match other {
                Some(other) => format!(" Did you mean its {} of that name?", other.noun()),
                None => did_you_mean(
                    kind,
                    catalog.into_iter().flat_map(|catalog| catalog.types(*mode).keys().map(String::as_str)),
                ),
            };
            let detail = format!("The provider {source} does not support {} {kind:?}.{hint}", mode.noun());
            Diagnostic::error(format!("Invalid {}", mode.noun()), detail).into()
        })
    }
}

impl Inputs {
    /// Whether a target names this resource of the configuration, or any of its instances.
    pub fn is_aimed_at(&self, resource: &ResourceAddress) -> bool {
        self.targets.iter().any(|target| target.without_keys().contains(resource, &Key::None))
    }

    pub fn is_targeted(&self, address: &InstanceAddress) -> bool {
        self.targets.is_empty()
            || self.targets.iter().any(|target| target.contains(&address.resource, &address.key))
    }
}

impl Operation {
    /// Without options, no variable gets a value.
    pub(crate) async fn load(&self, state: &mut State, options: Option<&Options>) -> Fallible<Inputs> {
        let mut diagnostics = Diagnostics::new();
        let config = Config::load(&self.root, &mut diagnostics);
        self.accept(std::mem::take(&mut diagnostics))?;
        let variables = options.map(|options| {
            variables::collect(&self.root, config.root(), &options.variables, &mut diagnostics)
        });
        self.accept(diagnostics)?;
        let (mut targets, mut replace) = (Vec::new(), Vec::new());
        for text in options.iter().flat_map(|options| &options.targets) {
            targets.push(
                Target::parse(text)
                    .or_else(|errors| fail(format!("Invalid target {text:?}"), errors.to_string()))?,
            );
        }
        for text in options.iter().flat_map(|options| &options.replace) {
            let summary = format!("Invalid force-replace address {text:?}");
            match InstanceAddress::parse(text) {
                Ok(address) if address.mode() == Mode::Managed => replace.push(address),
                _ => return fail(summary, "Only an instance of a managed resource can be replaced."),
            }
        }
        let schemas = self.schemas(&config, state).await?;
        let graph = Graph::of(&config, &schemas)?;
        Ok(Inputs {
            config,
            schemas,
            graph,
            variables: variables.unwrap_or_default(),
            targets,
            replace,
            timestamp: tfacc_hcl::timestamp(),
            function_results: Mutex::default(),
        })
    }

    async fn schemas(&self, config: &Config, state: &mut State) -> Fallible<Schemas> {
        let (mut schemas, mut sources) = (Schemas::default(), config.required_providers());
        for stored in state.resources.values_mut().filter(|stored| !sources.contains(&stored.provider.source))
        {
            // OpenTofu stores its own registry's host for a provider whose source names none.
            stored.provider.source = stored.provider.source.on_default_host();
        }
        sources.extend(state.resources.values().map(|stored| stored.provider.source.clone()));
        for source in sources {
            let catalog = self.session.catalog(&source).await?;
            schemas.providers.insert(source, catalog);
        }
        let removed = config
            .modules
            .iter()
            .flat_map(|placed| &placed.module.removed)
            .map(|removed| &removed.provisioners);
        let declared = config.resources().map(|(_, resource)| &resource.provisioners).chain(removed);
        let names: std::collections::BTreeSet<_> = declared
            .flat_map(|provisioners| &provisioners.all)
            .map(|provisioner| provisioner.kind.clone())
            .collect();
        for name in names {
            let schema = match &*name {
                "local-exec" => local_exec::schema(),
                _ => {
                    self.session
                        .with_provisioner(
                            &name,
                            |plugin| async move { Ok(plugin.schema().await?.block.clone()) },
                        )
                        .await?
                }
            };
            schemas.provisioners.insert(name, schema);
        }
        Ok(schemas)
    }
}
