//! What a harness relies on when it takes a census of its own process.

use std::fs::File;
use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use leakcheck::{
    Activity, Allowance, Detail, Kind, Label, Probe, Process, Rules, Runtime, Selector, Snapshot,
};
use leakcheck::{at_most, catching, during};
use tokio::sync::oneshot;

use crate::support::{BRIEFLY, Helper, PATIENCE, assert_settles_clean, eventually, is_marked};

/// Long enough to tell idle from polled.
const A_WHILE: Duration = Duration::from_millis(200);

fn watched() -> (Runtime, Process) {
    let runtime = Runtime::multi_thread(2).unwrap();
    let process = Process::new([&runtime]);
    (runtime, process)
}

pub fn a_report_names_kind_site_call_and_state() {
    let (runtime, mut process) = watched();
    let leak = || async { drop(tokio::spawn(pending::<()>())) }; // site
    for call in ["ReadResource", "PlanResourceChange", "ReadResource"] {
        runtime.block_on(during(call, "notes_note.a", leak()));
    }
    let all = |state| {
        move |snapshot: &Snapshot| snapshot.survivors.iter().all(|survivor| survivor.activity == state)
    };
    let mut snapshot = eventually(&mut process, A_WHILE, all(Activity::Idle));
    assert!(snapshot.waited >= A_WHILE);
    assert!(is_marked(include_str!("harness.rs"), snapshot.survivors[0].site.as_ref().unwrap()));
    assert_eq!(
        serde_json::from_str::<Snapshot>(&serde_json::to_string(&snapshot).unwrap()).unwrap(),
        snapshot
    );
    snapshot.survivors[0].site = Some("src/client.rs:88".into());
    snapshot.survivors[0].stack.clear();
    insta::assert_snapshot!(snapshot.survivors[0], @r#"
    3 x task "tokio::spawn"
        spawned at  src/client.rs:88
        during      ReadResource notes_note.a (2), PlanResourceChange notes_note.a (1)
        state       idle
    "#);

    let tick = || async {
        loop {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    let (runtime, mut process) = watched();
    runtime.handle().spawn(tick());
    eventually(&mut process, A_WHILE, all(Activity::Running));

    let (runtime, mut process) = watched();
    Label::new(Kind::Task, "asleep").spawn_on(runtime.handle(), pending::<()>());
    Label::new(Kind::Task, "ticking").spawn_on(runtime.handle(), tick());
    let states =
        |snapshot: &Snapshot| snapshot.survivors.iter().map(|survivor| survivor.activity).collect::<Vec<_>>();
    eventually(&mut process, A_WHILE, |snapshot| states(snapshot) == [Activity::Idle, Activity::Running]);
}

pub fn a_call_is_inherited_through_unlabelled_parents() {
    let (runtime, mut process) = watched();
    let grandchild = async { (Label::new(Kind::RpcClient, "client").guard(), tokio::spawn(pending::<()>())) };
    let call = async { tokio::spawn(async { tokio::spawn(grandchild).await }).await };
    let _kept = runtime.block_on(during("Configure", "", call));
    let snapshot = eventually(&mut process, BRIEFLY, |snapshot| snapshot.totals().values().eq(&[1, 1]));
    for survivor in &snapshot.survivors {
        assert_eq!(survivor.during, [("Configure".into(), 1)].into(), "{snapshot}");
    }
}

pub fn a_guard_gathers_its_parts() {
    let (runtime, mut process) = watched();
    let guard = runtime.block_on(async {
        let guard = Label::new(Kind::RpcClient, "client").guard();
        guard
            .own(async {
                tokio::spawn(pending::<()>());
                Label::new(Kind::BrokerReceiver, "broker").spawn(pending::<()>());
            })
            .await;
        guard
    });
    let found = |snapshot: Snapshot| {
        snapshot.survivors.into_iter().map(|survivor| (survivor.kind, survivor.count, survivor.details))
    };
    let expected = [(Kind::BrokerReceiver, 1, String::new()), (Kind::RpcClient, 1, "1 task".into())];
    assert!(found(process.snapshot()).eq(expected.clone()), "{}", process.snapshot());
    drop(guard);
    assert!(found(process.snapshot()).eq(expected), "its task still counts: {}", process.snapshot());
}

pub fn only_uncaught_panics_in_tasks_count() {
    let (runtime, mut process) = watched();
    let unwatched = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert!(unwatched.block_on(unwatched.spawn(async { panic!("elsewhere") })).is_err());
    assert!(runtime.block_on(runtime.handle().spawn(catching(async { panic!("reported") }))).is_err());
    assert!(catch_unwind(AssertUnwindSafe(|| runtime.block_on(async { panic!("not in a task") }))).is_err());
    assert_settles_clean(&mut process);

    let detached = || async { panic!("no note {}", 7) }; // site
    let mut rules = Rules::default();
    for _step in 0..2 {
        runtime.block_on(catching(during("ReadResource", "a.b", async { drop(tokio::spawn(detached())) })));
        let snapshot = process.settle(PATIENCE, &rules);
        let judgement = rules.judge(&snapshot);
        let [panic] = &judgement.panics[..] else { panic!("{snapshot}") };
        assert_eq!(
            (&*panic.message, panic.during.as_deref(), panic.count),
            ("no note 7", Some("ReadResource a.b"), 1)
        );
        assert!(is_marked(include_str!("harness.rs"), &panic.location) && !judgement.passed());
        rules.carry(&snapshot);
        assert!(rules.judge(&snapshot).passed());
    }
}

pub fn a_call_that_blocks_is_warned_of() {
    let (runtime, mut process) = watched();
    // Long enough for a warning on a busy machine too.
    let long = Duration::from_millis(2500);
    let waits = async move { tokio::time::sleep(long).await };
    let blocks = async move { std::thread::sleep(long) };
    runtime.handle().spawn(during("Waits", "", waits));
    runtime.handle().spawn(during("Blocks", "a.b", blocks));
    let snapshot = assert_settles_clean(&mut process);
    assert_eq!(snapshot.stalls.iter().map(|stall| &*stall.during).collect::<Vec<_>>(), ["Blocks a.b"]);
    assert!(Rules::default().judge(&snapshot).passed());
}

pub fn tolerated_survivors_do_not_wait_out_the_grace() {
    let (runtime, mut process) = watched();
    runtime.handle().spawn(pending::<()>());
    for selector in [Kind::Task.into(), Selector::Site("census/harness.rs".into())] {
        let rules = Rules::new([Allowance::new(selector, at_most(1), "a cache")]);
        let snapshot = process.settle(PATIENCE, &rules);
        assert!(snapshot.waited < PATIENCE && rules.judge(&snapshot).passed(), "{snapshot}");
        assert_eq!(snapshot.survivors[0].name, "tokio::spawn");
    }
}

pub fn the_shortest_grace_still_gives_names() {
    let (runtime, mut process) = watched();
    runtime.handle().spawn(pending::<()>()); // site
    for grace in [Duration::ZERO, Duration::from_millis(2)] {
        let snapshot = process.settle(grace, &Rules::default());
        let site = snapshot.survivors[0].site.as_ref().unwrap();
        assert!(is_marked(include_str!("harness.rs"), site), "{snapshot}");
    }
}

pub fn a_current_thread_runtime_runs_while_it_settles() {
    let runtime = Runtime::current_thread().unwrap();
    let mut process = Process::new([&runtime]);
    runtime.handle().spawn(async { tokio::time::sleep(Duration::from_millis(5)).await });
    assert_eq!(process.look(Detail::Counts).totals(), [(Kind::Task, 1)].into());
    assert_settles_clean(&mut process);

    let (_release, stuck) = mpsc::channel::<()>();
    runtime.handle().spawn(async move { stuck.recv() });
    eventually(&mut process, BRIEFLY, |snapshot| {
        snapshot.survivors.iter().any(|task| task.activity == Activity::Running)
    });
}

pub fn a_task_that_respawns_itself_is_never_missed() {
    fn relay() {
        tokio::task::spawn_blocking(|| drop(tokio::spawn(async { relay() })));
    }
    let (runtime, mut process) = watched();
    runtime.block_on(async { relay() });
    for _ in 0..2000 {
        assert!(!process.look(Detail::Counts).is_clean());
    }
}

pub fn a_thread_that_respawns_itself_is_never_missed() {
    fn relay() {
        std::thread::spawn(relay);
    }
    let (_runtime, mut process) = watched();
    relay();
    for look in 0..2000 {
        assert!(!process.look(Detail::Counts).is_clean(), "look {look}");
    }
}

pub fn threads_that_have_stopped_respawning_raise_no_alarm() {
    fn relay(laps: u32) {
        if laps > 0 {
            std::thread::spawn(move || relay(laps - 1));
        }
    }
    let (_runtime, mut process) = watched();
    relay(500);
    assert_settles_clean(&mut process);
}

pub fn what_the_harness_opens_can_be_exempt() {
    let (runtime, mut process) = watched();
    let leaked_before = File::open("/dev/zero").unwrap();
    let (_stop, stopped) = mpsc::channel::<()>();
    let (_server, mut shell, late) = process.exempt(|| {
        std::thread::spawn(move || stopped.recv());
        let shell = Command::new("sh").args(["-c", "cat; true"]).stdin(Stdio::piped()).spawn().unwrap();
        (Helper::server(), shell, Runtime::multi_thread(1).unwrap())
    });
    process.watch(&late);
    eventually(&mut process, BRIEFLY, |snapshot| snapshot.totals() == [(Kind::File, 1)].into());
    drop(leaked_before);
    assert_settles_clean(&mut process);

    let (_keep, wait) = oneshot::channel::<()>();
    late.handle().spawn(wait);
    runtime.handle().spawn(pending::<()>());
    assert_eq!(process.snapshot().totals(), [(Kind::Task, 2)].into());
    shell.wait().unwrap();

    #[cfg(unix)]
    {
        use std::os::unix::net::{UnixListener, UnixStream};
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a socket");
        let (listener, _client) =
            process.exempt(|| (UnixListener::bind(&path).unwrap(), UnixStream::connect(&path)));
        let _accepted = listener.accept().unwrap();
        assert_eq!(process.snapshot().totals().get(&Kind::Socket), Some(&1));
        process.exempt_accepted(&path);
        assert_eq!(process.snapshot().totals().get(&Kind::Socket), None);
    }
}

pub fn an_old_descriptor_does_not_hide_a_new_one() {
    let old = File::open("/dev/null").unwrap();
    let mut process = Process::new([]);
    drop(old);
    let _same_number = File::open("/dev/zero").unwrap();
    assert_eq!(process.snapshot().survivors[0].name, "/dev/zero");
}

pub fn tokios_own_things_raise_no_alarm() {
    let mut process = Process::new([]);
    let runtime = process.exempt(|| Runtime::multi_thread(2).unwrap());
    process.watch(&runtime);
    let work = runtime.handle().spawn(async {
        #[cfg(unix)]
        drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::user_defined1()).unwrap());
        tokio::process::Command::new("true").status().await.unwrap();
        drop(tokio::process::Command::new("true").spawn().unwrap());
        tokio::fs::read("/dev/null").await.unwrap();
        tokio::task::block_in_place(|| drop(Runtime::multi_thread(1).unwrap()));
        drop(std::backtrace::Backtrace::force_capture());
    });
    runtime.block_on(work).unwrap();
    let named = runtime.handle().spawn(pending::<()>());
    assert!(process.snapshot().survivors.iter().any(|survivor| survivor.site.is_some()));
    named.abort();
    let snapshot = assert_settles_clean(&mut process);
    assert!(snapshot.not_checked.is_empty() && snapshot.resident_bytes > Some(0), "{snapshot}");
}
