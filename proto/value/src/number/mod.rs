mod arithmetic;
mod text;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use dashu_int::UBig;
use dashu_int::ops::BitTest;

/// The precision of a number that was written as text.
const TEXT_BITS: u16 = 512;
const INTEGER_BITS: u16 = 64;
const FLOAT_BITS: u16 = 53;

/// 2 to this power is a little over 1e10000.
const MAX_BINARY_EXPONENT: i64 = 33_220;

/// A Terraform number: binary floating point, rounded half to even.
///
/// Each number has a precision: 512 bits if it was parsed, 64 if it came from an integer, and 53 if from an
/// `f64`. A result has the greater precision of its operands, which is why `length(a) / length(b)` prints
/// fewer digits than `1 / 3`.
///
/// `==` is the language's: integers compare exactly, and fractions by their shortest decimal text, so that the
/// `f64` 0.1 equals the parsed one. [`Number::compare`] is exact.
#[derive(Clone)]
pub struct Number {
    repr: Repr,
    precision: u16,
}

#[derive(Clone)]
enum Repr {
    /// Every integer that fits, except negative zero.
    Small(i64),
    Wide(Arc<Finite>),
    Infinite {
        negative: bool,
    },
}

/// `mantissa * 2^exponent`, where the mantissa is odd or zero.
#[derive(Clone)]
struct Finite {
    negative: bool,
    mantissa: UBig,
    exponent: i64,
}

/// Why text or an operation gives no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NumberError {
    /// The text is not a number.
    Syntax,
    /// The operation has no result, such as `0 / 0`.
    Undefined,
    /// The magnitude is beyond about 1e10000 or 1e-10000, or the text has over 25,000 characters.
    OutOfRange,
}

impl fmt::Display for NumberError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Syntax => "a number is required",
            Self::Undefined => "the operation has no defined result",
            Self::OutOfRange => "the number is beyond the limits of 1e10000, 1e-10000 and 25,000 digits",
        })
    }
}

impl std::error::Error for NumberError {}

impl Finite {
    fn new(negative: bool, mantissa: UBig, exponent: i64) -> Self {
        match mantissa.trailing_zeros() {
            Some(zeros) => Self { negative, mantissa: mantissa >> zeros, exponent: exponent + zeros as i64 },
            None => Self { negative, mantissa, exponent: 0 },
        }
    }

    /// The magnitude is below 2 to this power.
    fn top(&self) -> i64 {
        self.mantissa.bit_len() as i64 + self.exponent
    }

    fn rounded(self, precision: u16) -> Self {
        let excess = self.mantissa.bit_len().saturating_sub(precision.into());
        if excess == 0 {
            return self;
        }
        // The mantissa is odd, so the dropped bits are exactly a half only when there is one of them.
        let up = self.mantissa.bit(excess - 1) && (excess > 1 || self.mantissa.bit(excess));
        Self::new(self.negative, (self.mantissa >> excess) + u8::from(up), self.exponent + excess as i64)
    }

    /// The magnitude in units of `2^exponent`, less any fraction.
    fn scaled_to(&self, exponent: i64) -> UBig {
        let shift = self.exponent - exponent;
        if shift >= 0 { &self.mantissa << shift as usize } else { &self.mantissa >> -shift as usize }
    }

    fn to_i128(&self) -> Option<i128> {
        let fits = self.exponent >= 0 && self.top() < 128;
        let magnitude = i128::try_from(fits.then(|| self.scaled_to(0))?).ok()?;
        Some(if self.negative { -magnitude } else { magnitude })
    }
}

impl Number {
    /// Positive infinity.
    #[doc(hidden)]
    pub const INFINITY: Self = Self { repr: Repr::Infinite { negative: false }, precision: FLOAT_BITS };

    fn pack(finite: Finite, precision: u16) -> Self {
        let finite = finite.rounded(precision);
        let small = finite
            .to_i128()
            .and_then(|wide| i64::try_from(wide).ok())
            .filter(|&n| n != 0 || !finite.negative);
        Self { repr: small.map_or_else(|| Repr::Wide(Arc::new(finite)), Repr::Small), precision }
    }

    fn pack_in_range(finite: Finite, precision: u16) -> Result<Self, NumberError> {
        if finite.top().abs() > MAX_BINARY_EXPONENT {
            return Err(NumberError::OutOfRange);
        }
        Ok(Self::pack(finite, precision))
    }

    fn finite(&self) -> Option<Finite> {
        match &self.repr {
            Repr::Small(small) => Some(Finite::new(*small < 0, small.unsigned_abs().into(), 0)),
            Repr::Wide(finite) => Some(Finite::clone(finite)),
            Repr::Infinite { .. } => None,
        }
    }

    /// About how far the first digit is from the point; zero for an integer of 64 bits.
    pub(crate) fn places(&self) -> usize {
        if let Repr::Wide(finite) = &self.repr { finite.top().unsigned_abs() as usize * 3 / 10 } else { 0 }
    }

    /// The number equal to `float`; none for NaN.
    pub fn from_f64(float: f64) -> Option<Self> {
        let negative = float.is_sign_negative();
        if !float.is_finite() {
            return (!float.is_nan())
                .then_some(Self { repr: Repr::Infinite { negative }, precision: FLOAT_BITS });
        }
        let (biased, fraction) = ((float.to_bits() >> 52 & 0x7ff) as i64, float.to_bits() & ((1 << 52) - 1));
        let (mantissa, exponent) =
            if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) };
        Some(Self::pack(Finite::new(negative, mantissa.into(), exponent), FLOAT_BITS))
    }

    /// The nearest `f64`, which may be infinite.
    pub fn to_f64(&self) -> f64 {
        let magnitude = match self.finite().map(|finite| finite.rounded(FLOAT_BITS)) {
            None => f64::INFINITY,
            Some(finite) => {
                // In two halves, since the whole power of two may not be an f64 although the product is.
                let exponent = finite.exponent.clamp(-2000, 2000);
                let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
                finite.mantissa.to_f64().value() * power(exponent / 2) * power(exponent - exponent / 2)
            }
        };
        if self.is_sign_negative() { -magnitude } else { magnitude }
    }

    /// The `f64` that is exactly this number, if there is one.
    #[doc(hidden)]
    pub fn to_exact_f64(&self) -> Option<f64> {
        Some(self.to_f64())
            .filter(|&float| Self::from_f64(float).is_some_and(|back| back.compare(self).is_eq()))
    }

    /// The number, if it is an integer that fits.
    pub fn to_i64(&self) -> Option<i64> {
        self.to_i128()?.try_into().ok()
    }

    /// The number, if it is an integer that fits.
    pub fn to_i128(&self) -> Option<i128> {
        match &self.repr {
            Repr::Small(small) => Some((*small).into()),
            Repr::Wide(finite) => finite.to_i128(),
            Repr::Infinite { .. } => None,
        }
    }

    /// Whether this is a whole number.
    pub fn is_integer(&self) -> bool {
        match &self.repr {
            Repr::Small(_) => true,
            Repr::Wide(finite) => finite.exponent >= 0,
            Repr::Infinite { .. } => false,
        }
    }

    /// Whether this is zero, of either sign.
    #[doc(hidden)]
    pub fn is_zero(&self) -> bool {
        self.to_i128() == Some(0)
    }

    /// Whether this is infinite, of either sign.
    pub fn is_infinite(&self) -> bool {
        matches!(self.repr, Repr::Infinite { .. })
    }

    /// Whether this is below zero, or negative zero.
    #[doc(hidden)]
    pub fn is_sign_negative(&self) -> bool {
        match &self.repr {
            Repr::Small(small) => *small < 0,
            Repr::Wide(finite) => finite.negative,
            Repr::Infinite { negative } => *negative,
        }
    }

    /// The exact order of two numbers. The two zeros are equal.
    pub fn compare(&self, other: &Self) -> Ordering {
        if let (Repr::Small(a), Repr::Small(b)) = (&self.repr, &other.repr) {
            return a.cmp(b);
        }
        let below_zero = |number: &Self| number.is_sign_negative() && !number.is_zero();
        let magnitudes = match (self.finite(), other.finite()) {
            (Some(a), Some(b)) => {
                let unit = a.exponent.min(b.exponent);
                a.scaled_to(unit).cmp(&b.scaled_to(unit))
            }
            (a, b) => a.is_none().cmp(&b.is_none()),
        };
        let signs = below_zero(other).cmp(&below_zero(self));
        signs.then(if below_zero(self) { magnitudes.reverse() } else { magnitudes })
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        if self.precision == other.precision || self.is_integer() || other.is_integer() {
            self.compare(other).is_eq()
        } else {
            self.to_string() == other.to_string()
        }
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Number {
            fn from(integer: $integer) -> Self {
                match i64::try_from(integer) {
                    Ok(small) => Self { repr: Repr::Small(small), precision: INTEGER_BITS },
                    Err(_) => Self::pack(Finite::new(false, (integer as u64).into(), 0), INTEGER_BITS),
                }
            }
        }
    )*};
}
from_integers!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
