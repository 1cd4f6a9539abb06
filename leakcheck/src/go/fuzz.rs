//! Runs the Go readers on arbitrary bytes, and records real bytes to start from.
//!
//! An input is an entry point and then a series of pieces: an address, a length, and that many bytes. The
//! program file and the process's memory share one space, since a process never maps the lowest addresses.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;

use super::elf::Executable;
use super::memory::{self, Live, Memory, word_in};
use super::scheduler::Scheduler;
use super::{classify, idle};
use crate::report::tally::Tally;
use crate::{Snapshot, Survivor};

/// A few bytes can describe a list that takes minutes to read, which a real process has to back with memory.
const MOST_BYTES_READ: usize = 64 << 20;

/// Reads `bytes` as a Go program with its memory, and as a SIGQUIT dump. No input may panic it.
///
/// Returns the goroutines found in the memory.
#[doc(hidden)]
pub fn fuzz_go_reader(bytes: &[u8]) -> Vec<Survivor> {
    drop(super::judge_dump(None, &String::from_utf8_lossy(bytes)).to_string());
    let pieces = Pieces::parse(bytes.get(8..).unwrap_or_default());
    let survivors = read(&pieces, &pieces, word_in(bytes, 0).unwrap_or(0)).unwrap_or_default();
    drop(Snapshot { survivors: survivors.clone(), ..Snapshot::default() }.to_string());
    survivors
}

/// An input for [`fuzz_go_reader`] that holds what is read of the Go child `pid`.
#[doc(hidden)]
pub fn fuzz_go_seed(pid: u32) -> Option<Vec<u8>> {
    let pieces = RefCell::default();
    let file = Recorder(Live::of(File::open(format!("/proc/{pid}/exe")).ok()?), &pieces);
    let entry = memory::entry_point(pid)?;
    read(&file, &Recorder(Live::of_process(pid).ok()?, &pieces), entry)?;
    let mut seed = entry.to_le_bytes().to_vec();
    for (address, bytes) in pieces.take() {
        seed.extend([address, bytes.len() as u64].map(u64::to_le_bytes).concat());
        seed.extend(bytes);
    }
    Some(seed)
}

fn read(file: &impl Memory, memory: &impl Memory, entry: u64) -> Option<Vec<Survivor>> {
    let mut executable = Executable::read(file)?;
    let _either_way = executable.is_go(file);
    executable.relocate(entry);
    let goroutines = Scheduler::find(memory, &executable).ok()?.goroutines(memory)?;
    let mut tally = Tally::default();
    classify::count(&idle::beyond(goroutines, &[].into()), Vec::new(), &mut tally);
    Some(tally.finish())
}

struct Pieces<'a> {
    by_address: BTreeMap<u64, &'a [u8]>,
    allowance: Cell<usize>,
}

impl<'a> Pieces<'a> {
    fn parse(mut bytes: &'a [u8]) -> Self {
        let mut by_address = BTreeMap::new();
        while let (Some(address), Some(length)) = (word_in(bytes, 0), word_in(bytes, 8)) {
            let piece;
            (piece, bytes) = bytes[16..].split_at(length.min(bytes.len() as u64 - 16) as usize);
            by_address.insert(address, piece);
        }
        Self { by_address, allowance: Cell::new(MOST_BYTES_READ) }
    }
}

impl Memory for Pieces<'_> {
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        self.allowance.set(self.allowance.get().checked_sub(buffer.len().max(64))?);
        let (start, piece) = self.by_address.range(..=address).next_back()?;
        buffer.copy_from_slice(piece.get(usize::try_from(address - start).ok()?..)?.get(..buffer.len())?);
        Some(())
    }
}

/// Keeps the longest read at each address.
struct Recorder<'a>(Live, &'a RefCell<BTreeMap<u64, Vec<u8>>>);

impl Memory for Recorder<'_> {
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        self.0.fill(address, buffer)?;
        let mut pieces = self.1.borrow_mut();
        let piece = pieces.entry(address).or_default();
        if piece.len() < buffer.len() {
            *piece = buffer.to_vec();
        }
        Some(())
    }
}
