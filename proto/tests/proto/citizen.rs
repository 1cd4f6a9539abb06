//! What a plugin's process does besides answering calls.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use leakcheck::{Kind, Probe, Rules};
use prost::Message;
use tfacc_peers::{Started, assert_says, wait_for};
use tfacc_proto::Handshake;
use tfacc_proto::grpc::{Channel, Status};
use tfacc_proto::host::{Connection, Endpoint};

use crate::probe::{self, PATIENCE, block_on, errors};

/// Starts a plugin as Terraform does: with the cookie, and with nothing that would end it.
pub fn start(command: &mut Command) -> (Started, Handshake) {
    command.env("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
    let mut plugin = Started::new(command.arg("--plugin").stdout(Stdio::piped()).stderr(Stdio::piped()));
    let line = BufReader::new(plugin.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (plugin, line.parse().unwrap())
}

/// Everything on standard error, which ends when the plugin does.
fn last_words(plugin: &mut Started) -> String {
    let mut stderr = plugin.0.stderr.take().unwrap();
    let mut text = String::new();
    let reading = thread::spawn(move || stderr.read_to_string(&mut text).map(|_| text));
    wait_for("the plugin to end", || reading.is_finished().then_some(()));
    reading.join().unwrap().unwrap()
}

pub async fn is_serving(channel: &Channel) -> Result<bool, Status> {
    let answer = channel.unary("/grpc.health.v1.Health/Check", &"plugin".to_owned().encode_to_vec()).await?;
    Ok(u32::decode(answer) == Ok(1))
}

pub fn by_hand_it_explains_itself() {
    let output = Command::new(env::current_exe().unwrap()).arg("--plugin").output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert_says(&String::from_utf8_lossy(&output.stderr), &["This program is a plugin", "-debug"]);
}

pub fn it_is_healthy_and_streams_its_stdout() {
    let plugin = probe::as_child().start().unwrap();
    block_on(async {
        let channel = Channel::dial(plugin.endpoint().address().unwrap()).await.unwrap();
        let mut printed = channel.subscribe("/plugin.GRPCStdio/StreamStdio", &[]).await.unwrap();
        assert!(is_serving(&channel).await.unwrap());
        errors(&Connection::open(plugin.endpoint()).await.unwrap(), "print").await;
        assert!(printed.next().await.unwrap().unwrap().ends_with(b"printed on stdout\n"));
    });
}

pub fn it_ignores_sigint_and_closes_on_sigterm() {
    let (mut plugin, handshake) = start(&mut Command::new(env::current_exe().unwrap()));
    block_on(async {
        plugin.signal("INT");
        let connection =
            Connection::open(&Endpoint::new(handshake.address.clone(), handshake.protocol)).await.unwrap();
        assert_eq!(errors(&connection, "").await, "");
        plugin.signal("TERM");
        assert!(plugin.wait().success());
    });
    assert_eq!(last_words(&mut plugin), "closed\n");
    assert!(!std::path::Path::new(&handshake.address.to_string()).exists());
}

pub fn it_exits_when_its_host_dies() {
    let mut shell = Command::new("sh");
    let (mut host, handshake) =
        start(shell.args(["-c", r#""$0" "$1" & wait"#]).arg(env::current_exe().unwrap()));
    block_on(async {
        let connection =
            Connection::open(&Endpoint::new(handshake.address, handshake.protocol)).await.unwrap();
        assert_eq!(errors(&connection, "").await, "");
        host.signal("KILL");
        assert_eq!(last_words(&mut host), "closed\n");
    });
}

pub fn it_offers_a_census_only_when_asked() {
    assert!(probe::as_child().start().unwrap().census().is_none());
    let plugin = probe::as_child().with_census().start().unwrap();
    let mut census = plugin.census().unwrap();
    let rules = Rules::default();
    let call =
        |text| block_on(async { errors(&Connection::open(plugin.endpoint()).await.unwrap(), text).await });

    call("");
    let clean = census.settle(PATIENCE, &rules);
    assert!(
        clean.is_clean() && !clean.not_checked.iter().any(|what| what.contains("everything")),
        "{clean:?}"
    );

    call("leak");
    let leak = wait_for("only the leak to be left", || {
        <[_; 1]>::try_from(census.settle(Duration::from_millis(50), &rules).survivors).ok()
    });
    assert_eq!((leak[0].kind, leak[0].count), (Kind::StopMerger, 1));
    assert_says(&format!("{leak:?}"), &["probe.rs:", "PlanResourceChange probe"]);

    block_on(async { Connection::open(plugin.endpoint()).await.unwrap().stop().await.unwrap() });
    assert!(census.settle(PATIENCE, &rules).is_clean());
    plugin.kill();
    assert_says(&census.snapshot().not_checked.concat(), &["everything", "did not answer"]);
}
