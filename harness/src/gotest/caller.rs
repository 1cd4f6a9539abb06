//! Finds the test that has started a command.

use std::io::{self, Read};
use std::sync::Mutex;
use std::time::Duration;

use leakcheck::internal::Caller;

use super::floor::Floor;
use super::messages::Request;
use super::reattach::Reattached;
use crate::os::local_socket::Socket;
use crate::support::lock;
use crate::support::wait::{Deadline, poll_until};

/// How long a test may take to show itself.
const PATIENCE: Duration = Duration::from_secs(5);
const UNKNOWN: &str = "no test is seen to run its commands";

/// The error says why the command can have no census.
pub(super) fn find(request: &Request, floor: &Mutex<Floor>) -> Result<Caller, String> {
    let reads_memory = lock(floor).process.reads_memory();
    let found = if reads_memory { by_output(request, floor) } else { by_provider(request, floor)? };
    found.ok_or_else(|| UNKNOWN.into())
}

/// One of the test's goroutines waits on the pipe that the command writes to.
fn by_output(request: &Request, floor: &Mutex<Floor>) -> Option<Caller> {
    if !lock(floor).process.may_have_called(request.pid) {
        return None;
    }
    poll_until(Deadline::after(PATIENCE), || lock(floor).process.caller_of(request.pid)).flatten()
}

/// A dump shows no pipes. But a connection to the command's provider that stays silent keeps a goroutine waiting,
/// and the test is among its ancestors.
fn by_provider(request: &Request, floor: &Mutex<Floor>) -> Result<Option<Caller>, String> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let reattached = Reattached::of(request)?;
    let Some(path) = reattached.0.values().find_map(|entry| entry.socket_path()) else { return Ok(None) };
    let _turn = lock(&ONE_AT_A_TIME);
    let _silent = connect(path).map_err(|error| format!("its provider takes no connection: {error}"))?;
    // The connections of other commands are silent only for a moment.
    let found =
        poll_until(Deadline::after(PATIENCE), || lock(floor).process.caller_behind_silent_connection());
    found.unwrap_or(Ok(None))
}

/// A gRPC server speaks first, so the connection has its goroutine when this returns.
fn connect(path: &str) -> io::Result<Socket> {
    let mut socket = Socket::connect(path)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.read_exact(&mut [0])?;
    Ok(socket)
}
