//! What is known of a Go program's survivors when it runs in the environment that a harness gives it.

use std::fs;
use std::path::Path;
use std::process::Command;

use leakcheck::internal::{ChildExt, Collector, environment};
use leakcheck::{Activity, Child, Kind, Probe, Snapshot, Survivor};

use crate::go::fixture_binary;
use crate::support::{BRIEFLY, Helper, assert_settles_clean, eventually, is_marked, output_of};

/// A leak, and the kind and name of what it leaves.
type Exhibit = (&'static str, Kind, &'static str);

const BEGUN_BY_LIBRARIES: [Exhibit; 5] = [
    ("response-body", Kind::Goroutine, "unclosed HTTP response body"),
    ("http2-transport", Kind::Socket, "idle HTTP connection"),
    ("grpc-client", Kind::RpcClient, "gRPC client"),
    ("database", Kind::Goroutine, "database/sql.OpenDB"),
    ("timer", Kind::Goroutine, "time.goFunc"),
];

fn command(binary: &Path, collector: Collector) -> Command {
    let mut command = Command::new(binary);
    command.arg("stdin").envs(environment(binary, collector));
    command
}

pub fn traced(binary: &Path) -> Helper {
    Helper::start(&mut command(binary, Collector::Held))
}

/// Gives the orders to a new program, each as a call, and returns the program with its census.
fn after(binary: &Path, orders: &[&str]) -> (Helper, Child) {
    let mut program = traced(binary);
    let mut child = Child::new(program.process.id());
    for order in orders {
        call(&mut program, &mut child, order);
    }
    (program, child)
}

fn call(program: &mut Helper, child: &mut Child, order: &str) {
    child.call_began(1, order);
    program.order(order);
    child.call_ended(1);
}

/// The only survivor, once there are `count` of it and none runs.
#[track_caller]
fn at_rest(child: &mut Child, count: usize) -> Survivor {
    let is_at_rest = |survivor: &Survivor| survivor.count == count && survivor.activity != Activity::Running;
    eventually(child, BRIEFLY, |snapshot| matches!(&snapshot.survivors[..], [one] if is_at_rest(one)))
        .survivors
        .remove(0)
}

fn is_at_marked_line(survivor: &Survivor) -> bool {
    let sources = [
        ("tfacc.test/leaky/leaks.go:", include_str!("../../../fixtures/go/leaky/leaks.go")),
        ("tfacc.test/leaky/connections.go:", include_str!("../../../fixtures/go/leaky/connections.go")),
    ];
    let site = survivor.site.as_deref().unwrap_or_default();
    sources.iter().any(|(file, source)| site.starts_with(file) && is_marked(source, site))
}

fn assert_placed(binary: &Path) {
    for (leak, kind, name) in BEGUN_BY_LIBRARIES {
        let (_program, mut child) = after(binary, &[leak, leak]);
        let survivor = at_rest(&mut child, 2);
        assert_eq!((survivor.kind, survivor.name.as_str()), (kind, name));
        assert!(is_at_marked_line(&survivor) && !survivor.evidence.library_only, "{survivor}");
        assert_eq!(survivor.during, [(leak.into(), 2)].into());
    }
    let (_program, mut child) = after(binary, &["session repaired", "session"]);
    let has_all = |snapshot: &Snapshot| {
        snapshot.totals() == [(Kind::Goroutine, 2), (Kind::Socket, 1)].into()
            && snapshot.survivors.iter().all(is_at_marked_line)
    };
    let snapshot = eventually(&mut child, BRIEFLY, has_all);
    assert!(snapshot.survivors.iter().all(|survivor| !survivor.evidence.pooled), "{snapshot}");
}

pub fn what_a_library_begins_has_the_authors_line() {
    assert_placed(fixture_binary());
}

pub fn the_authors_line_is_found_without_build_information() {
    const MARK: &[u8] = b"\xff Go buildinf:";
    let mut bytes = fs::read(fixture_binary()).unwrap();
    bytes.chunks_mut(16).find(|chunk| chunk.starts_with(MARK)).unwrap().fill(0);
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let written = folder.path().join("written");
    let binary = folder.path().join("leaky");
    fs::write(&written, bytes).unwrap();
    // A file that this process had open while another test forked would be too busy to run.
    output_of(Command::new("install").arg(&written).arg(&binary));
    assert_placed(&binary);
}

fn file_of(survivor: &Survivor) -> &str {
    survivor.site.as_ref().unwrap().rsplit_once(':').unwrap().0
}

pub fn a_dump_has_the_authors_files_too() {
    for leak in ["response-body", "http2-transport", "grpc-client", "database"] {
        let (mut program, mut child) = after(fixture_binary(), &[leak, leak]);
        let seen = at_rest(&mut child, 2);
        let dumped = child.read_dump(&program.quit());
        let [survivor] = &dumped.survivors[..] else { panic!("{dumped}") };
        assert_eq!((survivor.count, &survivor.name), (2, &seen.name));
        // For an ancestor, Go prints the line to which a call returns, which need not be the call's.
        assert_eq!(file_of(survivor), file_of(&seen));
    }
}

pub fn idle_connections_are_counted_by_their_transports() {
    for (order, connections, transports) in [
        ("transport", 6, 3),
        ("transport repaired", 2, 1),
        ("http2-transport", 3, 3),
        ("http2-transport repaired", 1, 1),
        ("both-protocols", 6, 3),
    ] {
        let (_program, mut child) = after(fixture_binary(), &[order; 3]);
        let is_idle = |snapshot: &Snapshot| snapshot.totals() == [(Kind::Socket, connections)].into();
        eventually(&mut child, BRIEFLY, is_idle);
        let idle = at_rest(&mut child, connections);
        assert!(idle.evidence.pooled && idle.evidence.owners_known, "{idle:?}");
        assert_eq!(idle.evidence.origins, Some(transports), "{order}");
    }
}

pub fn a_connection_that_no_goroutine_serves_may_be_pooled() {
    let orders = ["bare-connection repaired", "bare-connection", "ticker repaired"];
    let (_program, mut child) = after(fixture_binary(), &orders);
    eventually(&mut child, BRIEFLY, |snapshot| snapshot.totals() == [(Kind::Socket, 1)].into());
    let connection = at_rest(&mut child, 1);
    assert!(connection.evidence.pooled && !connection.evidence.owners_known, "{connection:?}");
    assert_eq!(connection.during, [("bare-connection".into(), 1)].into());
}

pub fn only_a_goroutine_in_time_sleep_is_sleeping() {
    for (leak, sleeping) in [("sleeper", true), ("ticker", false)] {
        let (_program, mut child) = after(fixture_binary(), &[leak]);
        assert_eq!(at_rest(&mut child, 1).evidence.sleeping, sleeping);
    }
}

pub fn a_lost_file_stays_open_while_the_collector_is_held() {
    let (_program, mut child) = after(fixture_binary(), &["lost-file", "lost-file repaired"]);
    assert_eq!(at_rest(&mut child, 1).during, [("lost-file".into(), 1)].into());

    let mut program = Helper::start(&mut command(fixture_binary(), Collector::Free));
    let mut child = Child::new(program.process.id());
    program.order("lost-file");
    assert_settles_clean(&mut child);
}

pub fn the_pipes_kept_for_splice_are_no_leak_and_others_are() {
    let pipes_of = |program: &Helper| {
        let open = fs::read_dir(format!("/proc/{}/fd", program.process.id())).unwrap();
        let targets = open.filter_map(|entry| fs::read_link(entry.unwrap().path()).ok());
        targets.filter(|target| target.to_string_lossy().starts_with("pipe:")).count()
    };
    let (mut program, mut child) = after(fixture_binary(), &["pipe repaired"]);
    let before = pipes_of(&program);
    program.order("splice");
    assert_eq!(pipes_of(&program), before + 2);
    assert_settles_clean(&mut child);
    program.order("pipe");
    assert_eq!(at_rest(&mut child, 2).name, "pipe");
}

pub fn temporary_files_have_one_name_and_their_calls() {
    let folder = tempfile::tempdir().unwrap();
    let mut program = Helper::start(command(fixture_binary(), Collector::Held).env("TMPDIR", folder.path()));
    let mut child = Child::new(program.process.id());
    child.set_temp_dir(folder.path());
    call(&mut program, &mut child, "temp-file repaired");
    assert_settles_clean(&mut child);
    for order in ["temp-file", "temp-file", "temp-file repaired"] {
        call(&mut program, &mut child, order);
    }
    let snapshot = child.snapshot();
    let [files] = &snapshot.survivors[..] else { panic!("{snapshot}") };
    assert_eq!((files.kind, files.name.as_str()), (Kind::TempFile, "key-*.pem"));
    assert_eq!(files.during, [("temp-file".into(), 2)].into());
    assert_eq!(files.evidence.origins, Some(2));
}
