//! Drives the Stacks runtime in a released terraform, which is the one part of it that lets a plan defer.
//!
//! `terraform rpcapi` offers it over gRPC. The messages have only the fields that are used here.

use std::collections::BTreeMap;
use std::time::Duration;

use prost::Message;
use tfacc_peers::cli;
use tfacc_proto::grpc::{Address, Channel};

use crate::outside::{Place, start, wait_until};
use crate::support::provider_binary;

/// The name of the bundle's one package. Nothing is fetched from it.
const SOURCE: &str = "git::https://stack.invalid/stack.git";

/// The reasons for a deferral, in the order of their numbers.
const REASONS: [&str; 6] = [
    "invalid",
    "count unknown",
    "config unknown",
    "provider unknown",
    "absent prerequisite",
    "deferred prerequisite",
];

/// The number of a field, and its value.
enum Field<'a> {
    Number(u32, i64),
    Bytes(u32, &'a [u8]),
}

fn encode(fields: &[Field]) -> Vec<u8> {
    let mut message = Vec::new();
    for field in fields {
        match field {
            Field::Number(tag, value) => prost::encoding::int64::encode(*tag, value, &mut message),
            Field::Bytes(tag, value) => prost::encoding::bytes::encode(*tag, &value.to_vec(), &mut message),
        }
    }
    message
}

/// A reply with a handle, or a deferral's reason.
#[derive(Message)]
struct Numbered {
    #[prost(int64, tag = "1")]
    number: i64,
    #[prost(message, repeated, tag = "2")]
    diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
struct Diagnostic {
    #[prost(int32, tag = "1")]
    severity: i32,
    #[prost(string, tag = "2")]
    summary: String,
    #[prost(string, tag = "3")]
    detail: String,
}

/// An event of a plan or of an apply.
#[derive(Message)]
struct Event {
    #[prost(message, tag = "1")]
    change: Option<Change>,
    #[prost(message, tag = "2")]
    diagnostic: Option<Diagnostic>,
}

#[derive(Message)]
struct Change {
    #[prost(bytes, repeated, tag = "1")]
    raw: Vec<Vec<u8>>,
    #[prost(bytes, repeated, tag = "2")]
    descriptions: Vec<Vec<u8>>,
}

#[derive(Message)]
struct Planned {
    #[prost(message, tag = "5")]
    deferred: Option<Deferred>,
}

#[derive(Message)]
struct Deferred {
    #[prost(message, required, tag = "1")]
    instance: Instance,
    #[prost(message, required, tag = "2")]
    reason: Numbered,
}

#[derive(Message)]
struct Instance {
    #[prost(string, tag = "7")]
    type_name: String,
    #[prost(string, tag = "12")]
    name: String,
}

/// An entry of the state. One without a value is a removal.
#[derive(Message)]
struct Stored {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bytes, optional, tag = "2")]
    value: Option<Vec<u8>>,
}

/// Plans and applies a stack of one component until a plan defers nothing. Gives what each plan deferred, and why.
pub fn converge(place: &Place, providers: &[&str], module: &str) -> Vec<Vec<String>> {
    write_stack(place, providers, module);
    let mut command = cli("terraform");
    command.arg("rpcapi").current_dir(place.path("")).env("TMPDIR", place.path("tmp"));
    let terraform = start(command.env("TERRAFORM_RPCAPI_COOKIE", "fba0991c9bcd453982f0d88e2da95940"));
    let handshake =
        wait_until("a handshake", || Some(terraform.printed("stdout")).filter(|line| line.ends_with('\n')));
    let address = Address::parse("unix", handshake.split('|').nth(3).unwrap()).unwrap();
    let converging = async {
        let mut stack = Stack::open(Channel::dial(&address).await.unwrap()).await;
        let mut rounds = vec![stack.plan_and_apply().await];
        while !rounds.last().unwrap().is_empty() {
            assert!(rounds.len() < 5, "it does not converge: {rounds:?}");
            rounds.push(stack.plan_and_apply().await);
        }
        // The server may end before it has answered.
        let _ = stack.channel.unary("/plugin.GRPCController/Shutdown", &[]).await;
        rounds
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let rounds = runtime.block_on(async { tokio::time::timeout(Duration::from_secs(600), converging).await });
    let rounds = rounds.expect("the stack to converge in ten minutes");
    terraform.finish();
    rounds
}

fn write_stack(place: &Place, providers: &[&str], module: &str) {
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let mut required = String::new();
    let mut blocks = String::new();
    let mut passed = String::new();
    for name in providers {
        required += &format!("{name} = {{ source = \"hashicorp/{name}\", version = \"1.0.0\" }}\n");
        blocks += &format!("provider \"{name}\" \"main\" {{\nconfig {{}}\n}}\n");
        passed += &format!("{name} = provider.{name}.main\n");
        let folder =
            place.path(&format!("cache/registry.terraform.io/hashicorp/{name}/1.0.0/linux_{processor}"));
        std::fs::create_dir_all(&folder).unwrap();
        let launcher = folder.join(format!("terraform-provider-{name}"));
        tfacc_peers::write_script(&launcher, &format!("exec {:?}", provider_binary(name)));
    }
    let component = format!("component \"a\" {{\nsource = \"./module\"\nproviders = {{\n{passed}}}\n}}\n");
    let bundle =
        serde_json::json!({"terraform_source_bundle": 1, "packages": [{"source": SOURCE, "local": "stack"}]});
    place
        .write("bundle/terraform-sources.json", bundle.to_string())
        .write(
            "bundle/stack/main.tfcomponent.hcl",
            format!("required_providers {{\n{required}}}\n{blocks}{component}"),
        )
        .write(
            "bundle/stack/module/main.tf",
            format!("terraform {{\nrequired_providers {{\n{required}}}\n}}\n{module}"),
        );
}

struct Stack {
    channel: Channel,
    config: i64,
    locks: i64,
    cache: i64,
    /// The encoded entries, by their keys.
    state: BTreeMap<String, Vec<u8>>,
}

impl Stack {
    async fn open(channel: Channel) -> Self {
        use Field::*;
        let call = async |method: &str, request: &[u8]| {
            channel.unary(&format!("/terraform1.{method}"), request).await.unwrap()
        };
        let open =
            async |method: &str, request: &[Field<'_>]| handle_in(&call(method, &encode(request)).await);
        call("setup.Setup/Handshake", &[]).await;
        let bundle = open("dependencies.Dependencies/OpenSourceBundle", &[Bytes(1, b"bundle")]).await;
        let cache = open("dependencies.Dependencies/OpenProviderPluginCache", &[Bytes(1, b"cache")]).await;
        // The list of what is in the cache, with its checksums, has the form of a request to lock just that.
        let cached = call("dependencies.Dependencies/GetCachedProviders", &encode(&[Number(1, cache)])).await;
        let locks = handle_in(&call("dependencies.Dependencies/CreateDependencyLocks", &cached).await);
        let source = encode(&[Bytes(1, SOURCE.as_bytes())]);
        let config =
            open("stacks.Stacks/OpenStackConfiguration", &[Number(1, bundle), Bytes(2, &source)]).await;
        Self { channel, config, locks, cache, state: BTreeMap::new() }
    }

    async fn plan_and_apply(&mut self) -> Vec<String> {
        use Field::Number;
        let state = self.upload("OpenState", self.state.values()).await;
        let request =
            [Number(2, self.config), Number(4, self.locks), Number(5, self.cache), Number(7, state)];
        let planned = self.changes("PlanStackChanges", &request).await;
        let mut deferred = Vec::new();
        for description in planned.iter().flat_map(|change| &change.descriptions) {
            if let Some(Deferred { instance, reason }) = Planned::decode(&description[..]).unwrap().deferred {
                deferred.push(format!(
                    "{}.{}: {}",
                    instance.type_name, instance.name, REASONS[reason.number as usize]
                ));
            }
        }
        deferred.sort();

        let plan = self.upload("OpenPlan", planned.iter().flat_map(|change| &change.raw)).await;
        let request = [Number(1, self.config), Number(5, self.locks), Number(6, self.cache), Number(8, plan)];
        for entry in
            self.changes("ApplyStackChanges", &request).await.into_iter().flat_map(|change| change.raw)
        {
            match Stored::decode(&entry[..]).unwrap() {
                Stored { key, value: Some(_) } => self.state.insert(key, entry),
                Stored { key, value: None } => self.state.remove(&key),
            };
        }
        deferred
    }

    async fn upload(&self, method: &str, items: impl Iterator<Item = &Vec<u8>>) -> i64 {
        let (mut sender, mut reply) =
            self.channel.stream(&format!("/terraform1.stacks.Stacks/{method}")).await.unwrap();
        for item in items {
            sender.send(&encode(&[Field::Bytes(1, item)])).await.unwrap();
        }
        drop(sender);
        handle_in(&reply.only().await.unwrap())
    }

    async fn changes(&self, method: &str, request: &[Field<'_>]) -> Vec<Change> {
        let path = format!("/terraform1.stacks.Stacks/{method}");
        let mut events = self.channel.subscribe(&path, &encode(request)).await.unwrap();
        let mut changes = Vec::new();
        while let Some(event) = events.next().await.unwrap() {
            let event = Event::decode(event).unwrap();
            assert_no_error(event.diagnostic.as_slice());
            changes.extend(event.change);
        }
        changes
    }
}

fn handle_in(reply: &[u8]) -> i64 {
    let reply = Numbered::decode(reply).unwrap();
    assert_no_error(&reply.diagnostics);
    reply.number
}

fn assert_no_error(diagnostics: &[Diagnostic]) {
    const WARNING: i32 = 2;
    assert!(diagnostics.iter().all(|diagnostic| diagnostic.severity == WARNING), "{diagnostics:?}");
}
