//! `tfacc doctor`.

use std::process::Command;

use rustix::process::Signal;
use tfacc_peers::{program, write_script};

use crate::outside::{Place, exits, start, wait_until};
use crate::support::trials;

trials! {
    plain: a_bare_machine_is_only_limited, what_stops_every_run_is_broken, a_run_that_was_never_torn_down_is_named;
    with_peers: it_tells_the_versions_of_the_clis;
}

/// On a machine with no other program.
fn doctor(place: &Place) -> Command {
    let mut command = place.tfacc(&["doctor"]);
    command.env("PATH", place.path("absent"));
    command
}

fn a_bare_machine_is_only_limited() {
    let place = Place::new();
    exits(0, &mut doctor(&place)).says(&[
        "ok       files, sockets, threads and processes",
        "ok       goroutines",
        "ok       earlier runs",
        "ok       the engine embedded",
        "limited  the engine tofu",
        "limited  go: cannot run go",
    ]);
    exits(0, doctor(&place).env("LEAKCHECK_GO_MEMORY", "off"))
        .says(&["limited  goroutines", "unset LEAKCHECK_GO_MEMORY"]);
    place.assert_tidy();
}

fn what_stops_every_run_is_broken() {
    let place = Place::new();
    place.write("file", "");
    write_script(&place.path("other"), "echo other v1");
    write_script(&place.path("mute"), "exec /bin/tail -f /dev/null");
    for (variable, value, finding) in [
        ("TFACC_GRACE", "soon", "broken   settings: TFACC_GRACE"),
        ("TFACC_ENGINE", "embedded,tofu", "broken   the engine tofu"),
        ("TFACC_ENGINE", "./other", "is neither Terraform nor OpenTofu"),
        ("TF_ACC_TEMP_DIR", "file/runs", "broken   the directory for runs"),
    ] {
        exits(1, doctor(&place).env(variable, value)).says(&[finding]);
    }
    exits(1, doctor(&place).env("TFACC_ENGINE", "./mute").env("TFACC_START_TIMEOUT", "100ms"))
        .says(&["did not tell its version within"]);
    place.assert_tidy();
}

fn a_run_that_was_never_torn_down_is_named() {
    let place = Place::new();
    place.write("case/main.tf", place.file("a", "on_create = \"wait\""));
    let mut run = start(&mut place.run("embedded", &["case"]));
    run.wait_for(&place.path("a.marker"));
    exits(0, &mut doctor(&place));
    run.signal(Signal::KILL);
    run.finish();
    wait_until("the run's processes to end", || place.processes().is_empty().then_some(()));
    exits(1, &mut doctor(&place)).says(&["broken   earlier runs: the case case", "tfacc cleanup"]);
    assert!(place.path("a").exists());
}

fn it_tells_the_versions_of_the_clis() {
    let place = Place::new();
    exits(0, doctor(&place).env("PATH", program("tofu").parent().unwrap()))
        .says(&["ok       the engine terraform: Terraform v1.", "ok       the engine tofu: OpenTofu v1."]);
}
