//! The expected texts are what Terraform 1.15.5 prints.

use tfacc_value::{Number, NumberError};

fn number(text: &str) -> Number {
    text.parse().unwrap()
}

fn calculate(a: &str, operator: char, b: &str) -> Result<String, NumberError> {
    let a = number(a);
    let b = number(b);
    let result = match operator {
        '+' => a.checked_add(&b),
        '-' => a.checked_sub(&b),
        '*' => a.checked_mul(&b),
        '/' => a.checked_div(&b),
        _ => a.checked_rem(&b),
    };
    result.map(|number| number.to_string())
}

#[test]
fn arithmetic_matches_terraform() {
    let zeros = "0".repeat(151);
    for (a, operator, b, expected) in [
        ("0.1", '+', "0.2", "0.3".to_owned()),
        ("1.1", '*', "1.1", format!("1.21{zeros}1")),
        ("1", '-', "0.9", format!("0.1{zeros}003")),
        ("1", '/', "7", format!("0.{}14285", "142857".repeat(25))),
        ("9223372036854775807", '*', "4", "36893488147419103228".into()),
        ("123456789012345678901234567890", '%', "97", "52".into()),
        ("-7", '%', "3", "-1".into()),
        ("5.5", '%', "2", "1.5".into()),
        ("5", '%', "0", "5".into()),
        ("0", '*', "-1", "-0".into()),
        ("3", '-', "3", "0".into()),
        ("-1", '/', "0", "-Inf".into()),
        ("1", '/', "Inf", "0".into()),
    ] {
        assert_eq!(calculate(a, operator, b), Ok(expected), "{a} {operator} {b}");
    }
    assert_eq!(calculate("0", '/', "0"), Err(NumberError::Undefined));
    assert_eq!(calculate("Inf", '-', "Inf"), Err(NumberError::Undefined));
}

#[test]
fn precision_follows_where_a_number_came_from() {
    assert_eq!(Number::from(1).checked_div(&3.into()).unwrap().to_string(), "0.33333333333333333334");
    assert_eq!(Number::from_f64(0.1).unwrap(), number("0.1"));
    assert!(Number::from_f64(0.1).unwrap().compare(&number("0.1")).is_gt());
}

#[test]
fn text_is_read_and_written_without_an_exponent() {
    for (text, expected) in [
        ("007", "7"),
        ("2.5E-3", "0.0025"),
        ("1.e3", "1000"),
        ("1e21", "1000000000000000000000"),
        ("-0", "-0"),
    ] {
        assert_eq!(number(text).to_string(), expected);
    }
    for text in ["", ".", "1e", "e1", "0x10", "1_0", " 1", "--1", "1e+-1", "NaN"] {
        assert_eq!(text.parse::<Number>(), Err(NumberError::Syntax), "{text:?}");
    }
}

#[test]
fn huge_numbers_are_refused() {
    for text in ["1e10001", "1e-10002", "1e99999999999999999999", &"9".repeat(30_000)] {
        assert_eq!(text.parse::<Number>(), Err(NumberError::OutOfRange));
    }
    assert_eq!(calculate("1e9999", '*', "1e9999"), Err(NumberError::OutOfRange));
}

#[test]
fn numbers_print_as_printf_prints_them() {
    assert_eq!(number("2.5").to_fixed(0), "2");
    assert_eq!(number("-9.996").to_fixed(2), "-10.00");
    assert_eq!(number("0.0004").to_fixed(2), "0.00");
    assert_eq!(number("0.006").to_fixed(2), "0.01");
    assert_eq!(number("12345.678").to_scientific(2), "1.23e+04");
    assert_eq!(number("12345678901").to_general(10), "1.23456789e+10");
    assert_eq!(number("0.00001").to_shortest_general(21), "1e-05");
    assert_eq!(Number::from_str_radix("-ff", 16).unwrap().to_str_radix(2).unwrap(), "-11111111");
}

#[test]
fn floats_survive_and_print_what_reads_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for float in std::iter::repeat_with(|| f64::from_bits(random.u64(..))).filter(|f| f.is_normal()).take(300)
    {
        let number = Number::from_f64(float).unwrap();
        assert_eq!(number.to_exact_f64(), Some(float));
        assert_eq!(number.to_string().parse(), Ok(float));
    }
}
