//! Each operation finds the exact result and rounds it once, which is what matches Terraform digit for digit.

use dashu_int::UBig;
use dashu_int::ops::{BitTest, DivRem};

use super::{Finite, INTEGER_BITS, Number, NumberError, Repr, TEXT_BITS};

type Outcome = Result<Number, NumberError>;

/// Enough bits of `a / b` that rounding them to `precision` is the same as rounding the exact quotient.
pub(super) fn quotient(a: &Finite, b: &Finite, precision: u16) -> Finite {
    let shift = (usize::from(precision) + 2 + b.mantissa.bit_len()).saturating_sub(a.mantissa.bit_len());
    let (whole, remainder) = (&a.mantissa << shift).div_rem(&b.mantissa);
    let mantissa = (whole << 1) + u8::from(remainder != UBig::ZERO);
    Finite::new(a.negative != b.negative, mantissa, a.exponent - b.exponent - shift as i64 - 1)
}

fn product(a: &Finite, b: &Finite) -> Finite {
    Finite::new(a.negative != b.negative, &a.mantissa * &b.mantissa, a.exponent + b.exponent)
}

fn sum(a: &Finite, b: &Finite) -> Finite {
    let unit = a.exponent.min(b.exponent);
    let (x, y) = (a.scaled_to(unit), b.scaled_to(unit));
    if a.negative == b.negative {
        Finite::new(a.negative, x + y, unit)
    } else if x >= y {
        Finite::new(a.negative && x != y, x - y, unit)
    } else {
        Finite::new(b.negative, y - x, unit)
    }
}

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
        self.to_integer(self.is_sign_negative())
    }

    /// The nearest integer that is no less.
    #[must_use]
    #[doc(hidden)]
    pub fn ceil(&self) -> Self {
        self.to_integer(!self.is_sign_negative())
    }

    fn to_integer(&self, away_from_zero: bool) -> Self {
        let Some(finite) = self.finite() else { return self.clone() };
        let magnitude = finite.scaled_to(0) + u8::from(away_from_zero && !self.is_integer());
        Self::pack(Finite::new(finite.negative && magnitude != UBig::ZERO, magnitude, 0), self.precision)
    }
}
