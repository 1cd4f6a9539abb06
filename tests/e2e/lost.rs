//! An object leaves the record only when its provider has confirmed that it is gone.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use tfacc_peers::{program, write_script};

use crate::outside::{Place, Ran, Started, exits, start, wait_until};
use crate::support::{provider_binary, trials};

trials! {
    each_engine:
        prevent_destroy_keeps_nothing_that_the_case_made, what_a_plan_forgets_is_destroyed,
        an_object_is_destroyed_where_its_own_configuration_put_it, a_state_that_outgrows_the_disk_loses_nothing,
        no_descendant_outlives_tfacc, an_object_is_followed_to_another_type;
    with_peers: a_killed_cli_loses_nothing, cleanup_keeps_the_order_and_the_aliases_of_what_no_state_holds;
    plain:
        an_object_that_cannot_be_written_down_is_destroyed, a_create_that_cannot_be_recorded_is_not_sent,
        cleanup_has_the_runs_variables, every_signal_to_end_tears_down, under_nohup_a_hangup_changes_nothing,
        cleanup_names_an_unanswered_create_and_fails, cleanup_names_a_run_that_others_can_write,
        cleanup_names_a_run_that_it_cannot_read, prevent_destroy_keeps_what_the_case_did_not_make,
        the_descendants_of_a_worker_that_died_are_ended;
}

/// Once `after` exists, writes the file `paused`, and holds the apply up until there is a file `resume`.
fn pause(place: &Place, after: &str) -> String {
    let root = place.path("");
    let root = root.display();
    let command =
        format!("touch {root}paused; until [ -e {root}resume ] || [ ! -e {root} ]; do sleep 0.05; done");
    provisioned(&command, after)
}

fn provisioned(command: &str, after: &str) -> String {
    format!(
        "resource \"terraform_data\" \"p\" {{
           depends_on = [{after}]
           provisioner \"local-exec\" {{ command = {command:?} }}
         }}\n"
    )
}

fn start_paused(place: &Place, command: &mut Command) -> Started {
    let mut started = start(command);
    started.wait_for(&place.path("paused"));
    started
}

fn kill_and_wait(place: &Place, started: Started) {
    started.signal(Signal::KILL);
    started.finish();
    wait_until("the run's processes to end", || place.processes().is_empty().then_some(()));
}

/// Leaves the directory of a run that made `a`, and was killed.
fn dead_run(place: &Place) -> PathBuf {
    place.write("case/main.tf", place.file("a", "") + &pause(place, "faulty_file.a"));
    kill_and_wait(place, start_paused(place, &mut place.run("embedded", &["case"])));
    place.temporaries().remove(0)
}

fn pid_in(place: &Place, file: &str) -> Pid {
    Pid::from_raw(place.read(file).trim().parse().unwrap()).unwrap()
}

/// A terraform that writes down its process id.
fn traced_cli(place: &Place) -> String {
    let script = place.path("terraform");
    let real = program("terraform");
    write_script(&script, &format!("echo $$ >{:?}\nexec {real:?} \"$@\"", place.path("cli.pid")));
    script.display().to_string()
}

#[track_caller]
fn assert_gone(place: &Place, names: &[impl AsRef<str>]) {
    let left: Vec<_> = names.iter().map(AsRef::as_ref).filter(|name| place.path(name).exists()).collect();
    assert_eq!(left, [""; 0]);
    place.assert_tidy();
}

fn a_killed_cli_loses_nothing() {
    let place = Place::new();
    place.write("case/main.tf", place.file("a", "") + &pause(&place, "faulty_file.a"));
    let started = start_paused(&place, &mut place.run(&traced_cli(&place), &["case"]));
    kill_process(pid_in(&place, "cli.pid"), Signal::KILL).unwrap();
    started.exits(1).says(&["the engine crashed", "no resources remain"]);
    assert_gone(&place, &["a"]);
}

fn cleanup_keeps_the_order_and_the_aliases_of_what_no_state_holds() {
    let place = Place::new();
    let names: Vec<_> = (0..8).map(|number| format!("n{number}")).collect();
    let mut config = place.file("n0", &format!("locked_by = {:?}", place.path("n1")));
    for (number, name) in names.iter().enumerate().skip(1) {
        let next = place.path(&format!("n{}", number + 1));
        config +=
            &place.file(name, &format!("locked_by = {next:?}; depends_on = [faulty_file.n{}]", number - 1));
    }
    fs::create_dir(place.path("west")).unwrap();
    config += &format!("provider \"notes\" {{\n alias = \"west\"\n root = {:?}\n}}\n", place.path("west"));
    config += &note("provider = notes.west");
    place.write("case/main.tf", config + &pause(&place, "faulty_file.n7, notes_note.n"));

    let started = start_paused(&place, &mut place.run(&traced_cli(&place), &["case"]));
    let cli = pid_in(&place, "cli.pid");
    kill_process(cli, Signal::STOP).unwrap();
    started.signal(Signal::KILL);
    started.finish();
    let _ = kill_process(cli, Signal::KILL);
    place.write("resume", "");
    let run = place.temporaries().into_iter().find(|folder| folder.join("work").exists()).unwrap();
    fs::write(run.join("work/terraform.tfstate"), "{\"version\": 4, \"reso").unwrap();

    exits(0, &mut place.tfacc(&["cleanup"]));
    assert_gone(&place, &names);
    assert_gone(&place, &["west/n"]);
}

fn note(more: &str) -> String {
    format!("resource \"notes_note\" \"n\" {{\n path = \"n\"\n text = \"x\"\n {more}\n}}\n")
}

fn prevent_destroy_keeps_nothing_that_the_case_made(engine: &str) {
    let place = Place::new();
    let protection = "lifecycle { prevent_destroy = true }";
    let built_in = format!("resource \"terraform_data\" \"d\" {{\n {protection}\n}}\n");
    place.write("case/main.tf", place.file("a", protection) + &place.file("b", "") + &built_in);
    exits(0, &mut place.run(engine, &["case"]));
    assert_gone(&place, &["a", "b"]);
}

fn prevent_destroy_keeps_what_the_case_did_not_make() {
    let place = Place::new();
    place.write("shared/n", "x");
    let provider = format!("provider \"notes\" {{ root = {:?} }}\n", place.path("shared"));
    let import = "import {\n to = notes_note.n\n id = \"n\"\n}\n";
    place.write("case/1/main.tf", provider.clone() + &place.file("a", ""));
    place.write(
        "case/2/main.tf",
        provider + &note("lifecycle { prevent_destroy = true }") + import + &place.file("a", ""),
    );
    exits(1, &mut place.run("embedded", &["case"]))
        .says(&["1 resource could not be destroyed", "notes_note.n"]);
    assert!(place.path("shared/n").exists() && !place.path("a").exists());
}

fn what_a_plan_forgets_is_destroyed(engine: &str) {
    let place = Place::new();
    place.write("case/1/main.tf", place.file("a", ""));
    place.write("case/2/main.tf", "removed {\n from = faulty_file.a\n lifecycle { destroy = false }\n}");
    exits(0, &mut place.run(engine, &["case"]));
    assert_gone(&place, &["a"]);
}

fn an_object_is_followed_to_another_type(engine: &str) {
    let place = Place::new();
    place.write("lock", "");
    let file = place.file("a", &format!("locked_by = {:?}", place.path("lock")));
    let moved = "moved {\n from = faulty_file.a\n to = faulty_sheet.a\n}";
    place.write("case/1/main.tf", &file);
    place.write("case/2/main.tf", file.replace("faulty_file", "faulty_sheet") + moved);
    exits(1, &mut place.run(engine, &["case"]))
        .says(&["1 resource could not be destroyed", "faulty_sheet.a"]);
    fs::remove_file(place.path("lock")).unwrap();
    exits(0, &mut place.tfacc(&["cleanup"]));
    assert_gone(&place, &["a"]);
}

fn an_object_is_destroyed_where_its_own_configuration_put_it(engine: &str) {
    let place = Place::new();
    for (step, folder) in [(1, "east"), (2, "west")] {
        fs::create_dir(place.path(folder)).unwrap();
        let provider = format!("provider \"notes\" {{ root = {:?} }}\n", place.path(folder));
        place.write(&format!("case/{step}/main.tf"), provider + &note(""));
    }
    let steps = "step \"e\" { config = \"1\" }\nstep \"w\" { config = \"2\" }\nstep \"d\" { disappears = \"notes_note.n\" }";
    exits(0, &mut place.write("case/tfacc.hcl", steps).run(engine, &["case"]));
    assert_gone(&place, &["east/n", "west/n"]);

    place.write("west/n", "a namesake");
    exits(0, &mut place.run(engine, &["case"]));
    assert_gone(&place, &["east/n"]);
}

/// Runs the case where no file of tfacc's can grow beyond `kibibytes`. The provider's can.
fn run_on_a_small_disk(place: &Place, engine: &str, kibibytes: usize) -> Ran {
    let provider = place.path("provider");
    write_script(&provider, &format!("ulimit -S -f unlimited\nexec {:?}", provider_binary("faulty")));
    let script = format!("set -o pipefail; (trap '' XFSZ; ulimit -S -f {kibibytes}; exec \"$@\") 2>&1 | cat");
    let mut command = place.command("bash");
    command.args(["-c", &script, "-", env!("CARGO_BIN_EXE_tfacc"), "run", "--engine", engine, "case"]);
    exits(1, command.arg(format!("--provider=faulty={}", provider.display())))
}

fn large_file(place: &Place, name: &str, kibibytes: usize) -> String {
    place.file(name, &format!("content = format(\"%{}d\", 1)", kibibytes << 10))
}

fn a_state_that_outgrows_the_disk_loses_nothing(engine: &str) {
    let place = Place::new();
    let names: Vec<_> = (0..10).map(|number| format!("n{number}")).collect();
    place.write("case/main.tf", names.iter().map(|name| large_file(&place, name, 8)).collect::<String>());
    run_on_a_small_disk(&place, engine, 48).says(&["no resources remain"]);
    assert_gone(&place, &names);
}

fn an_object_that_cannot_be_written_down_is_destroyed() {
    let place = Place::new();
    place.write("case/main.tf", large_file(&place, "a", 40));
    run_on_a_small_disk(&place, "embedded", 32).says(&["no resources remain"]);
    assert_gone(&place, &["a"]);
}

fn a_create_that_cannot_be_recorded_is_not_sent() {
    let place = Place::new();
    // Each update adds to the inventory, while the state stays as it is.
    let update = |step: usize| place.file("a", &format!("content = format(\"%9000d\", {step})"));
    for step in 1..=4 {
        place.write(&format!("case/{step}/main.tf"), update(step));
    }
    place.write("case/5/main.tf", update(4) + &place.file("b", "on_create = \"wait\""));
    run_on_a_small_disk(&place, "embedded", 32).says(&["a create was not sent", "no resources remain"]);
    assert_gone(&place, &["a", "b", "b.marker"]);
}

fn cleanup_has_the_runs_variables() {
    let place = Place::new();
    for folder in ["default", "real", "other"] {
        fs::create_dir(place.path(folder)).unwrap();
    }
    let config = format!("variable \"root\" {{ default = {:?} }}\n", place.path("default"))
        + "variable \"needed\" {}\nprovider \"notes\" { root = var.root }\n";
    place.write("case/main.tf", config + &note("") + &pause(&place, "notes_note.n"));
    let mut run = place.run("embedded", &["case"]);
    run.env("TF_VAR_root", place.path("real")).env("TF_VAR_needed", "1");
    kill_and_wait(&place, start_paused(&place, &mut run));

    assert!(place.path("real/n").exists());
    exits(0, place.tfacc(&["cleanup"]).env("TF_VAR_root", place.path("other")));
    assert_gone(&place, &["real/n"]);
}

fn every_signal_to_end_tears_down() {
    for signal in [Signal::HUP, Signal::QUIT] {
        let place = Place::new();
        place.write("case/main.tf", place.file("a", "") + &pause(&place, "faulty_file.a"));
        // This test may itself run under nohup.
        let started = start_paused(&place, &mut behind(&place, "env --default-signal=HUP"));
        started.signal(signal);
        started.exits(130).says(&["no resources remain"]);
        assert_gone(&place, &["a"]);
    }
}

/// `tfacc run` on the case, started by another command.
fn behind(place: &Place, starter: &str) -> Command {
    let run = place.run("embedded", &["case"]);
    let mut words = starter.split(' ');
    let mut command = place.command(words.next().unwrap());
    command.args(words).arg(run.get_program()).args(run.get_args());
    command
}

fn under_nohup_a_hangup_changes_nothing() {
    let place = Place::new();
    place.write("case/main.tf", place.file("a", "") + &pause(&place, "faulty_file.a"));
    let started = start_paused(&place, &mut behind(&place, "nohup"));
    started.signal(Signal::HUP);
    place.write("resume", "");
    started.exits(0);
}

fn cleanup_names_an_unanswered_create_and_fails() {
    let place = Place::new();
    let waiting = format!("on_create = \"wait\"; marker = {:?}", place.path("paused"));
    place.write("case/main.tf", place.file("a", &waiting));
    kill_and_wait(&place, start_paused(&place, &mut place.run("embedded", &["case"])));
    exits(0, &mut place.tfacc(&["cleanup", "--dry-run"])).says(&["perhaps faulty_file.a"]);
    let ran = exits(1, &mut place.tfacc(&["cleanup"])).says(&["never returned: faulty_file.a"]);
    assert!(!ran.text().contains("no resources remain"), "{}", ran.text());
}

fn cleanup_names_a_run_that_others_can_write() {
    let place = Place::new();
    let run = dead_run(&place);
    fs::set_permissions(&run, Permissions::from_mode(0o777)).unwrap();
    let remedy = format!("chmod 700 {}", run.display());
    exits(1, &mut place.tfacc(&["cleanup"])).says(&[&remedy]);
    assert!(place.path("a").exists());
    exits(0, place.command("sh").args(["-c", &remedy]));
    exits(0, &mut place.tfacc(&["cleanup"]));
    assert_gone(&place, &["a"]);
}

fn cleanup_names_a_run_that_it_cannot_read() {
    let place = Place::new();
    let run = dead_run(&place);
    // No permission binds root, but nobody can follow a link to itself.
    fs::remove_file(run.join("run.json")).unwrap();
    std::os::unix::fs::symlink("run.json", run.join("run.json")).unwrap();
    exits(1, &mut place.tfacc(&["cleanup"])).says(&[&format!("cannot read {}", run.display())]);
}

/// Shell text that leaves a process in a session of its own, and writes its id to `file`.
fn detach(place: &Place, file: &str) -> String {
    format!("setsid sleep 600 >/dev/null 2>&1 & echo $! >>{}", place.path(file).display())
}

#[track_caller]
fn assert_ended(place: &Place, file: &str) {
    for pid in place.read(file).lines() {
        assert!(
            test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_err(),
            "{pid} of {file} lives"
        );
    }
}

fn no_descendant_outlives_tfacc(engine: &str) {
    let place = Place::new();
    let provider = place.path("provider");
    write_script(
        &provider,
        &format!("{}\nexec {:?}", detach(&place, "of-provider"), provider_binary("faulty")),
    );
    place.write("case/main.tf", place.file("a", "") + &provisioned(&detach(&place, "of-provisioner"), ""));
    let mut run = place.tfacc(&["run", "--engine", engine, "--grace=100ms", "--leaks=report", "case"]);
    exits(0, run.arg(format!("--provider=faulty={}", provider.display())));
    assert_ended(&place, "of-provider");
    assert_ended(&place, "of-provisioner");
}

fn the_descendants_of_a_worker_that_died_are_ended() {
    let place = Place::new();
    let aborting = place.file("a", "on_create = \"abort\"; depends_on = [terraform_data.p]");
    place.write("case/main.tf", aborting + &provisioned(&detach(&place, "detached"), ""));
    exits(101, &mut place.suite("in_process", &[])).says(&["SIGABRT"]);
    assert_ended(&place, "detached");
}
