//! Bytes at addresses. None of them is trusted: every read can fail, and every sum wraps or is checked.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use crate::os;

const LONGEST_TEXT: usize = 1024;
const PAGE: u64 = 4096;
const BLOCK: u64 = 16 << 10;
/// Far above the writable data of the largest providers, and a limit on what a bad header can cost.
const LARGEST_RANGE: u64 = 256 << 20;

pub(super) trait Memory {
    /// Fills all of `buffer`, or fails.
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()>;

    fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.fill(address, &mut bytes).map(|()| bytes)
    }

    /// Up to `length` bytes: fewer if the next page is not there.
    fn some_bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        self.bytes(address, length)
            .or_else(|| self.bytes(address, length.min((PAGE - address % PAGE) as usize)))
    }

    fn word(&self, address: u64) -> Option<u64> {
        let mut word = [0; 8];
        self.fill(address, &mut word).map(|()| u64::from_le_bytes(word))
    }

    fn half_word(&self, address: u64) -> Option<u32> {
        let mut word = [0; 4];
        self.fill(address, &mut word).map(|()| u32::from_le_bytes(word))
    }

    /// The address and the length of the elements of the Go slice at `address`.
    fn slice(&self, address: u64) -> Option<(u64, u64)> {
        let header = self.bytes(address, 16)?;
        Some((word_in(&header, 0)?, word_in(&header, 8)?))
    }

    /// Text that ends with a zero byte.
    fn text(&self, address: u64) -> Option<String> {
        let bytes = self.some_bytes(address, LONGEST_TEXT)?;
        Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into())
    }
}

pub(super) fn word_in(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(super) fn half_word_in(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(super) fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

/// Takes a number off the front of `bytes`. Each byte holds seven bits of it, the lowest first.
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u32> {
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

/// Reads a range a block at a time, each with its address and with `overlap` bytes of the next one.
pub(super) fn blocks<M: Memory>(
    memory: &M,
    start: u64,
    size: u64,
    overlap: u64,
) -> impl Iterator<Item = (u64, Vec<u8>)> {
    let size = size.min(LARGEST_RANGE);
    (0..size).step_by(BLOCK as usize).map_while(move |offset| {
        let address = start.checked_add(offset)?;
        let length = (size - offset).min(BLOCK + overlap);
        Some((address, memory.bytes(address, length as usize)?))
    })
}

/// A file read by offset: a process's program, or its memory.
pub(super) struct Live(File);

impl Live {
    pub fn program(pid: u32) -> Option<Self> {
        os::open_program(pid).ok().map(Self)
    }

    pub fn file(path: &Path) -> Option<Self> {
        File::open(path).ok().map(Self)
    }

    pub fn memory(pid: u32) -> Result<Self, String> {
        os::open_memory(pid).map(Self).map_err(|error| format!("memory cannot be read: {error}"))
    }
}

impl Memory for Live {
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        os::read_at(&self.0, address, buffer).ok()
    }
}

/// Memory of which each page is read once, for many small reads that lie close together.
pub(super) struct Paged<'a, M> {
    memory: &'a M,
    pages: RefCell<HashMap<u64, Option<Vec<u8>>>>,
}

impl<'a, M> Paged<'a, M> {
    pub fn new(memory: &'a M) -> Self {
        Self { memory, pages: RefCell::default() }
    }
}

impl<M: Memory> Memory for Paged<'_, M> {
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        let mut pages = self.pages.borrow_mut();
        let offset = (address % PAGE) as usize;
        let start = address - address % PAGE;
        let page = pages.entry(start).or_insert_with(|| self.memory.bytes(start, PAGE as usize));
        match page.as_ref().and_then(|page| page.get(offset..offset + buffer.len())) {
            Some(bytes) => buffer.copy_from_slice(bytes),
            None => self.memory.fill(address, buffer)?,
        }
        Some(())
    }
}
