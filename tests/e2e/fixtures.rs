//! Fixtures, async hooks and checks, and the variables that they set.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use tfacc::prelude::*;
use tfacc::report::{Status, Verdict};
use tfacc::{Fixture, Result, block_on, fixture, once, set_var};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::habits::Habits;
use crate::support::{fails, faulty, file, passes, provider_binary, scratch, trials};

trials! {
    each_engine: checks_and_hooks_see_the_mock_that_the_provider_calls, a_second_worker_reaches_the_mock_again;
    plain: a_lost_connection_to_a_fixture_is_found, a_hook_sets_a_variable, a_variable_that_nothing_declares_fails,
        a_fixture_that_cannot_start_fails_the_case, fixtures_start_once_and_end_after_teardown,
        a_mock_that_verifies_as_it_is_dropped_fails_the_case, a_panic_in_a_fixtures_task_fails_the_step,
        a_fixture_is_only_in_its_cases_process, a_fixture_goes_with_a_mock_from_once, each_async_form_can_fail,
        a_failed_check_shows_only_what_differs;
    with_peers: each_engine_has_a_fixture_of_its_own, a_check_that_fails_on_one_engine_is_all_that_differs;
}

fn api() -> Fixture<MockServer> {
    fixture(async || {
        let server = MockServer::start().await;
        Mock::given(wiremock::matchers::any()).respond_with(ResponseTemplate::new(200)).mount(&server).await;
        set_var("url", server.uri())?;
        Ok(server)
    })
}

async fn expect_requests(api: Fixture<MockServer>, count: usize) -> Result {
    let requests = api.get()?.received_requests().await.ok_or("the mock keeps no requests")?;
    assert_eq!(requests.len(), count);
    Ok(())
}

fn things(count: usize, habit: &str) -> String {
    let provider = "variable \"url\" {}\nprovider \"habits\" { url = var.url }";
    format!("{provider}\nresource \"habits_thing\" \"a\" {{\n  count = {count}\n  habit = {habit:?}\n}}\n")
}

fn in_both_places(engine: &str) -> [Case; 2] {
    [in_process::<Habits>(), binary(provider_binary("habits"))].map(|it| Case::local(it).engine(engine))
}

fn checks_and_hooks_see_the_mock_that_the_provider_calls(engine: &str) {
    let api = api();
    let expect = move |count| async move |_: &_| expect_requests(api, count).await;
    // The client is never dropped, and is the test's own.
    let call = async move |_: &_| {
        let client = Box::leak(Box::new(reqwest::Client::builder().no_proxy().build()?));
        client.get(api.get()?.uri()).send().await?;
        Ok(())
    };
    for case in in_both_places(engine) {
        let first = apply(things(2, "own_client")).before_async(expect(0)).check_async(expect(2));
        let second = apply(things(3, "own_client")).before_async(call).after_async(expect(4));
        let case = case.fixture(api).step(first).step(second).after_destroy_async(expect(4));
        assert_eq!(passes(case).to_string(), "");
    }
}

fn a_lost_connection_to_a_fixture_is_found() {
    for (habit, kind) in [("lost_client", Kind::RpcClient), ("lost_socket", Kind::Socket)] {
        for case in in_both_places("embedded") {
            let case = case.fixture(api()).grace(Duration::from_millis(500));
            let report = fails(case.step(apply(things(3, habit))), &["outlived the step"]);
            let failed = report.steps[0].leaks.iter().filter(|leak| leak.verdict == Verdict::Failed);
            let found: Vec<_> = failed.map(|leak| (leak.survivor.kind, leak.survivor.count)).collect();
            assert_eq!(found, [(kind, 3)], "{report}");
        }
    }
}

fn a_second_worker_reaches_the_mock_again(engine: &str) {
    let config = things(2, "own_client").replace("  count", "  on_delete = true\n  count");
    let step = apply(config).check(|_| std::process::abort());
    let [_, child] = in_both_places(engine);
    let report = fails(child.fixture(api()).step(step), &["SIGABRT"]);
    assert_eq!(report.teardown.status, Status::Passed, "{report}");
}

const TEXT: &str = "variable \"text\" { default = \"default\" }\noutput \"text\" { value = var.text }";

fn a_hook_sets_a_variable() {
    let gives = |text: &str| apply(TEXT).expect("output.text", text);
    let case = faulty("embedded")
        .var("text", "of the case")
        .before_async(async || set_var("text", "first"))
        .step(gives("first"))
        .step(gives("of the step").var("text", "of the step").after(|_| set_var("text", "second")))
        .step(plan_again().non_empty_plan().expect("output.text", "second"))
        .step(gives("second"))
        .step(gives("third").var("text", "of the step").before(|_| set_var("text", "third")))
        .step(gives("third"));
    passes(case);
}

fn a_variable_that_nothing_declares_fails() {
    let misspelt = apply(TEXT).before(|_| set_var("txet", "x"));
    fails(faulty("embedded").step(misspelt), &["no step went on to declare", "\"txet\""]);
    let too_late = apply(TEXT).after(|_| set_var("text", "x"));
    fails(faulty("embedded").step(too_late), &["no step went on to declare", "\"text\""]);
    passes(faulty("embedded").fixture(api()).step(apply(TEXT)));
}

/// Writes to a log when it starts and when it is dropped.
struct Logged(PathBuf, &'static str);

impl Logged {
    fn fixture(log: PathBuf, name: &'static str) -> Fixture<Self> {
        fixture(async move || {
            let logged = Self(log.clone(), name);
            logged.write("starts");
            Ok(logged)
        })
    }

    fn write(&self, event: &str) {
        let earlier = fs::read_to_string(&self.0).unwrap_or_default();
        fs::write(&self.0, format!("{earlier}{} {event}; ", self.1)).unwrap();
    }
}

impl Drop for Logged {
    fn drop(&mut self) {
        self.write("ends");
    }
}

fn fixtures_start_once_and_end_after_teardown() {
    let log = scratch().join("log");
    let [a, b] = ["a", "b"].map(|name| Logged::fixture(log.clone(), name));
    let case = faulty("embedded").fixture(a).fixture(b).fixture(a).step(apply(file("a", "")));
    assert_eq!(case.clone().skip_on("embedded").run().status(), Status::Skipped);
    let failing = case.step(plan_again().check(|_| Err("wrong".into())));
    fails(failing.after_destroy(move |_| a.get().map(|a| a.write("is checked"))), &["wrong"]);
    assert_eq!(fs::read_to_string(log).unwrap(), "a starts; b starts; a is checked; b ends; a ends; ");
}

fn a_fixture_that_cannot_start_fails_the_case() {
    let log = scratch().join("log");
    let first = Logged::fixture(log.clone(), "a");
    let failing: Fixture<()> = fixture(async || Err("no port".into()));
    let panicking: Fixture<()> = fixture(async || panic!("no port"));
    for second in [failing, panicking] {
        let case = faulty("embedded").fixture(first).fixture(second).step(apply(file("a", "")));
        let report = fails(case, &["the start of a fixture failed", "no port", "fixtures.rs:"]);
        assert!(report.steps.iter().all(|step| step.status == Status::Skipped), "{report}");
    }
    assert_eq!(fs::read_to_string(log).unwrap(), "a starts; a ends; ".repeat(2));
}

fn a_mock_that_verifies_as_it_is_dropped_fails_the_case() {
    let api = api();
    let expect_a_call = async move || {
        let mock = Mock::given(wiremock::matchers::path("/never")).respond_with(ResponseTemplate::new(200));
        mock.expect(1).mount(&*api.get()?).await;
        Ok(())
    };
    let case = faulty("embedded").fixture(api).before_async(expect_a_call).step(apply(TEXT));
    fails(case, &["a fixture failed as it was dropped", "Verifications failed"]);
}

fn a_panic_in_a_fixtures_task_fails_the_step() {
    let server = fixture(async || Ok(tokio::spawn(async { panic!("a wrong header") }).await.is_err()));
    let report = fails(faulty("embedded").fixture(server).step(apply(TEXT)), &["a wrong header"]);
    assert_eq!(report.steps[0].status, Status::Failed);
}

fn a_fixture_is_only_in_its_cases_process() {
    let api = api();
    let step = apply(TEXT).check(move |_| api.get().map(drop));
    fails(faulty("embedded").step(step), &["is not running", "Case::fixture"]);
    assert!(api.get().is_err());
    assert!(set_var("text", "x").is_err());
}

fn a_fixture_goes_with_a_mock_from_once() {
    once(|| "127.0.0.1".to_owned());
    let api = api();
    let step = apply(TEXT).check(move |_| api.get().map(drop)).check_async(async |_| Ok(()));
    passes(faulty("embedded").fixture(api).step(step));
}

async fn refuse<T>() -> Result<T> {
    tokio::task::yield_now().await;
    Err("refused after an await".into())
}

fn each_async_form_can_fail() {
    let made = || apply(file("a", ""));
    let case = || faulty("embedded");
    for case in [
        case().before_async(refuse).step(made()),
        case().step(made().before_async(async |_| refuse().await)),
        case().step(made().after_async(async |_| refuse().await)),
        case().step(made().check_async(async |_| refuse().await)),
        case().step(made().check_plan_async(async |_| refuse().await)),
        case().step(made().skip_if(|_| block_on(refuse()))),
        case().step(made()).step(disappears("faulty_file.a").by_async(async |_| refuse().await)),
        case().step(made()).after_destroy_async(async |_| refuse().await),
    ] {
        fails(case, &["refused after an await", "fixtures.rs:"]);
    }
    fails(case().step(made().check_async(async |_| block_on(refuse()))), &["await the future there"]);
}

fn a_failed_check_shows_only_what_differs() {
    let config = r#"output "o" { value = { same = "unremarkable", deep = { list = [1, 2] }, more = true } }"#;
    let wanted = entries([("same", "unremarkable".into()), ("deep", having([("list", [1, 3])]))]);
    let report = fails(faulty("embedded").step(apply(config).expect("output.o", wanted)), &[]);
    assert_eq!(
        report.steps[0].failures[0].detail,
        "output.o.deep.list[1]\n    expected: 3\n      actual: 2\noutput.o.more was not expected, and is true"
    );
}

fn on_two_engines(case: Case) -> Case {
    case.engine(tfacc_peers::program("tofu").to_string_lossy())
}

fn each_engine_has_a_fixture_of_its_own() {
    let api = api();
    let config = things(1, "own_client") + "output \"url\" { value = var.url }";
    let step = apply(config).check_async(async move |_| expect_requests(api, 1).await);
    let [case, _] = in_both_places("embedded");
    passes(on_two_engines(case).fixture(api).step(step));
}

fn a_check_that_fails_on_one_engine_is_all_that_differs() {
    // Only OpenTofu has this function.
    let config = file("a", "") + "output \"o\" { value = try(urldecode(\"a%20b\"), \"none\") }";
    let case = faulty("embedded").step(apply(config).expect("output.o", "none")).step(plan_again());
    let report = fails(on_two_engines(case), &["disagree"]);
    let rows: Vec<_> = report.failures[0].detail.lines().map(str::trim).collect();
    assert_eq!(rows[..2], ["step 1, status", "embedded: passed"]);
    assert_eq!(rows[3..], ["output.o is not as expected", "expected: \"none\"", "actual: \"a b\""]);
}
