//! Finding repeats: hash chains, and a look at the next position before a repeat is taken.

use super::Token;

const WINDOW: usize = 1 << 15;
const SHORTEST: usize = 4;
const LONGEST: usize = 258;
const HASH_BITS: u32 = 17;
/// How many earlier positions are tried.
const TRIES: usize = 128;
/// A repeat of this length ends the search.
const LONG_ENOUGH: usize = 128;
/// A repeat of this length is taken without a look at the next position.
const TAKEN_AT_ONCE: usize = 16;
/// A repeat of the shortest length is not worth a longer distance.
const NEAR: usize = 4096;

pub(super) struct Tokens<'a> {
    data: &'a [u8],
    position: usize,
    /// The positions before this one are in the chains.
    indexed: usize,
    /// For each hash, the latest position that has it.
    latest: Vec<Option<u32>>,
    /// For each position in the window, the one before it with the same hash.
    earlier: Vec<Option<u32>>,
}

impl<'a> Tokens<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self {
            data,
            position: 0,
            indexed: 0,
            latest: vec![None; 1 << HASH_BITS],
            earlier: vec![None; WINDOW],
        }
    }

    fn index_through(&mut self, last: usize) {
        while self.indexed <= last
            && let Some(bytes) = self.data[self.indexed..].first_chunk()
        {
            let hash = u32::from_be_bytes(*bytes).wrapping_mul(0x1e35_a7bd) >> (32 - HASH_BITS);
            self.earlier[self.indexed % WINDOW] = self.latest[hash as usize].replace(self.indexed as u32);
            self.indexed += 1;
        }
    }

    /// The length and distance of the longest repeat at a position.
    fn longest(&mut self, position: usize) -> Option<(usize, usize)> {
        let ahead = &self.data[position..self.data.len().min(position + LONGEST)];
        if ahead.len() < SHORTEST {
            return None;
        }
        self.index_through(position);
        let mut best = None;
        let mut candidate = position;
        for _ in 0..TRIES {
            let Some(earlier) = self.earlier[candidate % WINDOW] else { break };
            let distance = position - earlier as usize;
            let to_beat = best.map_or(SHORTEST - 1, |(length, _)| length);
            candidate = earlier as usize;
            if distance <= WINDOW && self.data[candidate + to_beat] == ahead[to_beat] {
                let length = ahead.iter().zip(&self.data[candidate..]).take_while(|(a, b)| a == b).count();
                if length > to_beat && (length > SHORTEST || distance <= NEAR) {
                    best = Some((length, distance));
                }
            }
            if distance >= WINDOW || best.is_some_and(|(length, _)| length >= LONG_ENOUGH.min(ahead.len())) {
                break;
            }
        }
        best
    }
}

impl Iterator for Tokens<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        let position = self.position;
        let byte = *self.data.get(position)?;
        if let Some((length, distance)) = self.longest(position)
            && (length >= TAKEN_AT_ONCE || self.longest(position + 1).is_none_or(|(next, _)| next <= length))
        {
            self.position += length;
            return Some(Token::Repeat { length, distance });
        }
        self.position += 1;
        Some(Token::Byte(byte))
    }
}
