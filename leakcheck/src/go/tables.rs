//! The tables with which Go's runtime prints tracebacks. Stripping a binary leaves them in place.

use std::ops::Range;

use super::elf::Executable;
use super::goroutine::Frame;
use super::memory::{self, Memory, half_word_in, varint, word_in, words};

const MODULE_WORDS: usize = 30;
/// The longest table of one function that is followed.
const LONGEST_TABLE: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    /// Up to Go 1.15: one table, in which all offsets count from its start.
    Single,
    /// Go 1.16 and 1.17: separate tables, and functions by address.
    Split,
    /// From Go 1.18: functions by their offset in the text.
    Relative,
}

/// The addresses in the runtime's record of the main module.
#[derive(Debug)]
pub(super) struct Tables {
    format: Format,
    /// The size of the shortest instruction. The tables measure code in it.
    instruction_bytes: u64,
    names: u64,
    units: u64,
    files: u64,
    values: u64,
    records: u64,
    index: u64,
    functions: u64,
    pub text: Range<u64>,
    pub bss: Range<u64>,
}

/// One function's record. Its offsets lead into the tables.
pub(super) struct Function {
    pub entry: u64,
    name: u32,
    frame_sizes: u32,
    files: u32,
    lines: u32,
    unit: u32,
}

impl Tables {
    /// The module's record lies among the writable data, and begins with the address of the tables.
    pub fn find(memory: &impl Memory, executable: &Executable) -> Option<Self> {
        for segment in executable.data() {
            let start = segment.address - segment.address % 8;
            for (_, block) in memory::blocks(memory, start, segment.size_in_file, 8 * MODULE_WORDS as u64) {
                let found = words(&block)
                    .array_windows()
                    .find_map(|module| Self::from_module(memory, executable, module));
                if found.is_some() {
                    return found;
                }
            }
        }
        None
    }

    fn from_module(
        memory: &impl Memory,
        executable: &Executable,
        module: &[u64; MODULE_WORDS],
    ) -> Option<Self> {
        // A slice follows: the whole table's own length in the old format, and the names in the others.
        let has_slice = module[1] == module[2] || module[2] == module[3];
        if module[0] == 0 || !has_slice || !executable.contains(module[0]) {
            return None;
        }
        let [version, 0xff, 0xff, 0xff, 0, 0, instruction_bytes @ (1 | 4), 8] =
            memory.word(module[0])?.to_le_bytes()
        else {
            return None;
        };
        let instruction_bytes = instruction_bytes.into();
        let format = match version {
            0xfb => Format::Single,
            0xfa => Format::Split,
            0xf0 | 0xf1 => Format::Relative,
            _ => return None,
        };
        let tables = match format {
            Format::Single => Self {
                format,
                instruction_bytes,
                names: module[0],
                units: module[6],
                files: module[0],
                values: module[0],
                records: module[0],
                index: module[3],
                functions: module[4],
                text: module[12]..module[13],
                bss: module[18]..module[19],
            },
            Format::Split | Format::Relative => Self {
                format,
                instruction_bytes,
                names: module[1],
                units: module[4],
                files: module[7],
                values: module[10],
                records: module[13],
                index: module[16],
                functions: module[17],
                text: module[22]..module[23],
                bss: module[28]..module[29],
            },
        };
        let starts = [tables.index, tables.text.start, tables.bss.start];
        let is_within_program = starts.into_iter().all(|address| executable.contains(address));
        (is_within_program && !tables.text.is_empty() && !tables.bss.is_empty()).then_some(tables)
    }

    /// The entry address and record offset of the function at `position` in the index.
    fn indexed(&self, memory: &impl Memory, position: u64) -> Option<(u64, u64)> {
        if self.format == Format::Relative {
            let pair = memory.word(self.index.wrapping_add(position.wrapping_mul(8)))?;
            return Some((self.text.start.wrapping_add(pair & u64::from(u32::MAX)), pair >> 32));
        }
        let pair = memory.bytes(self.index.wrapping_add(position.wrapping_mul(16)), 16)?;
        Some((word_in(&pair, 0)?, word_in(&pair, 8)?))
    }

    pub fn function_at(&self, memory: &impl Memory, pc: u64) -> Option<Function> {
        if !self.text.contains(&pc) {
            return None;
        }
        let mut low = 0;
        // The index ends with an entry that marks the end of the text.
        let mut high = self.functions.checked_sub(1)?;
        while high - low > 1 {
            let middle = low + (high - low) / 2;
            if self.indexed(memory, middle)?.0 <= pc { low = middle } else { high = middle }
        }
        let (entry, offset) = self.indexed(memory, low)?;
        let after_entry = if self.format == Format::Relative { 4 } else { 8 };
        let record = memory.bytes(self.records.wrapping_add(offset).wrapping_add(after_entry), 32)?;
        let field = |index: usize| half_word_in(&record, 4 * index);
        Some(Function {
            entry,
            name: field(0)?,
            frame_sizes: field(3)?,
            files: field(4)?,
            lines: field(5)?,
            unit: field(7)?,
        })
    }

    pub fn name(&self, memory: &impl Memory, function: &Function) -> Option<String> {
        memory.text(self.names.wrapping_add(function.name.into()))
    }

    /// How far the function has moved the stack pointer at `pc`.
    pub fn frame_size(&self, memory: &impl Memory, function: &Function, pc: u64) -> Option<u64> {
        self.value_at(memory, function.frame_sizes, function.entry, pc).map(u64::from)
    }

    /// The function is the outermost one at `pc`, and the line the innermost: inlined calls are not recovered.
    pub fn frame(&self, memory: &impl Memory, function: &Function, pc: u64) -> Option<Frame> {
        let file = self.value_at(memory, function.files, function.entry, pc)?;
        let line = self.value_at(memory, function.lines, function.entry, pc)?;
        let slot = if self.format == Format::Single { file } else { function.unit.wrapping_add(file) };
        let offset = memory.half_word(self.units.wrapping_add(4 * u64::from(slot)))?;
        let file = memory.text(self.files.wrapping_add(offset.into()))?;
        Some(Frame { function: self.name(memory, function)?, file, line })
    }

    /// Most tables are short, so a little is read first.
    fn value_at(&self, memory: &impl Memory, table: u32, entry: u64, pc: u64) -> Option<u32> {
        if table == 0 {
            return None;
        }
        let address = self.values.wrapping_add(table.into());
        let offset = pc.checked_sub(entry)? / self.instruction_bytes;
        for length in [256, 4 << 10, 64 << 10, LONGEST_TABLE] {
            if let Some(value) = decode(&memory.some_bytes(address, length)?, offset) {
                return Some(value);
            }
        }
        None
    }
}

/// A table is pairs of varints: a zigzag change of the value, and for how much code it then holds.
fn decode(mut bytes: &[u8], offset: u64) -> Option<u32> {
    let mut value = -1_i32;
    let mut end = 0_u64;
    loop {
        let change = varint(&mut bytes).filter(|&change| change != 0 || end == 0)?;
        value = value.wrapping_add((change >> 1).cast_signed() ^ -(change & 1).cast_signed());
        end += u64::from(varint(&mut bytes)?);
        if offset < end {
            return value.try_into().ok();
        }
    }
}
