//! Records the calls that a provider receives, from the engine or from a CLI.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use tfacc_proto::grpc::{Address, Listener};
use tfacc_proto::host::{Call, Connection, Endpoint, Reply, Tap};
use tfacc_proto::message::Request;
use tfacc_proto::{BoxFuture, Protocol, Rpc, Schemas};
use tfacc_value::Json;
use tokio::runtime::Handle;

#[derive(Default)]
struct Heard(Mutex<Vec<Call>>);

impl Tap for Heard {
    fn before<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Option<Reply>> {
        self.0.lock().unwrap().push(call.clone());
        Box::pin(async { None })
    }
}

pub struct Recorder {
    /// Where the engine connects.
    pub endpoint: Endpoint,
    /// Where a CLI connects.
    proxy: Address,
    schemas: Schemas,
    heard: Arc<Heard>,
}

impl Recorder {
    pub async fn before(provider: Endpoint) -> Self {
        let connection = Connection::open(&provider).await.unwrap();
        let schemas = Schemas::clone(&connection.schemas().await.unwrap());
        connection.close().await;
        let heard = Arc::new(Heard::default());
        let listener = Listener::private().unwrap();
        let endpoint = provider.tapped(heard.clone());
        let proxy = listener.address();
        let proxied = endpoint.clone();
        tokio::spawn(async move { proxied.proxy(&listener, &Handle::current()).await });
        Self { endpoint, proxy, schemas, heard }
    }

    /// Its entry in `TF_REATTACH_PROVIDERS`.
    pub fn attachment(&self) -> Json {
        let entry = serde_json::json!({
            "Protocol": "grpc",
            "ProtocolVersion": if self.endpoint.protocol() == Protocol::V5 { 5 } else { 6 },
            "Pid": std::process::id(),
            "Test": true,
            "Addr": { "Network": self.proxy.network(), "String": self.proxy.to_string() },
        });
        Json::from_slice(entry.to_string().as_bytes()).unwrap()
    }

    /// The calls since the last time, but for those that fetch schemas.
    pub fn take(&self) -> CallsByType {
        let mut calls = BTreeMap::<_, Vec<_>>::new();
        let heard = std::mem::take(&mut *self.heard.0.lock().unwrap());
        // Terraform configures a provider in an apply even if it has nothing to ask of it.
        let is_used = |(position, call): &(usize, &Call)| {
            heard[*position..]
                .iter()
                .any(|later| later.connection == call.connection && later.type_name.is_some())
        };
        for (_, call) in heard.iter().enumerate().filter(is_used) {
            if let Some(mut request) = call.request(&self.schemas).unwrap() {
                // Terraform passes stored JSON on with the state file's indentation.
                if let Request::UpgradeResourceState(upgrade) = &mut request {
                    upgrade.raw_state.json =
                        Json::from_slice(&upgrade.raw_state.json).unwrap().to_string().into();
                }
                calls
                    .entry(call.type_name.clone().unwrap_or("the provider".into()))
                    .or_default()
                    .push((call.rpc, request));
            }
        }
        // That provider's scenarios have several instances of a type, so only the order of effects counts.
        for (_, calls) in calls.iter_mut().filter(|(name, _)| name.starts_with("novel_")) {
            calls.sort_by_cached_key(|(rpc, request)| {
                (*rpc != Rpc::InvokeAction).then(|| format!("{request:?}"))
            });
        }
        CallsByType(calls)
    }
}

/// The calls for each type, in order. A call does not name its resource, so a scenario has one instance of each type.
pub struct CallsByType(BTreeMap<String, Vec<(Rpc, Request)>>);

impl CallsByType {
    /// For each type, how the calls of the two differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let ours = &self.0;
        let theirs = &other.0;
        let difference = |name: &String| {
            let [ours, theirs] = [ours, theirs].map(|calls| calls.get(name).map_or(&[][..], Vec::as_slice));
            let [a, b] =
                [ours, theirs].map(|calls| calls.iter().map(|(rpc, _)| rpc.name()).collect::<Vec<_>>());
            if a != b {
                return Some(format!("calls for {name}:\n  {}\n  {}", a.join(" "), b.join(" ")));
            }
            let unequal = ours.iter().zip(theirs).enumerate().filter(|(_, (ours, theirs))| ours != theirs);
            let shown: String = unequal
                .map(|(at, (ours, theirs))| format!("\n  {at}: {:?}\n  {at}: {:?}", ours.1, theirs.1))
                .collect();
            (!shown.is_empty()).then(|| format!("payloads for {name}, of {}:{shown}", a.join(" ")))
        };
        ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(difference).collect()
    }
}
