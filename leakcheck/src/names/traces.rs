//! What the census asks of the allocator wrapper.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;
use std::thread;

use tokio::runtime::Handle;

use super::allocator::{self, Block, Scheduled};
use super::holdings::Recorder;
use super::{ThreadPool, Traced, symbols};
use crate::os;

static WORKING: OnceLock<Result<(), &'static str>> = OnceLock::new();

pub(crate) fn start() {
    WORKING.get_or_init(|| {
        if crate::switch::switched_off("LEAKCHECK_NAMES") {
            return Err("LEAKCHECK_NAMES is off");
        }
        os::observer::observe(&Recorder);
        let calibrated = match Handle::try_current() {
            Ok(_) => thread::Builder::new()
                .spawn(allocator::calibrate)
                .is_ok_and(|thread| thread.join().unwrap_or(false)),
            Err(_) => allocator::calibrate(),
        };
        if calibrated {
            Ok(())
        } else if allocator::is_bypassed() {
            Err("the global allocator is not wrapped in a `NamingAllocator`")
        } else {
            Err("the allocator wrapper does not know this tokio or this processor")
        }
    });
}

/// The live tasks of `runtime` that were spawned since `first_serial`, or why they are not known.
pub(crate) fn tasks(runtime: &Handle, first_serial: u64) -> Result<Vec<Traced>, &'static str> {
    WORKING.get().copied().unwrap_or(Err("the allocator wrapper has not started"))?;
    Ok(allocator::unfinished(runtime, Scheduled::OnRuntime, first_serial).into_iter().map(traced).collect())
}

/// A blocking task's header does not name its runtime, so its origin has to tell what and whose it is.
pub(crate) fn blocking_tasks(runtime: &Handle) -> Vec<Traced> {
    let is_blocking_task = |Block { origin, running, .. }: &Block| {
        // A call's plain thread is in no runtime, and spawns through a handle.
        let may_be_ours = origin.runtime.map_or(origin.call.is_some(), |id| id == runtime.id());
        *running && may_be_ours && symbols::is_spawn_blocking(origin)
    };
    allocator::unfinished(runtime, Scheduled::Otherwise, 0)
        .into_iter()
        .filter(is_blocking_task)
        .map(traced)
        .collect()
}

/// The I/O registration that an epoll's token leads to.
pub(crate) fn registration(token: usize) -> Option<Traced> {
    let origin = allocator::origin_of_shared(token)?;
    Some(traced(Block { origin, task: 0, running: false }))
}

/// Rayon's global pool, unless an allocation with one of the `exempt` serials started it.
///
/// Rayon makes a queue for each of its threads, all from one stack, and aligns them as tokio does its tasks.
pub(crate) fn rayon_pool(exempt: &[Range<u64>]) -> Option<ThreadPool> {
    let mut by_stack = BTreeMap::<_, Vec<_>>::new();
    for origin in allocator::origins(exempt) {
        by_stack.entry(origin.stack.as_ptr()).or_default().push(origin);
    }
    let mut queues =
        by_stack.into_values().find(|origins| symbols::is_queue_of_rayons_global_pool(&origins[0]))?;
    let threads = queues.len();
    Some(ThreadPool { threads, start: traced(Block { origin: queues.pop()?, task: 0, running: false }) })
}

fn traced(Block { origin, task, running }: Block) -> Traced {
    Traced { task, running, scope: origin.scope.clone(), place: symbols::place(&origin) }
}
