//! Every leak of the gallery fails with the right name and line, and every twin passes.

use std::pin::Pin;
use std::process::Command;

use leakcheck::{Kind, Probe, Process, Rules, Runtime, Snapshot};

use crate::leaks::{self, App};
use crate::support::{
    BRIEFLY, Helper, assert_settles_clean, eventually, is_marked, myself, output_of, signal,
};

struct Exhibit {
    title: &'static str,
    run: fn(App) -> Pin<Box<dyn Future<Output = ()> + Send>>,
    found: (usize, Kind, &'static str),
    has_site: bool,
    details: &'static str,
}

macro_rules! exhibits {
    ($($leak:ident: $count:literal $kind:ident $name:literal, $has_site:literal, $details:literal;)*) => {
        [$(Exhibit {
            title: stringify!($leak),
            run: |app| Box::pin(leaks::$leak(app)),
            found: ($count, Kind::$kind, $name),
            has_site: $has_site,
            details: $details,
        }),*]
    };
}

const GALLERY: [Exhibit; 30] = exhibits! {
    broker_receiver: 1 BrokerReceiver "broker", true, "";
    stop_merger: 3 StopMerger "merger", true, "";
    guarded_client: 1 RpcClient "output client", true, "3 tasks, 1 socket to 127.0.0.1:";
    tonic_channels: 2 RpcClient "tonic channel", true, "6 tasks, 2 sockets to 127.0.0.1:";
    lazy_tonic_channel: 1 RpcClient "tonic channel", true, "1 task";
    reqwest_pool: 1 RpcClient "reqwest client", true, "2 tasks, 1 socket to 127.0.0.1:";
    hyper_pool: 1 RpcClient "hyper client", true, "1 socket to 127.0.0.1:";
    hyper_connection_task: 1 Task "tokio::spawn", true, "";
    heartbeat: 1 Task "tokio::spawn", true, "";
    timed_out_join: 1 Task "tokio::spawn", true, "";
    worker_holds_its_own_sender: 1 Task "tokio::spawn", true, "";
    losers_of_a_race: 2 Task "tokio::spawn", true, "";
    lost_wakeup: 1 Task "tokio::spawn", true, "";
    forgotten_permit: 1 Task "tokio::spawn", true, "";
    detached_join_set: 5 Task "tokio::spawn", true, "";
    spin_on_a_closed_channel: 1 Task "tokio::spawn", true, "";
    child_of_an_aborted_task: 1 Task "tokio::spawn", true, "";
    spawned_from_another_thread: 1 Task "tokio::spawn", true, "";
    reader_of_an_open_pipe: 1 Task "log reader", true, "";
    aborted_blocking_task: 1 BlockingTask "spawn_blocking", true, "";
    unjoined_thread: 1 Thread "unnamed", false, "";
    named_thread_pool: 2 Thread "hasher", false, "";
    callback_listener: 1 Socket "TCP listener", true, "on 127.0.0.1:";
    half_of_a_stream: 1 Socket "TCP connection", true, "";
    metrics_socket: 1 Socket "UDP socket", true, "on 127.0.0.1:";
    cloned_std_stream: 1 Socket "TCP connection", false, "to 127.0.0.1:";
    file_in_a_cycle: 1 File "/dev/zero", false, "";
    pipe_of_a_finished_command: 1 File "pipe", false, "";
    dropped_child: 1 Process "sleep", false, "pid ";
    orphan_of_a_killed_shell: 1 Process "sleep", false, "pid ";
};

pub fn is_judged_right() {
    assert_all_judged(myself().args(["role:gallery", "named"]));
}

pub fn has_the_same_verdicts_without_names() {
    let output = assert_all_judged(myself().arg("role:gallery").env("LEAKCHECK_NAMES", "off"));
    assert!(
        output.contains("not checked: where the unnamed tasks began: LEAKCHECK_NAMES is off"),
        "{output}"
    );
}

pub fn has_the_same_verdicts_when_stripped() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let stripped = folder.path().join("stripped");
    output_of(Command::new("strip").arg("-o").arg(&stripped).arg(std::env::current_exe().unwrap()));
    let output = assert_all_judged(Command::new(stripped).arg("role:gallery"));
    assert!(
        output.contains("not checked: where the unnamed tasks began: the program has no debug info"),
        "{output}"
    );
}

fn assert_all_judged(command: &mut Command) -> String {
    let output = output_of(command);
    assert_eq!(output.matches("fails, and its twin passes").count(), GALLERY.len(), "{output}");
    output
}

pub fn judge_all(named: bool) {
    let server = Helper::server();
    for (exhibit, index) in GALLERY.iter().zip(0..) {
        println!("{}", exhibit.title);
        for repaired in [true, false] {
            let runtime =
                if index % 2 == 0 { Runtime::multi_thread(2) } else { Runtime::current_thread() }.unwrap();
            let mut process = Process::new([&runtime]);
            let app = App { repaired, server: server.greeting.clone(), kept: Default::default() };
            runtime.block_on((exhibit.run)(app.clone()));
            if repaired {
                assert_settles_clean(&mut process);
            } else {
                let first = process.settle(BRIEFLY, &Rules::default());
                assert!(!Rules::default().judge(&first).passed());
                let snapshot =
                    eventually(&mut process, BRIEFLY, |snapshot| exhibit.explains(snapshot, named));
                println!("{snapshot}\nfails, and its twin passes\n");
                kill_processes(&snapshot);
            }
        }
    }
}

impl Exhibit {
    fn explains(&self, snapshot: &Snapshot, named: bool) -> bool {
        let (count, kind, _) = self.found;
        if !named {
            // The parts of an unlabelled client then show one by one.
            let totals = snapshot.totals();
            return totals.get(&kind) == Some(&count)
                || (kind == Kind::RpcClient && totals.contains_key(&Kind::Task));
        }
        let [survivor] = &snapshot.survivors[..] else { return false };
        let site_is_right = survivor.site.as_ref().map_or(!self.has_site, |site| self.is_own_line(site));
        (survivor.count, survivor.kind, survivor.name.as_str()) == self.found
            && survivor.details.contains(self.details)
            && site_is_right
            && snapshot.not_checked.is_empty()
    }

    fn is_own_line(&self, site: &str) -> bool {
        let source = include_str!("leaks.rs");
        let Some(line) = site.strip_prefix("leakcheck/tests/census/leaks.rs:") else { return false };
        let above = source.lines().take(line.parse().unwrap());
        let function = above.filter_map(|line| line.strip_prefix("pub async fn ")?.split('(').next()).last();
        is_marked(source, site) && function == Some(self.title)
    }
}

fn kill_processes(snapshot: &Snapshot) {
    for survivor in snapshot.survivors.iter().filter(|survivor| survivor.kind == Kind::Process) {
        signal("KILL", survivor.details.trim_start_matches("pid ").parse().unwrap());
    }
}
