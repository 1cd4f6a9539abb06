//! What a harness exempts from the census of its own process: its plugins, and whatever a user's hook begins.
#![cfg_attr(not(unix), allow(unused))]

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;

use leakcheck::internal::ProcessExt;
use leakcheck::{Kind, Label, Probe, Process, Runtime};

use crate::support::{BRIEFLY, PATIENCE, assert_settles_clean, eventually};

fn watched() -> (Runtime, Process) {
    let runtime = Runtime::multi_thread(2).unwrap();
    let process = Process::new([&runtime]);
    (runtime, process)
}

/// A shell with a child of its own. Both end when their input does.
fn shell() -> Child {
    let mut command = Command::new("sh");
    command.args(["-c", "cat; true"]).stdin(Stdio::piped()).spawn().unwrap()
}

fn parked_thread(name: &str) {
    let forever = || loop {
        thread::park();
    };
    thread::Builder::new().name(name.into()).spawn(forever).unwrap();
}

#[track_caller]
fn assert_totals<const N: usize>(process: &mut Process, totals: [(Kind, usize); N]) {
    eventually(process, BRIEFLY, |snapshot| snapshot.totals() == totals.into());
}

pub fn a_plugin_is_exempt_with_its_descendants_and_pipes() {
    let (_runtime, mut process) = watched();
    let mut plugin = shell();
    let mut leaked = shell();
    assert_totals(&mut process, [(Kind::File, 2), (Kind::Process, 4)]);
    #[cfg(unix)]
    process.exempt_plugin(plugin.id(), &[std::os::fd::AsRawFd::as_raw_fd(plugin.stdin.as_ref().unwrap())]);
    assert_totals(&mut process, [(Kind::File, 1), (Kind::Process, 2)]);
    leaked.wait().unwrap();
    assert_settles_clean(&mut process);
    plugin.wait().unwrap();
}

pub fn only_threads_of_an_exempt_name_are_exempt() {
    const LONG_NAME: &str = "longer than the kernel keeps";
    let (_runtime, mut process) = watched();
    process.exempt_threads_named(LONG_NAME);
    parked_thread(LONG_NAME);
    assert_settles_clean(&mut process);
    parked_thread("longer");
    assert_totals(&mut process, [(Kind::Thread, 1)]);
}

pub fn what_the_provider_begins_during_a_hook_counts() {
    let (runtime, mut process) = watched();
    let provider = async {
        parked_thread("provider's");
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        (shell(), listener, Label::new(Kind::RpcClient, "client").guard())
    };
    let (mut child, _listener, _client) = process.exempt_own(|| {
        let (done, finished) = mpsc::channel();
        runtime.handle().spawn(async move { done.send(provider.await) });
        finished.recv_timeout(PATIENCE).unwrap()
    });
    let begun = [(Kind::RpcClient, 1), (Kind::Thread, 1), (Kind::Socket, 1), (Kind::Process, 2)];
    assert_totals(&mut process, begun);
    child.wait().unwrap();
}

pub fn what_descends_from_a_hook_is_exempt_also_later() {
    let (_runtime, mut process) = watched();
    let (go_on, told) = mpsc::channel();
    let (helper, mut child, _file) = process.exempt_own(|| {
        let helper = thread::spawn(move || {
            told.recv().unwrap();
            parked_thread("hook's");
            Command::new("sleep").arg("600").spawn().unwrap()
        });
        (helper, shell(), tempfile::tempfile().unwrap())
    });
    assert_settles_clean(&mut process);
    go_on.send(()).unwrap();
    let mut later_child = helper.join().unwrap();
    assert_settles_clean(&mut process);

    parked_thread("after the hook");
    assert_totals(&mut process, [(Kind::Thread, 1)]);
    later_child.kill().unwrap();
    later_child.wait().unwrap();
    child.wait().unwrap();
}

/// Starts a server that greets each connection and never closes it. It builds its event loop only when told to.
fn mock_server() -> (SocketAddr, mpsc::Sender<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let (start, told) = mpsc::channel();
    let serve = async {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let mut kept = Vec::new();
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::io::AsyncWriteExt::write_all(&mut stream, b"!").await.unwrap();
            kept.push(stream);
        }
    };
    thread::spawn(move || {
        told.recv().unwrap();
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve);
    });
    (address, start)
}

/// The mock's end of a connection is exempt, and the provider's end is not.
fn assert_only_the_clients_end_counts(process: &mut Process, mock: SocketAddr) {
    let mut client = TcpStream::connect(mock).unwrap();
    client.set_read_timeout(Some(PATIENCE)).unwrap();
    client.read_exact(&mut [0]).unwrap();
    client.write_all(b"?").unwrap();
    assert_totals(process, [(Kind::Socket, 1)]);
    assert_eq!(process.snapshot().survivors[0].details, format!("to {mock}"));
    drop(client);
    assert_settles_clean(process);
}

pub fn a_mock_servers_late_event_loop_and_connections_are_exempt() {
    let (_runtime, mut process) = watched();
    let (address, start) = process.exempt_own(mock_server);
    start.send(()).unwrap();
    assert_only_the_clients_end_counts(&mut process, address);

    let _providers_own = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    assert_totals(&mut process, [(Kind::Socket, 1), (Kind::File, 3)]);
}

pub fn a_mock_from_before_the_baseline_keeps_its_connections() {
    let (address, start) = mock_server();
    let (_runtime, mut process) = watched();
    start.send(()).unwrap();
    assert_only_the_clients_end_counts(&mut process, address);
}
