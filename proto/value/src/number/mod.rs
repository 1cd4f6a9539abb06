//! Terraform's numbers, and arithmetic on them.

mod decimal;
mod finite;
mod text;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use dashu_int::UBig;
use dashu_int::ops::BitTest;

use self::finite::{Finite, product, quotient, sum};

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
        let biased = (float.to_bits() >> 52 & 0x7ff) as i64;
        let fraction = float.to_bits() & ((1 << 52) - 1);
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

type Outcome = Result<Number, NumberError>;

// Each operation finds the exact result and rounds it once, which is what matches Terraform digit for digit.
impl Number {
    fn common_precision(&self, other: &Self) -> u16 {
        self.precision.max(other.precision)
    }

    /// The result of `operation` where it needs no rounding and no thought for the sign of zero.
    fn small(&self, other: &Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let precision = self.common_precision(other);
        let (Repr::Small(a), Repr::Small(b)) = (&self.repr, &other.repr) else { return None };
        let result = operation(*a, *b).filter(|&result| result != 0 && precision >= INTEGER_BITS)?;
        Some(Self { repr: Repr::Small(result), precision })
    }

    fn infinite_times(&self, other: &Self) -> Self {
        let negative = self.is_sign_negative() != other.is_sign_negative();
        Self { repr: Repr::Infinite { negative }, precision: self.common_precision(other) }
    }

    /// `self + other`.
    #[doc(hidden)]
    pub fn checked_add(&self, other: &Self) -> Outcome {
        if let Some(result) = self.small(other, i64::checked_add) {
            return Ok(result);
        }
        match (self.finite(), other.finite()) {
            (Some(a), Some(b)) => Self::pack_in_range(sum(&a, &b), self.common_precision(other)),
            (None, None) if self.is_sign_negative() != other.is_sign_negative() => {
                Err(NumberError::Undefined)
            }
            (None, _) => Ok(self.clone()),
            (_, None) => Ok(other.clone()),
        }
    }

    /// `self - other`.
    #[doc(hidden)]
    pub fn checked_sub(&self, other: &Self) -> Outcome {
        self.checked_add(&other.negated())
    }

    /// `self * other`. The precision grows to hold the product, up to 512 bits.
    #[doc(hidden)]
    pub fn checked_mul(&self, other: &Self) -> Outcome {
        if let Some(result) = self.small(other, i64::checked_mul) {
            return Ok(result);
        }
        match (self.finite(), other.finite()) {
            (Some(a), Some(b)) => {
                let product = product(&a, &b).rounded(TEXT_BITS);
                let needed = product.mantissa.bit_len() as u16;
                Self::pack_in_range(product, self.common_precision(other).max(needed))
            }
            _ if self.is_zero() || other.is_zero() => Err(NumberError::Undefined),
            _ => Ok(self.infinite_times(other)),
        }
    }

    /// `self / other`. Anything but zero, divided by zero, is infinite.
    #[doc(hidden)]
    pub fn checked_div(&self, other: &Self) -> Outcome {
        let precision = self.common_precision(other);
        match (self.finite(), other.finite()) {
            (None, None) => Err(NumberError::Undefined),
            _ if self.is_zero() && other.is_zero() => Err(NumberError::Undefined),
            (Some(a), Some(b)) if !other.is_zero() => {
                Self::pack_in_range(quotient(&a, &b, precision), precision)
            }
            (Some(a), None) => {
                Ok(Self::pack(Finite::new(a.negative != other.is_sign_negative(), UBig::ZERO, 0), precision))
            }
            _ => Ok(self.infinite_times(other)),
        }
    }

    /// `self % other`, with the sign of `self`. As in Terraform, `x % 0` is `x`.
    #[doc(hidden)]
    pub fn checked_rem(&self, other: &Self) -> Outcome {
        if other.is_zero() {
            return Ok(self.clone());
        }
        let (a, b) = self.finite().zip(other.finite()).ok_or(NumberError::Undefined)?;
        let precision = self.common_precision(other);
        let ratio = quotient(&a, &b, precision).rounded(precision);
        let whole = ratio.scaled_to(0);
        let whole = Finite::new(ratio.negative && whole != UBig::ZERO, whole, 0).rounded(self.precision);
        let multiple = product(&b, &whole).rounded(self.precision);
        Self::pack_in_range(sum(&a, &Finite { negative: !multiple.negative, ..multiple }), self.precision)
    }

    /// `-self`.
    #[must_use]
    #[doc(hidden)]
    pub fn negated(&self) -> Self {
        let negative = !self.is_sign_negative();
        match self.finite() {
            Some(finite) => Self::pack(Finite { negative, ..finite }, self.precision),
            None => Self { repr: Repr::Infinite { negative }, precision: self.precision },
        }
    }

    /// The magnitude.
    #[must_use]
    #[doc(hidden)]
    pub fn abs(&self) -> Self {
        if self.is_sign_negative() { self.negated() } else { self.clone() }
    }

    /// The nearest integer that is no greater.
    #[must_use]
    #[doc(hidden)]
    pub fn floor(&self) -> Self {
        self.to_integer(Ordering::Less)
    }

    /// The nearest integer that is no less.
    #[must_use]
    #[doc(hidden)]
    pub fn ceil(&self) -> Self {
        self.to_integer(Ordering::Greater)
    }

    /// The nearest integer on that `side` of a fraction.
    fn to_integer(&self, side: Ordering) -> Self {
        let Some(finite) = self.finite() else { return self.clone() };
        let away_from_zero = finite.negative == side.is_lt();
        let magnitude = finite.scaled_to(0) + u8::from(away_from_zero && !self.is_integer());
        Self::pack(Finite::new(finite.negative && magnitude != UBig::ZERO, magnitude, 0), self.precision)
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
