//! Seeded mistakes: a few values, combined in a way that may not fit, in a place that may not take them.

use fastrand::Rng;

const VALUES: [&str; 16] = [
    "1",
    "-2.5",
    "\"text\"",
    "true",
    "null",
    "[]",
    "[1, \"a\"]",
    "{}",
    "{ a = 1, b = [] }",
    "tolist([\"a\"])",
    "toset([1, 2])",
    "tomap({ a = 1 })",
    "var.absent",
    "local.absent",
    "each.key",
    "terraform_data.absent.id",
];

/// `A` and `B` stand for values.
const FORMS: [&str; 20] = [
    "A",
    "A + B",
    "!A",
    "A ? A : B",
    "true ? A : B",
    "(A)[B]",
    "(A).name",
    "(A)[*].name",
    "\"x${A}\"",
    "[for x in A : x if B]",
    "{ for x in [A] : x => B }",
    "upper(A)",
    "length(A, B)",
    "join(A, B)",
    "element(A, B)",
    "lookup(A, \"k\")",
    "concat(A, B)",
    "tonumber(A)",
    "format(\"%d\", A)",
    "convert(A, list(number))",
];

/// `E` stands for the expression.
const PLACES: [&str; 6] = [
    "locals { wrong = E }",
    "output \"wrong\" { value = E }",
    "resource \"terraform_data\" \"wrong\" { input = E }",
    "locals { wrong = E }\nresource \"terraform_data\" \"wrong\" { count = local.wrong }",
    "locals { wrong = E }\nresource \"terraform_data\" \"wrong\" { for_each = local.wrong }",
    "locals { wrong = E }\noutput \"wrong\" {\n  type  = map(number)\n  value = local.wrong\n}",
];

/// A block to add to a configuration. Most are invalid.
pub fn mistake(rng: &mut Rng) -> String {
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let expression = pick(&FORMS).replace('A', pick(&VALUES)).replace('B', pick(&VALUES));
    pick(&PLACES).replace('E', &expression) + "\n"
}
