//! A worker's line to its supervisor.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use tokio_util::sync::CancellationToken;

use super::messages::{Job, WORKER_VARIABLE};
use crate::os::local_socket::Socket;
use crate::os::worker::{close_input, kill_own_group, parent_id, socket_on_input};
use crate::plugins::launcher::Children;
use crate::report::progress::{Event, Progress};
use crate::settings::random;
use crate::support::environment::variable;
use crate::support::{files, lock};

struct Link {
    job: Job,
    socket: Mutex<Socket>,
    replayed: AtomicUsize,
}

static LINK: LazyLock<Option<Link>> = LazyLock::new(connect);

fn connect() -> Option<Link> {
    let supervisor = variable(WORKER_VARIABLE)?;
    // A worker's children inherit the variable, and only a worker has a socket for its input.
    let socket = socket_on_input()?;
    let Some(job) = read_job(&socket, &supervisor) else {
        // The supervisor is gone already. Going on would run every test of the binary with nobody to watch.
        std::process::exit(1)
    };
    let _ = close_input();
    Some(Link { job, socket: Mutex::new(socket), replayed: AtomicUsize::new(0) })
}

fn read_job(socket: &Socket, supervisor: &str) -> Option<Job> {
    if parent_id()?.to_string() != supervisor {
        return None;
    }
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

pub(crate) fn job() -> Option<&'static Job> {
    LINK.as_ref().map(|link| &link.job)
}

pub(crate) fn is_worker() -> bool {
    LINK.is_some()
}

pub(crate) fn next_replayed() -> Option<&'static str> {
    let link = LINK.as_ref()?;
    let position = link.replayed.fetch_add(1, Ordering::Relaxed);
    link.job.recipe.replay.get(position).map(String::as_str)
}

/// The other end of the line.
pub(super) struct Supervisor;

impl Progress for Supervisor {
    fn tell(&self, event: Event) {
        if let Some(link) = &*LINK {
            if let (Some(diversion), Event::Entered(stage, phase, _)) = (&link.job.diversion, &event) {
                diversion.announce(*stage, *phase);
            }
            let _ = files::write_json_line(&*lock(&link.socket), &event);
        }
    }
}

/// Listens for the supervisor. Its interrupt cancels `interrupt`, and its death ends `children` and this process.
pub(super) fn listen(job: &'static Job, interrupt: CancellationToken, children: Children) -> io::Result<()> {
    random::when_drawn(|| Supervisor.tell(Event::UsedSeed));
    let link = LINK.as_ref().ok_or(io::ErrorKind::NotConnected)?;
    let mut socket = lock(&link.socket).try_clone()?;
    let listening = move || {
        while socket.read_exact(&mut [0]).is_ok() {
            interrupt.cancel();
        }
        children.kill_all();
        let _ = files::remove_tree(&job.sockets);
        kill_own_group();
    };
    std::thread::Builder::new().name("tfacc-link".into()).spawn(listening)?;
    Ok(())
}
