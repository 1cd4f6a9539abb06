//! Bytes as Terraform sends them, and bytes that nothing should send.

use tfacc_value::{Json, Number, Refinements, Type, Value, msgpack};

#[test]
fn values_have_terraforms_bytes() {
    let number = |text: &str| Value::from(text.parse::<Number>().unwrap());
    let mut prefixed = Refinements::not_null();
    prefixed.prefix = "pre-".into();
    let cases: [(Value, Type, &[u8]); 8] = [
        (Value::null(Type::String), Type::String, b"\xc0"),
        (Value::unknown(Type::String), Type::String, b"\xd4\0\0"),
        (Value::refined(Type::String, prefixed), Type::String, b"\xc7\x09\x0c\x82\x01\xc2\x02\xa4pre-"),
        (number("-1"), Type::Number, b"\xff"),
        (number("0.5"), Type::Number, b"\xcb\x3f\xe0\0\0\0\0\0\0"),
        (number("0.1"), Type::Number, b"\xa30.1"),
        (number("9223372036854775808"), Type::Number, b"\xb39223372036854775808"),
        (true.into(), Type::Dynamic, b"\x92\xc4\x06\"bool\"\xc3"),
    ];
    for (value, ty, bytes) in cases {
        assert_eq!(msgpack::encode(&value, &ty).unwrap(), bytes, "{value:?}");
        assert_eq!(msgpack::decode(bytes, &ty).unwrap(), value);
    }
}

#[test]
fn malformed_msgpack_names_the_fault() {
    let object = Type::object([("a", Type::list(Type::Bool)), ("b", Type::Bool)]);
    let cases: [(&[u8], &str); 5] = [
        (b"", "the data ends too soon"),
        (b"\x81\xa1a\xc0", "an object with 2 attributes is required (1 given)"),
        (b"\x82\xa1a\xc0\xa1a\xc0", "an attribute is given twice"),
        (b"\x82\xa1a\x91\x01", "a[0]: a bool is required"),
        (b"\x82\xa1a\xdd\xff\xff\xff\xff", "a[0]: the data ends too soon"),
    ];
    for (bytes, expected) in cases {
        assert_eq!(msgpack::decode(bytes, &object).unwrap_err().to_string(), expected);
    }
}

#[test]
fn endless_nesting_is_refused() {
    let bytes = b"\x92\xc4\x09\"dynamic\"".repeat(100_000);
    assert!(msgpack::decode(&bytes, &Type::Dynamic).unwrap_err().message.contains("limit of 320"));
    let text = "[".repeat(5_000) + &"]".repeat(5_000);
    assert!(text.parse::<Json>().unwrap_err().message.contains("limit of 320"));
}

#[test]
fn json_keeps_every_digit() {
    let text = r#"{"a":[123456789012345678901234567890.5,-0,null],"b":"é"}"#;
    assert_eq!(text.parse::<Json>().unwrap().to_string(), text);
}

#[test]
fn only_the_stored_form_wraps_dynamic_values() {
    let value = Value::object([("a", 1.into())]);
    let ty = Type::object([("a", Type::Dynamic)]);
    assert_eq!(value.to_json().unwrap().to_string(), r#"{"a":1}"#);
    assert_eq!(value.to_stored_json(&ty).unwrap().to_string(), r#"{"a":{"type":"number","value":1}}"#);
}
