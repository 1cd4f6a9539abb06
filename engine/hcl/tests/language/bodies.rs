//! Decoding bodies against a schema.

use tfacc_hcl::{Body, Scope};
use tfacc_value::{Attribute, Block, Diagnostics, NestedBlock, Nesting, Path, Step, Type, Value};

use crate::summary;

fn schema() -> Block {
    let pairs = Type::list(Type::object([("k", Type::String)]));
    let mut schema =
        Block::new([("name", Attribute::required(Type::String)), ("pairs", Attribute::optional(pairs))]);
    let mut rule = NestedBlock::new(Nesting::List, Block::new([("port", Attribute::optional(Type::Number))]));
    rule.max_items = 2;
    schema.blocks.insert("rule".into(), rule);
    schema
}

fn decode(name: &str, text: &str) -> Result<String, Diagnostics> {
    let mut scope = Scope::default();
    scope.define("later", Value::unknown(Type::Dynamic));
    Ok(Body::parse(name, text)?.decode(&schema(), &scope)?.to_string())
}

const DYNAMIC: &str =
    "name = 1\nrule { port = \"7\" }\ndynamic \"rule\" {\nfor_each = EACH\ncontent { port = rule.value }\n}";

#[test]
fn native_and_json_agree() {
    let expected = r#"{ name = "1", pairs = null, rule = [{ port = 7 }, { port = 8 }] }"#;
    assert_eq!(decode("a.tf", &DYNAMIC.replace("EACH", "[8]")).unwrap(), expected);
    let json = r#"{"//": 0, "name": "${2 - 1}", "rule": [{"port": 7}],
                   "dynamic": {"rule": {"for_each": [8], "iterator": "r", "content": {"port": "${r.value}"}}}}"#;
    assert_eq!(decode("a.tf.json", json).unwrap(), expected);
}

#[test]
fn an_unknown_for_each_makes_the_blocks_unknown() {
    let text = DYNAMIC.replace("EACH", "later");
    assert!(decode("a.tf", &text).unwrap().contains("rule = (known after apply)"));
    let references = Body::parse("a.tf", &text).unwrap().references(&schema());
    assert_eq!(references.iter().map(ToString::to_string).collect::<Vec<_>>(), ["later"]);
}

#[test]
fn a_list_of_objects_can_be_written_as_blocks() {
    assert!(decode("a.tf", "name = 1\npairs { k = 2 }").unwrap().contains(r#"pairs = [{ k = "2" }]"#));
}

#[test]
fn faults_have_terraforms_summaries() {
    for (text, expected) in [
        ("", "Missing required argument"),
        ("name = []", "Incorrect attribute value type"),
        ("name = 1\nrule = 1", "Unsupported argument"),
        ("name = 1\nother {}", "Unsupported block type"),
        ("name = 1\nrule \"x\" {}", "Extraneous label for rule"),
        (&DYNAMIC.replace("EACH", "[1, 2]"), "Too many rule blocks"),
        (&DYNAMIC.replace("EACH", "null"), "Invalid dynamic for_each value"),
    ] {
        assert_eq!(summary(decode("a.tf", text)), expected);
    }
}

#[test]
fn an_override_replaces_arguments_and_whole_block_types() {
    let base = Body::parse("a.tf", &DYNAMIC.replace("EACH", "[8]")).unwrap();
    let merged = base.overridden_by(&Body::parse("override.tf", "rule { port = 9 }").unwrap());
    assert_eq!(
        merged.decode(&schema(), &Scope::default()).unwrap().to_string(),
        r#"{ name = "1", pairs = null, rule = [{ port = 9 }] }"#
    );
    let path: Path = [Step::Attribute("rule".into()), Step::Index(0), Step::Attribute("port".into())]
        .into_iter()
        .collect();
    assert_eq!(merged.locate(&schema(), &path).unwrap().to_string(), "override.tf:1:15");
}
