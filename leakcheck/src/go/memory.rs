//! Bytes at addresses. None of them is trusted: every read can fail, and every sum wraps or is checked.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File};

const LONGEST_TEXT: usize = 1024;
const PAGE: u64 = 4096;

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

/// A file read by offset: a program, or a process's memory.
#[cfg_attr(not(unix), allow(dead_code))]
pub(super) struct Live(File);

impl Live {
    pub fn of(file: File) -> Self {
        Self(file)
    }

    pub fn of_process(pid: u32) -> Result<Self, String> {
        File::open(format!("/proc/{pid}/mem"))
            .map(Self)
            .map_err(|error| format!("memory cannot be read: {error}"))
    }
}

impl Memory for Live {
    #[cfg(unix)]
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        // An offset is signed, and no address of a process is that high.
        i64::try_from(address).ok()?;
        std::os::unix::fs::FileExt::read_exact_at(&self.0, buffer, address).ok()
    }

    #[cfg(not(unix))]
    fn fill(&self, _: u64, _: &mut [u8]) -> Option<()> {
        None
    }
}

/// Where the kernel placed the program's entry point.
pub(super) fn entry_point(pid: u32) -> Option<u64> {
    const AT_ENTRY: u64 = 9;
    let vector = words(&fs::read(format!("/proc/{pid}/auxv")).ok()?);
    vector.as_chunks().0.iter().find(|[key, _]| *key == AT_ENTRY).map(|[_, address]| *address)
}

/// Memory that does not change, read a page at a time. A search of the function tables makes many small reads.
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
        let (mut pages, offset) = (self.pages.borrow_mut(), (address % PAGE) as usize);
        let start = address - address % PAGE;
        let page = pages.entry(start).or_insert_with(|| self.memory.bytes(start, PAGE as usize));
        match page.as_ref().and_then(|page| page.get(offset..offset + buffer.len())) {
            Some(bytes) => buffer.copy_from_slice(bytes),
            None => self.memory.fill(address, buffer)?,
        }
        Some(())
    }
}
