//! A Go suite is recorded and replayed as it is.

use tokio::runtime::Runtime;
use wiremock::matchers::method;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::lacks;
use super::mock::TOKEN;
use super::servers::{Bookmarks, Tripwire};
use crate::go_suite::{test_binary, tfacc_go};
use crate::outside::{Place, exits};
use crate::support::{says, trials};

trials! {
    with_peers: a_go_suite_is_replayed_with_its_random_names;
}

const FILE: &str = "testdata/tfacc-recording.json";

fn a_go_suite_is_replayed_with_its_random_names() {
    let place = Place::new();
    let binary = test_binary("recorded", &["./recorded"]);
    let suite = |engine: &str, mode: &str, endpoint: &str, token: &str| {
        let mut command = tfacc_go(&place, &["--engine", engine, "--http", mode, "exec"]);
        command.arg(&binary).current_dir(place.path(""));
        command.envs([("BOOKMARKS_ENDPOINT", endpoint), ("BOOKMARKS_TOKEN", token)]);
        command
    };
    let tripwire = Tripwire::new();
    let nowhere = format!("https://api.localhost:{}", tripwire.port());
    exits(0, &mut suite("embedded", "replay", &nowhere, "")).says(&["so its acceptance tests are skipped"]);

    let server = Bookmarks::start();
    exits(0, &mut suite("embedded", "record", &server.api.endpoint(), TOKEN)).says(&["no request came"]);
    assert!(!place.path(FILE).exists());
    place.write("server.pem", &server.certificate);
    let mut record =
        suite("embedded", "record", &format!("https://api.localhost:{}", server.tls_port), TOKEN);
    exits(0, record.env("SSL_CERT_FILE", place.path("server.pem")));
    exits(1, &mut suite("embedded", "replay", &server.api.endpoint(), TOKEN))
        .says(&["no request came to be replayed", "without --http replay"]);
    drop(server);
    lacks(&place.read(FILE), &[TOKEN, "set-by-the-test"]);

    let terraform = tfacc_peers::program("terraform").display().to_string();
    exits(0, suite(&terraform, "replay", &nowhere, "another").env_remove("TF_ACC"))
        .says(&["3 passed, 0 failed"]);
    let ran = exits(1, suite("embedded", "replay", &nowhere, "another").env("BOOKMARKS_SUFFIX", "-new"));
    lacks(&ran.says(&["a request was not recorded", "-new-2\""]).text(), &["cleanup", "-run"]);
    tripwire.assert_untouched();
    place.assert_tidy();

    // This server is reached directly, and deletes nothing.
    let runtime = Runtime::new().unwrap();
    let server = runtime.block_on(MockServer::start());
    let created = ResponseTemplate::new(200).set_body_string(r#"{"id": "b1", "title": "another"}"#);
    runtime.block_on(Mock::given(method("POST")).respond_with(created).mount(&server));
    exits(1, &mut suite("embedded", "replay", &server.uri(), "")).says(&["taken for real", "tfacc cleanup"]);
    let found = place.tfacc(&["cleanup", "--dry-run"]).output().unwrap();
    says(&String::from_utf8_lossy(&found.stdout), &["bookmarks_bookmark"]);
}
