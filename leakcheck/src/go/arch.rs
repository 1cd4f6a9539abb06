//! What depends on the processor. Memory is read on x86-64 and arm64, and a dump on any processor.

use object::elf::{EM_AARCH64, EM_X86_64, Machine};

use super::memory::word_in;

const WORD: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) enum Processor {
    X86_64,
    Arm64,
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
    /// The frame's first argument. It has a slot in the caller's frame, also where it came in a register.
    pub first_argument: Option<u64>,
}

impl Processor {
    pub fn of(machine: Machine) -> Result<Self, &'static str> {
        match machine {
            EM_X86_64 => Ok(Self::X86_64),
            EM_AARCH64 => Ok(Self::Arm64),
            _ => Err("memory is read only on x86-64 and arm64"),
        }
    }

    /// The caller of the frame of `size` bytes at `offset`.
    pub fn caller(self, stack: &[u8], offset: usize, size: u64) -> Option<Caller> {
        let end = offset.checked_add(size.try_into().ok()?)?;
        let (return_address, callers_offset) = match self {
            // The call has pushed it, just above the frame.
            Self::X86_64 => (word_in(stack, end)?, end + WORD),
            // A function without a frame keeps it in a register. Of a waiting goroutine, only the outermost has none.
            Self::Arm64 if size == 0 => return None,
            // The function has saved it, as its frame's lowest word.
            Self::Arm64 => (word_in(stack, offset)?, end),
        };
        let first_argument = word_in(stack, end.checked_add(WORD)?);
        Some(Caller { return_address, offset: callers_offset, first_argument })
    }
}

/// Whether a dump calls the program counter so, on some processor.
pub(super) fn is_program_counter(register: &str) -> bool {
    matches!(register, "rip" | "eip" | "pc")
}
