//! What grows with a Rust provider's work fails, even if closing frees it. Mocks and shared pools pass.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::mpsc;
use std::time::Duration;

use tfacc::prelude::*;
use tfacc::report::{CaseReport, Ends, Per, Verdict};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::habits::Habits;
use crate::load::is_long;
use crate::outside::wait_until;
use crate::support::{fails, passes, provider_binary, scratch, trials};

trials! {
    each_engine: a_task_that_each_call_parks_on_the_instance_fails, one_task_for_each_instance_passes;
    plain:
        a_thread_begun_during_a_slow_check_fails, a_process_begun_during_a_slow_check_fails,
        a_mock_servers_own_tasks_are_no_leak, rayons_pool_is_no_leak, a_static_client_passes_and_lost_ones_fail,
        a_sleeping_task_is_not_said_to_wait_for_stop, a_close_hook_that_hangs_is_named;
}

/// A real leak never ends, so a short grace period only saves time.
const SHORT: Duration = Duration::from_millis(500);

fn in_both_places(engine: &str) -> [Case; 2] {
    [in_process::<Habits>(), binary(provider_binary("habits"))].map(|it| Case::local(it).engine(engine))
}

fn things(count: usize, habit: &str, more: &str) -> String {
    format!("resource \"habits_thing\" \"a\" {{\n  count = {count}\n  habit = {habit:?}\n  {more}\n}}\n")
}

fn verdicts(report: &CaseReport) -> Vec<(Verdict, Option<Per>)> {
    report.steps[0].leaks.iter().map(|leak| (leak.verdict, leak.per)).collect()
}

fn a_task_that_each_call_parks_on_the_instance_fails(engine: &str) {
    let line = include_str!("habits.rs").lines().position(|line| line.ends_with("// site")).unwrap() + 1;
    let site = format!("habits.rs:{line}");
    for config in [things(3, "park", ""), things(1, "park", "on_read = true")] {
        for case in in_both_places(engine) {
            let report = fails(case.grace(SHORT).step(apply(&config)), &[&site, "when the instance closes"]);
            assert_eq!(verdicts(&report), [(Verdict::Failed, Some(Per::Call))]);
        }
    }
}

fn one_task_for_each_instance_passes(engine: &str) {
    for config in [things(3, "park_once", ""), things(1, "park_once", "on_read = true")] {
        for case in in_both_places(engine) {
            let report = passes(case.step(apply(&config)));
            assert_eq!(verdicts(&report), [(Verdict::Bounded, Some(Per::Instance))]);
        }
    }
}

fn a_thread_begun_during_a_slow_check_fails() {
    fails_for_what_begins_during_a_check("late_thread", Kind::Thread);
}

fn a_process_begun_during_a_slow_check_fails() {
    fails_for_what_begins_during_a_check("late_process", Kind::Process);
}

fn fails_for_what_begins_during_a_check(habit: &str, kind: Kind) {
    let meeting = scratch();
    let config = format!("provider \"habits\" {{ meeting = {meeting:?} }}\n{}", things(1, habit, ""));
    let slow_check = move |_: &_| {
        fs::write(meeting.join("hook began"), "")?;
        wait_until("the provider to leak", || meeting.join("leaked").exists().then_some(()));
        Ok(())
    };
    // The thread that waits for the check is allowed, so only what it begins can fail the step.
    let case = Case::local(in_process::<Habits>()).engine("embedded").grace(SHORT);
    let case = case.allow("waiter", at_most(1), "it ends with the check");
    let report = fails(case.step(apply(config).check(slow_check)), &["outlived the step"]);
    let failed = report.steps[0].leaks.iter().filter(|leak| leak.verdict == Verdict::Failed);
    assert_eq!(failed.map(|leak| leak.survivor.kind).collect::<Vec<_>>(), [kind], "{report}");
}

/// Serves on a thread of its own for as long as this process lives, and returns its address.
fn start_wiremock() -> String {
    let (address, heard) = mpsc::channel();
    let serve = async move {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let server = MockServer::builder().listener(listener).start().await;
        Mock::given(wiremock::matchers::any()).respond_with(ResponseTemplate::new(200)).mount(&server).await;
        address.send(server.uri()).unwrap();
        std::future::pending::<()>().await;
    };
    std::thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve)
    });
    heard.recv_timeout(Duration::from_secs(60)).expect("wiremock to start")
}

/// The mock is in the process under census, where it begins a task and a socket for each connection.
fn a_mock_servers_own_tasks_are_no_leak() {
    let config = format!("provider \"habits\" {{ url = file(\"url\") }}\n{}", things(3, "own_client", ""));
    let case = Case::local(in_process::<Habits>())
        .engine("embedded")
        .before(|| Ok(fs::write("url", start_wiremock())?))
        .step(apply(&config))
        .step(apply(config.replace("own_client\"", "own_client\"\n  on_read = true")));
    for _ in 0..if is_long() { 300 } else { 20 } {
        assert_eq!(passes(case.clone()).to_string(), "");
    }
}

fn rayons_pool_is_no_leak() {
    for config in [things(1, "rayon", ""), things(1, "rayon", "on_read = true")] {
        for case in in_both_places("embedded") {
            let report = passes(case.step(apply(&config)));
            assert_eq!(verdicts(&report), [(Verdict::Bounded, Some(Per::Process))]);
        }
    }
}

fn a_static_client_passes_and_lost_ones_fail() {
    let url = tfacc::once(start_wiremock);
    for (count, more) in [(1, ""), (3, ""), (2, "on_read = true")] {
        let config =
            |habit| format!("provider \"habits\" {{ url = {url:?} }}\n{}", things(count, habit, more));
        for case in in_both_places("embedded") {
            assert_eq!(passes(case.step(apply(config("static_client")))).to_string(), "");
        }
        for case in in_both_places("embedded").into_iter().filter(|_| count > 1) {
            fails(case.grace(SHORT).step(apply(config("lost_client"))), &["rpc client", "habits.rs:"]);
        }
    }
}

fn a_sleeping_task_is_not_said_to_wait_for_stop() {
    for case in in_both_places("embedded") {
        let report = fails(case.grace(SHORT).step(apply(things(3, "sleep", ""))), &["3 tasks outlived"]);
        assert_eq!(report.steps[0].leaks[0].ends, Ends::Never);
    }
}

fn a_close_hook_that_hangs_is_named() {
    let config = format!("provider \"habits\" {{ close_hangs = true }}\n{}", things(1, "none", ""));
    for case in in_both_places("embedded") {
        fails(case.grace(SHORT).step(apply(&config)), &["the provider's `close` has not returned"]);
    }
}
