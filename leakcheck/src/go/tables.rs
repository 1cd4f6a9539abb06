//! The tables with which Go's runtime prints tracebacks. Stripping a binary leaves them in place.

use std::ops::Range;

use super::elf::{self, Executable};
use super::memory::{Memory, half_word_in, word_in, words};
use super::{Frame, portable};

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
        let mut blocks = executable
            .data_ranges()
            .flat_map(|(start, size)| elf::blocks(memory, start, size, 8 * MODULE_WORDS as u64));
        blocks.find_map(|(_, block)| {
            let words = words(&block);
            words.array_windows().find_map(|module| Self::from_module(memory, executable, module))
        })
    }

    fn from_module(
        memory: &impl Memory,
        executable: &Executable,
        module: &[u64; MODULE_WORDS],
    ) -> Option<Self> {
        // A slice follows: the whole table's own length in the old format, and the names in the others.
        let shaped = module[0] != 0 && (module[1] == module[2] || module[2] == module[3]);
        let header =
            if shaped && executable.contains(module[0]) { memory.word(module[0])? } else { return None };
        let format = match header.to_le_bytes() {
            [0xfb, 0xff, 0xff, 0xff, 0, 0, 1, 8] => Format::Single,
            [0xfa, 0xff, 0xff, 0xff, 0, 0, 1, 8] => Format::Split,
            [0xf0 | 0xf1, 0xff, 0xff, 0xff, 0, 0, 1, 8] => Format::Relative,
            _ => return None,
        };
        let [names, units, files, values, records, index, functions, text, text_end, bss, bss_end] =
            match format {
                Format::Single => [0, 6, 0, 0, 0, 3, 4, 12, 13, 18, 19],
                Format::Split | Format::Relative => [1, 4, 7, 10, 13, 16, 17, 22, 23, 28, 29],
            }
            .map(|word| module[word]);
        let (text, bss) = (text..text_end, bss..bss_end);
        let sound = [index, text.start, bss.start].into_iter().all(|address| executable.contains(address));
        (sound && !text.is_empty() && !bss.is_empty()).then_some(Self {
            format,
            names,
            units,
            files,
            values,
            records,
            index,
            functions,
            text,
            bss,
        })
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
        // The index ends with an entry that marks the end of the text.
        let (mut low, mut high) = (0, self.functions.checked_sub(1).filter(|_| self.text.contains(&pc))?);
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

    /// How far the stack pointer at `pc` lies below the function's return address.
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
        Some(Frame { function: self.name(memory, function)?, site: format!("{}:{line}", portable(&file)) })
    }

    /// Most tables are short, so a little is read first.
    fn value_at(&self, memory: &impl Memory, table: u32, entry: u64, pc: u64) -> Option<u32> {
        let (address, offset) = (self.values.wrapping_add(table.into()), pc.checked_sub(entry)?);
        let lengths = [256, 4 << 10, 64 << 10, LONGEST_TABLE].into_iter().filter(|_| table != 0);
        lengths
            .map_while(|length| memory.some_bytes(address, length))
            .find_map(|bytes| decode(&bytes, offset))
    }
}

/// A table is pairs of varints: a zigzag change of the value, and for how many bytes of code it then holds.
fn decode(mut bytes: &[u8], offset: u64) -> Option<u32> {
    let (mut value, mut end) = (-1_i32, 0_u64);
    loop {
        let change = varint(&mut bytes).filter(|&change| change != 0 || end == 0)?;
        value = value.wrapping_add((change >> 1).cast_signed() ^ -(change & 1).cast_signed());
        end += u64::from(varint(&mut bytes)?);
        if offset < end {
            return value.try_into().ok();
        }
    }
}

fn varint(bytes: &mut &[u8]) -> Option<u32> {
    let mut value = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *bytes.split_off_first()?;
        value |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
