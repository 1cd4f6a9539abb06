//! The runtime's list of all goroutines. Its place and its records' layout are found, not tabulated.

use std::collections::HashMap;
use std::sync::Arc;

use super::elf::{self, Executable};
use super::memory::{Memory, Paged, half_word_in, word_in, words};
use super::tables::Tables;
use super::{Frame, Goroutine};

const MOST_GOROUTINES: u64 = 1 << 22;
const DEEPEST_STACK: usize = 48;
const STACK_BYTES_READ: u64 = 16 << 10;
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
    tables: Tables,
    /// The address of the slice `runtime.allgs`.
    list: u64,
    layout: Layout,
    calls: HashMap<u64, Option<Call>>,
}

/// Offsets in a goroutine's record.
#[derive(Clone, Copy, Debug)]
struct Layout {
    id: usize,
    status: usize,
    creator: usize,
}

/// What a return address means.
#[derive(Clone, Debug)]
struct Call {
    frame: Arc<Frame>,
    frame_size: u64,
}

impl Scheduler {
    /// The list is the slice, among the zeroed globals, whose first goroutine began in `runtime.main`.
    pub fn find(memory: &impl Memory, executable: &Executable) -> Result<Self, &'static str> {
        if !executable.is_x86_64 {
            return Err("memory is read only on x86-64");
        }
        let tables =
            Tables::find(memory, executable).ok_or("this Go's function tables are not understood")?;
        let mut globals = elf::blocks(memory, tables.bss.start, tables.bss.end - tables.bss.start, 16);
        let found = globals.find_map(|(address, block)| {
            words(&block).array_windows().zip(0..).find_map(|(&[first, length, capacity], index)| {
                let is_slice = 2 <= length && length <= capacity && capacity <= MOST_GOROUTINES;
                let layout = if is_slice { calibrate(memory, &tables, first)? } else { return None };
                Some((address.wrapping_add(8 * index), layout))
            })
        });
        drop(globals);
        let (list, layout) = found.ok_or("this Go's list of goroutines was not found")?;
        Ok(Self { tables, list, layout, calls: HashMap::new() })
    }

    /// The goroutines that have not ended. The main one is always among them.
    ///
    /// The program runs meanwhile, so one could begin another in a record that has been read, and end before its own
    /// is. A second pass therefore adds all that began since the first, even if they have ended too.
    pub fn goroutines(&mut self, memory: &impl Memory) -> Option<Vec<Goroutine>> {
        let (mut goroutines, mut ids, code) = (Vec::new(), Vec::new(), Paged::new(memory));
        for address in self.records(memory)? {
            let record = memory.bytes(address, RECORD_BYTES)?;
            ids.push(word_in(&record, self.layout.id)?);
            if !matches!(self.status(&record)?, NOT_YET_BEGUN | DEAD | DEAD_EXTRA) {
                goroutines.push(self.goroutine(memory, &code, &record)?);
            }
        }
        for (index, address) in self.records(memory)?.into_iter().enumerate() {
            let record = memory.bytes(address, RECORD_BYTES)?;
            // A new record has the id 0 until it is first used.
            if word_in(&record, self.layout.id)? != ids.get(index).copied().unwrap_or(0) {
                goroutines.push(self.goroutine(memory, &code, &record)?);
            }
        }
        goroutines.iter().any(|goroutine| goroutine.id == 1).then_some(goroutines)
    }

    /// The addresses of all records. The list only grows, and the record of an ended goroutine is used again.
    fn records(&self, memory: &impl Memory) -> Option<Vec<u64>> {
        let slice = memory.bytes(self.list, 16)?;
        let length = word_in(&slice, 8).filter(|&length| length <= MOST_GOROUTINES)?;
        let blocks = elf::blocks(memory, word_in(&slice, 0)?, 8 * length, 0);
        let addresses: Vec<_> = blocks.flat_map(|(_, block)| words(&block)).collect();
        (addresses.len() as u64 == length).then_some(addresses)
    }

    fn status(&self, record: &[u8]) -> Option<u32> {
        Some(half_word_in(record, self.layout.status)? & !STATUS_BEING_SCANNED)
    }

    fn goroutine(&mut self, memory: &impl Memory, code: &impl Memory, record: &[u8]) -> Option<Goroutine> {
        let waiting = matches!(self.status(record)?, WAITING | IN_SYSCALL | LEAKED);
        let creator = self.call(code, word_in(record, self.layout.creator)?).map(|call| call.frame);
        let mut frames = Vec::new();
        if waiting {
            self.unwind(memory, code, record, &mut frames);
        }
        let id = word_in(record, self.layout.id)?;
        Some(Goroutine { id, waiting, creator: creator.unwrap_or_default(), parent: None, frames })
    }

    /// Goes as far as it can. The goroutine may wake meanwhile, and then the frames are few or wrong.
    fn unwind(
        &mut self,
        memory: &impl Memory,
        code: &impl Memory,
        record: &[u8],
        frames: &mut Vec<Arc<Frame>>,
    ) -> Option<()> {
        let (sp, mut pc) = (word_in(record, SAVED_SP)?, word_in(record, SAVED_PC)?);
        let stack =
            memory.bytes(sp, word_in(record, STACK_TOP)?.checked_sub(sp)?.min(STACK_BYTES_READ) as usize)?;
        let mut offset = 0_usize;
        while frames.len() < DEEPEST_STACK {
            let call = self.call(code, pc)?;
            frames.push(call.frame);
            offset = offset.checked_add(call.frame_size.try_into().ok()?)?;
            pc = word_in(&stack, offset)?;
            offset += 8;
        }
        Some(())
    }

    fn call(&mut self, memory: &impl Memory, return_address: u64) -> Option<Call> {
        let tables = &self.tables;
        let read = || {
            let pc = return_address - 1;
            let function = tables.function_at(memory, pc)?;
            let frame = Arc::new(tables.frame(memory, &function, pc)?);
            Some(Call { frame, frame_size: tables.frame_size(memory, &function, pc)? })
        };
        if return_address == 0 || !tables.text.contains(&return_address) {
            return None;
        }
        self.calls.entry(return_address).or_insert_with(read).clone()
    }
}

/// The layout of the records that `array` points to, if they are the first two goroutines.
fn calibrate(memory: &impl Memory, tables: &Tables, array: u64) -> Option<Layout> {
    let record =
        |index: u64| Some(words(&memory.bytes(memory.word(array.wrapping_add(8 * index))?, RECORD_BYTES)?));
    let (first, second) = (record(0)?, record(1)?);
    // The second id is not always 2: each processor hands out ids from a range of its own.
    let has_status = |record: &[u64], word: usize| {
        (1..=DEAD_EXTRA.into()).contains(&(record[word] & !u64::from(STATUS_BEING_SCANNED)))
    };
    let id = (SAVED_PC / 8..first.len()).find(|&word| {
        first[word] == 1 && second[word] > 1 && has_status(&first, word - 1) && has_status(&second, word - 1)
    })?;
    let is_main = |pc: u64| {
        let function = tables.function_at(memory, pc).filter(|function| function.entry == pc);
        function
            .and_then(|function| tables.name(memory, &function))
            .is_some_and(|name| name == "runtime.main")
    };
    let entry = (id..first.len()).find(|&word| is_main(first[word]))?;
    Some(Layout { id: 8 * id, status: 8 * id - 8, creator: 8 * entry - 16 })
}
