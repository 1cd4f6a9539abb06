//! The connections of one operation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use tfacc_proto::host::{Connection, ProvisionerConnection};
use tfacc_value::{Cause, Diagnostic};

use super::{Catalog, Provider, builtin};
use crate::address::Source;
use crate::provider::plugins::{Plugins, Registered};
use crate::support::{Fallible, fail, lock};

pub(crate) struct Session {
    plugins: Plugins,
    /// For schemas, validation and functions: one for each provider.
    unconfigured: tokio::sync::Mutex<HashMap<String, Provider>>,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    providers: HashMap<usize, Connection>,
    provisioners: HashMap<usize, ProvisionerConnection>,
    /// Never configured, and no longer in use.
    spare: HashMap<String, Provider>,
    opened: usize,
}

impl Open {
    fn next_id(&mut self) -> usize {
        self.opened += 1;
        self.opened
    }
}

impl Session {
    pub fn new(plugins: Plugins) -> Self {
        Self { plugins, unconfigured: Default::default(), open: Mutex::default() }
    }

    fn registered(&self, source: &Source) -> Fallible<&Registered> {
        self.plugins.providers.get(source.type_name()).map(|found| &**found).ok_or_else(|| {
            let mut known: Vec<_> = self.plugins.providers.keys().map(String::as_str).collect();
            known.sort_unstable();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            let detail = format!(
                "The provider {source} is needed, but was not supplied. Those supplied are: {known}."
            );
            Diagnostic::error("Missing required provider", detail).into()
        })
    }

    pub async fn connect(&self, source: &Source) -> Fallible<Provider> {
        if *source == Source::builtin() {
            return Ok(Provider::Builtin);
        }
        if let Some(provider) = lock(&self.open).spare.remove(source.as_str()) {
            return Ok(provider);
        }
        let connection = (self.registered(source)?.connect)().await?;
        let mut open = lock(&self.open);
        let id = open.next_id();
        open.providers.insert(id, connection.clone());
        Ok(Provider::Plugin(connection, id))
    }

    pub async fn release(&self, provider: Provider) {
        if let Provider::Plugin(connection, id) = provider {
            lock(&self.open).providers.remove(&id);
            connection.close().await;
        }
    }

    pub async fn unconfigured(&self, source: &Source) -> Fallible<Provider> {
        let mut unconfigured = self.unconfigured.lock().await;
        if let Some(provider) = unconfigured.get(source.as_str()) {
            return Ok(provider.clone());
        }
        let provider = self.connect(source).await?;
        unconfigured.insert(source.to_string(), provider.clone());
        Ok(provider)
    }

    /// Lets [`connect`](Self::connect) give out the unconfigured connections, which nothing may be using.
    pub async fn recycle_unconfigured(&self) {
        let unconfigured = std::mem::take(&mut *self.unconfigured.lock().await);
        lock(&self.open).spare.extend(unconfigured);
    }

    pub async fn catalog(&self, source: &Source) -> Fallible<Arc<Catalog>> {
        if *source != Source::builtin()
            && let Some(catalog) = lock(&self.registered(source)?.catalog).clone()
        {
            return Ok(catalog);
        }
        let Provider::Plugin(connection, _) = self.unconfigured(source).await? else {
            return Ok(builtin::catalog());
        };
        let schemas = connection.schemas().await.map_err(|errors| match &errors[..] {
            [only] if only.cause == Some(Cause::InvalidSchema) => only.clone(),
            _ => Diagnostic::error(
                "Failed to load plugin schemas",
                format!("The provider {source} gave no schemas: {errors}"),
            ),
        })?;
        Ok(lock(&self.registered(source)?.catalog).insert(Catalog::new(schemas)).clone())
    }

    /// Runs `work` on a connection of its own, which is closed afterwards.
    pub async fn with_provisioner<T, F>(
        &self,
        name: &str,
        work: impl FnOnce(ProvisionerConnection) -> F,
    ) -> Fallible<T>
    where
        F: Future<Output = Fallible<T>>,
    {
        let Some(connect) = self.plugins.provisioners.get(name) else {
            return fail(
                "Missing required provisioner plugin",
                format!(
                    "This configuration requires provisioner plugin {name:?}, which isn't available. If \
                     you're intending to use an external provisioner plugin, you must install it manually \
                     into one of the plugin search directories before running Terraform."
                ),
            );
        };
        let connection = connect().await?;
        let id = {
            let mut open = lock(&self.open);
            let id = open.next_id();
            open.provisioners.insert(id, connection.clone());
            id
        };
        let result = work(connection.clone()).await;
        lock(&self.open).provisioners.remove(&id);
        connection.close().await;
        result
    }

    /// Asks every connected plugin to cancel its calls. One that cannot is still waited for, so a failure here
    /// changes nothing.
    pub async fn stop(&self) {
        let providers: Vec<_> = lock(&self.open).providers.values().cloned().collect();
        let provisioners: Vec<_> = lock(&self.open).provisioners.values().cloned().collect();
        let providers: Vec<_> = providers.iter().map(Connection::stop).collect();
        let provisioners: Vec<_> = provisioners.iter().map(ProvisionerConnection::stop).collect();
        tokio::join!(join_all(providers), join_all(provisioners));
    }

    /// Closes the connections that are still open.
    pub async fn close(&self) {
        let providers = std::mem::take(&mut lock(&self.open).providers);
        for connection in providers.into_values() {
            connection.close().await;
        }
    }
}
