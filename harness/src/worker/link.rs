//! A worker's line to its supervisor.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Once, OnceLock, Weak};

use rustix::process::{Signal, getppid, kill_current_process_group};
use tfacc_proto::host::Plugin;
use tokio_util::sync::CancellationToken;

use super::messages::{Event, Job, WORKER_VARIABLE};
use crate::report::secrets::Secrets;
use crate::store::run_dir::RunDir;
use crate::support::lock;

struct Link {
    job: Job,
    socket: Mutex<UnixStream>,
    replayed: AtomicUsize,
}

static LINK: LazyLock<Option<Link>> = LazyLock::new(connect);
static INTERRUPT: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static SECRETS: LazyLock<Mutex<Secrets>> = LazyLock::new(Mutex::default);
static CHILDREN: Mutex<Vec<Weak<Plugin>>> = Mutex::new(Vec::new());
static WORK_LOCK: OnceLock<File> = OnceLock::new();

fn connect() -> Option<Link> {
    let supervisor = crate::support::environment::variable(WORKER_VARIABLE)?;
    // A worker's children inherit the variable, and only a worker has a socket for its input.
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    socket.local_addr().ok()?;
    let mut line = String::new();
    let read = getppid().is_some_and(|parent| parent.as_raw_nonzero().to_string() == supervisor)
        && BufReader::new(&socket).read_line(&mut line).is_ok();
    // The supervisor is gone already. Going on would run every test of the binary with nobody to watch.
    let Some(job) = serde_json::from_str(&line).ok().filter(|_| read) else { std::process::exit(1) };
    let _ = File::open("/dev/null").map(rustix::stdio::dup2_stdin);
    Some(Link { job, socket: Mutex::new(socket), replayed: AtomicUsize::new(0) })
}

pub(crate) fn job() -> Option<&'static Job> {
    LINK.as_ref().map(|link| &link.job)
}

pub(crate) fn is_worker() -> bool {
    LINK.is_some()
}

pub(crate) fn next_replayed() -> Option<&'static str> {
    let link = LINK.as_ref()?;
    link.job.recipe.replay.get(link.replayed.fetch_add(1, Ordering::Relaxed)).map(String::as_str)
}

pub(crate) fn note_seed() {
    static NOTED: Once = Once::new();
    NOTED.call_once(|| send(Event::UsedSeed));
}

pub(crate) fn send(event: Event) {
    if let Some(link) = &*LINK {
        let _ = crate::support::files::write_json_line(&*lock(&link.socket), &event);
    }
}

/// The supervisor hears of each secret at once, since this process may die with it in its last words.
pub(crate) fn with_secrets<T>(work: impl FnOnce(&mut Secrets) -> T) -> T {
    let mut secrets = lock(&SECRETS);
    let outcome = work(&mut secrets);
    let news = secrets.news();
    if !news.is_empty() {
        send(Event::Secrets(news));
    }
    outcome
}

/// Cancelled when the user interrupts the run.
pub(crate) fn interrupt() -> &'static CancellationToken {
    &INTERRUPT
}

/// A share in the lock that shows this worker, or a CLI of its, to be still at work.
pub(crate) fn work_lock() -> io::Result<File> {
    WORK_LOCK.get().ok_or(io::ErrorKind::NotFound)?.try_clone()
}

pub(crate) fn adopt(child: &Arc<Plugin>) {
    lock(&CHILDREN).push(Arc::downgrade(child));
}

/// Kills each provider with its process group, which the death signal would miss.
pub(crate) fn kill_children() {
    lock(&CHILDREN).iter().filter_map(Weak::upgrade).for_each(|child| _ = child.kill());
}

/// Takes the work lock, and listens for an interrupt and for the supervisor's death.
pub(crate) fn begin(job: &'static Job) -> io::Result<()> {
    let work = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(RunDir(job.directory.clone()).work_lock())?;
    work.lock()?;
    let _ = WORK_LOCK.set(work);
    let mut socket = lock(&LINK.as_ref().ok_or(io::ErrorKind::NotConnected)?.socket).try_clone()?;
    let listen = move || {
        while socket.read_exact(&mut [0]).is_ok() {
            INTERRUPT.cancel();
        }
        kill_children();
        let _ = crate::support::files::remove_tree(&job.sockets);
        let _ = kill_current_process_group(Signal::KILL);
    };
    std::thread::Builder::new().name("tfacc-link".into()).spawn(listen).map(drop)
}
