//! A program's segments. Only program headers are read: released binaries have damaged section headers, or none.

use object::LittleEndian;
use object::elf::{FileHeader64, Machine, PF_W, PT_LOAD, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};

use super::memory::Memory;

const MOST_HEADERS: usize = 64;
/// The linker writes two or three. A bad header must not make us search more.
const MOST_DATA_SEGMENTS: usize = 4;

#[derive(Debug)]
pub(super) struct Executable {
    pub machine: Machine,
    entry: u64,
    segments: Vec<Segment>,
}

#[derive(Debug)]
pub(super) struct Segment {
    writable: bool,
    pub offset: u64,
    pub address: u64,
    pub size_in_file: u64,
    size: u64,
}

impl Executable {
    /// `None` unless `file` is a 64-bit, little-endian ELF file.
    pub fn read(file: &impl Memory) -> Option<Self> {
        let header = file.bytes(0, size_of::<FileHeader64<LittleEndian>>())?;
        let header = FileHeader64::<LittleEndian>::parse(header.as_slice()).ok()?;
        let endian = header.endian().ok()?;
        let count = MOST_HEADERS.min(header.e_phnum(endian).into());
        let table = file.bytes(header.e_phoff(endian), count * size_of::<ProgramHeader64<LittleEndian>>())?;
        let table: &[ProgramHeader64<LittleEndian>] = object::slice_from_all_bytes(&table).ok()?;
        let loaded = table.iter().filter(|entry| entry.p_type(endian) == PT_LOAD);
        let segments = loaded.map(|entry| Segment {
            writable: entry.p_flags(endian).contains(PF_W),
            offset: entry.p_offset(endian),
            address: entry.p_vaddr(endian),
            size_in_file: entry.p_filesz(endian),
            size: entry.p_memsz(endian),
        });
        Some(Self {
            machine: header.e_machine(endian),
            entry: header.e_entry(endian),
            segments: segments.collect(),
        })
    }

    /// Moves the segments to where a process has them.
    pub fn relocate(&mut self, entry: u64) {
        let bias = entry.wrapping_sub(self.entry);
        for segment in &mut self.segments {
            segment.address = segment.address.wrapping_add(bias);
        }
        self.entry = entry;
    }

    pub fn contains(&self, address: u64) -> bool {
        self.segments.iter().any(|segment| address.wrapping_sub(segment.address) < segment.size)
    }

    /// Where in the file the byte at `address` is.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let within =
                address.checked_sub(segment.address).filter(|&within| within < segment.size_in_file)?;
            segment.offset.checked_add(within)
        })
    }

    /// The writable segments, last first: the earlier ones hold only what relocation writes.
    pub fn data(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().rev().filter(|segment| segment.writable).take(MOST_DATA_SEGMENTS)
    }
}
