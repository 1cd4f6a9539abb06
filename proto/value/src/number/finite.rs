//! Exact arithmetic on finite binary fractions.

use dashu_int::UBig;
use dashu_int::ops::{BitTest, DivRem};

/// `mantissa * 2^exponent`, where the mantissa is odd or zero.
#[derive(Clone)]
pub(super) struct Finite {
    pub negative: bool,
    pub mantissa: UBig,
    pub exponent: i64,
}

impl Finite {
    pub fn new(negative: bool, mantissa: UBig, exponent: i64) -> Self {
        match mantissa.trailing_zeros() {
            Some(zeros) => Self { negative, mantissa: mantissa >> zeros, exponent: exponent + zeros as i64 },
            None => Self { negative, mantissa, exponent: 0 },
        }
    }

    /// The magnitude is below 2 to this power.
    pub fn top(&self) -> i64 {
        self.mantissa.bit_len() as i64 + self.exponent
    }

    pub fn rounded(self, precision: u16) -> Self {
        let excess = self.mantissa.bit_len().saturating_sub(precision.into());
        if excess == 0 {
            return self;
        }
        // The mantissa is odd, so the dropped bits are exactly a half only when there is one of them.
        let up = self.mantissa.bit(excess - 1) && (excess > 1 || self.mantissa.bit(excess));
        Self::new(self.negative, (self.mantissa >> excess) + u8::from(up), self.exponent + excess as i64)
    }

    /// The magnitude in units of `2^exponent`, less any fraction.
    pub fn scaled_to(&self, exponent: i64) -> UBig {
        let shift = self.exponent - exponent;
        if shift >= 0 { &self.mantissa << shift as usize } else { &self.mantissa >> -shift as usize }
    }

    pub fn to_i128(&self) -> Option<i128> {
        let fits = self.exponent >= 0 && self.top() < 128;
        let magnitude = i128::try_from(fits.then(|| self.scaled_to(0))?).ok()?;
        Some(if self.negative { -magnitude } else { magnitude })
    }
}

/// Enough bits of `a / b` that rounding them to `precision` is the same as rounding the exact quotient.
pub(super) fn quotient(a: &Finite, b: &Finite, precision: u16) -> Finite {
    let shift = (usize::from(precision) + 2 + b.mantissa.bit_len()).saturating_sub(a.mantissa.bit_len());
    let (whole, remainder) = (&a.mantissa << shift).div_rem(&b.mantissa);
    let mantissa = (whole << 1) + u8::from(remainder != UBig::ZERO);
    Finite::new(a.negative != b.negative, mantissa, a.exponent - b.exponent - shift as i64 - 1)
}

pub(super) fn product(a: &Finite, b: &Finite) -> Finite {
    Finite::new(a.negative != b.negative, &a.mantissa * &b.mantissa, a.exponent + b.exponent)
}

pub(super) fn sum(a: &Finite, b: &Finite) -> Finite {
    let unit = a.exponent.min(b.exponent);
    let x = a.scaled_to(unit);
    let y = b.scaled_to(unit);
    if a.negative == b.negative {
        Finite::new(a.negative, x + y, unit)
    } else if x >= y {
        Finite::new(a.negative && x != y, x - y, unit)
    } else {
        Finite::new(b.negative, y - x, unit)
    }
}
