//! The table of live tasks, and the only code that knows tokio's private layout.
//!
//! A task is one allocation. It begins with a state word, and soon after come its scheduler's address and its
//! id. [`calibrate`] finds those offsets in a task of its own, and checks the meaning of the state's bits.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;

use tokio::runtime::{Builder, Handle};

use super::origin::{Origin, Parent, ParentKind};
use super::task_number;
use crate::marks::lock;
use crate::scope::Scope;

/// Also the least size of a recorded allocation, and so how much of one can be read.
const ALIGNMENT: usize = crate::os::observer::OBSERVED_ALIGNMENT;
const WORD: usize = size_of::<usize>();
const RUNNING: usize = 0b01;
const COMPLETE: usize = 0b10;

static WRAPPED: AtomicBool = AtomicBool::new(false);
/// How many records have an address in each bucket. `free` is not told a layout, and this spares it the lock.
static BUCKETS: [AtomicU32; 4096] = [const { AtomicU32::new(0) }; 4096];
static ON: AtomicBool = AtomicBool::new(false);
/// Nothing that is done under this lock allocates or frees with [`ALIGNMENT`].
static TABLE: Mutex<Table> = Mutex::new(Table {
    records: BTreeMap::new(),
    tasks: BTreeMap::new(),
    blocking: BTreeSet::new(),
    newest: BTreeMap::new(),
    offsets: None,
    next_serial: 0,
});

thread_local! {
    static UNTRACED: Cell<bool> = const { Cell::new(false) };
    static HOLDS_TABLE: Cell<bool> = const { Cell::new(false) };
}

/// The locked table. Blocks are freed under the lock, and `free` must then not ask for it again.
struct Locked(MutexGuard<'static, Table>);

fn table() -> Locked {
    HOLDS_TABLE.set(true);
    Locked(lock(&TABLE))
}

impl Drop for Locked {
    fn drop(&mut self) {
        HOLDS_TABLE.set(false);
    }
}

impl Deref for Locked {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.0
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut Table {
        &mut self.0
    }
}

fn bucket_of(address: usize) -> &'static AtomicU32 {
    &BUCKETS[address / ALIGNMENT % BUCKETS.len()]
}

/// Whether a `NamingAllocator` must [`record`] a block of this layout, and [`forget`] it.
pub(crate) fn wrapper_records(layout: Layout) -> bool {
    if layout.align() != ALIGNMENT || layout.size() < ALIGNMENT {
        return false;
    }
    WRAPPED.store(true, Ordering::Relaxed);
    true
}

/// Whether a `NamingAllocator` sees the blocks, so that nothing beneath it needs to.
pub(super) fn is_wrapped() -> bool {
    WRAPPED.load(Ordering::Relaxed)
}

/// Whether no block has been seen, though a task has been made.
pub(super) fn is_bypassed() -> bool {
    ON.load(Ordering::Relaxed) && next_serial() == 0
}

pub(super) fn is_untraced() -> bool {
    UNTRACED.get()
}

/// From now on this thread records nothing, and takes no lock.
pub(super) fn stop_on_this_thread() {
    UNTRACED.set(true);
    HOLDS_TABLE.set(true);
}

/// Runs `work` without recording what it allocates on this thread.
pub(crate) fn untraced<T>(work: impl FnOnce() -> T) -> T {
    let outer = UNTRACED.replace(true);
    let result = work();
    UNTRACED.set(outer);
    result
}

/// # Safety
/// `block` must be new, and [`ALIGNMENT`] bytes long or more.
pub(crate) unsafe fn record(block: *mut u8) {
    if ON.load(Ordering::Relaxed) && !UNTRACED.get() {
        // SAFETY: the block is ours and this long. What an earlier task left in it must not be read.
        unsafe { block.write_bytes(0, ALIGNMENT) };
        untraced(|| enter(block.expose_provenance()));
    }
}

fn enter(address: usize) {
    let origin = Arc::new(Origin::here(Parent::current()));
    let thread = this_thread();
    let mut table = table();
    let serial = table.next_serial;
    table.next_serial += 1;
    bucket_of(address).fetch_add(1, Ordering::Relaxed);
    table.records.insert(address, Record { origin, serial, thread, task: None, blocking_task: None });
    if let Some(previous) = table.newest.insert(thread, address) {
        table.identify(previous);
    }
}

/// The address of a thread-local tells threads apart, and asking for it allocates nothing.
fn this_thread() -> usize {
    UNTRACED.with(|flag| std::ptr::from_ref(flag).addr())
}

/// Takes a block out of the table, if it is there, before it is freed.
pub(crate) fn forget(address: usize) {
    if bucket_of(address).load(Ordering::Relaxed) == 0 || HOLDS_TABLE.get() {
        return;
    }
    let mut table = table();
    let Some(record) = table.records.remove(&address) else { return };
    bucket_of(address).fetch_sub(1, Ordering::Relaxed);
    if let Some(task) = record.blocking_task {
        table.blocking.remove(&(task, address));
    }
    if let Some(task) = record.task {
        table.tasks.remove(&task);
    }
    if table.newest.get(&record.thread) == Some(&address) {
        table.newest.remove(&record.thread);
    }
}

struct Record {
    origin: Arc<Origin>,
    serial: u64,
    thread: usize,
    task: Option<u64>,
    /// Its id, if it should be a blocking task. Nothing in one tells it from other blocks.
    blocking_task: Option<u64>,
}

#[derive(Clone, Copy)]
struct Offsets {
    scheduler: usize,
    id: usize,
    blocking_id: Option<usize>,
    scheduler_in_handle: usize,
}

struct Table {
    records: BTreeMap<usize, Record>,
    /// The address of each task whose id has been read.
    tasks: BTreeMap<u64, usize>,
    /// The id and address of each block that may be a blocking task.
    blocking: BTreeSet<(u64, usize)>,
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
        if let Some(id) = offsets.blocking_id.and_then(|offset| self.word(address, offset)) {
            self.enter_as_blocking(address, id as u64);
        }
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

    fn enter_as_blocking(&mut self, address: usize, id: u64) {
        let Some(record) = self.records.get_mut(&address) else { return };
        if let Some(earlier) = record.blocking_task.replace(id) {
            self.blocking.remove(&(earlier, address));
        }
        self.blocking.insert((id, address));
    }

    /// The task of this id, which must be running.
    fn find(&self, task: u64) -> Option<Parent> {
        let parent = |address, kind| Some(Parent { origin: self.records.get(address)?.origin.clone(), kind });
        if let Some(address) = self.tasks.get(&task) {
            return parent(address, ParentKind::AsyncTask);
        }
        let is_running_block = |(_, address): &&(u64, usize)| {
            let state = self.word(*address, 0).map(|state| state & (RUNNING | COMPLETE));
            state == Some(RUNNING)
        };
        let (_, address) = self.blocking.range((task, 0)..=(task, usize::MAX)).find(is_running_block)?;
        parent(address, ParentKind::Thread)
    }
}

/// Where the task began that this thread is running.
pub(super) fn running(task: tokio::task::Id) -> Option<Parent> {
    let task = task_number(task);
    let mut table = table();
    if !table.tasks.contains_key(&task) {
        let newest: Vec<_> = table.newest.values().copied().collect();
        for address in newest {
            table.identify(address);
        }
    }
    table.find(task)
}

/// The scope in which the current task was spawned.
pub(crate) fn inherited_scope() -> Scope {
    let task = tokio::task::try_id().and_then(running).filter(|task| task.kind == ParentKind::AsyncTask);
    task.map(|task| task.origin.scope.clone()).unwrap_or_default()
}

/// Allocations from now on have this serial or a later one.
pub(crate) fn next_serial() -> u64 {
    table().next_serial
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
    let table = table();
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
    let table = table();
    let is_exempt = |record: &Record| exempt.iter().any(|serials| serials.contains(&record.serial));
    table.records.values().filter(|record| !is_exempt(record)).map(|record| record.origin.clone()).collect()
}

/// The origin of an `Arc`'s contents, which follow its counts.
pub(super) fn origin_of_shared(contents: usize) -> Option<Arc<Origin>> {
    Some(table().records.get(&contents.checked_sub(ALIGNMENT)?)?.origin.clone())
}

/// Starts recording, and returns whether a task looks as expected. It must not run within a runtime.
pub(super) fn calibrate() -> bool {
    // A wrapper learns from this that it is one, before any block is recorded beneath it.
    #[repr(align(128))]
    struct Aligned(#[allow(dead_code)] u8);
    drop(std::hint::black_box(Box::new(Aligned(0))));
    ON.store(cfg!(any(target_arch = "x86_64", target_arch = "aarch64")), Ordering::Relaxed);
    let offsets = find_offsets();
    table().offsets = offsets;
    offsets.is_some()
}

/// Runs a task, and finds where in it the scheduler and the id are.
fn find_offsets() -> Option<Offsets> {
    let runtime = untraced(|| Builder::new_current_thread().build()).ok()?;
    let state = |address| Some(table().word(address, 0)? & (RUNNING | COMPLETE));
    let mut task = runtime.spawn(poll_fn(move |context| {
        let address = context.waker().data().addr();
        Poll::Ready((address, state(address)))
    }));
    let (address, while_running) = runtime.block_on(&mut task).ok()?;
    if while_running? != RUNNING || state(address)? != COMPLETE {
        return None;
    }

    let table = table();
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
    drop(table);
    let handle = runtime.handle().clone();
    drop((task, runtime));
    Some(Offsets { scheduler, id, blocking_id: find_blocking_id(&handle, scheduler), scheduler_in_handle })
}

/// A runtime that has `ended` still makes a blocking task, and starts no thread for it.
fn find_blocking_id(ended: &Handle, scheduler: usize) -> Option<usize> {
    let task = ended.spawn_blocking(|| ());
    let number = usize::try_from(task_number(task.id())).ok()?;
    let table = table();
    let address = *table.newest.get(&this_thread())?;
    (scheduler..ALIGNMENT).step_by(WORD).find(|&offset| table.word(address, offset) == Some(number))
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
