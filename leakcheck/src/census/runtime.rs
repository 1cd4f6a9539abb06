//! A tokio runtime whose tasks and blocking threads can be counted on stable tokio.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};

use super::watch::{self, Threads, Watch};
use crate::{names, os};

/// A tokio runtime that a [`Process`](crate::Process) can watch. Clones share the runtime.
///
/// Dropping the last clone does not wait for blocking tasks, since a leaked one may never return.
#[derive(Clone, Debug)]
pub struct Runtime {
    tokio: Arc<Owned>,
    pub(super) watch: Arc<Watch>,
}

impl Runtime {
    /// A runtime that runs its tasks within [`block_on`](Self::block_on), and while a census settles.
    ///
    /// # Errors
    /// If the system refuses a descriptor.
    pub fn current_thread() -> io::Result<Self> {
        Self::build(&mut Builder::new_current_thread())
    }

    /// A runtime with so many worker threads, and at least one.
    ///
    /// # Errors
    /// If the system refuses a descriptor.
    pub fn multi_thread(workers: usize) -> io::Result<Self> {
        Self::build(Builder::new_multi_thread().worker_threads(workers.max(1)))
    }

    /// Builds a runtime with your settings, such as a stack size.
    ///
    /// This enables all drivers, and replaces the thread names, the thread keep-alive, and the hooks
    /// `on_thread_start`, `on_thread_stop` and `on_thread_park`.
    ///
    /// The first runtime adds a panic hook. A hook that you set later must call the one it replaces.
    ///
    /// # Errors
    /// If the system refuses a descriptor.
    pub fn build(builder: &mut Builder) -> io::Result<Self> {
        watch::begin_recording();
        let tag = os::new_tag();
        let threads = Arc::new(Threads::default());
        let name = tag.clone();
        let on_start = threads.clone();
        let on_stop = threads.clone();
        builder
            .enable_all()
            // No thread lingers, so each one beyond the workers stands for a blocking task.
            .thread_keep_alive(Duration::ZERO)
            // Unlike `on_thread_start`, this runs before `spawn_blocking` returns.
            .thread_name_fn(move || {
                on_start.started.fetch_add(1, Ordering::SeqCst);
                names::skip_next_thread();
                name.clone()
            })
            .on_thread_start(os::stop_counting_thread)
            .on_thread_stop(move || {
                os::release_thread_id();
                on_stop.stopped.fetch_add(1, Ordering::SeqCst);
                watch::announce_change();
            })
            .on_thread_park(|| {
                if Handle::try_current().is_ok_and(|runtime| runtime.metrics().num_alive_tasks() == 0) {
                    watch::announce_change();
                }
            });
        let tokio = names::untraced(|| builder.build())?;
        let watch = Watch::new(tokio.handle().clone(), tag, Some(threads));
        Ok(Self { tokio: Arc::new(Owned(Some(tokio))), watch })
    }

    /// Runs `future` on this thread. It is not a task, so it is not a survivor.
    ///
    /// # Panics
    /// Within another runtime, as tokio's `block_on` does.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.tokio.0.as_ref().expect("the runtime is taken only on drop").block_on(future)
    }

    /// Tokio's handle, to spawn on this runtime or to enter it.
    pub fn handle(&self) -> &Handle {
        &self.watch.handle
    }
}

#[derive(Debug)]
struct Owned(Option<tokio::runtime::Runtime>);

impl Drop for Owned {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
