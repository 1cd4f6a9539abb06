//! Logarithms and powers that round as Terraform's do on x86-64.
//!
//! The platform's own are closer to the truth, and so differ in the last digit, which would show as a change
//! in a plan.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

fn split_normal(x: f64) -> (f64, i64) {
    (f64::from_bits(x.to_bits() & ((1 << 52) - 1) | 1022 << 52), (x.to_bits() >> 52) as i64 - 1022)
}

/// A positive finite number as a fraction in `[0.5, 1)` and a power of two.
fn split(x: f64) -> (f64, i64) {
    let shift = if x.is_normal() { 0 } else { 52 };
    let (fraction, exponent) = split_normal(scale(x, shift));
    (fraction, exponent - shift)
}

/// `x * 2^exponent`, in two steps, since the power alone may be out of range.
fn scale(x: f64, exponent: i64) -> f64 {
    let exponent = exponent.clamp(-2000, 2000) as i32;
    x * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
}

/// The natural logarithm, by fdlibm's polynomial.
pub(super) fn ln(x: f64) -> f64 {
    const LN2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    const ODD: [f64; 4] =
        [0.147_981_986_051_165_86, 0.181_835_721_616_180_5, 0.285_714_287_436_623_9, 0.666_666_666_666_673_5];
    const EVEN: [f64; 3] = [0.153_138_376_992_093_73, 0.222_221_984_321_497_84, 0.399_999_999_994_094_2];
    if !x.is_finite() || x <= 0.0 {
        return x.ln();
    }
    // Terraform reads a subnormal number as if it had the leading one of a normal one.
    let (f, k) = match split_normal(x) {
        (fraction, exponent) if fraction < FRAC_1_SQRT_2 => (fraction * 2.0 - 1.0, (exponent - 1) as f64),
        (fraction, exponent) => (fraction - 1.0, exponent as f64),
    };
    let s = f / (2.0 + f);
    let square = s * s;
    let half_f_square = 0.5 * f * f;
    let fourth = square * square;
    let series = |terms: &[f64]| terms.iter().fold(0.0, |sum, term| term + fourth * sum);
    let rest = square * series(&ODD) + fourth * series(&EVEN);
    k * LN2[0] - ((half_f_square - (s * (half_f_square + rest) + k * LN2[1])) - f)
}

/// `e^x`, by a Taylor series for a sixteenth of the remainder, which is then squared four times.
fn exp(x: f64) -> f64 {
    const LN2: [f64; 2] = [0.693_147_180_559_663, 2.823_529_056_303_157_7e-13];
    let twos = (x * LOG2_E).round_ties_even();
    let x = LN2.iter().fold(x, |x, part| (-twos).mul_add(*part, x)) / 16.0;
    let factorials = [40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
    let series = factorials.iter().fold(0f64, |sum, factorial| sum.mul_add(x, 1.0 / factorial));
    let less_one = (0..3).fold(x * series, |y, _| y * (y + 2.0));
    scale(less_one.mul_add(less_one + 2.0, 1.0), twos as i64)
}

/// `x^y`: the fraction of `y` by logarithm, and the rest by repeated squaring.
pub(super) fn pow(x: f64, y: f64) -> f64 {
    if !x.is_finite() || x == 0.0 || y.abs() >= 2f64.powi(63) || (x < 0.0 && y.fract() != 0.0) {
        return x.powf(y);
    }
    if y.abs() == 0.5 {
        return if y < 0.0 { 1.0 / x.sqrt() } else { x.sqrt() };
    }
    let whole = if y.abs().fract() > 0.5 { y.abs().ceil() } else { y.abs().floor() };
    let mut product = if whole == y.abs() { 1.0 } else { exp((y.abs() - whole) * ln(x)) };
    // The base and the product are each kept as a fraction and a power of two.
    let (mut base, mut base_twos) = split(x.abs());
    let mut twos = 0;
    let mut bits = whole as u64;
    if x < 0.0 && bits & 1 == 1 {
        product = -product;
    }
    while bits != 0 {
        if base_twos.abs() > 1 << 12 {
            // The result is out of range whatever follows.
            twos += base_twos;
            break;
        }
        if bits & 1 == 1 {
            product *= base;
            twos += base_twos;
        }
        let (square, carry) = split(base * base);
        base = square;
        base_twos = 2 * base_twos + carry;
        bits >>= 1;
    }
    if y < 0.0 { scale(1.0 / product, -twos) } else { scale(product, twos) }
}
