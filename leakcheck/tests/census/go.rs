//! The Go leaks, read from a stripped binary's memory and from its dump.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use leakcheck::internal::ChildExt;
use leakcheck::{Allowance, Child, Kind, Probe, Rules, Snapshot, Verdict, at_most};

use crate::support::{BRIEFLY, Helper, PATIENCE, eventually, is_marked};

/// A leak; what two calls of it leave; and where they were begun, if not at a marked line of the fixture.
type Exhibit = (&'static str, (usize, Kind, &'static str), Option<&'static str>);

const GALLERY: [Exhibit; 7] = [
    ("ticker", (2, Kind::Goroutine, "main.ticker"), None),
    ("blocked-send", (4, Kind::Goroutine, "main.blockedSend"), None),
    ("response-body", (2, Kind::Goroutine, "unclosed HTTP response body"), Some("net/http/transport.go:")),
    ("grpc-client", (2, Kind::RpcClient, "gRPC client"), Some("google.golang.org/grpc@")),
    ("broker-receiver", (2, Kind::BrokerReceiver, "broker receiver"), Some("/grpc_server.go:85")),
    ("file", (2, Kind::File, "/dev/null"), Some("")),
    ("process", (2, Kind::Process, "true"), Some("")),
];

pub fn fixture_binary() -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY.get_or_init(|| tfacc_peers::go_fixture("leaky"))
}

/// It records no ancestors, so a site is a `go` statement.
fn fixture() -> Helper {
    Helper::start(Command::new(fixture_binary()).arg("stdin"))
}

/// The repaired twins may leave a connection in the default pool.
pub fn allowing_a_pool() -> Rules {
    Rules::new([Allowance::new("idle HTTP connection", at_most(1), "the default pool")])
}

fn explains((_, found, place): Exhibit, snapshot: &Snapshot) -> bool {
    let [survivor] = &snapshot.survivors[..] else { return false };
    let site = survivor.site.as_deref().unwrap_or_default();
    let marked = || {
        site.contains("/leaks.go:") && is_marked(include_str!("../../../fixtures/go/leaky/leaks.go"), site)
    };
    (survivor.count, survivor.kind, survivor.name.as_str()) == found
        && place.map_or_else(marked, |place| site.contains(place))
}

fn assert_only_pooled(leak: &str, snapshot: &Snapshot) {
    let findings = allowing_a_pool().judge(snapshot).findings;
    let pooled: Vec<_> = findings.iter().map(|finding| (finding.verdict, &*finding.survivor.name)).collect();
    let expected = (leak == "response-body").then_some((Verdict::Allowed, "idle HTTP connection"));
    assert_eq!(pooled, expected.as_slice(), "{leak}:\n{snapshot}");
}

pub fn the_gallery_is_judged_right() {
    judge_the_gallery(fixture, Child::new);
}

/// It needs `qemu-aarch64`, which `.ci/long arm64` installs.
pub fn the_gallery_is_judged_right_on_arm64() {
    let folder = tempfile::tempdir().unwrap();
    let binary = folder.path().join("leaky");
    let mut build = tfacc_peers::go();
    build.args(["build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o"]).arg(&binary);
    build.env("GOARCH", "arm64").current_dir(tfacc_peers::workspace().join("fixtures/go/leaky"));
    assert!(build.status().unwrap().success());
    let start = || {
        let mut emulator = Command::new("qemu-aarch64");
        Helper::start(emulator.arg(&binary).arg("stdin").env("LEAKY_NATIVE", fixture_binary()))
    };
    judge_the_gallery(start, |pid| Child::emulated(pid, &binary));
}

fn judge_the_gallery(start: impl Fn() -> Helper, watch: impl Fn(u32) -> Child) {
    for exhibit @ (leak, ..) in GALLERY {
        let mut program = start();
        let mut child = watch(program.process.id());
        program.order(&format!("{leak} repaired"));
        let repaired = child.settle(PATIENCE / 3, &allowing_a_pool());
        assert_only_pooled(leak, &repaired);
        assert!(repaired.not_checked.is_empty() && !child.needs_dump(), "{repaired}");
        program.order(leak);
        program.order(leak);
        let snapshot = eventually(&mut child, BRIEFLY, |snapshot| explains(exhibit, snapshot));
        assert!(!Rules::default().judge(&snapshot).passed());
        println!("{snapshot}\n");
    }
}

pub fn an_allowed_client_does_not_cover_its_streams() {
    let mut program = fixture();
    let mut child = Child::new(program.process.id());
    let rules = Rules::new([Allowance::new(Kind::RpcClient, at_most(1), "kept for reuse")]);
    program.order("grpc-stream repaired");
    let repaired = child.settle(PATIENCE / 3, &rules);
    assert!(rules.judge(&repaired).passed(), "{repaired}");
    program.order("grpc-stream");
    let leaked = eventually(&mut child, BRIEFLY, |snapshot| {
        snapshot
            .survivors
            .iter()
            .any(|survivor| (survivor.count, &*survivor.name) == (1, "unfinished gRPC stream"))
    });
    assert!(!rules.judge(&leaked).passed());
}

pub fn a_goroutine_that_respawns_itself_is_never_missed() {
    let mut program = fixture();
    let mut child = Child::new(program.process.id());
    program.order("relay repaired");
    assert_only_pooled("relay", &child.settle(PATIENCE / 3, &Rules::default()));
    program.order("relay");
    for look in 0..2000 {
        let snapshot = child.snapshot();
        assert!(!Rules::default().judge(&snapshot).passed(), "look {look}: {snapshot}");
    }
}

/// How a program's first goroutines are numbered depends on how its threads were scheduled.
pub fn the_reader_attaches_at_every_start() {
    for _ in 0..if std::env::var_os("LEAKCHECK_LONG").is_some() { 1000 } else { 30 } {
        let program = fixture();
        assert_eq!(Child::new(program.process.id()).snapshot().not_checked, [""; 0]);
    }
}

pub fn a_dump_gives_the_same_verdicts() {
    for (exhibit @ (leak, ..), repaired) in
        GALLERY[..5].iter().flat_map(|&exhibit| [(exhibit, false), (exhibit, true)])
    {
        let mut program = fixture();
        // The sighted probe only tells when the program has come to rest.
        let mut sighted = Child::new(program.process.id());
        let mut blind = Child::without_memory(program.process.id());
        for _ in 0..2 {
            program.order(&format!("{leak}{}", if repaired { " repaired" } else { "" }));
        }
        let at_rest = |snapshot: &Snapshot| {
            if repaired { allowing_a_pool().judge(snapshot).passed() } else { explains(exhibit, snapshot) }
        };
        eventually(&mut sighted, BRIEFLY, at_rest);
        let before = blind.snapshot();
        assert!(
            blind.needs_dump() && before.is_clean() && before.not_checked[0].contains("SIGQUIT"),
            "{before}"
        );
        let dumped = blind.read_dump(&program.quit());
        if repaired {
            assert_only_pooled(leak, &dumped)
        } else {
            assert!(explains(exhibit, &dumped), "{dumped}")
        }
    }
}

pub fn where_no_process_can_be_seen_the_file_tells_a_go_program() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("go.mod"), "module example.test/p\n").unwrap();
    std::fs::write(path("main.go"), "package main\nfunc main() {}\n").unwrap();
    let mut build = tfacc_peers::go();
    build.args(["build", "-ldflags=-s -w", "-o", "mach-o"]).env("GOOS", "darwin").env("GOARCH", "arm64");
    assert!(build.current_dir(&folder).status().unwrap().success());
    let started_from = |file: &Path| {
        // No process has this id, so it is as hidden as any on macOS.
        let mut child = Child::new(u32::MAX);
        child.set_program(file);
        child
    };
    let child = started_from(&path("mach-o"));
    assert!(child.needs_dump());
    // Without its version, only the name of the main module tells that `api` is a library.
    let dump = LABELLED_DUMP.replace("@v1.0.0", "");
    let knows_the_module = |child: &Child| child.read_dump(&dump).to_string().contains("provider.go:21");
    assert!(knows_the_module(&child) && !knows_the_module(&Child::new(u32::MAX)));

    let program = std::fs::read(path("mach-o")).unwrap();
    let mark = program.windows(14).position(|bytes| bytes == b"\xff Go buildinf:").unwrap();
    let info = &program[mark..mark + 1024];
    for before in ((1 << 20) - 1056..=1 << 20).step_by(16) {
        std::fs::write(path("moved"), [&vec![0; before], info].concat()).unwrap();
        assert!(knows_the_module(&started_from(&path("moved"))), "at {before}");
    }
    for length in 0..36 {
        std::fs::write(path("cut"), &info[..length]).unwrap();
        assert!(!started_from(&path("cut")).needs_dump());
    }
    assert!(!started_from(&std::env::current_exe().unwrap()).needs_dump());
}

/// A seeded stream of numbers.
fn noise(mut state: u64) -> impl FnMut() -> usize {
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize
    }
}

pub fn damaged_memory_never_panics_the_reader() {
    let mut program = crate::origins::traced(fixture_binary());
    let mut child = Child::new(program.process.id());
    for leak in ["transport", "http2-transport", "grpc-client", "ticker"] {
        program.order(leak);
    }
    eventually(&mut child, BRIEFLY, |snapshot| {
        snapshot.survivors.iter().any(|found| found.name == "main.ticker" && !found.stack.is_empty())
    });
    let seed = leakcheck::internal::fuzz_go_seed(program.process.id()).unwrap();
    assert!(leakcheck::internal::fuzz_go_reader(&seed).iter().any(|survivor| survivor.name == "main.ticker"));
    let mut next = noise(1);
    let rounds = if std::env::var_os("LEAKCHECK_LONG").is_some() { 20_000 } else { 200 };
    let mut still_read = 0;
    for _ in 0..rounds {
        let mut damaged = seed.clone();
        for _ in 0..1 << (next() % 9) {
            let at = next() % (seed.len() - 8);
            let value = [0, 0x7f, 0xff, next() as u8][next() % 4];
            damaged[at..=at + next() % 8].fill(value);
        }
        still_read += usize::from(!leakcheck::internal::fuzz_go_reader(&damaged).is_empty());
    }
    assert!(0 < still_read && still_read < rounds, "the damage must matter, yet not always: {still_read}");
}

const OLD_DUMP: &str = "\
a log line
SIGQUIT: quit
goroutine 0 [idle]:
goroutine 1 [select]:
main.main()
\t/src/main.go:9 +0x41

goroutine 6 [select, 2 minutes]:
github.com/hashicorp/go-plugin.(*GRPCBroker).Run(0xc000)
\t/home/a/go/pkg/mod/github.com/hashicorp/go-plugin@v1.4.0/grpc_broker.go:411 +0x4c
created by github.com/hashicorp/go-plugin.(*GRPCServer).Init
\t/home/a/go/pkg/mod/github.com/hashicorp/go-plugin@v1.4.0/grpc_server.go:85 +0x34f

goroutine 7 [chan receive]:
created by go.opencensus.io/stats/view.init.0
\t/src/worker.go:34 +0x68

goroutine 30 [select]:
github.com/hashicorp/go-plugin.(*GRPCBroker).Run(0xc001)
\t/home/a/go/pkg/mod/github.com/hashicorp/go-plugin@v1.4.0/grpc_broker.go:411 +0x4c
created by github.com/hashicorp/go-plugin.(*GRPCServer).Init
\t/home/a/go/pkg/mod/github.com/hashicorp/go-plugin@v1.4.0/grpc_server.go:85 +0x34f

rax    0xca
rip    0x46d6a1
";

pub fn an_old_dump_tells_the_idle_set_by_its_creators() {
    let child = Child::without_memory(std::process::id());
    insta::assert_snapshot!(child.read_dump(OLD_DUMP), @r#"
    1 x broker receiver "broker receiver"
        spawned at  github.com/hashicorp/go-plugin@v1.4.0/grpc_server.go:85
        state       idle
        stack       go-plugin.(*GRPCBroker).Run at github.com/hashicorp/go-plugin@v1.4.0/grpc_broker.go:411
        started by  HashiCorp's Go SDK

    not checked: which step began each goroutine, and those that `main` began: they come from one SIGQUIT dump
    "#);
    assert!(child.read_dump("killed").not_checked[0].contains("no goroutine dump"));
}

const LABELLED_DUMP: &str = "\
SIGQUIT: quit
goroutine 1 [select]:
main.main()
\texample.test/p/main.go:9 +0x41

goroutine 40 gp=0xc000 m=nil [sleep] {grpc.method: \"/tfplugin5.Provider/Configure\", odd: \"[running]:\"}:
time.Sleep(0x1)
\truntime/time.go:363 +0x165
created by example.test/api.Watch in goroutine 30
\texample.test/api@v1.0.0/watch.go:12 +0x1a
[originating from goroutine 30]:
example.test/api.Watch(...)
\texample.test/api@v1.0.0/watch.go:12 +0x1a
main.configure(...)
\texample.test/p/provider.go:21 +0x2b
github.com/hashicorp/terraform-plugin-go/tfprotov5/internal/tfplugin5._Provider_Configure_Handler(...)
\tgithub.com/hashicorp/terraform-plugin-go@v0.31.0/tfprotov5/internal/tfplugin5/tfplugin5_grpc.pb.go:7 +0x1
created by google.golang.org/grpc.(*Server).serveStreams.func2
\tgoogle.golang.org/grpc@v1.82.1/server.go:1070 +0x11d

goroutine 41 [runnable labels:{\"a\": \"b\"}]:
created by main.spin in goroutine 31
\texample.test/p/provider.go:40 +0x1a

rip    0x46d6a1
";

pub fn a_dump_with_labels_and_ancestors_is_read() {
    insta::assert_snapshot!(Child::without_memory(std::process::id()).read_dump(LABELLED_DUMP), @r#"
    1 x goroutine "example.test/api.Watch"
        spawned at  example.test/p/provider.go:21
        during      ConfigureProvider (1)
        state       idle
        stack       time.Sleep at runtime/time.go:363

    1 x goroutine "main.spin"
        spawned at  example.test/p/provider.go:40
        state       still running

    not checked: which step began each goroutine, and those that `main` began: they come from one SIGQUIT dump
    "#);
}

pub fn part_of_a_dump_is_judged_as_a_part() {
    let mut program = fixture();
    let mut blind = Child::without_memory(program.process.id());
    program.order("response-body repaired");
    for _ in 0..20 {
        program.order("ticker");
    }
    blind.snapshot();
    let dump = program.quit();
    let is_partial = |snapshot: &Snapshot| snapshot.not_checked.iter().any(|note| note.contains("only part"));
    assert!(!is_partial(&blind.read_dump(&dump)));

    // Within a ticker's stack, so that neither half says all about that one.
    let middle = dump.match_indices("created by main.ticker").nth(9).unwrap().0;
    for (part, count) in [(&dump[..middle], 9), (&dump[middle..], 10)] {
        let snapshot = blind.read_dump(part);
        let findings = allowing_a_pool().judge(&snapshot).findings;
        let failed = findings.iter().filter(|finding| finding.verdict == Verdict::Failed);
        let failed: Vec<_> =
            failed.map(|finding| (finding.survivor.count, &*finding.survivor.name)).collect();
        assert_eq!(failed, [(count, "main.ticker")], "{snapshot}");
        assert!(is_partial(&snapshot), "{snapshot}");
    }
}

pub fn any_text_reads_as_a_dump() {
    let mut next = noise(2);
    for dump in [OLD_DUMP, LABELLED_DUMP].repeat(2000) {
        let mut damaged = dump.as_bytes().to_vec();
        for _ in 0..8 {
            let at = next() % damaged.len();
            let from = next() % damaged.len();
            damaged[at] = [damaged[from], next() as u8][next() % 2];
        }
        assert_eq!(leakcheck::internal::fuzz_go_reader(&damaged[..next() % damaged.len()]), []);
    }
}
