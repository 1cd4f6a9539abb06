//! gzip, with the same choices as Go's compressor at its default level.
//!
//! Any compressor's output would unpack, but `base64gzip` puts the bytes themselves in the state, so other
//! bytes than Terraform's would show as a change. No crate makes the same ones.

mod block;
mod matches;

use self::block::{Bits, Position};

/// A piece of compressed data.
#[derive(Clone, Copy)]
enum Token {
    Byte(u8),
    Repeat { length: usize, distance: usize },
}

pub(super) fn compress(data: &[u8]) -> Vec<u8> {
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
    const TOKENS_PER_BLOCK: usize = 1 << 14;
    let mut bits = Bits::default();
    let mut tokens = matches::Tokens::new(data);
    let mut rest = data;
    while !rest.is_empty() {
        let block: Vec<Token> = tokens.by_ref().take(TOKENS_PER_BLOCK).collect();
        let length = |token: &Token| if let Token::Repeat { length, .. } = token { *length } else { 1 };
        let (covered, after) = rest.split_at(block.iter().map(length).sum());
        block::write(&mut bits, &block, covered);
        rest = after;
    }
    // Terraform flushes before it closes, and each leaves an empty block.
    block::store(&mut bits, &[], Position::Inner);
    block::store(&mut bits, &[], Position::Last);
    [&HEADER[..], &bits.bytes, &crc32fast::hash(data).to_le_bytes(), &(data.len() as u32).to_le_bytes()]
        .concat()
}
