//! A child that is not written in Go.

use std::process::{Command, Stdio};
use std::sync::mpsc;

use leakcheck::{Child, Kind, Probe};

use crate::support::{BRIEFLY, Helper, assert_settles_clean, eventually, myself};

/// Opens one of each thing on the first line of input, and closes them on the second.
pub fn leak_on_request() {
    let mut lines = std::io::stdin().lines();
    let mut say_and_wait = |word| {
        println!("{word}");
        lines.next()
    };
    say_and_wait("ready");
    let (stop, stopped) = mpsc::channel::<()>();
    std::thread::spawn(move || stopped.recv());
    let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let (listener, ballast) = (std::net::TcpListener::bind("127.0.0.1:0"), vec![1_u8; 32 << 20]);
    say_and_wait("ok");
    drop((stop, cat.wait(), listener, std::hint::black_box(ballast)));
    say_and_wait("ok");
}

pub fn any_child_shows_what_the_system_sees() {
    let mut helper = Helper::start(myself().arg("role:leaky-child"));
    let mut child = Child::new(helper.process.id());
    let before = assert_settles_clean(&mut child);
    assert!(before.not_checked[0].starts_with("tasks") && !child.needs_dump(), "{before}");
    helper.order("leak");
    let one_each = [Kind::Thread, Kind::Socket, Kind::File, Kind::Process].map(|kind| (kind, 1)).into();
    let leaking = eventually(&mut child, BRIEFLY, |snapshot| snapshot.totals() == one_each);
    assert!(leaking.resident_bytes.unwrap() > before.resident_bytes.unwrap() + (30 << 20));
    helper.order("mend");
    assert_settles_clean(&mut child);
}

pub fn a_child_that_has_exited_is_not_checked() {
    let mut helper = Helper::server();
    let mut child = Child::new(helper.process.id());
    helper.process.kill().unwrap();
    let gone = ["anything in the child process: the process has exited"];
    eventually(&mut child, BRIEFLY, |snapshot| snapshot.not_checked == gone);
    helper.process.wait().unwrap();
    assert_eq!(child.snapshot().not_checked, gone);
}
