//! Children that misbehave. Each gives an error that names it and shows the end of its standard error.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use tempfile::TempDir;
use tfacc_peers::{Started, assert_says, wait_for, write_script};
use tfacc_proto::host::{Connection, Launch};

use crate::probe::{self, block_on, errors};

fn script(dir: &TempDir, body: &str) -> Launch {
    write_script(&dir.path().join("odd-plugin"), body);
    Launch::new(dir.path().join("odd-plugin"))
}

fn refusal(launch: Launch) -> String {
    launch.start().err().expect("the launch to fail").to_string()
}

pub fn what_cannot_start_is_named() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("text"), "hello").unwrap();
    assert_says(&refusal(Launch::new(dir.path().join("absent"))), &["absent", "No such file"]);
    assert_says(&refusal(Launch::new(dir.path().join("text"))), &["text", "Permission denied"]);
    assert_says(&refusal(Launch::new(dir.path())), &["it is a directory"]);
    assert_says(&refusal(probe::as_child().current_dir(dir.path().join("gone"))), &["gone is missing"]);
}

pub fn what_is_no_provider_is_named_with_its_last_words() {
    let dir = TempDir::new().unwrap();
    for (body, expected) in [
        ("exit 0", "ended before its handshake (exit status: 0)"),
        ("exit 3", "ended before its handshake (exit status: 3)"),
        ("kill -KILL $$", "SIGKILL"),
        ("echo Usage: odd; exec sleep 600", "printed \"Usage: odd\" in place of its handshake"),
        (r"printf '\033[2J\377\n'", "printed \"\u{fffd}[2J\u{fffd}\""),
        ("yes | tr -d '\\n'", "yyy...\" in place of its handshake"),
        ("echo '2|6|unix|socket|grpc|'", "handshake version is \"2\""),
        ("echo '1|4|unix|socket|grpc|'", "only 5 and 6 are supported"),
        ("echo '1|5|unix|socket'", "\"netrpc\", not grpc"),
        ("echo '1|5|tcp|nowhere|grpc|'", "not a loopback address"),
        ("echo '1|6|unix|socket|grpc|MIIB'", "insists on TLS, but its certificate cannot be used"),
        ("echo '1|6|unix|socket|grpc|?'", "insists on TLS, but its certificate is not base64"),
    ] {
        let error = refusal(script(&dir, &format!("echo last words >&2; {body}")));
        assert_says(&error, &["odd-plugin", expected, "last words"]);
        assert!(error.len() < 10_000 && !error.contains('\x1b'), "{error:?}");
    }
}

pub fn a_hang_before_the_handshake_is_ended() {
    let dir = TempDir::new().unwrap();
    for body in ["exec sleep 600", "exec yes flood >&2"] {
        let error = refusal(script(&dir, body).timeout(Duration::from_millis(200)).sockets_in(dir.path()));
        assert_says(&error, &["odd-plugin", "printed no handshake within 200ms"]);
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1, "only the script is left");
    }
}

pub fn a_handshake_with_nothing_behind_it_fails_the_connection() {
    let dir = TempDir::new().unwrap();
    let plugin = script(&dir, r#"echo no port >&2; echo "1|6|unix|$TMPDIR/none|grpc|""#).start().unwrap();
    let error = block_on(Connection::open(plugin.endpoint())).err().unwrap();
    assert_says(&error.to_string(), &["Plugin did not respond", "odd-plugin", "no port"]);
}

pub fn a_crash_shows_its_last_words() {
    let plugin = probe::as_child().start().unwrap();
    let name = env::current_exe().unwrap();
    block_on(async {
        let connection = Connection::open(plugin.endpoint()).await.unwrap();
        for text in ["crash", "the next call"] {
            let expected =
                ["Plugin did not respond", name.to_str().unwrap(), "exit status: 3", "out of luck"];
            assert_says(&errors(&connection, text).await, &expected);
        }
    });
}

pub fn a_log_flood_blocks_nothing_and_is_bounded() {
    let plugin = probe::as_child().start().unwrap();
    let found =
        block_on(async { errors(&Connection::open(plugin.endpoint()).await.unwrap(), "flood").await });
    assert_eq!(found, "");
    assert!((1 << 19..=1 << 20).contains(&plugin.log().text().len()));
    assert!(plugin.log().tail().len() < 10_000);
}

pub fn malformed_answers_are_errors_and_the_connection_lives() {
    let plugin = probe::as_child().start().unwrap();
    let name = env::current_exe().unwrap();
    block_on(async {
        let connection = Connection::open(plugin.endpoint()).await.unwrap();
        for text in ["reserved msgpack", "endless msgpack", "torn protobuf"] {
            let expected = [name.to_str().unwrap(), "gave a malformed answer to the PlanResourceChange call"];
            assert_says(&errors(&connection, text).await, &expected);
        }
        assert_eq!(errors(&connection, "").await, "");
    });
}

/// A host in a process of its own. It prints what it has started, and then waits to be killed.
pub fn host() -> ! {
    let program = env::args().nth(2);
    let plugin = program.map_or_else(probe::as_child, Launch::new).start().unwrap();
    println!("{}\n{}", plugin.pid(), plugin.endpoint().address().unwrap());
    loop {
        thread::park();
    }
}

fn start_host(program: Option<&Path>, tmpdir: &Path) -> (Started, String, String) {
    let mut command = Command::new(env::current_exe().unwrap());
    let mut host =
        Started::new(command.arg("--host").args(program).env("TMPDIR", tmpdir).stdout(Stdio::piped()));
    let mut lines = BufReader::new(host.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    (host, lines.next().unwrap(), lines.next().unwrap())
}

pub fn sockets_are_private_and_short_however_long_tmpdir_is() {
    let dir = TempDir::new().unwrap();
    let long = dir.path().join("long ".repeat(40));
    fs::create_dir(&long).unwrap();

    let (host, _, socket) = start_host(None, &long);
    std::os::unix::net::UnixStream::connect(&socket).unwrap();
    drop(host);
    let folder = Path::new(&socket).ancestors().nth(2).unwrap();
    assert!(folder.file_name().unwrap().to_str().unwrap().starts_with("tfacc-"), "{socket}");
    fs::remove_dir_all(folder).unwrap();

    let plugin = probe::as_child().sockets_in(&long).start().unwrap();
    let folder = plugin.socket_dir().to_owned();
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, 0o700);
    drop(plugin);
    assert!(!folder.exists());
}

pub fn a_temp_dir_is_apart_from_the_sockets_however_long_its_path() {
    let dir = TempDir::new().unwrap();
    for name in ["short".to_owned(), "long|".repeat(40)] {
        let folder = dir.path().join(name);
        fs::create_dir(&folder).unwrap();
        let launch = script(&dir, r#"touch "$TMPDIR/left"; echo "1|6|unix|$TMPDIR/plugin1234567890|grpc|""#);
        let plugin = launch.env("TMPDIR", "/overruled").temp_dir(&folder).start().unwrap();
        assert!(plugin.endpoint().address().unwrap().to_string().len() <= 103);
        drop(plugin);
        assert!(folder.join("left").exists());
    }
}

#[cfg(target_os = "linux")]
pub fn a_child_dies_with_a_killed_host() {
    let dir = TempDir::new().unwrap();
    let _ = script(&dir, "echo '1|6|unix|socket|grpc|'; exec sleep 600");
    let (host, pid, _) = start_host(Some(&dir.path().join("odd-plugin")), dir.path());
    let is_alive =
        || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    assert!(is_alive());
    drop(host);
    wait_for("the child to die", || (!is_alive()).then_some(()));
}
