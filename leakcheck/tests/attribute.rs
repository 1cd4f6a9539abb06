//! `#[leakcheck::test]` and `Census`, under the real test runner.
//!
//! The ignored tests are the subjects: the others run this binary on them, and read what it says.

use std::future::pending;
use std::process::Command;
use std::time::Duration;

use leakcheck::{Census, Kind, at_most};

const BRIEFLY: Duration = Duration::from_millis(50);
const PATIENTLY: Duration = Duration::from_secs(60);

#[leakcheck::test(grace = PATIENTLY)]
async fn a_task_that_ends_late_passes() {
    tokio::spawn(tokio::time::sleep(Duration::from_millis(20)));
}

#[leakcheck::test(flavor = "multi_thread", worker_threads = 3, grace = PATIENTLY, allow(Kind::Task, at_most(1), "a cache"))]
async fn options_apply() -> std::io::Result<()> {
    assert_eq!(tokio::runtime::Handle::current().metrics().num_workers(), 3);
    tokio::spawn(pending::<()>());
    Ok(())
}

#[leakcheck::test(grace = BRIEFLY)]
#[should_panic = "2 tasks outlived the test"]
async fn a_leak_fails() {
    tokio::spawn(pending::<()>());
    tokio::spawn(pending::<()>());
}

#[leakcheck::test(grace = PATIENTLY)]
#[should_panic = "a task panicked"]
async fn a_detached_panic_fails() {
    tokio::spawn(async { panic!("unheard") });
}

#[tokio::test]
async fn a_census_by_hand_sees_only_what_follows_it() {
    let _earlier = tokio::spawn(pending::<()>());
    let census = Census::begin().grace(PATIENTLY);
    tokio::spawn(tokio::task::yield_now());
    tokio::task::spawn_blocking(|| ()).await.unwrap();
    census.assert_clean().await;

    let census = Census::begin().grace(BRIEFLY);
    let (_leak, line) = (tokio::spawn(pending::<()>()), line!());
    let (snapshot, judgement) = census.finish().await;
    let site = snapshot.survivors[0].site.as_deref();
    assert_eq!(site, Some(&*format!("leakcheck/tests/attribute.rs:{line}")), "{snapshot}");
    assert!(
        !judgement.passed() && snapshot.not_checked.iter().any(|what| what.starts_with("blocking tasks"))
    );
}

#[test]
fn a_census_by_hand_needs_no_driver() {
    let _another_test = std::thread::spawn(|| std::fs::File::open(std::env::current_exe().unwrap()));
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let census = Census::begin().grace(PATIENTLY);
        tokio::spawn(tokio::task::yield_now());
        census.assert_clean().await;
    });
}

#[cfg(target_os = "linux")]
mod subjects {
    use std::process::Stdio;
    use std::sync::Barrier;

    use super::*;

    static TOGETHER: Barrier = Barrier::new(2);

    fn leak_a_file() {
        std::mem::forget(std::fs::File::open("/dev/zero").unwrap());
    }

    #[leakcheck::test(grace = BRIEFLY)]
    #[ignore = "run by the tests below"]
    async fn pair_guilty() {
        TOGETHER.wait();
        std::thread::spawn(|| std::thread::sleep(PATIENTLY));
        std::mem::forget(tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        std::mem::forget(Command::new("cat").stdin(Stdio::piped()).spawn());
        leak_a_file();
        // It has its own copy of a socket that the neighbour's runtime watches too.
        std::mem::forget(tokio::runtime::Builder::new_current_thread().enable_io().build());
        TOGETHER.wait();
    }

    #[leakcheck::test(grace = BRIEFLY)]
    #[ignore = "run by the tests below"]
    async fn pair_innocent() {
        TOGETHER.wait();
        TOGETHER.wait();
    }

    #[leakcheck::test(grace = BRIEFLY)]
    #[ignore = "run by the tests below"]
    async fn file() {
        leak_a_file();
    }

    #[leakcheck::test(own_process, grace = BRIEFLY)]
    #[ignore = "run by the tests below"]
    async fn isolated_leaky() {
        leak_a_file();
    }

    #[leakcheck::test(own_process)]
    #[ignore = "run by the tests below"]
    async fn isolated_clean() {
        std::fs::read("/dev/null").unwrap();
    }

    #[leakcheck::test(grace = BRIEFLY)]
    #[ignore = "run by the tests below"]
    async fn error() -> Result<(), &'static str> {
        tokio::spawn(pending::<()>());
        Err("the real cause")
    }

    #[track_caller]
    fn assert_says(arguments: &str, expected: &[&str]) {
        let mut runner = Command::new(std::env::current_exe().unwrap());
        let output = runner.arg("--ignored").args(arguments.split(' ')).output().unwrap();
        let output = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        for text in expected {
            assert!(output.contains(text), "{text:?} is missing from:\n{output}");
        }
    }

    #[test]
    fn a_neighbours_leaks_are_never_blamed_on_the_wrong_test() {
        let expected = [
            "pair_innocent ... ok",
            "descriptors, 1 process and orphaned processes: other tests run",
            "pair_guilty ... FAILED",
            "1 thread, 1 socket and 1 process outlived the test",
            "descriptors and orphaned processes: other tests run",
        ];
        assert_says("pair_ --test-threads=2", &expected);
    }

    #[test]
    fn a_test_that_runs_alone_has_its_files_checked() {
        assert_says("--exact subjects::file", &["1 file outlived the test"]);
        assert_says("subjects::file --test-threads=1", &["1 file outlived the test"]);
        assert_says(
            "isolated_ --test-threads=2",
            &["isolated_clean ... ok", "isolated_leaky ... FAILED", "1 x file \"/dev/zero\""],
        );
    }

    #[test]
    fn a_tests_own_error_is_not_hidden_by_its_leaks() {
        assert_says("--exact subjects::error", &["Error: \"the real cause\""]);
    }
}

#[cfg(target_os = "linux")]
#[leakcheck::test(own_process)]
async fn a_child_that_nobody_waits_for_is_not_checked() {
    use leakcheck::{Probe, Process, Rules, Runtime};
    let runtime = Runtime::current_thread().unwrap();
    let mut process = Process::new([&runtime]);
    let mut not_checked =
        || process.settle(std::time::Duration::from_secs(60), &Rules::default()).not_checked;
    let mut child = std::process::Command::new("true").spawn().unwrap();
    assert_eq!(not_checked(), ["whether anything will wait for the child processes that have ended"]);
    child.wait().unwrap();
    assert_eq!(not_checked(), [""; 0]);
}
