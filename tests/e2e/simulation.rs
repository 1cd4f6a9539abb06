//! Generated cases, each with a fault at a random point. Whatever then exists must have been named.
//!
//! The provider's objects are files, so the test can count them. `E2E_SEED` runs one seed alone.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::process::{Child, Command};
use std::thread;

use fastrand::Rng;
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use tfacc_peers::write_script;

use crate::load::is_long;
use crate::outside::{Place, start, wait_until};
use crate::support::{provider_binary, trials};

trials! {
    each_engine: whatever_outlasts_a_fault_is_named;
}

const OBJECTS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Supervisor,
    Worker,
    Cli,
    Provider,
    /// As when a CI job ends.
    All,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Signal(Signal, Victim),
    /// No file can grow beyond this size until the objects next change.
    FailedWrite(u64),
    /// No file can grow beyond this size for the rest of the run.
    FullDisk(u64),
}

fn random_fault(engine: &str, random: &mut Rng) -> Fault {
    let mut victims = vec![Victim::Supervisor, Victim::Worker, Victim::Provider, Victim::All];
    if engine != "embedded" {
        victims.extend([Victim::Cli; 3]);
    }
    let victim = random.choice(victims).unwrap();
    let size = random.choice([0, 0, 600, 1500, 4000]).unwrap();
    match random.u8(..10) {
        0..4 => Fault::Signal(Signal::KILL, victim),
        4..6 => Fault::Signal(random.choice([Signal::INT, Signal::TERM, Signal::HUP]).unwrap(), victim),
        6..8 => Fault::FailedWrite(size),
        _ => Fault::FullDisk(size),
    }
}

/// Writes one to three steps. Each has some of the objects, of which some need the one before them.
fn write_case(place: &Place, random: &mut Rng) {
    let steps = random.usize(1..=3);
    let has_alias = random.bool();
    for step in 1..=steps {
        let mut config = String::from("variable \"folder\" { default = \"elsewhere\" }\n");
        if has_alias {
            config += "provider \"faulty\" {\n alias = \"west\"\n region = \"west\"\n}\n";
        }
        let mut previous = None;
        for number in (0..OBJECTS).filter(|_| random.u8(..4) > 0).collect::<Vec<_>>() {
            config += &format!("resource \"faulty_file\" \"n{number}\" {{\n");
            config += &format!(" path = \"${{var.folder}}/n{number}-{}\"\n", random.u8(..2));
            config += &format!(" content = \"{}\"\n", random.u8(..2));
            config += &format!(" block_ms = {}\n on_create = \"block\"\n", random.u8(..8));
            if has_alias && number % 2 == 1 {
                config += " provider = faulty.west\n";
            }
            if let Some(previous) = previous.replace(number).filter(|_| random.u8(..3) > 0) {
                config += &format!(" depends_on = [faulty_file.n{previous}]\n");
            }
            if steps == 1 && random.u8(..8) == 0 {
                config += " lifecycle { prevent_destroy = true }\n";
            }
            config += "}\n";
        }
        place.write(&format!("case/{step}/main.tf"), config);
    }
}

fn objects(place: &Place) -> BTreeSet<String> {
    let entries = fs::read_dir(place.path("objects")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// `root` and its descendants, each with its part in the run.
fn processes_from(root: u32, part: Victim, found: &mut Vec<(Pid, Victim)>) {
    found.push((Pid::from_raw(root.cast_signed()).unwrap(), part));
    for thread in fs::read_dir(format!("/proc/{root}/task")).into_iter().flatten().flatten() {
        for child in fs::read_to_string(thread.path().join("children")).unwrap_or_default().split_whitespace()
        {
            let name = fs::read_to_string(format!("/proc/{child}/comm")).unwrap_or_default();
            let part = match name.trim() {
                "terraform" | "tofu" => Victim::Cli,
                name if name.starts_with("tfacc") => Victim::Worker,
                _ => Victim::Provider,
            };
            processes_from(child.parse().unwrap(), part, found);
        }
    }
}

struct Run<'a> {
    place: &'a Place,
    tfacc: Child,
}

impl Run<'_> {
    fn has_ended(&mut self) -> bool {
        self.tfacc.try_wait().unwrap().is_some()
    }

    fn wait_for_changes(&mut self, count: usize) {
        for _ in 0..count {
            let before = objects(self.place);
            // A CLI's changes come in bursts, so this looks more often than `wait_until` would.
            wait_until("an object to come or go", || {
                let mut looks = 0..50;
                let is_due = looks.any(|_| {
                    thread::park_timeout(std::time::Duration::from_millis(2));
                    self.has_ended() || objects(self.place) != before
                });
                is_due.then_some(())
            });
        }
    }

    fn processes(&mut self) -> Vec<(Pid, Victim)> {
        let mut found = Vec::new();
        if !self.has_ended() {
            processes_from(self.tfacc.id(), Victim::Supervisor, &mut found);
        }
        found
    }

    fn limit_files(&mut self, size: Option<u64>) {
        for (pid, _) in self.processes().into_iter().filter(|(_, part)| *part != Victim::Provider) {
            let _ = prlimit(Some(pid), Resource::Fsize, Rlimit { current: size, maximum: None });
        }
    }

    fn inject(&mut self, fault: Fault) {
        match fault {
            Fault::Signal(signal, victim) => {
                for (pid, _) in
                    self.processes().into_iter().filter(|(_, part)| [*part, Victim::All].contains(&victim))
                {
                    let _ = kill_process(pid, signal);
                }
            }
            Fault::FullDisk(size) => self.limit_files(Some(size)),
            Fault::FailedWrite(size) => {
                self.limit_files(Some(size));
                self.wait_for_changes(1);
                self.limit_files(None);
            }
        }
    }
}

fn command(place: &Place, engine: &str) -> Command {
    // The provider's objects are on another disk.
    let provider = place.path("provider");
    write_script(&provider, &format!("ulimit -S -f unlimited\nexec {:?}", provider_binary("faulty")));
    let mut command = place.command("env");
    command.args(["--ignore-signal=XFSZ", "--default-signal=HUP", env!("CARGO_BIN_EXE_tfacc")]);
    command
        .args(["run", "--engine", engine, "case"])
        .arg(format!("--provider=faulty={}", provider.display()));
    command.env("TF_VAR_folder", place.path("objects")).env("TFACC_STOP_WAIT", "5s");
    command
}

/// Whether a line about what remains has the object's address or its file.
fn is_named(object: &str, output: &str) -> bool {
    let address = format!("faulty_file.{}", &object[..2]);
    let mut lines = output.lines().filter(|line| line.contains("never returned"));
    lines.any(|line| line.contains(&address) || line.contains(&format!("objects/{object}")))
}

/// Returns whether the fault spoilt the run.
fn simulate(engine: &str, seed: u64) -> bool {
    let mut random = Rng::with_seed(seed);
    let place = Place::new();
    fs::create_dir(place.path("objects")).unwrap();
    write_case(&place, &mut random);
    let fault = random_fault(engine, &mut random);

    // The report goes through a pipe, which no limit on files cuts short.
    let (mut reader, writer) = io::pipe().unwrap();
    let tfacc = command(&place, engine).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    let reading = thread::spawn(move || {
        let mut text = String::new();
        reader.read_to_string(&mut text).map(|_| text)
    });
    let mut run = Run { place: &place, tfacc };
    run.wait_for_changes(random.choice([0, 1, 1, 1, 2, 2, 3, 4, 5, 7]).unwrap());
    run.inject(fault);
    let status = wait_until("the run to end", || run.tfacc.try_wait().unwrap());
    wait_until("the run's processes to end", || place.processes().is_empty().then_some(()));
    let report = reading.join().unwrap().unwrap();

    let context = format!("E2E_SEED={seed} on {engine}, {fault:?}, {status}\n{report}");
    let left = objects(&place);
    let claims_nothing_left = status.success() || report.contains("no resources remain");
    assert!(left.is_empty() || !claims_nothing_left, "{left:?} exist: {context}");

    let cleanup = start(&mut place.tfacc(&["cleanup"])).finish();
    let context = format!("{context}\ncleanup: {}", cleanup.text());
    for object in objects(&place) {
        let is_named_by_cleanup = is_named(&object, &cleanup.text()) && cleanup.code != Some(0);
        assert!(is_named(&object, &report) || is_named_by_cleanup, "{object} is lost: {context}");
    }
    assert!(!cleanup.text().contains("could not be destroyed"), "the remedy failed: {context}");
    !status.success()
}

fn whatever_outlasts_a_fault_is_named(engine: &str) {
    if let Ok(seed) = std::env::var("E2E_SEED") {
        simulate(engine, seed.parse().unwrap());
        return;
    }
    let seeds = match (engine.rsplit('/').next().unwrap(), is_long()) {
        ("embedded", false) => 0..24,
        ("terraform", false) => 2000..2016,
        (_, false) => 3000..3010,
        ("embedded", true) => 0..1700,
        ("terraform", true) => 2000..2180,
        (_, true) => 3000..3120,
    };
    let runs = seeds.clone().count();
    let spoilt = seeds.filter(|seed| simulate(engine, *seed)).count();
    println!("{engine}: a fault spoilt {spoilt} of {runs} runs");
    assert!(spoilt * 4 >= runs, "too few faults struck in time to prove anything");
}
