//! The blocks of RFC 1951: stored, or in fixed codes, or in codes of their own, whichever is shortest.

use super::Token;

#[derive(Default)]
pub(super) struct Bits {
    pub bytes: Vec<u8>,
    /// How many bits of the last byte are free.
    free: u32,
}

impl Bits {
    fn push(&mut self, value: usize, count: u32) {
        for bit in 0..count {
            if self.free == 0 {
                self.bytes.push(0);
                self.free = 8;
            }
            let last = self.bytes.len() - 1;
            self.bytes[last] |= ((value >> bit & 1) as u8) << (8 - self.free);
            self.free -= 1;
        }
    }
}

/// A member of an alphabet, and the plain bits that follow its code.
#[derive(Clone, Copy)]
struct Symbol {
    number: usize,
    extra: usize,
    extra_bits: u32,
}

impl Symbol {
    fn plain(number: usize) -> Self {
        Self { number, extra: 0, extra_bits: 0 }
    }

    /// In the alphabets of lengths and distances, each `2^group_bits` symbols take one more extra bit.
    fn ranged(first: usize, value: usize, group_bits: u32) -> Self {
        let extra_bits = value.max(1).ilog2().saturating_sub(group_bits);
        let number = first + ((extra_bits as usize) << group_bits) + (value >> extra_bits);
        Self { number, extra: value & ((1 << extra_bits) - 1), extra_bits }
    }
}

/// A canonical Huffman code.
struct Code {
    lengths: Vec<u32>,
    words: Vec<usize>,
}

impl Code {
    fn new(lengths: Vec<u32>) -> Self {
        let mut words = vec![0; lengths.len()];
        let mut next = 0usize;
        for length in 1..=15 {
            next <<= 1;
            for number in (0..lengths.len()).filter(|number| lengths[*number] == length) {
                words[number] = next.reverse_bits() >> (usize::BITS - length);
                next += 1;
            }
        }
        Self { lengths, words }
    }

    /// The best code with no word above `longest` bits, by package-merge. On a tie, a package goes first.
    fn fitting(symbols: &[Symbol], longest: u32) -> Self {
        let mut counts = vec![0; symbols.iter().map(|symbol| symbol.number + 1).max().unwrap_or(0)];
        for symbol in symbols {
            counts[symbol.number] += 1;
        }
        // An item is a count, with the number of its symbol unless it is a package of two items.
        let mut leaves: Vec<(usize, Option<usize>)> = counts
            .iter()
            .enumerate()
            .filter(|(_, count)| **count > 0)
            .map(|(number, count)| (*count, Some(number)))
            .collect();
        leaves.sort_unstable();
        let mut levels = vec![leaves.clone()];
        for below in 0..longest as usize - 1 {
            let packages = levels[below].chunks_exact(2).map(|pair| (pair[0].0 + pair[1].0, None));
            let mut level: Vec<_> = packages.chain(leaves.iter().copied()).collect();
            level.sort_by_key(|(count, _)| *count);
            levels.push(level);
        }
        let mut lengths = vec![0; counts.len()];
        let mut taken = (2 * leaves.len() - 2).max(1);
        for level in levels.iter().rev() {
            let numbers = level[..taken].iter().filter_map(|(_, number)| *number);
            taken = 2 * (taken - numbers.clone().count());
            for number in numbers {
                lengths[number] += 1;
            }
        }
        Self::new(lengths)
    }

    fn size(&self, symbols: &[Symbol]) -> usize {
        symbols.iter().map(|symbol| (self.lengths[symbol.number] + symbol.extra_bits) as usize).sum()
    }

    fn write(&self, bits: &mut Bits, symbol: &Symbol) {
        bits.push(self.words[symbol.number], self.lengths[symbol.number]);
        bits.push(symbol.extra, symbol.extra_bits);
    }
}

/// The word lengths of a block's codes, with runs shortened.
fn describe(lengths: &[u32]) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    for run in lengths.chunk_by(|a, b| a == b) {
        let length = run[0] as usize;
        let mut done = 0;
        while done < run.len() {
            let left = run.len() - done;
            let (number, least, most, extra_bits) = match (length, left) {
                (0, 11..) => (18, 11, 138, 7),
                (0, 3..) => (17, 3, 10, 3),
                (_, 3..) if done > 0 => (16, 3, 6, 2),
                _ => (length, 1, 1, 0),
            };
            symbols.push(Symbol { number, extra: left.min(most) - least, extra_bits });
            done += left.min(most);
        }
    }
    symbols
}

/// Whether a block is the last of its stream.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Position {
    Inner,
    Last,
}

pub(super) fn store(bits: &mut Bits, data: &[u8], position: Position) {
    bits.push((position == Position::Last).into(), 3);
    bits.free = 0;
    bits.push(data.len(), 16);
    bits.push(!data.len(), 16);
    bits.bytes.extend_from_slice(data);
}

/// Writes a block for `tokens`, which stand for `data`.
pub(super) fn write(bits: &mut Bits, tokens: &[Token], data: &[u8]) {
    const END: usize = 256;
    const ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];
    let mut main = Vec::new();
    let mut distances = Vec::new();
    for token in tokens {
        match *token {
            Token::Byte(byte) => main.push(Symbol::plain(byte.into())),
            Token::Repeat { length, distance } => {
                main.push(if length == 258 {
                    Symbol::plain(285)
                } else {
                    Symbol::ranged(END + 1, length - 3, 2)
                });
                distances.push(Symbol::ranged(0, distance - 1, 1));
            }
        }
    }
    main.push(Symbol::plain(END));
    if distances.is_empty() {
        // A code needs a word. This one counts towards the sizes, although it is never written.
        distances.push(Symbol::plain(0));
    }
    let fixed_lengths =
        [(144, 8), (112, 9), (24, 7), (8, 8)].into_iter().flat_map(|(count, length)| vec![length; count]);
    let fixed = [Code::new(fixed_lengths.collect()), Code::new(vec![5; 30])];
    let own = [Code::fitting(&main, 15), Code::fitting(&distances, 15)];
    let description = describe(&[&own[0].lengths[..], &own[1].lengths].concat());
    let header_code = Code::fitting(&description, 7);
    let header = ORDER.map(|number| header_code.lengths.get(number).copied().unwrap_or(0));
    let header = &header[..=header.iter().rposition(|length| *length > 0).unwrap_or(0).max(3)];

    let size =
        |[main_code, distance_code]: &[Code; 2]| 3 + main_code.size(&main) + distance_code.size(&distances);
    let own_size = size(&own) + 14 + 3 * header.len() + header_code.size(&description);
    if data.len() <= u16::MAX.into() && (data.len() + 5) * 8 < own_size.min(size(&fixed)) {
        return store(bits, data, Position::Inner);
    }
    let [main_code, distance_code] = if own_size < size(&fixed) {
        bits.push(0b100, 3);
        bits.push(own[0].lengths.len() - 257, 5);
        bits.push(own[1].lengths.len() - 1, 5);
        bits.push(header.len() - 4, 4);
        for length in header {
            bits.push(*length as usize, 3);
        }
        for symbol in &description {
            header_code.write(bits, symbol);
        }
        own
    } else {
        bits.push(0b010, 3);
        fixed
    };
    let mut distances = distances.iter();
    for symbol in &main {
        main_code.write(bits, symbol);
        if symbol.number > END
            && let Some(distance) = distances.next()
        {
            distance_code.write(bits, distance);
        }
    }
}
