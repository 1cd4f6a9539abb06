//! Numbers to and from decimal text.

use std::fmt;
use std::str::FromStr;

use dashu_int::UBig;
use dashu_int::ops::BitTest;

use super::decimal::Decimal;
use super::finite::{Finite, quotient};
use super::{FLOAT_BITS, INTEGER_BITS, Number, NumberError, Repr, TEXT_BITS};

const MAX_TEXT_LENGTH: usize = 25_000;

/// Reads `12`, `-1.5e3`, `.5`, `1p4` (a binary exponent) and `Inf`, at 512 bits.
impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Self, NumberError> {
        let (negative, unsigned) = split_sign(text);
        if let Some(small) = text.parse().ok().filter(|&small| small != 0 || !negative) {
            return Ok(Self { repr: Repr::Small(small), precision: TEXT_BITS });
        }
        if matches!(unsigned, "Inf" | "inf") {
            return Ok(Self { repr: Repr::Infinite { negative }, precision: TEXT_BITS });
        }
        let (decimal, exponent) = unsigned.split_once(['e', 'E', 'p', 'P']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
        let digits = [whole, fraction].concat();
        if !is_digits(&digits) || !is_digits(split_sign(exponent).1) {
            return Err(NumberError::Syntax);
        }
        let exponent = exponent.parse::<i64>().ok().filter(|e| e.unsigned_abs() < 2 * MAX_TEXT_LENGTH as u64);
        let Some(exponent) = exponent.filter(|_| text.len() <= MAX_TEXT_LENGTH) else {
            return Err(NumberError::OutOfRange);
        };
        let twos = exponent - fraction.len() as i64;
        let fives = if unsigned.contains(['p', 'P']) { twos - exponent } else { twos };
        let mantissa: UBig = digits.parse().map_err(|_| NumberError::Syntax)?;
        let scale = UBig::from(5_u8).pow(fives.unsigned_abs() as usize);
        let exact = if fives >= 0 {
            Finite::new(negative, mantissa * scale, twos)
        } else {
            quotient(&Finite::new(negative, mantissa, twos), &Finite::new(false, scale, 0), TEXT_BITS)
        };
        Self::pack_in_range(exact, TEXT_BITS)
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl Number {
    fn render(&self, magnitude: impl FnOnce(&Finite) -> String) -> String {
        match (self.finite(), self.is_sign_negative()) {
            (Some(finite), true) => format!("-{}", magnitude(&finite)),
            (Some(finite), false) => magnitude(&finite),
            (None, negative) => if negative { "-Inf" } else { "+Inf" }.into(),
        }
    }

    /// As `%.{places}f` prints it.
    #[doc(hidden)]
    pub fn to_fixed(&self, places: u16) -> String {
        self.render(|finite| {
            let exact = Decimal::exact(&finite.mantissa, finite.exponent);
            let length = exact.point + i64::from(places);
            exact.rounded(length).fixed(places.into())
        })
    }

    /// As `%.{places}e` prints it.
    #[doc(hidden)]
    pub fn to_scientific(&self, places: u16) -> String {
        let places = i64::from(places);
        self.render(|finite| {
            Decimal::exact(&finite.mantissa, finite.exponent).rounded(places + 1).scientific(places)
        })
    }

    /// As `%.{digits}g` prints it.
    #[doc(hidden)]
    pub fn to_general(&self, digits: u16) -> String {
        let digits = i64::from(digits.max(1));
        self.render(|finite| {
            Decimal::exact(&finite.mantissa, finite.exponent).rounded(digits).general(digits)
        })
    }

    /// The shortest text that identifies the number, with an exponent below 1e-4 and from `10^largest_fixed` on.
    #[doc(hidden)]
    pub fn to_shortest_general(&self, largest_fixed: u16) -> String {
        self.render(|finite| Decimal::shortest(finite, self.precision).general(largest_fixed.into()))
    }

    /// Reads an integer in a base from 2 to 62, whose digits are `0-9a-zA-Z`. Up to base 36, case means nothing.
    #[doc(hidden)]
    pub fn from_str_radix(text: &str, radix: u32) -> Result<Self, NumberError> {
        let (negative, digits) = split_sign(text);
        if digits.len() > MAX_TEXT_LENGTH {
            return Err(NumberError::OutOfRange);
        }
        let magnitude = digits.chars().try_fold(UBig::ZERO, |magnitude, digit| {
            let offset = if radix > 36 && digit.is_ascii_uppercase() { 26 } else { 0 };
            Some(magnitude * radix + Some(digit.to_digit(36)? + offset).filter(|&digit| digit < radix)?)
        });
        let magnitude = magnitude.filter(|_| !digits.is_empty()).ok_or(NumberError::Syntax)?;
        let precision = u16::try_from(magnitude.bit_len()).unwrap_or(u16::MAX).max(INTEGER_BITS);
        Self::pack_in_range(Finite::new(negative && magnitude != UBig::ZERO, magnitude, 0), precision)
    }

    /// Every digit of an integer, in a base from 2 to 36.
    #[doc(hidden)]
    pub fn to_str_radix(&self, radix: u8) -> Option<String> {
        let finite = self.finite().filter(|_| self.is_integer() && (2..=36).contains(&radix))?;
        let sign = if finite.negative && !self.is_zero() { "-" } else { "" };
        Some(format!("{sign}{}", finite.scaled_to(0).in_radix(radix)))
    }
}

/// The shortest decimal text that identifies the number at its precision, never with an exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.repr {
            Repr::Small(small)
                if self.precision >= INTEGER_BITS || small.unsigned_abs() >> FLOAT_BITS == 0 =>
            {
                write!(f, "{small}")
            }
            _ => f.write_str(&self.render(|finite| {
                let decimal = Decimal::shortest(finite, self.precision);
                decimal.fixed(decimal.digits.len() as i64 - decimal.point)
            })),
        }
    }
}
