//! Seeded property tests of the parser. Source text is made together with the value that it has to mean.

use fastrand::Rng;
use tfacc_hcl::{Body, Scope, Shape};
use tfacc_value::{Diagnostics, Json, Type, Value, quote};

use crate::evaluate;

const SEEDS: std::ops::Range<u64> = 0..1000;

/// How tightly an expression binds: 0 for a conditional, up to this for a term.
const TERM: u8 = 8;

struct Source<T> {
    text: String,
    binds: u8,
    value: T,
}

struct Writer(Rng);

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn gap(&mut self) -> &'static str {
        self.pick(&["", " ", " ", "\t", " /* \" ${ é */ "])
    }

    fn line_end(&mut self) -> &'static str {
        self.pick(&["\n", "\r\n", " # } \"\n", " // /*\r\n", "\n\n"])
    }

    /// The text, in parentheses if it binds less tightly than this, and now and then for no reason.
    fn operand<T>(&mut self, source: &Source<T>, binds: u8) -> String {
        if source.binds >= binds && self.0.u8(..8) > 0 {
            return source.text.clone();
        }
        format!("({}{}{})", self.line_end(), source.text, self.gap())
    }

    fn binary<T, U>(&mut self, [a, b]: &[Source<T>; 2], sign: &str, binds: u8, value: U) -> Source<U> {
        let text =
            [&self.operand(a, binds), self.gap(), sign, self.gap(), &self.operand(b, binds + 1)].concat();
        Source { text, binds, value }
    }

    fn integer(&mut self, depth: u8) -> Source<i64> {
        let Some(depth) = depth.checked_sub(1) else {
            let value = self.0.i64(1..10);
            return Source {
                text: format!("{value}{}", self.pick(&["", "", ".0", "e0"])),
                binds: TERM,
                value,
            };
        };
        let both = [self.integer(depth), self.integer(depth)];
        let [a, b] = [both[0].value, both[1].value];
        match self.0.u8(..6) {
            0 => self.binary(&both, "*", 6, a * b),
            1 if b != 0 => self.binary(&both, "%", 6, a % b),
            2 => self.binary(&both, "-", 5, a - b),
            3 => Source { text: format!("-{}", self.operand(&both[0], 7)), binds: 7, value: -a },
            4 => {
                let condition = self.truth(depth);
                let text = format!("{} ? {} : {}", self.operand(&condition, 1), both[0].text, both[1].text);
                Source { text, binds: 0, value: if condition.value { a } else { b } }
            }
            _ => self.binary(&both, "+", 5, a + b),
        }
    }

    fn truth(&mut self, depth: u8) -> Source<bool> {
        if depth == 0 || self.0.u8(..4) == 0 {
            let both = [self.integer(depth), self.integer(depth)];
            let order = both[0].value.cmp(&both[1].value);
            let signs = [("<", 4, order.is_lt()), (">=", 4, order.is_ge()), ("==", 3, order.is_eq())];
            let (sign, binds, value) = self.pick(&signs);
            return self.binary(&both, sign, binds, value);
        }
        let both = [self.truth(depth - 1), self.truth(depth - 1)];
        let [a, b] = [both[0].value, both[1].value];
        match self.0.u8(..4) {
            0 => self.binary(&both, "||", 1, a || b),
            1 => self.binary(&both, "&&", 2, a && b),
            2 => self.binary(&both, "!=", 3, a != b),
            _ => Source { text: format!("!{}", self.operand(&both[0], 7)), binds: 7, value: !a },
        }
    }

    fn text(&mut self) -> String {
        let pieces = [
            "a", " ", "\"", "\\", "\n", "\r", "é", "😀", "${b}", "%{c}", "$ ", "% ", "}", "~", "#", "/*",
            "\0",
        ];
        (0..self.0.usize(..5)).map(|_| self.pick(&pieces)).collect()
    }

    /// A constant with parts, in the native syntax.
    fn data(&mut self, depth: u8) -> (String, Value) {
        let parts =
            |writer: &mut Self| (0..writer.0.usize(..4)).map(|_| writer.data(depth - 1)).collect::<Vec<_>>();
        match self.0.u8(..if depth == 0 { 3 } else { 5 }) {
            0 => ("null".into(), Value::null(Type::Dynamic)),
            1 => Some(self.0.u32(..)).map(|number| (number.to_string(), number.into())).unwrap(),
            2 => Some(self.text()).map(|text| (quote(&text), text.into())).unwrap(),
            3 => {
                let (texts, values): (Vec<_>, Vec<_>) = parts(self).into_iter().unzip();
                let comma = format!("{},{}", self.gap(), self.line_end());
                (format!("[{}]", texts.join(&comma)), Value::tuple(values))
            }
            _ => {
                let mut text = String::from("{");
                let mut entries = Vec::new();
                for (part, value) in parts(self) {
                    let key = self.text();
                    let end = if self.0.bool() { "," } else { self.line_end() };
                    text +=
                        &[&*quote(&key), self.gap(), self.pick(&["=", ":"]), self.gap(), &part, end].concat();
                    entries.push((key, value));
                }
                (text + "}", Value::object(entries))
            }
        }
    }

    /// A body with one argument and some labelled blocks: native, JSON, and as [`read`] gives it.
    fn body(&mut self, depth: u8) -> (String, Json, Value) {
        let (text, argument) = self.data(2);
        let mut native = ["a", self.gap(), "=", self.gap(), &text, self.line_end()].concat();
        let mut json = Vec::new();
        let mut values = vec![argument.clone()];
        for _ in 0..self.0.u8(..=depth) {
            let label = self.text();
            let (inner, inner_json, value) = self.body(depth - 1);
            native += &["b ", &quote(&label), self.gap(), "{", self.line_end(), &inner, "}", self.line_end()]
                .concat();
            json.push(Json::object([(&label, inner_json)]));
            values.push(Value::tuple([label.into(), value]));
        }
        let blocks = (!json.is_empty()).then_some(("b", Json::Array(json)));
        (
            native,
            Json::object([("a", argument.to_json().unwrap())].into_iter().chain(blocks)),
            Value::tuple(values),
        )
    }
}

fn read(body: &Body) -> Value {
    let mut errors = Diagnostics::new();
    let content =
        body.content(&Shape { required: &["a"], blocks: &[("b", 1)], ..Shape::default() }, &mut errors);
    assert!(errors.is_empty(), "{errors}");
    let blocks = content
        .blocks
        .iter()
        .map(|block| Value::tuple([Value::string(&*block.labels[0].text), read(&block.body)]));
    Value::tuple([content.attributes[0].expr.constant().unwrap()].into_iter().chain(blocks))
}

#[test]
fn operators_bind_as_written_whatever_the_layout() {
    for seed in SEEDS {
        let mut writer = Writer(Rng::with_seed(seed));
        let integer = writer.integer(4);
        let truth = writer.truth(3);
        for (text, value) in [(integer.text, integer.value.into()), (truth.text, Value::from(truth.value))] {
            assert_eq!(evaluate(&text, &Scope::default()).ok(), Some(value), "seed {seed}: {text}");
        }
    }
}

#[test]
fn a_heredoc_holds_its_lines() {
    for seed in SEEDS {
        let mut writer = Writer(Rng::with_seed(seed));
        let pieces = ["a", " ", "\"", "\\n", "é", "#", "/*", "END!", "$${b}", "${1}", "%{if true}c%{endif}"];
        let mut line = || format!(".{}\n", (0..3).map(|_| writer.pick(&pieces)).collect::<String>());
        let lines = [line(), line(), line()];
        let meant =
            lines.concat().replace("$${", "${").replace("${1}", "1").replace("%{if true}c%{endif}", "c");
        let margin = " ".repeat(writer.0.usize(1..5));
        for text in [
            format!("<<END\n{}END\n", lines.concat()),
            format!("<<-END\n{margin}{}{margin}END\n", lines.join(&margin)),
        ] {
            assert_eq!(
                evaluate(&text, &Scope::default()).ok(),
                Some(meant.as_str().into()),
                "seed {seed}: {text}"
            );
        }
    }
}

#[test]
fn a_body_reads_back_from_both_syntaxes() {
    for seed in SEEDS {
        let (native, json, value) = Writer(Rng::with_seed(seed)).body(2);
        for (name, text) in [("a.tf", native), ("a.tf.json", format!("{json:#}"))] {
            let body =
                Body::parse(name, &text).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
            assert_eq!(read(&body), value, "seed {seed}: {text}");
        }
    }
}

#[test]
fn a_damaged_file_is_refused_at_a_line_that_it_has() {
    let mut refused = 0;
    for seed in SEEDS {
        let mut writer = Writer(Rng::with_seed(seed));
        let (native, json, _) = writer.body(2);
        for (name, mut text) in [("a.tf", native), ("a.tf.json", format!("{json:#}"))] {
            let start = text.floor_char_boundary(writer.0.usize(..text.len()));
            let end = text.ceil_char_boundary(start + writer.pick(&[0, 1, 3, 1000]));
            text.replace_range(start..end, writer.pick(&["", "\"", "{", "]", "\\", "${", "<<E\n", "é"]));
            for error in Body::parse(name, &text).err().into_iter().flatten() {
                let (line, _) = error.span.expect("an error has a place").position();
                assert!((1..=text.split('\n').count()).contains(&line), "seed {seed}: {text}");
                refused += 1;
            }
        }
    }
    assert!(refused > 1000, "only {refused} files were refused");
}
