//! What a census costs. The Go figures need Go and the peers, and are left out without `TF_ACC`.

use std::future::pending;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use leakcheck::internal::{ChildExt, Collector, environment};
use leakcheck::{Child, Probe, Process, Rules, Runtime};

const GRACE: Duration = Duration::from_secs(2);
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

fn measure<T>(what: &str, rounds: usize, mut work: impl FnMut() -> T) {
    let mut time = |_| {
        let began = Instant::now();
        let _dropped_afterwards = work();
        began.elapsed()
    };
    let mut times: Vec<_> = (0..rounds).map(&mut time).collect();
    times.sort();
    println!("{what:<44} median {:>9.1?}   p99 {:>9.1?}", times[rounds / 2], times[rounds * 99 / 100]);
}

fn settle_clean(probe: &mut impl Probe) {
    let snapshot = probe.settle(GRACE, &Rules::default());
    assert!(snapshot.is_clean() && snapshot.not_checked.is_empty(), "{snapshot}");
}

fn go_child() {
    let folder = tempfile::tempdir().unwrap();
    let binary = tfacc_peers::provider("random");
    let mut command = Command::new(&binary);
    command.envs(environment(&binary, Collector::Held));
    command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE).env("TMPDIR", folder.path());
    let mut provider = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(provider.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    measure("baseline of a Go child", 50, || Child::new(provider.id()));
    let mut child = Child::new(provider.id());
    measure("clean census of a Go child", 1000, || settle_clean(&mut child));
    child.set_temp_dir(folder.path());
    measure("glance at a Go child after a call", 1000, || {
        child.call_began(1, "ReadResource random_pet.a");
        child.call_ended(1);
    });
    provider.kill().unwrap();
    provider.wait().unwrap();
}

fn many_leaks(runtime: &Runtime, process: &mut Process) {
    const TASKS: u32 = 100_000;
    let began = Instant::now();
    for _ in 0..TASKS {
        runtime.handle().spawn(pending::<()>());
    }
    println!("{:<44} mean   {:>9.1?}", "spawn, with its stack recorded", began.elapsed() / TASKS);
    let began = Instant::now();
    let snapshot = process.settle(GRACE, &Rules::default());
    assert!(
        matches!(&snapshot.survivors[..], [group] if group.count == TASKS as usize && group.site.is_some())
    );
    println!(
        "{:<44} once   {:>9.1?}",
        "100,000 leaks as one group, after the grace",
        began.elapsed() - GRACE
    );
}

fn main() {
    measure("first watched runtime", 1, || Runtime::current_thread().unwrap());
    measure("watched runtime, current thread", 200, || Runtime::current_thread().unwrap());
    measure("watched runtime, 2 workers", 200, || Runtime::multi_thread(2).unwrap());
    if std::env::var_os("TF_ACC").is_some() {
        go_child();
    }
    let runtimes = [Runtime::current_thread().unwrap(), Runtime::multi_thread(2).unwrap()];
    let mut process = Process::new(&runtimes);
    measure("clean census of this process, 2 runtimes", 1000, || settle_clean(&mut process));
    many_leaks(&runtimes[1], &mut process);
}
