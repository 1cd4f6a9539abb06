//! Plugins that a script starts.

use std::net::TcpListener;
use std::{env, fs, thread};

use tempfile::TempDir;
use tfacc_peers::write_script;
use tfacc_proto::host::{Launch, Plugin};

use crate::probe::{self, PATIENCE};

/// Runs `body` in a shell, with this test binary as `$PLUGIN`.
fn start_script(dir: &TempDir, body: &str) -> Plugin {
    let script = dir.path().join("wrapper");
    write_script(&script, body);
    Launch::new(script).env("PLUGIN", env::current_exe().unwrap()).start().unwrap()
}

fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn runs_this_binary(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).unwrap() == env::current_exe().unwrap()
}

pub fn the_server_behind_a_script_is_found_and_killed() {
    let dir = TempDir::new().unwrap();
    let scripts =
        [r#"exec "$PLUGIN" --plugin"#, r#""$PLUGIN" --plugin; exit"#, r#"setsid "$PLUGIN" --plugin & wait"#];
    for body in scripts {
        let killed = start_script(&dir, body);
        assert!(runs_this_binary(killed.serving_pid()), "{body}");
        killed.kill();
        assert!(!is_alive(killed.serving_pid()), "{body}");

        let asked = start_script(&dir, body);
        assert!(asked.shutdown(PATIENCE).unwrap().success(), "{body}");
        assert!(!is_alive(asked.serving_pid()), "{body}");
    }
}

/// A plugin that only listens.
pub fn listen_on_tcp() -> ! {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    println!("1|6|tcp|{}|grpc|", listener.local_addr().unwrap());
    loop {
        thread::park();
    }
}

pub fn the_holder_of_a_tcp_port_is_the_server() {
    let dir = TempDir::new().unwrap();
    let plugin = start_script(&dir, r#"setsid "$PLUGIN" --tcp & wait"#);
    let server = plugin.serving_pid();
    assert!(runs_this_binary(server));
    drop(plugin);
    assert!(!is_alive(server));
}

pub fn a_server_that_was_there_before_is_left_alive() {
    let dir = TempDir::new().unwrap();
    let earlier = probe::as_child().start().unwrap();
    let socket = earlier.endpoint().address().unwrap();
    let plugin = start_script(&dir, &format!("echo '1|6|unix|{socket}|grpc|'; exec sleep 600"));
    assert_eq!(plugin.serving_pid(), earlier.pid());
    plugin.kill();
    assert!(is_alive(earlier.pid()));
}
