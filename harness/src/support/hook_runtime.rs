//! The runtime of async hooks, checks and fixtures. No census watches it.

use std::io;
use std::panic::{self, PanicHookInfo};
use std::sync::{LazyLock, Mutex};

use tokio::runtime::{Builder, Runtime};

use super::lock;

const THREAD_NAME: &str = "tfacc-hooks";
/// A mock may panic at each request.
const MOST_PANICS: usize = 8;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(start);
static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Runs async code within a hook, a check or a sweeper that has no `_async` form.
///
/// The tasks that it spawns go on running afterwards, and are no leaks.
///
/// ```
/// # async fn is_supported() -> tfacc::Result<bool> { Ok(true) }
/// let step = tfacc::refresh().skip_if(|_| tfacc::block_on(async { Ok(!is_supported().await?) }));
/// ```
pub fn block_on<T>(work: impl Future<Output = super::Result<T>>) -> super::Result<T> {
    if tokio::runtime::Handle::try_current().is_ok() {
        return Err("tfacc::block_on was called from async code; await the future there".into());
    }
    let runtime = RUNTIME.as_ref().map_err(|error| format!("cannot start a runtime: {error}"))?;
    runtime.block_on(work)
}

/// Runs blocking code that may look for the current runtime, as a mock's destructor does.
pub(crate) fn within_runtime(work: impl FnOnce()) {
    let _entered = RUNTIME.as_ref().map(Runtime::enter);
    work();
}

/// What the runtime's tasks have panicked with since this was last asked.
pub(crate) fn take_panics() -> Vec<String> {
    std::mem::take(&mut lock(&PANICS))
}

fn start() -> io::Result<Runtime> {
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        note_panic(info);
        earlier(info);
    }));
    // It has workers, since a mock must answer the provider while no hook runs.
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).thread_name(THREAD_NAME).enable_all();
    builder.on_thread_start(leakcheck::internal::mark_as_hooks_thread).build()
}

/// Tokio catches a task's panic, so an assertion in a mock's handler would otherwise fail nothing.
fn note_panic(info: &PanicHookInfo<'_>) {
    if std::thread::current().name() != Some(THREAD_NAME) {
        return;
    }
    let text = info.to_string();
    let mut panics = lock(&PANICS);
    if panics.len() < MOST_PANICS && !panics.contains(&text) {
        panics.push(text);
    }
}
