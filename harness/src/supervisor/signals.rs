//! Signals to end. The first asks every worker to stop and tear down; the second ends the process at once.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use super::cleanup;
use super::process::News;
use crate::os::signals::{EndRequest, EndRequests};
use crate::store::run_dir::RunDir;
use crate::support::{lock, say};

pub(crate) const EXIT_STATUS: u8 = 130;

/// One Ctrl-C can arrive twice, from the terminal and from a test runner that passes it on.
const ECHO: Duration = Duration::from_millis(100);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static WORKERS: Mutex<BTreeMap<PathBuf, Sender<News>>> = Mutex::new(BTreeMap::new());
static HOLDS: Mutex<usize> = Mutex::new(0);

pub(crate) fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

/// Puts off the exit that a signal asks for. When the last hold is dropped after a signal, the process exits.
pub(crate) struct Hold(());

impl Hold {
    pub fn new() -> Self {
        static LISTEN: Once = Once::new();
        *lock(&HOLDS) += 1;
        LISTEN.call_once(|| {
            let thread = std::thread::Builder::new().name("tfacc-signals".into());
            let listening = EndRequests::catch().and_then(|requests| thread.spawn(|| listen(requests)));
            if let Err(error) = listening {
                say(&format!("warning: a signal will end this run without teardown: {error}"));
            }
        });
        Self(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut holds = lock(&HOLDS);
        *holds -= 1;
        if *holds == 0 && interrupted() {
            std::process::exit(EXIT_STATUS.into());
        }
    }
}

/// Passes interrupts on to the watcher of one worker, for as long as it lives.
pub(super) struct Subscription(PathBuf);

impl Subscription {
    pub fn new(directory: PathBuf, news: Sender<News>) -> Self {
        let mut workers = lock(&WORKERS);
        if interrupted() {
            let _ = news.send(News::Interrupt);
        }
        workers.insert(directory.clone(), news);
        Self(directory)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        lock(&WORKERS).remove(&self.0);
    }
}

fn listen(mut requests: EndRequests) {
    requests.wait();
    let first = Instant::now();
    interrupt_workers();
    while let Some(request) = requests.wait() {
        if request == EndRequest::Deliberate && first.elapsed() >= ECHO {
            end_at_once();
        }
    }
}

fn interrupt_workers() {
    // If no case holds the exit off, dropping this ends the process.
    let _hold = Hold::new();
    let workers = lock(&WORKERS);
    INTERRUPTED.store(true, Ordering::SeqCst);
    if !workers.is_empty() {
        say("interrupted: stopping and tearing down; interrupt again to end at once");
    }
    for news in workers.values() {
        let _ = news.send(News::Interrupt);
    }
}

fn end_at_once() -> ! {
    for directory in lock(&WORKERS).keys().filter(|directory| !RunDir(directory.into()).is_disowned()) {
        say(&format!("not torn down; to destroy what remains: {}", cleanup::command(directory)));
    }
    std::process::exit(EXIT_STATUS.into())
}
