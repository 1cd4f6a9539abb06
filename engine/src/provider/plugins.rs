//! The providers and provisioners that an engine can use.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use tfacc_proto::BoxFuture;
use tfacc_proto::host::{Connection, ProvisionerConnection};
use tfacc_value::Diagnostic;

use crate::provider::Catalog;

type Factory<T> = Arc<dyn Fn() -> BoxFuture<'static, Result<T, Diagnostic>> + Send + Sync>;

/// Ways to connect to providers and provisioners. The engine closes each connection that it asks for.
///
/// `terraform_data` and `local-exec` are built in. A provider's schemas are remembered for as long as this
/// value or a clone of it lives.
///
/// ```no_run
/// use tfacc_engine::{Engine, Plugins};
/// use tfacc_proto::host::{Connection, Launch};
///
/// let random = Launch::new("./terraform-provider-random").start()?;
/// let engine = Engine::new(".");
/// engine.set_plugins(Plugins::new().provider("random", move || Connection::open(random.endpoint())));
/// # Ok::<(), tfacc_proto::host::LaunchError>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Plugins {
    pub(crate) providers: HashMap<String, Arc<Registered>>,
    pub(crate) provisioners: HashMap<String, Factory<ProvisionerConnection>>,
}

pub(crate) struct Registered {
    pub connect: Factory<Connection>,
    pub catalog: Mutex<Option<Arc<Catalog>>>,
}

impl Plugins {
    /// Only what is built in.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the provider whose source address ends in `type_name`, such as `random`. `connect` must give a
    /// new connection each time: one is configured for each provider configuration.
    pub fn provider<F>(
        mut self,
        type_name: impl Into<String>,
        connect: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Connection, Diagnostic>> + Send + 'static,
    {
        let registered =
            Registered { connect: Arc::new(move || Box::pin(connect())), catalog: Mutex::default() };
        self.providers.insert(type_name.into(), Arc::new(registered));
        self
    }

    /// Adds a provisioner. `connect` must give a new connection each time.
    pub fn provisioner<F>(
        mut self,
        name: impl Into<String>,
        connect: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ProvisionerConnection, Diagnostic>> + Send + 'static,
    {
        self.provisioners.insert(name.into(), Arc::new(move || Box::pin(connect())));
        self
    }
}

impl fmt::Debug for Plugins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Plugins");
        fields
            .field("providers", &self.providers.keys())
            .field("provisioners", &self.provisioners.keys())
            .finish()
    }
}
