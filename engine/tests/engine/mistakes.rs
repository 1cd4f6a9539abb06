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

/// Things that look like addresses, of which few fit any one place.
const ADDRESSES: [&str; 14] = [
    "terraform_data.base",
    "terraform_data.base.id",
    "terraform_data.base[0]",
    "terraform_data.many",
    "terraform_data.many[1]",
    "terraform_data.many[\"a\"]",
    "terraform_data.many.id",
    "terraform_data.absent",
    "terraform_data",
    "data.terraform_data.base",
    "module.absent",
    "var.given",
    "local.known",
    "\"terraform_data.base\"",
];

/// What those addresses can name.
pub const DECLARED: &str = "variable \"given\" { default = 1 }\nlocals { known = 1 }\n\
                            resource \"terraform_data\" \"base\" {}\nresource \"terraform_data\" \"many\" { count = 2 }\n";

/// `V` stands for a value, `E` for an expression, `R` for an address, and `T` for a type.
const BLOCKS: [&str; 20] = [
    "variable \"wrong\" {\n  type = T\n  default = V\n}",
    "variable \"wrong\" {\n  default = 1\n  sensitive = V\n}",
    "variable \"wrong\" {\n  default = null\n  nullable = V\n}",
    "variable \"wrong\" {\n  default = 1\n  description = V\n}",
    "variable \"wrong\" {\n  default = 1\n  validation {\n    condition = var.wrong == 1 ? V : null\n    error_message = \"No.\"\n  }\n}",
    "output \"wrong\" {\n  type = T\n  value = V\n}",
    "output \"wrong\" { value = R }",
    "output \"wrong\" {\n  value = 1\n  depends_on = [R]\n}",
    "output \"wrong\" {\n  value = 1\n  precondition {\n    condition = var.given == 2\n    error_message = V\n  }\n}",
    "resource \"terraform_data\" \"wrong\" { depends_on = [R, R] }",
    "resource \"terraform_data\" \"wrong\" { depends_on = V }",
    "resource \"terraform_data\" \"wrong\" {\n  lifecycle { replace_triggered_by = [R] }\n}",
    "resource \"terraform_data\" \"wrong\" {\n  lifecycle { ignore_changes = V }\n}",
    "resource \"terraform_data\" \"wrong\" {\n  lifecycle { prevent_destroy = V }\n}",
    "resource \"terraform_data\" \"wrong\" {\n  lifecycle {\n    postcondition {\n      condition = var.given == 1 && V\n      error_message = \"No.\"\n    }\n  }\n}",
    "resource \"terraform_data\" \"wrong\" {\n  provisioner \"local-exec\" {\n    command = \"true\"\n    quiet = V\n  }\n}",
    "moved {\n  from = R\n  to = R\n}",
    "removed { from = R }",
    "import {\n  to = R\n  id = V\n}",
    "check \"wrong\" {\n  assert {\n    condition = var.given == 1 && (E)\n    error_message = \"No.\"\n  }\n}",
];

const TYPES: [&str; 12] = [
    "string",
    "number",
    "bool",
    "any",
    "list",
    "list(number)",
    "set(any)",
    "map(string)",
    "tuple([string])",
    "object({ a = number, c = optional(string) })",
    "\"string\"",
    "text",
];

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

fn expression(rng: &mut Rng) -> String {
    pick(rng, &FORMS).replace('A', pick(rng, &VALUES)).replace('B', pick(rng, &VALUES))
}

/// A block to add to a configuration. Most are invalid.
pub fn mistake(rng: &mut Rng) -> String {
    let expression = expression(rng);
    pick(rng, &PLACES).replace('E', &expression) + "\n"
}

/// A block to add to [`DECLARED`], whose arguments may be of the wrong kind.
pub fn misdeclaration(rng: &mut Rng) -> String {
    let block = pick(rng, &BLOCKS);
    let fill = |character| match character {
        'V' => pick(rng, &VALUES).to_owned(),
        'E' => expression(rng),
        'R' => pick(rng, &ADDRESSES).to_owned(),
        'T' => pick(rng, &TYPES).to_owned(),
        other => other.to_string(),
    };
    block.chars().map(fill).collect::<String>() + "\n"
}
