//! What a case does with its recording.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use super::mock::TOKEN;
use super::servers::{Bookmarks, Tripwire};
use super::{FILE, lacks, run};
use crate::outside::{Place, exits, start};
use crate::support::trials;

trials! {
    each_engine: https_is_replayed_with_no_server_no_tf_acc_and_another_token;
    plain:
        a_request_that_was_not_recorded_fails_and_shows_the_nearest, a_recorded_write_that_is_left_out_fails,
        a_failed_recording_keeps_the_good_one, a_recording_that_cannot_be_used_is_named,
        a_recording_without_requests_is_refused, a_killed_replay_is_no_business_of_cleanup,
        a_second_worker_tears_down_through_the_proxy, what_a_replay_without_requests_leaves_is_cleaned_up;
}

const MAIN: &str = r#"
    variable "name" {}
    variable "url" { default = "https://example.com/a" }
    resource "bookmarks_bookmark" "a" {
      url   = var.url
      title = var.name
    }
"#;

const CASE: &str = r#"
    live         = true
    recording    = "recording.json"
    random_names = { name = "tf-acc" }
    step "create" { config = "main.tf" }
    step "update" {
      config    = "main.tf"
      variables = { url = "https://example.com/b" }
    }
"#;

fn with_account(mut command: Command, endpoint: &str, token: &str) -> Command {
    command.envs([("BOOKMARKS_ENDPOINT", endpoint), ("BOOKMARKS_TOKEN", token)]);
    command
}

fn record(place: &Place, endpoint: &str) -> Command {
    let mut command = with_account(run(place, "embedded", &["--http", "record"]), endpoint, TOKEN);
    command.env("TF_ACC", "1");
    command
}

fn replay(place: &Place) -> Command {
    with_account(run(place, "embedded", &[]), "http://localhost", "another token")
}

fn written() -> Place {
    let place = Place::new();
    place.write("case/main.tf", MAIN).write("case/tfacc.hcl", CASE);
    place
}

fn recorded() -> Place {
    let place = written();
    exits(0, &mut record(&place, &Bookmarks::start().api.endpoint()));
    place
}

fn https_is_replayed_with_no_server_no_tf_acc_and_another_token(engine: &str) {
    let place = written();
    let server = Bookmarks::start();
    place.write("server.pem", &server.certificate);
    let mut recording = record(&place, &format!("https://127.0.0.1:{}", server.tls_port));
    exits(0, recording.env("SSL_CERT_FILE", place.path("server.pem")).env("NO_PROXY", "127.0.0.1"));
    assert!(server.api.account().bookmarks.is_empty());
    drop(server);
    lacks(&place.read(FILE), &[TOKEN]);

    // As a checkout on Windows has it, and under another name, which random names depend on.
    place.write(FILE, "\u{feff}".to_owned() + &place.read(FILE).replace('\n', "\r\n"));
    let tripwire = Tripwire::new();
    let endpoint = format!("https://127.0.0.1:{}", tripwire.port());
    let mut replaying = with_account(run(&place, engine, &["./case"]), &endpoint, "another token");
    exits(0, &mut replaying).says(&["s, replayed)", "2 passed"]);
    tripwire.assert_untouched();
    place.assert_tidy();
}

fn a_request_that_was_not_recorded_fails_and_shows_the_nearest() {
    let place = recorded();
    let changed = CASE.replace("example.com/b", "example.com/c");
    let nearest = [
        "a request was not recorded",
        "PUT http://localhost/bookmarks/b0001, in step 2, apply",
        r#"- body.url = "https://example.com/b""#,
        r#"+ body.url = "https://example.com/c""#,
    ];
    place.write("case/tfacc.hcl", &changed);
    let tripwire = Tripwire::new();
    let endpoint = format!("http://127.0.0.1:{}", tripwire.port());
    let ran = exits(1, replay(&place).env("BOOKMARKS_ENDPOINT", endpoint)).says(&nearest);
    lacks(&ran.text(), &["cleanup", "TF_ACC"]);
    tripwire.assert_untouched();

    // Even if the step is content with the error.
    place.write("case/tfacc.hcl", changed.replace("variables =", "expect_error = \"501\"\nvariables ="));
    lacks(&exits(1, &mut replay(&place)).says(&nearest).text(), &["cleanup"]);
    place.assert_tidy();
}

fn edit_exchanges(place: &Place, edit: impl FnOnce(&mut Vec<Value>)) {
    let mut recording: Value = serde_json::from_str(&place.read(FILE)).unwrap();
    edit(recording["exchanges"].as_array_mut().unwrap());
    place.write(FILE, recording.to_string());
}

fn a_recorded_write_that_is_left_out_fails() {
    let place = recorded();
    edit_exchanges(&place, |exchanges| {
        let mut further = exchanges.last().unwrap().clone();
        further["request"]["url"] = "http://localhost/bookmarks/b0001/icon".into();
        exchanges.push(further);
    });
    exits(1, &mut replay(&place))
        .says(&["left out 1 recorded request", "DELETE http://localhost/bookmarks/b0001/icon, in teardown"]);

    edit_exchanges(&place, |exchanges| exchanges.retain(|it| it["request"]["method"] != "DELETE"));
    let ran = exits(1, &mut replay(&place)).says(&["not recorded", "the replay did not destroy 1 resource"]);
    lacks(&ran.text(), &["cleanup"]);
    place.assert_tidy();
}

fn a_failed_recording_keeps_the_good_one() {
    let place = recorded();
    let good = place.read(FILE);
    let server = Bookmarks::start();
    exits(1, record(&place, &server.api.endpoint()).env("BOOKMARKS_TOKEN", "expired")).says(&["401"]);
    let untrusted = format!("https://api.localhost:{}", server.tls_port);
    exits(1, &mut record(&place, &untrusted)).says(&["no answer from the API", "certificate"]);
    exits(0, record(&place, &server.api.endpoint()).env_remove("TF_ACC")).says(&["1 skipped"]);
    let mut live = with_account(run(&place, "embedded", &["--http", "live"]), &server.api.endpoint(), TOKEN);
    lacks(&exits(0, live.env("TF_ACC", "1")).says(&["1 passed"]).text(), &["replayed"]);
    assert_eq!(place.read(FILE), good);
}

fn a_recording_that_cannot_be_used_is_named() {
    let place = written();
    exits(1, &mut replay(&place)).says(&["there is no recording", FILE, "--http record"]);
    place.write(FILE, r#"{"format": 2, "tapes": []}"#);
    exits(1, &mut replay(&place)).says(&[FILE, "has format 2, which needs a newer tfacc"]);
    place.write(FILE, "<<<<<<< ours");
    exits(1, &mut replay(&place)).says(&["cannot read", FILE, "line 1"]);
    exits(2, replay(&place).env("TFACC_HTTP", "1")).says(&["TFACC_HTTP", "none of record, replay and live"]);
    exits(2, &mut place.tfacc(&["explore", "--http", "replay", "case"])).says(&["needs the real API"]);
    place.assert_tidy();
}

fn a_recording_without_requests_is_refused() {
    let place = Place::new();
    place.write("case/main.tf", place.file("a", ""));
    exits(1, &mut run(&place, "embedded", &["--http", "record"])).says(&["no request came", "api.localhost"]);
    assert!(!place.path(FILE).exists());
}

fn what_a_replay_without_requests_leaves_is_cleaned_up() {
    let place = Place::new();
    place.write("case/main.tf", place.file("a", &format!("locked_by = {:?}", place.path("lock"))));
    place.write(FILE, r#"{"format": 1, "random_names": {"seed": 1, "case": "case"}, "exchanges": []}"#);
    place.write("lock", "");
    exits(1, &mut run(&place, "embedded", &["--http", "replay"])).says(&["taken for real", "tfacc cleanup"]);
    assert!(place.path("a").exists());
    fs::remove_file(place.path("lock")).unwrap();
    exits(0, &mut place.tfacc(&["cleanup"]));
    assert!(!place.path("a").exists());
    place.assert_tidy();
}

/// The case with a command after its last step. The parent of a command is the case's process.
fn ending_with(place: &Place, shell: &str) {
    place.write(
        "case/tfacc.hcl",
        CASE.replace("variables =", &format!("after {{ shell = {shell:?} }}\nvariables =")),
    );
}

fn a_killed_replay_is_no_business_of_cleanup() {
    let place = recorded();
    ending_with(&place, "touch \"$TFACC_CASE_DIR/reached\"; exec sleep 600");
    let mut running = start(&mut replay(&place));
    running.wait_for(&place.path("case/reached"));
    running.signal(Signal::KILL);
    running.finish();
    assert!(place.temporaries().iter().any(|run| fs::exists(run.join("objects.jsonl")).unwrap_or(false)));
    let found = exits(0, &mut place.tfacc(&["cleanup", "--dry-run", "--json"])).json();
    assert_eq!(found["cases"], serde_json::json!([]));
}

fn a_second_worker_tears_down_through_the_proxy() {
    let place = recorded();
    ending_with(&place, "kill -9 $PPID");
    let tripwire = Tripwire::new();
    let endpoint = format!("http://127.0.0.1:{}", tripwire.port());
    let report = exits(1, replay(&place).arg("--json").env("BOOKMARKS_ENDPOINT", endpoint)).json();
    assert_eq!(report["cases"][0]["teardown"]["status"], "passed", "{report:#}");
    assert_eq!(report["cases"][0]["replayed"], true);
    tripwire.assert_untouched();

    let server = Bookmarks::start();
    exits(1, &mut record(&place, &server.api.endpoint())).says(&["the case's process ended"]);
    assert!(server.api.account().bookmarks.is_empty());
    place.assert_tidy();
}
