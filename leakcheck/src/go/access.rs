//! Whether this machine lets goroutines be read.

use std::io;

use super::arch::Processor;
use super::elf::Executable;
use super::memory::Live;
use crate::os;

/// Why the goroutines of a child could not be read from its memory.
#[derive(Debug)]
pub enum MemoryBar {
    /// By `LEAKCHECK_GO_MEMORY`.
    SwitchedOff,
    /// Not on this system or processor.
    Unsupported(String),
    /// The system forbids it.
    Refused(io::Error),
}

/// Tries what reading a Go program needs, on a child in any language. None if nothing stands in the way.
pub fn memory_bar(pid: u32) -> Option<MemoryBar> {
    if crate::switch::switched_off("LEAKCHECK_GO_MEMORY") {
        return Some(MemoryBar::SwitchedOff);
    }
    match os::open_memory(pid) {
        Ok(_) => {}
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            return Some(MemoryBar::Refused(error));
        }
        Err(error) => return Some(MemoryBar::Unsupported(format!("memory cannot be read: {error}"))),
    }
    let understood = match Live::program(pid).and_then(|file| Executable::read(&file)) {
        Some(executable) => Processor::of(executable.machine),
        None => Err("only 64-bit, little-endian programs are read"),
    };
    understood.err().map(|why| MemoryBar::Unsupported(why.into()))
}
