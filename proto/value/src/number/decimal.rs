//! The decimal digits of a finite number.

use dashu_int::UBig;
use dashu_int::ops::BitTest;

use super::finite::Finite;

/// `0.digits * 10^point`, with no trailing zero among the digits.
pub(super) struct Decimal {
    pub digits: Vec<u8>,
    pub point: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Round {
    Down,
    Up,
}

impl Decimal {
    pub fn exact(mantissa: &UBig, exponent: i64) -> Self {
        let places = (-exponent).max(0);
        let integer = (mantissa << exponent.max(0) as usize) * UBig::from(5_u8).pow(places as usize);
        let digits = if integer == UBig::ZERO { Vec::new() } else { integer.to_string().into_bytes() };
        let length = digits.len();
        Self { point: length as i64 - places, digits }.cut(length, Round::Down)
    }

    /// The fewest digits that lie within half a unit in the last place of `finite`.
    pub fn shortest(finite: &Finite, precision: u16) -> Self {
        let exact = Self::exact(&finite.mantissa, finite.exponent);
        if exact.digits.is_empty() {
            return exact;
        }
        let half_unit = finite.top() - i64::from(precision) - 1;
        let halves = finite.scaled_to(half_unit);
        let below = Self::exact(&(&halves - 1_u8), half_unit);
        let above = Self::exact(&(&halves + 1_u8), half_unit);
        // A tie rounds to even, so the ends of the interval belong to an even mantissa.
        let ends_count = !halves.bit(1);
        for length in 1..=exact.digits.len() {
            let [low, own, high] = [&below, &exact, &above].map(|decimal| decimal.digit(length as i64 - 1));
            let may_drop = low != own || (ends_count && length == below.digits.len());
            let may_raise = own != high && (ends_count || own + 1 < high || length < above.digits.len());
            match (may_drop, may_raise) {
                (true, true) => return exact.rounded(length as i64),
                (true, false) => return exact.cut(length, Round::Down),
                (false, true) => return exact.cut(length, Round::Up),
                (false, false) => {}
            }
        }
        exact
    }

    fn digit(&self, index: i64) -> u8 {
        usize::try_from(index).ok().and_then(|index| self.digits.get(index)).copied().unwrap_or(b'0')
    }

    /// Keeps `length` digits, rounding half to even.
    pub fn rounded(self, length: i64) -> Self {
        let Ok(kept) = usize::try_from(length) else { return self.cut(0, Round::Down) };
        let tie = self.digit(length) == b'5' && kept + 1 == self.digits.len();
        let raise = if tie { self.digit(length - 1) % 2 == 1 } else { self.digit(length) >= b'5' };
        self.cut(kept, if raise { Round::Up } else { Round::Down })
    }

    /// Keeps `length` digits.
    fn cut(mut self, length: usize, round: Round) -> Self {
        let raise = round == Round::Up && length < self.digits.len();
        self.digits.truncate(length);
        // Raising turns trailing nines into zeros.
        let trailing = if raise { b'9' } else { b'0' };
        while self.digits.pop_if(|last| *last == trailing).is_some() {}
        match self.digits.last_mut() {
            Some(last) => *last += u8::from(raise),
            None if raise => {
                self.digits = vec![b'1'];
                self.point += 1;
            }
            None => self.point = 0,
        }
        self
    }

    fn span(&self, range: std::ops::Range<i64>) -> String {
        range.map(|index| char::from(self.digit(index))).collect()
    }

    pub fn fixed(&self, places: i64) -> String {
        let whole = if self.point > 0 { self.span(0..self.point) } else { "0".into() };
        if places > 0 { format!("{whole}.{}", self.span(self.point..self.point + places)) } else { whole }
    }

    fn exponent(&self) -> i64 {
        if self.digits.is_empty() { 0 } else { self.point - 1 }
    }

    pub fn scientific(&self, places: i64) -> String {
        let dot = if places > 0 { "." } else { "" };
        format!("{}{dot}{}e{:+03}", self.span(0..1), self.span(1..places + 1), self.exponent())
    }

    pub fn general(&self, largest_fixed: i64) -> String {
        let length = self.digits.len() as i64;
        if (-4..largest_fixed).contains(&self.exponent()) {
            self.fixed(length - self.point)
        } else {
            self.scientific(length - 1)
        }
    }
}
