use tfacc_value::{Attribute, Block, Marks, NestedBlock, Nesting, Path, Step, Type, Value, quote};

#[test]
fn sets_sort_and_collapse_only_known_members() {
    let unknown = || Value::unknown(Type::String);
    let members = [Value::null(Type::String), "b".into(), unknown(), "a".into(), unknown(), "b".into()];
    let set = Value::set(Type::String, members);
    assert_eq!(set.to_string(), r#"["a", "b", (known after apply), (known after apply), null]"#);
}

#[test]
fn sets_of_objects_sort_by_text_as_in_terraform() {
    let set =
        Value::set(Type::object([("n", Type::Number)]), [9, 10, 9].map(|n| Value::object([("n", n.into())])));
    assert_eq!(set.to_string(), "[{ n = 10 }, { n = 9 }]");
}

#[test]
fn strings_are_normalised() {
    assert_eq!(Value::from("e\u{301}"), Value::from("\u{e9}"));
}

#[test]
fn quoted_text_cannot_become_a_template() {
    assert_eq!(quote("${a} %{b} $c \"\n\u{1b}"), r#""$${a} %%{b} $c \"\n\u001b""#);
}

#[test]
fn marks_go_on_and_off_by_path_and_hide_the_value() {
    let value = Value::object([("list", Value::list(Type::String, ["x".into(), "hunter2".into()]))]);
    let path = Path::attribute("list").join(Step::Index(1));
    let marked = value.mark_paths([&path], Marks::SENSITIVE);
    assert_eq!(marked.paths_marked(Marks::SENSITIVE), [path]);
    assert_eq!(marked.to_string(), r#"{ list = ["x", (sensitive value)] }"#);
    assert!(!format!("{marked:?}").contains("hunter2"));
    assert_eq!(marked.unmarked_deep(), value);
}

#[test]
fn a_sensitive_attribute_in_a_set_of_blocks_marks_the_set() {
    let mut secret = Attribute::required(Type::String);
    secret.sensitive = true;
    let inner = Block::new([("secret", secret)]);
    let member = Value::object([("secret", "s".into())]);
    let value = Value::object([("rule", Value::set(inner.implied_type(), [member]))]);
    let mut block = Block::default();
    block.blocks.insert("rule".into(), NestedBlock::new(Nesting::Set, inner));
    assert_eq!(block.mark_sensitive(&value).paths_marked(Marks::SENSITIVE), [Path::attribute("rule")]);
    assert_eq!(block.empty_value().to_string(), "{ rule = [] }");
}

#[test]
fn a_bad_schema_names_its_attribute() {
    let error = Block::new([("id", Attribute::new(Type::String))]).check().unwrap_err();
    assert_eq!(error.to_string(), "id: must be required, optional or computed");
    assert_eq!(Block::new([("id", Attribute::computed(Type::String))]).check(), Ok(()));
}

#[test]
fn size_counts_shared_parts_without_visiting_them() {
    let doubled = (0..100).fold(Value::from("x"), |value, _| Value::tuple([value.clone(), value]));
    assert_eq!((doubled.depth(), doubled.size()), (100, u32::MAX as usize));
}
