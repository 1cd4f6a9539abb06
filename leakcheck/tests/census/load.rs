//! No false alarm and no wrong blame on a busy machine. `LEAKCHECK_LONG=1` runs the long form.

use std::future::pending;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use leakcheck::{Probe, Process, Rules, Runtime, during};
use tokio::task::spawn_blocking;
use tonic::transport::Endpoint;

use crate::support::Helper;

/// The default of `#[leakcheck::test]`.
const GRACE: Duration = Duration::from_secs(2);

fn rounds(short: usize, long: usize) -> usize {
    if std::env::var_os("LEAKCHECK_LONG").is_some() { long } else { short }
}

/// Runs `work` beside two spinning threads for each processor.
fn under_load(work: impl FnOnce()) {
    static DONE: AtomicBool = AtomicBool::new(false);
    for _ in 0..2 * thread::available_parallelism().map_or(1, usize::from) {
        thread::spawn(|| {
            while !DONE.load(Ordering::Relaxed) {
                std::hint::spin_loop()
            }
        });
    }
    work();
    DONE.store(true, Ordering::Relaxed);
}

/// Starts things of every kind, and returns without waiting for any of them to end.
async fn clean_work(server: &str, round: usize) {
    for _ in 0..8 {
        tokio::spawn(tokio::task::yield_now());
    }
    tokio::spawn(pending::<()>()).abort();
    match round % 8 {
        0 | 4 => drop(spawn_blocking(thread::yield_now)),
        1 => drop(thread::spawn(thread::yield_now)),
        2 => drop(tokio::process::Command::new("true").spawn().unwrap()),
        _ => {}
    }
    drop(Endpoint::from_shared(format!("http://{server}")).unwrap().connect().await.unwrap());
}

pub fn only_the_leaky_one_of_eight_fails() {
    let server = Helper::server();
    let address = &server.greeting;
    let together = &Barrier::new(8);
    let case = |index: usize| {
        let body = async move {
            together.wait();
            clean_work(address, index).await;
            match index {
                0 => drop(tokio::spawn(pending::<()>())),
                1 => drop(tokio::spawn(tokio::time::sleep(Duration::from_millis(50)))),
                _ => {}
            }
        };
        let mut runtime = leakcheck::internal::test_runtime(index.is_multiple_of(2));
        runtime.worker_threads(2);
        leakcheck::internal::run_test(runtime, |census| census, |()| false, body);
    };
    under_load(|| {
        for round in 0..rounds(2, 100) {
            let failures: Vec<_> = thread::scope(|scope| {
                let cases: Vec<_> = (0..8).map(|index| scope.spawn(move || case(index))).collect();
                cases
                    .into_iter()
                    .map(|case| case.join().err().map(|report| report.downcast::<String>().unwrap()))
                    .collect()
            });
            assert!(
                failures[0].as_ref().is_some_and(|report| report.starts_with("1 task outlived")),
                "round {round}"
            );
            assert!(failures[1..].iter().all(Option::is_none), "round {round}: {failures:?}");
        }
    });
}

pub fn clean_steps_raise_no_alarm() {
    let server = Helper::server();
    under_load(|| {
        let runtimes = [Runtime::current_thread().unwrap(), Runtime::multi_thread(2).unwrap()];
        let mut process = Process::new(&runtimes);
        let mut waits = Vec::new();
        for step in 0..rounds(200, 10_000) {
            runtimes[step / 8 % 2].block_on(during("Step", "", clean_work(&server.greeting, step)));
            let snapshot = process.settle(GRACE, &Rules::default());
            assert!(snapshot.is_clean() && snapshot.stalls.is_empty(), "step {step}:\n{snapshot}");
            waits.push(snapshot.waited);
        }
        waits.sort();
        println!(
            "{} steps settled; median {:?}, longest {:?}",
            waits.len(),
            waits[waits.len() / 2],
            waits[waits.len() - 1]
        );
    });
}
