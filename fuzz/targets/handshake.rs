//! Any line is refused with a reason, or gives a handshake that prints as a line with the same meaning.
#![no_main]

use tfacc_proto::Handshake;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match String::from_utf8_lossy(bytes).parse::<Handshake>() {
        Ok(handshake) => assert_eq!(handshake.to_string().parse(), Ok(handshake)),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
