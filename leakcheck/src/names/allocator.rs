//! The allocator wrapper, and the only code that knows tokio's private layout.
//!
//! A task is one allocation. It begins with a state word, and soon after come its scheduler's address and its
//! id. [`calibrate`] finds those offsets in a task of its own, and checks the meaning of the state's bits.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use tokio::runtime::{Builder, Handle};

use super::origin::Origin;
use super::task_number;
use crate::marks::lock;
use crate::scope::Scope;

/// Also the least size of a recorded allocation, and so how much of one can be read.
const ALIGNMENT: usize = 128;
const WORD: usize = size_of::<usize>();
const DEEPEST_STACK: usize = 160;
const RUNNING: usize = 0b01;
const COMPLETE: usize = 0b10;

#[global_allocator]
static ALLOCATOR: Wrapper = Wrapper;
static ON: AtomicBool = AtomicBool::new(false);
/// Nothing that is done under this lock allocates or frees with [`ALIGNMENT`].
static TABLE: Mutex<Table> = Mutex::new(Table {
    records: BTreeMap::new(),
    tasks: BTreeMap::new(),
    newest: BTreeMap::new(),
    offsets: None,
    next_serial: 0,
});

thread_local! {
    static UNTRACED: Cell<bool> = const { Cell::new(false) };
}

struct Wrapper;

fn is_recorded(layout: Layout) -> bool {
    layout.align() == ALIGNMENT && layout.size() >= ALIGNMENT && ON.load(Ordering::Relaxed)
}

// SAFETY: every request goes to `System` unchanged, and its answer is returned unchanged.
unsafe impl GlobalAlloc for Wrapper {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps `alloc`'s contract.
        let block = unsafe { System.alloc(layout) };
        if is_recorded(layout) && !block.is_null() && !UNTRACED.get() {
            // SAFETY: the block is ours and this long. What an earlier task left in it must not be read.
            unsafe { block.write_bytes(0, ALIGNMENT) };
            untraced(|| record(block.expose_provenance()));
        }
        block
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps `alloc_zeroed`'s contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        forget(block, layout);
        // SAFETY: the caller keeps `dealloc`'s contract.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        forget(block, layout);
        // SAFETY: the caller keeps `realloc`'s contract.
        unsafe { System.realloc(block, layout, size) }
    }
}

/// Runs `work` without recording what it allocates on this thread.
pub(crate) fn untraced<T>(work: impl FnOnce() -> T) -> T {
    let outer = UNTRACED.replace(true);
    let result = work();
    UNTRACED.set(outer);
    result
}

#[inline(never)]
fn record(address: usize) {
    let mut stack = [0; DEEPEST_STACK];
    let mut depth = 0;
    let visit = |frame: &backtrace::Frame| {
        stack[depth] = frame.ip().addr();
        depth += 1;
        depth < DEEPEST_STACK
    };
    if crate::site::given().is_none() {
        // SAFETY: the unwinders of x86_64 and aarch64 are thread-safe. The synchronised form shares a lock with
        // symbolisation, which would stall every spawn while a report is being written.
        unsafe { backtrace::trace_unsynchronized(visit) };
    }
    let origin = Arc::new(Origin::here(&stack[..depth], current_task()));
    // The address of a thread-local tells threads apart, and asking for it allocates nothing.
    let thread = UNTRACED.with(|flag| std::ptr::from_ref(flag).addr());
    let mut table = lock(&TABLE);
    let serial = table.next_serial;
    table.next_serial += 1;
    table.records.insert(address, Record { origin, serial, thread, task: None });
    if let Some(previous) = table.newest.insert(thread, address) {
        table.identify(previous);
    }
}

fn forget(block: *mut u8, layout: Layout) {
    if !is_recorded(layout) {
        return;
    }
    let mut table = lock(&TABLE);
    let Some(record) = table.records.remove(&block.addr()) else { return };
    if let Some(task) = record.task {
        table.tasks.remove(&task);
    }
    if table.newest.get(&record.thread) == Some(&block.addr()) {
        table.newest.remove(&record.thread);
    }
}

struct Record {
    origin: Arc<Origin>,
    serial: u64,
    thread: usize,
    task: Option<u64>,
}

#[derive(Clone, Copy)]
struct Offsets {
    scheduler: usize,
    id: usize,
    scheduler_in_handle: usize,
}

struct Table {
    records: BTreeMap<usize, Record>,
    /// The address of each task whose id has been read.
    tasks: BTreeMap<u64, usize>,
    /// Each thread's latest allocation, in which the id may not have been written yet.
    newest: BTreeMap<usize, usize>,
    offsets: Option<Offsets>,
    next_serial: u64,
}

impl Table {
    fn word(&self, address: usize, offset: usize) -> Option<usize> {
        let readable = self.records.contains_key(&address) && offset + WORD <= ALIGNMENT;
        // SAFETY: a block leaves the table, under the lock that `self` is borrowed from, before it is freed.
        readable.then(|| unsafe { peek(address + offset) })
    }

    /// Reads the id of the task at `address`, if it is one.
    fn identify(&mut self, address: usize) {
        let Some(offsets) = self.offsets else { return };
        let Some(scheduler) = self.word(address, offsets.scheduler) else { return };
        let Some(id) = self.word(address, offsets.id) else { return };
        let looks_like_a_task = scheduler > u16::MAX.into() && scheduler.is_multiple_of(WORD) && id != 0;
        if let Some(record) =
            self.records.get_mut(&address).filter(|record| looks_like_a_task && record.task.is_none())
        {
            record.task = Some(id as u64);
            self.tasks.insert(id as u64, address);
        }
    }
}

fn current_task() -> Option<Arc<Origin>> {
    let task = task_number(tokio::task::try_id()?);
    let mut table = lock(&TABLE);
    if !table.tasks.contains_key(&task) {
        let newest: Vec<_> = table.newest.values().copied().collect();
        for address in newest {
            table.identify(address);
        }
    }
    Some(table.records.get(table.tasks.get(&task)?)?.origin.clone())
}

/// The scope in which the current task was spawned.
pub(crate) fn inherited_scope() -> Scope {
    current_task().map(|origin| origin.scope.clone()).unwrap_or_default()
}

/// Allocations from now on have this serial or a later one.
pub(crate) fn next_serial() -> u64 {
    lock(&TABLE).next_serial
}

/// A recorded allocation, read as if it were a task.
pub(super) struct Block {
    pub origin: Arc<Origin>,
    pub task: u64,
    pub running: bool,
}

/// Which blocks to list, by whether they name a runtime as their scheduler.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scheduled {
    OnRuntime,
    /// Blocking tasks, the tasks of other runtimes, and blocks that are no tasks.
    Otherwise,
}

/// The blocks from `first_serial` on that look like unfinished tasks.
pub(super) fn unfinished(runtime: &Handle, wanted: Scheduled, first_serial: u64) -> Vec<Block> {
    let table = lock(&TABLE);
    let Some(offsets) = table.offsets else { return Vec::new() };
    let scheduler = word_of(runtime, offsets.scheduler_in_handle);
    let mut blocks = Vec::new();
    for (&address, record) in table.records.iter().filter(|(_, record)| record.serial >= first_serial) {
        let Some(state) = table.word(address, 0) else { continue };
        let Some(task) = table.word(address, offsets.id) else { continue };
        let is_on_runtime = table.word(address, offsets.scheduler) == scheduler;
        let scheduled = if is_on_runtime { Scheduled::OnRuntime } else { Scheduled::Otherwise };
        if scheduled == wanted && state & COMPLETE == 0 {
            blocks.push(Block {
                origin: record.origin.clone(),
                task: task as u64,
                running: state & RUNNING != 0,
            });
        }
    }
    blocks
}

/// The origins of all live allocations, less those with the `exempt` serials.
pub(super) fn origins(exempt: &[Range<u64>]) -> Vec<Arc<Origin>> {
    let table = lock(&TABLE);
    let is_exempt = |record: &Record| exempt.iter().any(|serials| serials.contains(&record.serial));
    table.records.values().filter(|record| !is_exempt(record)).map(|record| record.origin.clone()).collect()
}

/// The origin of an `Arc`'s contents, which follow its counts.
pub(super) fn origin_of_shared(contents: usize) -> Option<Arc<Origin>> {
    Some(lock(&TABLE).records.get(&contents.checked_sub(ALIGNMENT)?)?.origin.clone())
}

/// Starts recording, and returns whether a task looks as expected. It must not run within a runtime.
pub(super) fn calibrate() -> bool {
    ON.store(cfg!(any(target_arch = "x86_64", target_arch = "aarch64")), Ordering::Relaxed);
    let offsets = find_offsets();
    lock(&TABLE).offsets = offsets;
    offsets.is_some()
}

/// Runs a task, and finds where in it the scheduler and the id are.
fn find_offsets() -> Option<Offsets> {
    let runtime = untraced(|| Builder::new_current_thread().build()).ok()?;
    let state = |address| Some(lock(&TABLE).word(address, 0)? & (RUNNING | COMPLETE));
    let mut task = runtime.spawn(poll_fn(move |context| {
        let address = context.waker().data().addr();
        Poll::Ready((address, state(address)))
    }));
    let (address, while_running) = runtime.block_on(&mut task).ok()?;
    if while_running? != RUNNING || state(address)? != COMPLETE {
        return None;
    }

    let table = lock(&TABLE);
    let holds = |offset: usize, value: Option<usize>| value.is_some() && table.word(address, offset) == value;
    let in_handle = (0..size_of::<Handle>()).step_by(WORD);
    let mut pairs = in_handle
        .flat_map(|in_handle| (WORD..ALIGNMENT).step_by(WORD).map(move |offset| (in_handle, offset)));
    let is_address = |word: &usize| *word > u16::MAX.into();
    let (scheduler_in_handle, scheduler) = pairs.find(|&(in_handle, offset)| {
        holds(offset, word_of(runtime.handle(), in_handle).filter(is_address))
    })?;
    let number = usize::try_from(task_number(task.id())).ok();
    let id = (scheduler..ALIGNMENT).step_by(WORD).find(|&offset| holds(offset, number))?;
    Some(Offsets { scheduler, id, scheduler_in_handle })
}

fn word_of(handle: &Handle, offset: usize) -> Option<usize> {
    let address = std::ptr::from_ref(handle).expose_provenance() + offset;
    // SAFETY: the word lies within the borrowed handle.
    (offset + WORD <= size_of::<Handle>()).then(|| unsafe { peek(address) })
}

/// Reads a word that may be padding, or being written. In Rust that is undefined; for the processor it is not.
///
/// # Safety
/// `address` must be aligned, and within a live allocation.
#[allow(unused_variables, unused_mut, unused_assignments)]
unsafe fn peek(address: usize) -> usize {
    let mut word = 0;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: one load, from an address that the caller vouches for.
    unsafe {
        std::arch::asm!("mov {}, [{}]", out(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: one load, from an address that the caller vouches for.
    unsafe {
        std::arch::asm!("ldr {}, [{}]", out(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}
