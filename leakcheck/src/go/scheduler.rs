//! The runtime's list of all goroutines. Its place and its records' layout are found, not tabulated.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::arch::Processor;
use super::elf::Executable;
use super::goroutine::{Ancestor, Frame, Goroutine, MAIN_GOROUTINE};
use super::memory::{self, Memory, Paged, half_word_in, word_in, words};
use super::tables::Tables;
use super::{arch, idle, objects, testing};

const MOST_GOROUTINES: u64 = 1 << 22;
/// More are too slow to list after every call.
const MOST_GOROUTINES_AT_A_GLANCE: u64 = 4096;
const DEEPEST_STACK: usize = 48;
const STACK_BYTES_READ: u64 = 16 << 10;
const MOST_ANCESTORS: u64 = 32;
/// Go keeps fifty frames of an ancestor, and up to Go 1.20 a hundred.
const MOST_ANCESTOR_FRAMES: u64 = 100;
/// A slice of return addresses, an id, and the address of a `go` statement.
const ANCESTOR_WORDS: usize = 5;
/// Enough of a goroutine's record to hold its entry function in any Go.
const RECORD_BYTES: usize = 360;
// These have not moved since Go 1.5.
const STACK_TOP: usize = 8;
const SAVED_SP: usize = 56;
const SAVED_PC: usize = 64;

const STATUS_BEING_SCANNED: u32 = 0x1000;
const NOT_YET_BEGUN: u32 = 0;
const IN_SYSCALL: u32 = 3;
const WAITING: u32 = 4;
const DEAD: u32 = 6;
/// Go 1.26 gives this to a waiting goroutine that its collector proved stuck.
const LEAKED: u32 = 10;
const DEAD_EXTRA: u32 = 11;

#[derive(Debug)]
pub(super) struct Scheduler {
    processor: Processor,
    tables: Tables,
    /// The address of the slice `runtime.allgs`.
    list: u64,
    layout: Layout,
    /// By return address.
    calls: HashMap<u64, Option<Call>>,
    /// By goroutine id. They never change, and reading them is most of the cost of passing over a goroutine.
    ancestor_ids: HashMap<u64, Vec<u64>>,
}

/// Which goroutines to read.
#[derive(Clone, Copy)]
pub(super) enum Selection<'a> {
    All,
    /// All. Those that are plainly idle, given this baseline, have only their id and their creator.
    AllBeyond(&'a BTreeSet<u64>),
    /// Those whose `go` statement is in such a function.
    BegunBy(fn(&str) -> bool),
    /// Those of the tests, without their ancestors.
    Tests,
    /// The one with this id, without its ancestors.
    Test(u64),
    /// All, without their ancestors.
    Stacks,
    DescendantsOf(u64),
}

impl Selection<'_> {
    /// For a goroutine that has been read whole, as from a dump.
    pub fn includes(self, goroutine: &Goroutine) -> bool {
        match self {
            Self::All | Self::AllBeyond(_) | Self::Stacks => true,
            Self::BegunBy(is_creator) => is_creator(&goroutine.creator.function),
            Self::Tests => testing::begins_tests(&goroutine.creator.function),
            Self::Test(id) => goroutine.id == id,
            Self::DescendantsOf(id) => goroutine.ancestors.iter().any(|ancestor| ancestor.id == id),
        }
    }
}

/// Offsets in a goroutine's record.
#[derive(Clone, Copy, Debug)]
struct Layout {
    status: usize,
    id: usize,
    creator: usize,
    ancestors: usize,
    start: usize,
}

/// What a return address means.
#[derive(Clone, Debug)]
struct Call {
    frame: Arc<Frame>,
    frame_size: u64,
}

/// One reading of the list.
struct Reading<'a, M> {
    scheduler: &'a mut Scheduler,
    memory: &'a M,
    /// The same memory, for the tables, which do not change.
    code: Paged<'a, M>,
    selection: Selection<'a>,
}

impl Scheduler {
    /// The list is the slice, among the zeroed globals, whose first goroutine began in `runtime.main`.
    pub fn find(memory: &impl Memory, executable: &Executable) -> Result<Self, &'static str> {
        let processor = Processor::of(executable.machine)?;
        let tables =
            Tables::find(memory, executable).ok_or("this Go's function tables are not understood")?;
        for (address, block) in
            memory::blocks(memory, tables.bss.start, tables.bss.end - tables.bss.start, 16)
        {
            for (index, &[array, length, capacity]) in words(&block).array_windows().enumerate() {
                let is_slice = 2 <= length && length <= capacity && capacity <= MOST_GOROUTINES;
                if is_slice && let Some(layout) = calibrate(memory, &tables, array) {
                    let list = address.wrapping_add(8 * index as u64);
                    return Ok(Self {
                        processor,
                        tables,
                        list,
                        layout,
                        calls: HashMap::new(),
                        ancestor_ids: HashMap::new(),
                    });
                }
            }
        }
        Err("this Go's list of goroutines was not found")
    }

    /// The goroutines that have not ended, for a `selection` of all. The main one is always among them.
    pub fn goroutines(&mut self, memory: &impl Memory, selection: Selection) -> Option<Vec<Goroutine>> {
        let goroutines = self.select(memory, selection)?;
        goroutines.iter().any(|goroutine| goroutine.id == MAIN_GOROUTINE).then_some(goroutines)
    }

    /// Some of the goroutines that have not ended. The others cost little.
    ///
    /// The program runs meanwhile, so one could begin another in a record that has been read, and end before its own
    /// is. A second pass therefore adds all that began since the first, even if they have ended too.
    pub fn select(&mut self, memory: &impl Memory, selection: Selection) -> Option<Vec<Goroutine>> {
        let layout = self.layout;
        let mut reading = Reading { scheduler: self, memory, code: Paged::new(memory), selection };
        let mut goroutines = Vec::new();
        let mut ids = Vec::new();
        let mut record = [0; RECORD_BYTES];
        let pages = Paged::new(memory);
        for address in reading.scheduler.records(memory, MOST_GOROUTINES)? {
            pages.fill(address, &mut record)?;
            ids.push(word_in(&record, layout.id)?);
            if layout.is_alive(&record)? && reading.selects(&record)? {
                goroutines.push(reading.goroutine(&record)?);
            }
        }
        let pages = Paged::new(memory);
        for (index, address) in reading.scheduler.records(memory, MOST_GOROUTINES)?.into_iter().enumerate() {
            pages.fill(address, &mut record)?;
            // A new record has the id 0 until it is first used.
            let is_new = word_in(&record, layout.id)? != ids.get(index).copied().unwrap_or(0);
            if is_new && reading.selects(&record)? {
                goroutines.push(reading.goroutine(&record)?);
            }
        }
        if self.ancestor_ids.len() > 2 * ids.len() {
            let in_use: HashSet<_> = ids.into_iter().collect();
            self.ancestor_ids.retain(|id, _| in_use.contains(id));
        }
        objects::join_transports(memory, &mut goroutines);
        Some(goroutines)
    }

    /// The ids of the goroutines that have not ended, for a fraction of the cost. `None` if there are very many.
    pub fn ids(&self, memory: &impl Memory) -> Option<Vec<u64>> {
        self.ids_among(memory, MOST_GOROUTINES_AT_A_GLANCE)
    }

    /// Like [`ids`](Self::ids), however many there are. The main goroutine's is always among them.
    pub fn all_ids(&self, memory: &impl Memory) -> Option<Vec<u64>> {
        self.ids_among(memory, MOST_GOROUTINES).filter(|ids| ids.contains(&MAIN_GOROUTINE))
    }

    fn ids_among(&self, memory: &impl Memory, most_records: u64) -> Option<Vec<u64>> {
        // Records lie side by side, so a page holds several.
        let pages = Paged::new(memory);
        let mut record = vec![0; self.layout.id + 8];
        let mut ids = Vec::new();
        for address in self.records(memory, most_records)? {
            pages.fill(address, &mut record)?;
            if self.layout.is_alive(&record)? {
                ids.push(word_in(&record, self.layout.id)?);
            }
        }
        Some(ids)
    }

    /// The addresses of all records. The list only grows, and the record of an ended goroutine is used again.
    fn records(&self, memory: &impl Memory, at_most: u64) -> Option<Vec<u64>> {
        let (array, length) = memory.slice(self.list).filter(|&(_, length)| length <= at_most)?;
        let blocks = memory::blocks(memory, array, 8 * length, 0);
        let addresses: Vec<_> = blocks.flat_map(|(_, block)| words(&block)).collect();
        (addresses.len() as u64 == length).then_some(addresses)
    }
}

impl Layout {
    fn status(self, record: &[u8]) -> Option<u32> {
        Some(half_word_in(record, self.status)? & !STATUS_BEING_SCANNED)
    }

    fn is_alive(self, record: &[u8]) -> Option<bool> {
        Some(!matches!(self.status(record)?, NOT_YET_BEGUN | DEAD | DEAD_EXTRA))
    }
}

impl<M: Memory> Reading<'_, M> {
    fn selects(&mut self, record: &[u8]) -> Option<bool> {
        let layout = self.scheduler.layout;
        let is_creator = match self.selection {
            Selection::All | Selection::AllBeyond(_) | Selection::Stacks => return Some(true),
            Selection::Test(id) => return Some(word_in(record, layout.id)? == id),
            Selection::DescendantsOf(ancestor) => return self.descends_from(record, ancestor),
            Selection::BegunBy(is_creator) => is_creator,
            Selection::Tests => testing::begins_tests,
        };
        let creator = self.frame(word_in(record, layout.creator)?);
        Some(creator.is_some_and(|creator| is_creator(&creator.function)))
    }

    fn descends_from(&mut self, record: &[u8], ancestor: u64) -> Option<bool> {
        let layout = self.scheduler.layout;
        let id = word_in(record, layout.id)?;
        if !self.scheduler.ancestor_ids.contains_key(&id) {
            let records = self.ancestor_records(word_in(record, layout.ancestors)?).unwrap_or_default();
            self.scheduler.ancestor_ids.insert(id, records.iter().map(|&[_, _, _, id, _]| id).collect());
        }
        Some(self.scheduler.ancestor_ids[&id].contains(&ancestor))
    }

    fn goroutine(&mut self, record: &[u8]) -> Option<Goroutine> {
        let layout = self.scheduler.layout;
        let mut goroutine = Goroutine {
            id: word_in(record, layout.id)?,
            waiting: matches!(layout.status(record)?, WAITING | IN_SYSCALL | LEAKED),
            creator: self.frame(word_in(record, layout.creator)?).unwrap_or_default(),
            stack_top: word_in(record, STACK_TOP)?,
            ..Goroutine::default()
        };
        // The main goroutine's stack tells which code is the author's.
        if let Selection::AllBeyond(baseline) = self.selection
            && goroutine.id != MAIN_GOROUTINE
            && idle::is_plainly_idle(&goroutine, baseline)
        {
            return Some(goroutine);
        }
        // An entry is no return address, so this steps into its first instruction.
        goroutine.start = self.frame(word_in(record, layout.start)?.wrapping_add(1));
        if !matches!(self.selection, Selection::Tests | Selection::Test(_) | Selection::Stacks) {
            goroutine.ancestors = self.ancestors(word_in(record, layout.ancestors)?).unwrap_or_default();
        }
        if goroutine.waiting {
            self.unwind(record, &mut goroutine);
        }
        Some(goroutine)
    }

    /// Goes as far as it can. The goroutine may wake meanwhile, and then the frames are few or wrong.
    fn unwind(&mut self, record: &[u8], goroutine: &mut Goroutine) -> Option<()> {
        let stack_pointer = word_in(record, SAVED_SP)?;
        let used = word_in(record, STACK_TOP)?.checked_sub(stack_pointer)?;
        let stack = self.memory.bytes(stack_pointer, used.min(STACK_BYTES_READ) as usize)?;
        let mut return_address = word_in(record, SAVED_PC)?;
        let mut offset = 0;
        while goroutine.frames.len() < DEEPEST_STACK {
            let call = self.call(return_address)?;
            goroutine.frames.push(call.frame.clone());
            let caller = self.scheduler.processor.caller(&stack, offset, call.frame_size)?;
            if let Some(receiver) = caller.first_argument {
                objects::read_receiver(self.memory, &call.frame.function, receiver, goroutine);
            }
            return_address = caller.return_address;
            offset = caller.offset;
        }
        Some(())
    }

    /// Reads the slice at `address`.
    fn ancestor_records(&self, address: u64) -> Option<Vec<[u64; ANCESTOR_WORDS]>> {
        if address == 0 {
            return None;
        }
        let (array, length) = self.memory.slice(address)?;
        let records = self.memory.bytes(array, 8 * ANCESTOR_WORDS * length.min(MOST_ANCESTORS) as usize)?;
        Some(words(&records).as_chunks().0.to_vec())
    }

    /// Go has already given each inlined call a return address of its own.
    fn ancestors(&mut self, address: u64) -> Option<Vec<Ancestor>> {
        let mut ancestors = Vec::new();
        for [stack, depth, _capacity, id, creator] in self.ancestor_records(address)? {
            let stack = self.memory.bytes(stack, 8 * depth.min(MOST_ANCESTOR_FRAMES) as usize)?;
            let frames = words(&stack).into_iter().filter_map(|address| self.frame(address)).collect();
            ancestors.push(Ancestor { id, frames, creator: self.frame(creator).unwrap_or_default() });
        }
        Some(ancestors)
    }

    fn frame(&mut self, return_address: u64) -> Option<Arc<Frame>> {
        self.call(return_address).map(|call| call.frame)
    }

    fn call(&mut self, return_address: u64) -> Option<Call> {
        let Scheduler { tables, calls, .. } = &mut *self.scheduler;
        let pc = arch::call_before(return_address);
        if !tables.text.contains(&pc) {
            return None;
        }
        let read = || {
            let function = tables.function_at(&self.code, pc)?;
            let frame = Arc::new(tables.frame(&self.code, &function, pc)?);
            Some(Call { frame, frame_size: tables.frame_size(&self.code, &function, pc)? })
        };
        calls.entry(return_address).or_insert_with(read).clone()
    }
}

/// The layout of the records that `array` points to, if they are the first two goroutines.
fn calibrate(memory: &impl Memory, tables: &Tables, array: u64) -> Option<Layout> {
    let record = |index: u64| {
        let address = memory.word(array.wrapping_add(8 * index))?;
        Some(words(&memory.bytes(address, RECORD_BYTES)?))
    };
    let first = record(0)?;
    let second = record(1)?;
    let is_status = |word: u64| (1..=DEAD_EXTRA.into()).contains(&(word & !u64::from(STATUS_BEING_SCANNED)));
    // The second id is not always 2: each processor hands out ids from a range of its own.
    let id = (SAVED_PC / 8..first.len()).find(|&word| {
        first[word] == MAIN_GOROUTINE
            && second[word] > 1
            && is_status(first[word - 1])
            && is_status(second[word - 1])
    })?;
    let is_runtime_main = |pc: u64| {
        let function = tables.function_at(memory, pc).filter(|function| function.entry == pc);
        let name = function.and_then(|function| tables.name(memory, &function));
        name.as_deref() == Some("runtime.main")
    };
    let start = (id..first.len()).find(|&word| is_runtime_main(first[word]))?;
    Some(Layout {
        status: 8 * (id - 1),
        id: 8 * id,
        creator: 8 * (start - 2),
        ancestors: 8 * (start - 1),
        start: 8 * start,
    })
}
