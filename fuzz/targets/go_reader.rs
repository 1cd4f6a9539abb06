//! No program file, process memory or goroutine dump panics the readers of Go programs.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    leakcheck::internal::fuzz_go_reader(bytes);
});
