//! Any bytes are refused, or give a value of the type that was asked for, which can be encoded and read again.
#![no_main]

use tfacc_value::{Type, msgpack};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let resource = Type::object([
        ("a", Type::String),
        ("b", Type::set(Type::object([("c", Type::Number)]))),
        ("d", Type::map(Type::tuple([Type::Bool, Type::Dynamic]))),
    ]);
    // With the dynamic type, the bytes bring a type of their own.
    for ty in [Type::Dynamic, Type::Number, Type::String, Type::list(Type::Dynamic), resource] {
        let Ok(value) = msgpack::decode(bytes, &ty) else { continue };
        assert!(value.ty().conforms_to(&ty), "{value:?} is no {ty}");
        let encoded = msgpack::encode(&value, &ty).expect("what was decoded can be encoded");
        let again = msgpack::decode(&encoded, &ty).expect("what was encoded can be decoded");
        assert_eq!(again.ty(), value.ty());
        let _ = (value.to_string(), value.to_stored_json(&ty));
    }
});
