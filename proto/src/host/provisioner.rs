//! Calls to a provisioner.

use std::collections::BTreeMap;
use std::sync::Arc;

use leakcheck::{Kind, Label};
use tfacc_value::{Diagnostic, Diagnostics, Error, Schema, Type, Value};
use tokio::sync::OnceCell;

use super::Endpoint;
use super::connection::read_stop;
use crate::grpc::{Channel, Status};
use crate::rpc::provisioner::{PROVISION, SCHEMA, STOP, VALIDATE};
use crate::wire::schema::read_schema;
use crate::wire::value::{read_diagnostics, write_value};
use crate::wire::{older, pack, unpack, v5, v6};

/// One connection to a provisioner. Clones share it.
#[derive(Clone)]
pub struct ProvisionerConnection {
    endpoint: Endpoint,
    channel: Channel,
    schema: Arc<OnceCell<Schema>>,
}

impl ProvisionerConnection {
    /// Connects. The connection is an `rpc-client` of the caller's line until it is closed or dropped.
    #[track_caller]
    pub fn open(endpoint: &Endpoint) -> impl Future<Output = Result<Self, Diagnostic>> + use<> {
        let label = Label::new(Kind::RpcClient, "provisioner client");
        let endpoint = endpoint.clone();
        async move {
            match endpoint.dial(label).await {
                Ok(dialled) => Ok(Self { endpoint, channel: dialled.channel, schema: Arc::default() }),
                Err(status) => Err(endpoint.failure("connection", status).await),
            }
        }
    }

    /// Ends the connection for every clone. When it returns, its socket is closed and its tasks have ended.
    pub async fn close(&self) {
        self.channel.close().await;
    }

    /// Turns the status of a failed rpc into a diagnostic.
    async fn checked<T>(&self, rpc: &str, outcome: Result<T, Status>) -> Result<T, Diagnostic> {
        match outcome {
            Ok(value) => Ok(value),
            Err(status) => Err(self.endpoint.failure(&format!("{rpc} call"), status).await),
        }
    }

    fn read<M: prost::Message + Default>(&self, rpc: &str, reply: &[u8]) -> Result<M, Diagnostic> {
        unpack(reply).map_err(|error| self.endpoint.malformed(rpc, &Error::new(error)))
    }

    async fn unary<M: prost::Message + Default>(&self, path: &str, message: &[u8]) -> Result<M, Diagnostic> {
        let rpc = path.rsplit('/').next().unwrap_or(path);
        let reply = self.checked(rpc, self.channel.unary(path, message).await).await?;
        self.read(rpc, &reply)
    }

    /// The schema of the `provisioner` block.
    #[doc(hidden)]
    pub async fn schema(&self) -> Result<&Schema, Diagnostics> {
        let fetching = || async {
            let response: v5::get_provisioner_schema::Response = self.unary(SCHEMA, &[]).await?;
            let diagnostics = read_diagnostics(response.diagnostics);
            if diagnostics.has_errors() {
                return Err(diagnostics);
            }
            let schema =
                older::from_5::schema(response.provisioner.unwrap_or_default()).and_then(read_schema);
            Ok(schema.map_err(|error| self.endpoint.malformed("GetSchema", &error))?)
        };
        self.schema.get_or_try_init(fetching).await
    }

    fn write(&self, value: &Value, ty: &Type) -> Result<Option<v6::DynamicValue>, Diagnostic> {
        write_value(value, ty)
            .map(Some)
            .map_err(|error| self.endpoint.unsendable("the configuration", &error))
    }

    /// Checks a configuration, which may hold unknowns.
    #[doc(hidden)]
    pub async fn validate(&self, config: &Value) -> Diagnostics {
        let validating = async {
            let config = self.write(config, &self.schema().await?.block.implied_type())?;
            let request = pack(&v5::validate_provisioner_config::Request { config });
            let response: v5::validate_provisioner_config::Response = self.unary(VALIDATE, &request).await?;
            Ok(read_diagnostics(response.diagnostics))
        };
        validating.await.unwrap_or_else(|errors| errors)
    }

    /// Runs the provisioner, and passes each piece of its output to `output` as it comes.
    ///
    /// `connection` holds the arguments of the `connection` block, if there is one.
    #[doc(hidden)]
    pub async fn provision(
        &self,
        config: &Value,
        connection: Option<&BTreeMap<String, String>>,
        mut output: impl FnMut(&str) + Send,
    ) -> Diagnostics {
        const RPC: &str = "ProvisionResource";
        let mut diagnostics = Diagnostics::new();
        let running = async {
            let strings = Type::map(Type::String);
            let connection = match connection {
                Some(entries) => Value::map(Type::String, entries.iter().map(|(k, v)| (k, Value::string(v)))),
                None => Value::null(strings.clone()),
            };
            let request = v5::provision_resource::Request {
                config: self.write(config, &self.schema().await?.block.implied_type())?,
                connection: self.write(&connection, &strings)?,
            };
            let mut replies =
                self.checked(RPC, self.channel.subscribe(PROVISION, &pack(&request)).await).await?;
            while let Some(reply) = self.checked(RPC, replies.next().await).await? {
                let response: v5::provision_resource::Response = self.read(RPC, &reply)?;
                if !response.output.is_empty() {
                    output(&response.output);
                }
                diagnostics.extend(read_diagnostics(response.diagnostics));
            }
            Ok::<_, Diagnostics>(())
        };
        if let Err(failure) = running.await {
            diagnostics.extend(failure);
        }
        diagnostics
    }

    /// Asks the provisioner to cancel what it is running. It returns at once.
    #[doc(hidden)]
    pub async fn stop(&self) -> Result<(), Diagnostic> {
        let reply = self.checked("Stop", self.channel.unary(STOP, &[]).await).await?;
        read_stop(&self.endpoint, &reply)
    }
}
