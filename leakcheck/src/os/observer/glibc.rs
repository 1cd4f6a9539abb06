//! Stands between the program and glibc, to see tasks, descriptors, threads and processes begin.
//!
//! The program's own definition of a C function is the one that the standard library calls. Each here passes its
//! arguments on to the next definition, returns its answer unchanged, and makes no system call of its own. They are
//! weak, so they give way to an allocator or a sanitizer that defines the same names.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_uint, c_ulong, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{OBSERVED_ALIGNMENT, Observer, ThreadStart};

const RTLD_NEXT: Pointer = std::ptr::without_provenance_mut(usize::MAX);
const F_DUPFD_CLOEXEC: c_int = 1030;

type Pointer = *mut c_void;
type Routine = unsafe extern "C-unwind" fn(Pointer) -> Pointer;

static OBSERVER: OnceLock<&'static dyn Observer> = OnceLock::new();

thread_local! {
    static LOOKING_UP: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    fn dlsym(handle: Pointer, name: *const c_char) -> Pointer;
    fn dirfd(directory: Pointer) -> c_int;
    fn pthread_getcpuclockid(thread: c_ulong, clock: *mut c_int) -> c_int;
    safe fn pthread_self() -> c_ulong;
    safe fn __errno_location() -> *mut c_int;
}

/// Tells `observer` of all that begins from now on. A call of this is also what links the definitions below.
#[inline(never)]
pub(crate) fn observe(observer: &'static dyn Observer) {
    let _ = OBSERVER.set(observer);
}

/// Leaves `errno` as it was.
fn tell(news: impl FnOnce(&dyn Observer)) {
    let Some(observer) = OBSERVER.get() else { return };
    // SAFETY: glibc gives the address of this thread's own `errno`.
    let errno = unsafe { __errno_location().read() };
    news(*observer);
    // SAFETY: as above.
    unsafe { __errno_location().write(errno) };
}

/// Finds the definition that ours hides. `name` ends in a zero byte.
#[cold]
fn look_up(name: &str, cache: &AtomicPtr<c_void>) -> Pointer {
    let outer = LOOKING_UP.replace(true);
    // SAFETY: the name is a C string.
    let next = unsafe { dlsym(RTLD_NEXT, name.as_ptr().cast()) };
    LOOKING_UP.set(outer);
    if next.is_null() {
        std::process::abort();
    }
    cache.store(next, Ordering::Relaxed);
    next
}

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp {}"
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b {}"
    };
}

/// Defines C functions. In each body, the first name is a closure that makes the real call.
///
/// What stands in brackets is the answer to a call that `dlsym` itself makes before the real function is known.
/// On these processors a variadic argument is passed as any other is, so `open` and `fcntl` declare theirs.
macro_rules! interpose {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $([$while_looking_up:expr])? = |$real:ident| $body:expr;)*) => {$(
        #[allow(clippy::unused_unit)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            let mut next = NEXT.load(Ordering::Relaxed);
            if next as usize == 0 {
                $(if LOOKING_UP.get() {
                    return $while_looking_up;
                })?
                next = look_up(concat!(stringify!($name), "\0"), &NEXT);
            }
            // SAFETY: this is the function's signature in C, and our caller keeps its contract.
            let $real = |$($argument: $type),*| unsafe {
                std::mem::transmute::<Pointer, unsafe extern "C-unwind" fn($($type),*) -> $result>(next)($($argument),*)
            };
            $body
        }
        std::arch::global_asm!(
            ".balign 4",
            concat!(".weak ", stringify!($name)),
            concat!(".type ", stringify!($name), ", @function"),
            concat!(stringify!($name), ":"),
            jump!(),
            sym $name,
        );
    )*};
}

interpose! {
    fn posix_memalign(block: *mut Pointer, alignment: usize, size: usize) -> c_int = |real| {
        let error = real(block, alignment, size);
        if error == 0 && alignment == OBSERVED_ALIGNMENT && size >= OBSERVED_ALIGNMENT {
            // SAFETY: the call has written the address of a new block, which nobody else has yet.
            tell(|observer| unsafe { observer.allocated(block.read().cast()) });
        }
        error
    };
    // `dlsym` may free a block while it looks for `free`. That one stays.
    fn free(block: Pointer) -> () [()] = |real| {
        freeing(block);
        real(block);
    };
    fn realloc(block: Pointer, size: usize) -> Pointer = |real| {
        freeing(block);
        real(block, size)
    };

    fn open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int = |real| opened(real(path, flags, mode));
    fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int = |real| opened(real(path, flags, mode));
    fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int = |real| opened(real(family, kind, protocol));
    fn accept4(listener: c_int, address: Pointer, length: Pointer, flags: c_int) -> c_int =
        |real| opened(real(listener, address, length, flags));
    fn epoll_create1(flags: c_int) -> c_int = |real| opened(real(flags));
    fn eventfd(count: c_uint, flags: c_int) -> c_int = |real| opened(real(count, flags));
    fn pipe2(ends: *mut [c_int; 2], flags: c_int) -> c_int = |real| opened_pair(real(ends, flags), ends);
    fn socketpair(family: c_int, kind: c_int, protocol: c_int, ends: *mut [c_int; 2]) -> c_int =
        |real| opened_pair(real(family, kind, protocol, ends), ends);
    fn fcntl(descriptor: c_int, command: c_int, argument: usize) -> c_int = |real| {
        let answer = real(descriptor, command, argument);
        if command == F_DUPFD_CLOEXEC { opened(answer) } else { answer }
    };
    fn opendir(path: *const c_char) -> Pointer = |real| {
        let directory = real(path);
        opened(descriptor_of(directory));
        directory
    };
    fn close(descriptor: c_int) -> c_int = |real| {
        tell(|observer| observer.closing(descriptor));
        real(descriptor)
    };
    fn closedir(directory: Pointer) -> c_int = |real| {
        tell(|observer| observer.closing(descriptor_of(directory)));
        real(directory)
    };

    fn posix_spawnp(pid: *mut u32, file: Pointer, actions: Pointer, settings: Pointer, argv: Pointer, env: Pointer)
        -> c_int = |real| {
        let error = real(pid, file, actions, settings, argv, env);
        if error == 0 && !pid.is_null() {
            // SAFETY: the call has written the id.
            tell(|observer| observer.started_process(unsafe { pid.read() }));
        }
        error
    };
    fn fork() -> c_int = |real| {
        let answer = real();
        match u32::try_from(answer) {
            Ok(0) => tell(|observer| observer.is_forked_child()),
            Ok(pid) => tell(|observer| observer.started_process(pid)),
            Err(_) => {}
        }
        answer
    };
    fn pthread_create(thread: Pointer, settings: Pointer, routine: Routine, argument: Pointer) -> c_int = |real| {
        let Some(first) = OBSERVER.get().and_then(|observer| observer.starting_thread()) else {
            return real(thread, settings, routine, argument);
        };
        let start = Box::into_raw(Box::new(Start { first, routine, argument }));
        let error = real(thread, settings, start_thread, start.cast());
        if error != 0 {
            // SAFETY: no thread has been started to take it.
            drop(unsafe { Box::from_raw(start) });
        }
        error
    };
}

/// Runs for each block that the program frees, so it first asks what is cheapest.
#[inline(always)]
fn freeing(block: Pointer) {
    if block as usize & (OBSERVED_ALIGNMENT - 1) == 0 {
        tell(|observer| observer.freeing(block.addr()));
    }
}

fn opened(descriptor: c_int) -> c_int {
    if descriptor >= 0 {
        tell(|observer| observer.opened(descriptor));
    }
    descriptor
}

fn opened_pair(answer: c_int, ends: *mut [c_int; 2]) -> c_int {
    if answer == 0 {
        // SAFETY: the call has written both.
        for end in unsafe { ends.read() } {
            opened(end);
        }
    }
    answer
}

fn descriptor_of(directory: Pointer) -> c_int {
    // SAFETY: it is an open directory.
    if directory.is_null() { -1 } else { unsafe { dirfd(directory) } }
}

struct Start {
    first: ThreadStart,
    routine: Routine,
    argument: Pointer,
}

unsafe extern "C-unwind" fn start_thread(start: Pointer) -> Pointer {
    // `pthread_exit` unwinds through this frame, so nothing in it may be left to drop.
    let (routine, argument) = {
        // SAFETY: `pthread_create` above gave this thread the box.
        let Start { first, routine, argument } = *unsafe { Box::from_raw(start.cast::<Start>()) };
        if let Some(id) = own_thread_id() {
            first(id);
        }
        (routine, argument)
    };
    // SAFETY: this is the call that the thread's creator asked for.
    unsafe { routine(argument) }
}

/// Linux makes the id of a thread's clock from the thread's own, and glibc tells that without a system call.
fn own_thread_id() -> Option<u32> {
    const CLOCK_KIND_BITS: u32 = 3;
    let mut clock = 0;
    // SAFETY: the thread is this one, and `clock` can be written.
    let error = unsafe { pthread_getcpuclockid(pthread_self(), &raw mut clock) };
    u32::try_from(!(clock >> CLOCK_KIND_BITS)).ok().filter(|_| error == 0)
}
