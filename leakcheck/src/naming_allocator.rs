//! The wrapper for a program's own global allocator.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

/// Wraps a global allocator of your own, so that leaked tasks and tokio sockets keep their source lines.
///
/// ```
/// use std::alloc::System; // or any other
///
/// #[global_allocator]
/// static ALLOCATOR: leakcheck::NamingAllocator<System> = leakcheck::NamingAllocator::new(System);
/// ```
///
/// Until a census begins, it only passes each request on. Off Linux with glibc, a program that has an allocator of its
/// own also needs the feature `own-allocator`.
#[derive(Debug, Default)]
pub struct NamingAllocator<A>(A);

impl<A> NamingAllocator<A> {
    /// Wraps `allocator`.
    pub const fn new(allocator: A) -> Self {
        Self(allocator)
    }

    /// The allocator that it wraps.
    pub const fn inner(&self) -> &A {
        &self.0
    }
}

// SAFETY: every request goes to the inner allocator unchanged, and its answer is returned unchanged.
unsafe impl<A: GlobalAlloc> GlobalAlloc for NamingAllocator<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        #[cfg(feature = "names")]
        let is_recorded = crate::names::wrapper_records(layout);
        // SAFETY: the caller keeps `alloc`'s contract.
        let block = unsafe { self.0.alloc(layout) };
        #[cfg(feature = "names")]
        if is_recorded && !block.is_null() {
            // SAFETY: the block is new, and a recorded layout is long enough.
            unsafe { crate::names::record(block) };
        }
        block
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps `alloc_zeroed`'s contract.
        unsafe { self.0.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        forget(block, layout);
        // SAFETY: the caller keeps `dealloc`'s contract.
        unsafe { self.0.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        forget(block, layout);
        // SAFETY: the caller keeps `realloc`'s contract.
        unsafe { self.0.realloc(block, layout, size) }
    }
}

#[cfg_attr(not(feature = "names"), allow(unused_variables))]
fn forget(block: *mut u8, layout: Layout) {
    #[cfg(feature = "names")]
    if crate::names::wrapper_records(layout) {
        crate::names::forget(block.addr());
    }
}
