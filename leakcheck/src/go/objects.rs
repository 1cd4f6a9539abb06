//! The few fields of the standard library's objects that are read. A frame's receiver leads to each object.
//!
//! The offsets are the same from Go 1.13 to 1.26. An object that does not look right gives no answer.

use super::goroutine::Goroutine;
use super::http;
use super::memory::{Memory, word_in};

/// In `poll.FD`.
const SYSTEM_DESCRIPTOR: u64 = 16;
/// In `runtime.pollDesc`. An old Go has a lock there, which is 0.
const POLLED_DESCRIPTOR: u64 = 8;
/// In `http.persistConn`.
const HTTP1_TRANSPORT: usize = 16;
const HTTP1_SCHEME: usize = 40;
const HTTP1_SCHEME_LENGTH: usize = 48;
/// In `http2.ClientConn`.
const HTTP2_TRANSPORT: usize = 0;
const HTTP2_CONNECTION_TYPE: usize = 8;
/// Enough of an `http2.Transport` to hold its pointer to the `http.Transport` that it serves.
const HTTP2_TRANSPORT_BYTES: usize = 256;

/// Notes in `goroutine` what the `receiver` of its frame in `function` tells.
pub(super) fn read_receiver(memory: &impl Memory, function: &str, receiver: u64, goroutine: &mut Goroutine) {
    if function.starts_with("internal/poll.(*FD).") {
        goroutine.descriptor =
            memory.half_word(receiver.wrapping_add(SYSTEM_DESCRIPTOR)).map(u32::cast_signed);
    } else if function == "internal/poll.runtime_pollWait" {
        // A copy from one socket to another waits without a method of `FD`.
        let polled = memory.half_word(receiver.wrapping_add(POLLED_DESCRIPTOR));
        goroutine.descriptor = polled.map(u32::cast_signed).filter(|number| *number > 0);
    } else if function == http::HTTP1_READ_LOOP {
        goroutine.transport = http1_transport(memory, receiver);
    } else if http::is_http2_read_loop(function) {
        goroutine.transport = http2_transport(memory, receiver);
    }
}

fn http1_transport(memory: &impl Memory, connection: u64) -> Option<u64> {
    let fields = memory.bytes(connection, HTTP1_SCHEME_LENGTH + 8)?;
    let length = word_in(&fields, HTTP1_SCHEME_LENGTH).filter(|length| matches!(length, 4 | 5))?;
    let scheme = memory.bytes(word_in(&fields, HTTP1_SCHEME)?, length as usize)?;
    if scheme.starts_with(b"http") { word_in(&fields, HTTP1_TRANSPORT) } else { None }
}

fn http2_transport(memory: &impl Memory, connection: u64) -> Option<u64> {
    let fields = memory.bytes(connection, HTTP2_CONNECTION_TYPE + 8)?;
    let transport = word_in(&fields, HTTP2_TRANSPORT)?;
    let connection_type = word_in(&fields, HTTP2_CONNECTION_TYPE)?;
    let both_are_pointers = memory.word(transport).is_some() && memory.word(connection_type).is_some();
    both_are_pointers.then_some(transport)
}

/// Gives a `Transport` that speaks both versions of HTTP one address, since its HTTP/2 half has another.
pub(super) fn join_transports(memory: &impl Memory, goroutines: &mut [Goroutine]) {
    let http1_readers = goroutines.iter().filter(|goroutine| goroutine.is_in(http::HTTP1_READ_LOOP));
    let http1: std::collections::BTreeSet<_> = http1_readers.filter_map(|reader| reader.transport).collect();
    for goroutine in goroutines {
        let Some(http2) = goroutine.transport.filter(|transport| !http1.contains(transport)) else {
            continue;
        };
        let fields = memory.some_bytes(http2, HTTP2_TRANSPORT_BYTES).unwrap_or_default();
        if let Some(whole) = super::memory::words(&fields).into_iter().find(|field| http1.contains(field)) {
            goroutine.transport = Some(whole);
        }
    }
}
