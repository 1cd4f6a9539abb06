//! A mock that `once` started lives in the test's own process, and the case's process has a second one.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tfacc::prelude::*;
use tfacc::{Result, once};

use crate::outside::{Place, exits};
use crate::support::{fails, faulty, file, passes, trials};

trials! {
    each_engine: a_check_cannot_pass_on_a_second_mock;
    plain: a_check_in_a_suite_cannot_pass_on_a_second_mock,
        no_kind_of_check_can_pass_on_a_second_mock, a_check_cannot_pass_on_a_second_static,
        a_check_that_fails_on_a_second_mock_says_so, a_check_may_ask_the_mock_by_its_address,
        a_check_sees_the_same_values_and_files_in_both_processes, without_a_mock_a_check_runs_once;
}

const SECOND_MOCK: &str = "each process has its own";

/// Counts its clients, and tells each how many came before it.
#[derive(Clone, Default)]
struct Mock(Arc<AtomicUsize>);

impl Mock {
    fn start(&self) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let calls = self.0.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let _ = writeln!(client, "{}", calls.fetch_add(1, Ordering::SeqCst));
            }
        });
        address
    }

    fn was_called(&self) -> bool {
        self.0.load(Ordering::SeqCst) > 0
    }

    fn expect_no_call(&self) -> Result {
        if self.was_called() { Err("the mock was called".into()) } else { Ok(()) }
    }
}

fn call(address: SocketAddr) -> Result<usize> {
    let mut line = String::new();
    BufReader::new(TcpStream::connect(address)?).read_line(&mut line)?;
    Ok(line.trim().parse()?)
}

/// A case whose process calls the mock, as its provider would.
fn calling(address: SocketAddr) -> Case {
    Case::local(in_process::<faulty::Faulty>()).before(move || call(address).map(drop))
}

pub fn case_that_looks_into_a_second_mock() -> Case {
    let mock = Mock::default();
    let address = once(|| mock.start());
    calling(address).step(apply(file("a", "")).check(move |_| mock.expect_no_call()))
}

fn a_check_cannot_pass_on_a_second_mock(engine: &str) {
    fails(case_that_looks_into_a_second_mock().engine(engine), &["the mock was called", SECOND_MOCK]);
}

fn a_check_in_a_suite_cannot_pass_on_a_second_mock() {
    let place = Place::new();
    exits(101, &mut place.suite("mock", &[])).says(&["the mock was called", SECOND_MOCK]);
    place.assert_tidy();
}

fn no_kind_of_check_can_pass_on_a_second_mock() {
    let mock = Mock::default();
    let address = once(|| mock.start());
    let case = || calling(address);
    let step = || apply(file("a", ""));
    let [of_plan, of_replan, of_value, of_teardown] = [(); 4].map(|()| mock.clone());
    let unseen = satisfies("unseen by the mock", move |_| !of_value.was_called());
    for case in [
        case().step(step().check_plan(move |_| of_plan.expect_no_call())),
        case().step(step().check_replan(move |_| of_replan.expect_no_call())),
        case().step(step().expect("faulty_file.a", having([("id", unseen)]))),
        case().step(step()).after_destroy(move |_| of_teardown.expect_no_call()),
    ] {
        fails(case, &[SECOND_MOCK]);
    }
}

fn a_check_cannot_pass_on_a_second_static() {
    static MOCK: std::sync::LazyLock<Mock> = std::sync::LazyLock::new(Mock::default);
    let address = once(|| MOCK.start());
    let step = apply(file("a", "")).check(|_| MOCK.expect_no_call());
    fails(calling(address).step(step), &[SECOND_MOCK]);
}

fn a_check_that_fails_on_a_second_mock_says_so() {
    let mock = Mock::default();
    let address = once(|| mock.start());
    let expect_call = move |_: &_| if mock.was_called() { Ok(()) } else { Err("no call came".into()) };
    let step = apply(file("a", "")).check(expect_call);
    fails(calling(address).step(step), &["no call came", SECOND_MOCK]);
}

fn a_check_may_ask_the_mock_by_its_address() {
    let address = once(|| Mock::default().start());
    let expect_call = move |_: &_| if call(address)? > 0 { Ok(()) } else { Err("no call came".into()) };
    passes(calling(address).step(apply(file("a", "")).check(expect_call)));

    let step = apply(file("a", "")).check(|_| Err("wrong everywhere".into()));
    let report = fails(calling(address).step(step), &["wrong everywhere"]);
    assert!(!report.to_string().contains(SECOND_MOCK), "{report}");
}

fn a_check_sees_the_same_values_and_files_in_both_processes() {
    let address = once(|| Mock::default().start());
    let step = apply(file("a", "secret = \"hidden\"; tags = [\"t\"]"))
        .check_plan(|plan| {
            assert_eq!(plan.action("faulty_file.a")?, Create);
            assert!(!plan.values().get("faulty_file.a.id")?.is_known());
            Ok(())
        })
        .check(|state| {
            assert!(std::fs::exists("a")?);
            assert_eq!(state.get("faulty_file.a.secret")?.to_string(), "(sensitive value)");
            assert_eq!(state.get("faulty_file.a.tags")?.ty().to_string(), "set of string");
            assert_eq!(state.addresses().collect::<Vec<_>>(), ["faulty_file.a"]);
            assert_eq!(state.json()["format_version"].as_str(), Some("1.0"));
            Ok(())
        });
    passes(calling(address).step(step));
}

fn without_a_mock_a_check_runs_once() {
    let log = crate::support::scratch().join("log");
    let written = log.clone();
    let note_run = move |_: &_| {
        Ok(std::fs::File::options().create(true).append(true).open(&written)?.write_all(b"ran\n")?)
    };
    passes(faulty("embedded").step(apply(file("a", "")).check(note_run)));
    assert_eq!(std::fs::read_to_string(log).unwrap(), "ran\n");
}
