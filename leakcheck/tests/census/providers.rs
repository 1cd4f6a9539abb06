//! Released Go providers, driven by the real Terraform.

use std::path::Path;
use std::process::Command;

use leakcheck::internal::{ChildExt, Collector, environment};
use leakcheck::{Child, Kind, Probe, Rules, Snapshot, Survivor, Verdict};
use serde_json::json;
use tempfile::TempDir;

use crate::go::fixture_binary;
use crate::support::{BRIEFLY, Helper, PATIENCE, assert_settles_clean, eventually, output_of};

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const A_STRING: &str = r#"resource "random_string" "a" { length = 8 }"#;

struct Attached {
    provider: Helper,
    folder: TempDir,
    name: &'static str,
}

impl Attached {
    fn start(name: &'static str, binary: &Path, configuration: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("main.tf"), configuration).unwrap();
        let mut command = Command::new(binary);
        command
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5")
            .env("TMPDIR", folder.path())
            .envs(environment(binary, Collector::Held));
        Self { provider: Helper::start(command.current_dir(&folder)), folder, name }
    }

    fn probe(&self) -> Child {
        Child::new(self.provider.process.id())
    }

    /// Returns how many Configure calls Terraform made, by its own log.
    fn terraform(&self, arguments: &[&str]) -> usize {
        let socket = self.provider.greeting.split('|').nth(3).unwrap();
        let reattach = json!({ format!("registry.terraform.io/hashicorp/{}", self.name): {
            "Protocol": "grpc", "ProtocolVersion": 5, "Pid": self.provider.process.id(), "Test": true,
            "Addr": { "Network": "unix", "String": socket },
        }});
        let mut command = tfacc_peers::cli("terraform");
        command.args(arguments).current_dir(&self.folder).env("TF_REATTACH_PROVIDERS", reattach.to_string());
        output_of(command.env("TF_LOG", "trace")).matches("GRPCProvider: ConfigureProvider").count()
    }

    fn apply(&self) -> usize {
        self.terraform(&["apply", "-auto-approve"])
    }
}

pub fn the_go_fixture_leaks_under_terraform() {
    let configuration = r#"
        resource "leaky_thing" "a" { leak = "broker-receiver" }
        resource "leaky_thing" "b" {
          leak     = "ticker"
          repaired = true
        }"#;
    let leaky = Attached::start("leaky", fixture_binary(), configuration);
    let mut child = leaky.probe();
    leaky.apply();
    leaky.terraform(&["plan", "-detailed-exitcode"]);
    let found =
        eventually(&mut child, BRIEFLY, |snapshot| snapshot.totals().contains_key(&Kind::BrokerReceiver));
    assert!(found.survivors.iter().all(|survivor| survivor.by_go_sdk), "{found}");
    assert_eq!(found.totals()[&Kind::BrokerReceiver], 1);
    println!("{found}");
}

/// Adds a resource for each of `leaks` with one apply, which the census takes for the calls with these `labels`.
fn apply_as_calls(leaky: &Attached, child: &mut Child, leaks: &[&str], labels: &[&str]) {
    for leak in leaks {
        let name = format!("r{}", std::fs::read_dir(&leaky.folder).unwrap().count());
        let resource = format!(r#"resource "leaky_thing" "{name}" {{ leak = "{leak}" }}"#);
        std::fs::write(leaky.folder.path().join(format!("{name}.tf")), resource).unwrap();
    }
    for (id, label) in (0..).zip(labels) {
        child.call_began(id, label);
    }
    leaky.apply();
    for id in (0..).take(labels.len()) {
        child.call_ended(id);
    }
}

fn named<'a>(snapshot: &'a Snapshot, name: &str) -> &'a Survivor {
    let found = snapshot.survivors.iter().find(|survivor| survivor.name == name);
    found.unwrap_or_else(|| panic!("no {name} in:\n{snapshot}"))
}

pub fn a_goroutine_has_the_call_whose_handler_began_it() {
    const A: &str = "ApplyResourceChange leaky_thing.a";
    const B: [&str; 2] = ["ApplyResourceChange leaky_thing.b[0]", "ApplyResourceChange leaky_thing.b[1]"];
    let mut leaky = Attached::start("leaky", fixture_binary(), "");
    let mut child = leaky.probe();
    apply_as_calls(&leaky, &mut child, &["blocked-send"], &["ReadResource leaky_thing.c", A]);
    apply_as_calls(&leaky, &mut child, &["blocked-send", "blocked-send"], &B);
    child.forget_calls();
    apply_as_calls(&leaky, &mut child, &["ticker"], &[]);

    let snapshot = child.snapshot();
    let senders = named(&snapshot, "main.blockedSend");
    assert_eq!(senders.during, [(A.into(), 2), ("ApplyResourceChange leaky_thing.b".into(), 4)].into());
    assert!(senders.evidence.candidates.iter().eq([A, B[0], B[1]]), "{senders:?}");
    assert_eq!(senders.evidence.origins, Some(3));
    assert!(!senders.evidence.library_only);
    assert_eq!(named(&snapshot, "main.ticker").during, [("ApplyResourceChange".into(), 1)].into());

    let dumped = child.read_dump(&leaky.provider.quit());
    let senders = named(&dumped, "main.blockedSend");
    assert_eq!(senders.during, [("ApplyResourceChange".into(), 6)].into());
    assert_eq!(senders.evidence.origins, Some(3));
}

pub fn what_a_worker_leaks_for_later_calls_is_theirs_too() {
    let leaky = Attached::start("leaky", fixture_binary(), "");
    let mut child = leaky.probe();
    let labels = ["ApplyResourceChange leaky_thing.a", "ApplyResourceChange leaky_thing.b"];
    for label in labels {
        apply_as_calls(&leaky, &mut child, &["worker"], &[label]);
    }
    let snapshot = child.snapshot();
    let left = named(&snapshot, "main.worker.func2");
    assert_eq!(left.evidence.origins, Some(2));
    assert!(left.evidence.candidates.iter().eq(labels), "{left:?}");
    let worker = named(&snapshot, "main.worker.func1");
    assert_eq!(worker.evidence.origins, Some(1));
    assert!(worker.evidence.candidates.iter().eq(&labels[..1]), "{worker:?}");
}

fn assert_mergers(snapshot: &Snapshot, configure_calls: usize) {
    let [mergers] = &snapshot.survivors[..] else { panic!("{snapshot}") };
    assert_eq!((mergers.kind, mergers.count, mergers.by_go_sdk), (Kind::StopMerger, configure_calls, true));
    assert!(mergers.site.as_ref().unwrap().contains("/helper/schema/grpc_provider.go:"), "{snapshot}");
    assert_eq!(mergers.during, [("ConfigureProvider".into(), configure_calls)].into());
    assert_eq!(mergers.evidence.origins, Some(configure_calls));
    assert!(mergers.evidence.library_only, "main.main began the server, and is not to blame");
    assert!(mergers.stack[0].starts_with("schema.mergeStop at "), "{snapshot}");
}

pub fn old_random_leaks_a_merger_per_configure() {
    let random = Attached::start("random", &tfacc_peers::old_random(), A_STRING);
    let mut child = random.probe();
    let mut rules = Rules::default();
    rules.spare_go_sdk = true;
    let calls = random.apply() + random.terraform(&["plan"]);
    let snapshot = child.settle(PATIENCE / 3, &rules);
    assert_mergers(&snapshot, calls);
    assert!(calls >= 3 && snapshot.waited < PATIENCE / 3);
    assert_eq!(rules.judge(&snapshot).findings[0].verdict, Verdict::Warned);
    assert!(!Rules::default().judge(&snapshot).passed());
    println!("{snapshot}");
}

pub fn old_randoms_dump_shows_its_mergers() {
    let mut random = Attached::start("random", &tfacc_peers::old_random(), A_STRING);
    let mut sighted = random.probe();
    let blind = Child::without_memory(random.provider.process.id());
    let calls = random.apply();
    let seen = eventually(&mut sighted, BRIEFLY, |snapshot| snapshot.survivors.len() == 1);
    let dumped = blind.read_dump(&random.provider.quit());
    assert_mergers(&dumped, calls);
    assert_eq!(dumped.survivors, seen.survivors, "Go's own traceback is the reference for the memory reader");
}

pub fn current_providers_are_clean() {
    let resources = [
        ("random", A_STRING),
        ("null", r#"resource "null_resource" "a" {}"#),
        ("local", "resource \"local_file\" \"a\" {\n filename = \"a.txt\"\n content = \"a\"\n}"),
        ("time", r#"resource "time_sleep" "a" { create_duration = "1ms" }"#),
        ("tls", r#"resource "tls_private_key" "a" { algorithm = "ED25519" }"#),
    ];
    for (name, resource) in resources {
        let mut attached = Attached::start(name, &tfacc_peers::provider(name), resource);
        let mut child = attached.probe();
        assert!(attached.apply() > 0);
        let snapshot = assert_settles_clean(&mut child);
        assert!(snapshot.not_checked.is_empty() && snapshot.resident_bytes.is_some(), "{name}: {snapshot}");
        let dumped = child.read_dump(&attached.provider.quit());
        assert!(
            dumped.is_clean() && !dumped.not_checked[0].contains("no goroutine dump"),
            "{name}: {dumped}"
        );
    }
}
