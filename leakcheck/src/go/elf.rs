//! A program's segments. Only program headers are read: released binaries have damaged section headers, or none.

use super::memory::{Memory, half_word_in, word_in};

/// Far above the writable data of the largest providers, and a limit on what a bad header can cost.
pub(super) const LARGEST_DATA: u64 = 256 << 20;
const HEADER_SIZE: usize = 56;
const MOST_HEADERS: usize = 64;
const LOAD: u32 = 1;
const WRITABLE: u32 = 2;
const X86_64: u16 = 62;
const GO_BUILD_INFO: &[u8] = b"\xff Go buildinf:";

#[derive(Debug)]
pub(super) struct Executable {
    pub is_x86_64: bool,
    entry: u64,
    segments: Vec<Segment>,
}

#[derive(Debug)]
struct Segment {
    writable: bool,
    offset: u64,
    address: u64,
    size_in_file: u64,
    size: u64,
}

impl Executable {
    /// `None` unless `file` is a 64-bit, little-endian ELF file.
    pub fn read(file: &impl Memory) -> Option<Self> {
        let header = file.bytes(0, 64).filter(|header| header.starts_with(b"\x7fELF\x02\x01"))?;
        let count = MOST_HEADERS.min(u16::from_le_bytes([header[56], header[57]]).into());
        let table = file.bytes(word_in(&header, 32)?, count * HEADER_SIZE)?;
        let loaded = table.chunks(HEADER_SIZE).filter(|entry| half_word_in(entry, 0) == Some(LOAD));
        let segment = |entry: &[u8]| {
            Some(Segment {
                writable: half_word_in(entry, 4)? & WRITABLE != 0,
                offset: word_in(entry, 8)?,
                address: word_in(entry, 16)?,
                size_in_file: word_in(entry, 32)?,
                size: word_in(entry, 40)?,
            })
        };
        Some(Self {
            is_x86_64: u16::from_le_bytes([header[18], header[19]]) == X86_64,
            entry: word_in(&header, 24)?,
            segments: loaded.map(segment).collect::<Option<_>>()?,
        })
    }

    pub fn is_go(&self, file: &impl Memory) -> bool {
        self.data().any(|segment| {
            // The mark is aligned to 16 bytes in memory, and a segment keeps its alignment in the file.
            blocks(file, segment.offset & !15, segment.size_in_file, 0)
                .any(|(_, block)| block.chunks(16).any(|chunk| chunk.starts_with(GO_BUILD_INFO)))
        })
    }

    /// Moves the segments to where a process has them.
    pub fn relocate(&mut self, entry: u64) {
        let bias = entry.wrapping_sub(self.entry);
        self.segments.iter_mut().for_each(|segment| segment.address = segment.address.wrapping_add(bias));
        self.entry = entry;
    }

    pub fn contains(&self, address: u64) -> bool {
        self.segments.iter().any(|segment| address.wrapping_sub(segment.address) < segment.size)
    }

    /// The address and size of the initialised part of each writable segment.
    pub fn data_ranges(&self) -> impl Iterator<Item = (u64, u64)> {
        self.data().map(|segment| (segment.address & !7, segment.size_in_file))
    }

    /// Last first: any before it holds only what relocation writes.
    fn data(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().rev().filter(|segment| segment.writable).take(4)
    }
}

/// Reads a range a block at a time, each with its address and with `overlap` bytes of the next one.
pub(super) fn blocks(
    memory: &impl Memory,
    start: u64,
    size: u64,
    overlap: u64,
) -> impl Iterator<Item = (u64, Vec<u8>)> {
    const BLOCK: u64 = 16 << 10;
    let size = size.min(LARGEST_DATA);
    (0..size).step_by(BLOCK as usize).map_while(move |offset| {
        let address = start.checked_add(offset)?;
        Some((address, memory.bytes(address, (size - offset).min(BLOCK + overlap) as usize)?))
    })
}
