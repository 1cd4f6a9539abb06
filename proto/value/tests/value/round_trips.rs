//! Seeded property tests: random values survive each encoding, and damaged bytes never panic.

use fastrand::Rng;
use tfacc_value::{Bound, Json, Number, Refinements, Type, Value, msgpack};

const SEEDS: std::ops::Range<u64> = 0..1500;

struct Generator {
    random: Rng,
    unknowns: bool,
}

impl Generator {
    fn several<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(..4)).map(|_| make(self)).collect()
    }

    fn text(&mut self) -> String {
        let pieces = ["a", "\"", "\\", "\n", "é", "e\u{301}", "😀", "${", "\0"];
        self.several(|g| g.random.choice(pieces).unwrap()).concat()
    }

    fn number(&mut self) -> Number {
        let text = match self.random.u8(..3) {
            0 => self.random.i64(..).to_string(),
            1 => format!("{}e{}", self.random.i128(..), self.random.i32(-60..60)),
            _ => format!("{}.25", self.random.i16(..)),
        };
        text.parse().unwrap()
    }

    /// A type, which may hold dynamic slots only outside collections.
    fn ty(&mut self, depth: u8, dynamic: bool) -> Type {
        match self.random.u8(..if depth == 0 { 4 } else { 9 }) {
            0 => Type::Bool,
            1 => Type::Number,
            3 if dynamic => Type::Dynamic,
            2 | 3 => Type::String,
            4 => Type::list(self.ty(depth - 1, false)),
            5 => Type::set(self.ty(depth - 1, false)),
            6 => Type::map(self.ty(depth - 1, false)),
            7 => Type::tuple(self.several(|g| g.ty(depth - 1, dynamic))),
            _ => Type::object(self.several(|g| (g.random.lowercase(), g.ty(depth - 1, dynamic)))),
        }
    }

    fn unknown(&mut self, ty: &Type) -> Value {
        let mut refinements = Refinements::default();
        refinements.not_null = self.random.bool();
        match ty {
            Type::String => refinements.prefix = self.text(),
            Type::Number => {
                refinements.upper = Some(Bound { number: self.number(), inclusive: self.random.bool() })
            }
            Type::List(_) => (refinements.min_length, refinements.max_length) = (1, Some(300)),
            _ => {}
        }
        Value::refined(ty.clone(), refinements)
    }

    fn value(&mut self, ty: &Type) -> Value {
        match (self.random.u8(..10), ty) {
            (0, _) => Value::null(ty.clone()),
            (1, _) if self.unknowns => self.unknown(ty),
            (_, Type::Dynamic) => {
                let actual = self.ty(2, false);
                self.value(&actual)
            }
            (_, Type::Bool) => self.random.bool().into(),
            (_, Type::Number) => self.number().into(),
            (_, Type::String) => self.text().into(),
            (_, Type::List(element)) => Value::list(Type::clone(element), self.several(|g| g.value(element))),
            (_, Type::Set(element)) => Value::set(Type::clone(element), self.several(|g| g.value(element))),
            (_, Type::Map(element)) => {
                Value::map(Type::clone(element), self.several(|g| (g.text(), g.value(element))))
            }
            (_, Type::Tuple(types)) => Value::tuple(types.iter().map(|ty| self.value(ty))),
            (_, Type::Object(object)) => {
                Value::object(object.attributes.iter().map(|(k, ty)| (k, self.value(ty))))
            }
        }
    }
}

fn sample(seed: u64, unknowns: bool) -> (Type, Value) {
    let mut generator = Generator { random: Rng::with_seed(seed), unknowns };
    let ty = generator.ty(4, true);
    let value = generator.value(&ty);
    (ty, value)
}

#[test]
fn msgpack_round_trips() {
    for seed in SEEDS {
        let (ty, value) = sample(seed, true);
        assert_eq!(msgpack::decode(&msgpack::encode(&value, &ty).unwrap(), &ty), Ok(value), "seed {seed}");
    }
}

#[test]
fn stored_json_round_trips() {
    for seed in SEEDS {
        let (ty, value) = sample(seed, false);
        let json: Json = value.to_stored_json(&ty).unwrap().to_string().parse().unwrap();
        assert_eq!(Value::from_stored_json(&json, &ty), Ok(value), "seed {seed}");
        assert_eq!(Type::from_json(&ty.to_json()), Ok(ty), "seed {seed}");
    }
}

#[test]
fn damaged_msgpack_is_refused_or_is_of_the_right_type() {
    for seed in SEEDS {
        let (ty, value) = sample(seed, true);
        let mut bytes = msgpack::encode(&value, &ty).unwrap();
        let mut random = Rng::with_seed(seed);
        let at = random.usize(..bytes.len());
        assert!(msgpack::decode(&bytes[..at], &ty).is_err(), "seed {seed}");
        bytes[at] = random.u8(..);
        if let Ok(decoded) = msgpack::decode(&bytes, &ty) {
            assert!(decoded.ty().conforms_to(&ty), "seed {seed}");
        }
    }
}
