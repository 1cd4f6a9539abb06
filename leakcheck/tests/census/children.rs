//! A child that is not written in Go.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::mpsc;

use leakcheck::internal::ChildExt;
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
    let listener = std::net::TcpListener::bind("127.0.0.1:0");
    let ballast = vec![1_u8; 32 << 20];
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

pub fn what_appears_has_the_calls_that_were_in_flight() {
    let mut helper = Helper::start(myself().arg("role:leaky-child"));
    let mut child = Child::new(helper.process.id());
    assert_eq!(child.descendants(), [0; 0]);
    child.call_began(1, "ConfigureProvider");
    child.call_ended(1);
    child.call_began(2, "ReadResource a.b");
    child.call_began(3, "ApplyResourceChange a.c");
    helper.order("leak");
    child.call_ended(2);
    child.call_began(4, "PlanResourceChange a.d");
    child.call_ended(3);
    child.call_ended(4);
    for _look in 0..2 {
        let snapshot = child.snapshot();
        assert_eq!(snapshot.survivors.len(), 4, "{snapshot}");
        for survivor in &snapshot.survivors {
            assert_eq!(survivor.during, [("ApplyResourceChange or ReadResource".into(), 1)].into());
            let candidates = &survivor.evidence.candidates;
            assert!(candidates.iter().eq(["ApplyResourceChange a.c", "ReadResource a.b"]), "{survivor:?}");
        }
        child.forget_calls();
    }
    assert_eq!(child.descendants().len(), 1);
    assert_eq!(Child::new(helper.process.id()).descendants(), child.descendants());
}

pub fn a_call_that_shares_its_look_is_still_a_candidate() {
    let mut helper = Helper::start(myself().arg("role:leaky-child"));
    let mut child = Child::new(helper.process.id());
    let label = |index: u64| format!("ApplyResourceChange a.b[{index}]");
    child.call_began(0, &label(0));
    for index in 1..1000 {
        child.call_began(index, &label(index));
        if index == 700 {
            helper.order("leak");
        }
        child.call_ended(index);
    }
    child.call_ended(0);
    child.call_began(1000, "ReadResource a.c");
    child.call_ended(1000);
    let snapshot = child.snapshot();
    assert_eq!(snapshot.survivors.len(), 4, "{snapshot}");
    for survivor in &snapshot.survivors {
        assert_eq!(survivor.during, [("ApplyResourceChange a.b".into(), 1)].into());
        let candidates = &survivor.evidence.candidates;
        assert!(candidates.contains(&label(700)), "{survivor:?}");
        assert!(!candidates.contains(&label(600)) && !candidates.contains(&label(800)), "{survivor:?}");
    }
}

pub fn what_appears_between_calls_may_be_of_any_that_is_remembered() {
    let mut helper = Helper::start(myself().arg("role:leaky-child"));
    let mut child = Child::new(helper.process.id());
    for label in ["forgotten", "remembered"] {
        child.forget_calls();
        child.call_began(1, label);
        child.call_ended(1);
    }
    helper.order("leak");
    let snapshot = child.snapshot();
    assert_eq!(snapshot.survivors.len(), 4, "{snapshot}");
    for survivor in &snapshot.survivors {
        assert!(survivor.during.is_empty(), "{survivor:?}");
        assert!(survivor.evidence.candidates.iter().eq(["remembered"]), "{survivor:?}");
    }
}

pub fn a_temporary_folder_shows_what_is_new_at_any_depth() {
    let helper = Helper::server();
    let mut child = Child::new(helper.process.id());
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str| fs::write(folder.path().join(name), "").unwrap();
    fs::create_dir(folder.path().join("cache-v2")).unwrap();
    write("earlier");
    child.set_temp_dir(folder.path());
    #[cfg(unix)]
    let _listener = std::os::unix::net::UnixListener::bind(folder.path().join("plugin123")).unwrap();
    assert_settles_clean(&mut child);

    write("cache-v2/a");
    write("cache-v2/b");
    fs::create_dir(folder.path().join("work1234567")).unwrap();
    let snapshot = child.snapshot();
    let found = snapshot.survivors.iter().map(|survivor| (survivor.kind, &*survivor.name, survivor.count));
    assert!(found.eq([(Kind::TempFile, "cache-v2", 2), (Kind::TempFile, "work*", 1)]), "{snapshot}");

    drop(folder);
    assert!(child.snapshot().not_checked.iter().any(|what| what.starts_with("temporary files")));
}
