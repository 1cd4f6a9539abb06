//! What depends on the processor. Memory is read only on x86-64, and a dump on any processor.

use object::elf::{EM_X86_64, Machine};

use super::memory::word_in;

const RETURN_ADDRESS_BYTES: usize = 8;

pub(super) fn check_memory_is_understood(machine: Machine) -> Result<(), &'static str> {
    if machine == EM_X86_64 { Ok(()) } else { Err("memory is read only on x86-64") }
}

/// An address within the call instruction that returns to `return_address`.
pub(super) fn call_before(return_address: u64) -> u64 {
    return_address.wrapping_sub(1)
}

/// What lies above a frame in a copy of a stack.
pub(super) struct Caller {
    pub return_address: u64,
    /// Where the caller's frame begins.
    pub offset: usize,
    /// The frame's first argument. Its slot is the caller's lowest word, also where it came in a register.
    pub first_argument: Option<u64>,
}

/// The caller of the frame of `size` bytes at `offset`.
pub(super) fn caller(stack: &[u8], offset: usize, size: u64) -> Option<Caller> {
    let end = offset.checked_add(size.try_into().ok()?)?;
    let return_address = word_in(stack, end)?;
    let offset = end + RETURN_ADDRESS_BYTES;
    Some(Caller { return_address, offset, first_argument: word_in(stack, offset) })
}

/// Whether a dump calls the program counter so, on some processor.
pub(super) fn is_program_counter(register: &str) -> bool {
    matches!(register, "rip" | "eip" | "pc")
}
