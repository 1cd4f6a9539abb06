//! What an operation reads before it starts, and what a plan keeps for its apply.

use std::sync::Mutex;

use tfacc_value::Diagnostics;

use crate::address::{InstanceAddress, Mode, Target};
use crate::config::Config;
use crate::config::variables;
use crate::graph::Graph;
use crate::operation::Operation;
use crate::plan::Inputs;
use crate::plan::options::Options;
use crate::provider::Schemas;
use crate::provider::local_exec;
use crate::state::State;
use crate::support::{Fallible, fail};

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
