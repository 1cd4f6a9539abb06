//! Runs the Go readers on arbitrary bytes, and records real bytes to start from.
//!
//! An input is an entry point and then a series of pieces: an address, a length, and that many bytes. The
//! program file and the process's memory share one space, since a process never maps the lowest addresses.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use super::author::Author;
use super::build_info::BuildInfo;
use super::elf::Executable;
use super::memory::{Live, Memory, word_in};
use super::scheduler::{Scheduler, Selection};
use super::{classify, idle};
use crate::calls::FirstSeen;
use crate::os;
use crate::report::snapshot::{Snapshot, Survivor};
use crate::report::tally::Tally;

/// A few bytes can describe a list that takes minutes to read, which a real process has to back with memory.
const MOST_BYTES_READ: usize = 64 << 20;

/// Reads `bytes` as a Go program with its memory, and as a SIGQUIT dump. No input may panic it.
///
/// Returns the goroutines found in the memory.
pub fn fuzz_go_reader(bytes: &[u8]) -> Vec<Survivor> {
    drop(super::judge_dump(None, &String::from_utf8_lossy(bytes)).to_string());
    let pieces = Pieces::parse(bytes.get(8..).unwrap_or_default());
    let survivors = read(&pieces, &pieces, word_in(bytes, 0).unwrap_or(0)).unwrap_or_default();
    drop(Snapshot { survivors: survivors.clone(), ..Snapshot::default() }.to_string());
    survivors
}

/// An input for [`fuzz_go_reader`] that holds what is read of the Go child `pid`.
pub fn fuzz_go_seed(pid: u32) -> Option<Vec<u8>> {
    let pieces = RefCell::default();
    let file = Recorder { live: Live::program(pid)?, pieces: &pieces };
    let memory = Recorder { live: Live::memory(pid).ok()?, pieces: &pieces };
    let entry = os::entry_point(pid)?;
    read(&file, &memory, entry)?;
    let mut seed = entry.to_le_bytes().to_vec();
    for (address, bytes) in pieces.take() {
        seed.extend([address, bytes.len() as u64].map(u64::to_le_bytes).concat());
        seed.extend(bytes);
    }
    Some(seed)
}

fn read(file: &impl Memory, memory: &impl Memory, entry: u64) -> Option<Vec<Survivor>> {
    let mut executable = Executable::read(file)?;
    let module = BuildInfo::find(file, &executable).and_then(|info| info.module);
    executable.relocate(entry);
    let mut scheduler = Scheduler::find(memory, &executable).ok()?;
    scheduler.ids(memory);
    let goroutines = scheduler.goroutines(memory, Selection::All)?;
    let author = Author::new(module.as_deref(), &goroutines);
    let goroutines = idle::beyond(goroutines, &BTreeSet::new());
    let mut tally = Tally::default();
    classify::count(&goroutines, Vec::new(), &author, &FirstSeen::default(), &mut tally);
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
            let after_header = &bytes[16..];
            let (piece, rest) = after_header.split_at(length.min(after_header.len() as u64) as usize);
            by_address.insert(address, piece);
            bytes = rest;
        }
        Self { by_address, allowance: Cell::new(MOST_BYTES_READ) }
    }
}

impl Memory for Pieces<'_> {
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        self.allowance.set(self.allowance.get().checked_sub(buffer.len().max(64))?);
        let (start, piece) = self.by_address.range(..=address).next_back()?;
        let from_address = piece.get(usize::try_from(address - start).ok()?..)?;
        buffer.copy_from_slice(from_address.get(..buffer.len())?);
        Some(())
    }
}

/// Keeps the longest read at each address.
struct Recorder<'a> {
    live: Live,
    pieces: &'a RefCell<BTreeMap<u64, Vec<u8>>>,
}

impl Memory for Recorder<'_> {
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        self.live.fill(address, buffer)?;
        let mut pieces = self.pieces.borrow_mut();
        let piece = pieces.entry(address).or_default();
        if piece.len() < buffer.len() {
            *piece = buffer.to_vec();
        }
        Some(())
    }
}
