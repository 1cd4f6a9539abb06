//! Who is told when the program asks the C library for a block, a descriptor, a thread or a process.
#![allow(unsafe_code, dead_code)]

cfg_select! {
    all(
        target_os = "linux",
        target_env = "gnu",
        not(target_feature = "crt-static"),
        any(target_arch = "x86_64", target_arch = "aarch64"),
    ) => {
        mod glibc;
        pub(crate) use glibc::observe;
    }
    _ => {
        /// Nothing here can stand before the C library, so only blocks are seen, and by an allocator.
        pub(crate) fn observe(_: &'static dyn Observer) {}

        #[cfg(not(feature = "own-allocator"))]
        #[global_allocator]
        static ALLOCATOR: crate::NamingAllocator<std::alloc::System> = crate::NamingAllocator::new(std::alloc::System);
    }
}

/// Only blocks of this alignment, and at least this size, are observed.
pub(crate) const OBSERVED_ALIGNMENT: usize = 128;

/// What a new thread does first. It is given the thread's id.
pub(crate) type ThreadStart = Box<dyn FnOnce(u32) + Send>;

/// Each method runs within a C function, on the thread that called it, so none may panic.
pub(crate) trait Observer: Sync {
    /// # Safety
    /// `block` must be new, and [`OBSERVED_ALIGNMENT`] bytes long or more.
    unsafe fn allocated(&self, block: *mut u8);

    /// It may be any block.
    fn freeing(&self, block: usize);

    fn opened(&self, descriptor: i32);

    /// It must take no lock, since a signal handler may call it.
    fn closing(&self, descriptor: i32);

    fn starting_thread(&self) -> Option<ThreadStart>;

    fn started_process(&self, pid: u32);

    /// This is a copy of the process, in which any lock may be held for ever.
    fn is_forked_child(&self);
}
