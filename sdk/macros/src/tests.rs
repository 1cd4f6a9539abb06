use crate::expand::model;

fn expand(source: &str) -> Result<String, String> {
    model(source.parse().unwrap()).map(|code| code.to_string()).map_err(|error| error.to_string())
}

#[test]
fn each_mistake_is_explained() {
    let mistakes = [
        ("struct A<T> { a: T }", "cannot be generic"),
        ("struct A(u8, u8);", "fields need names"),
        ("enum A { B(u8) }", "can hold no data"),
        ("enum A { B, #[tf(rename = \"b\")] C }", "two variants are named `b`"),
        ("#[tf(sensitive)] struct A(String);", "it takes none"),
        ("struct A { #[tf(secret)] a: u8 }", "`secret` is not an option here; use block, default,"),
        ("#[tf(sensitive)] struct A { a: u8 }", "`sensitive` is not an option here; use deprecated,"),
        ("struct A { #[tf(sensitive = true)] a: u8 }", "takes no value"),
        ("struct A { #[tf(default)] a: u8 }", "as in `default = 1`"),
        ("struct A { #[tf(default = 1, default = 2)] a: u8 }", "given twice"),
        ("struct A { #[tf(default = 1)] a: Option<u8> }", "use a plain type"),
        ("struct A { #[tf(write_only)] a: String }", "must be an `Option`"),
        ("struct A { #[tf(write_only, forces_replacement)] a: Option<u8> }", "no old value"),
        ("struct A { #[tf(optional)] a: String }", "use `Option<T>`"),
        ("struct A { #[tf(required)] a: Option<u8> }", "goes with `write_only`"),
        ("struct A { #[tf(keep)] a: String }", "only a `Computed<T>`"),
        ("struct A { #[tf(block)] a: Computed<B> }", "cannot be computed"),
        ("struct A { #[tf(block, sensitive)] a: B }", "within the block"),
        ("struct A { #[tf(flatten, sensitive)] a: B }", "mark the fields within it"),
        ("struct A { #[tf(flatten)] a: Option<B> }", "use a plain model"),
        ("struct A { #[tf(skip, default = 1)] a: u8 }", "is no attribute"),
        ("struct A(#[tf(skip)] u8);", "only a field with a name"),
        ("struct A { #[tf(variadic)] a: u8 }", "must be a `Vec`"),
        ("struct A { #[tf(rename = \"Big\")] a: u8 }", "only a-z, 0-9 and _"),
        ("struct A { a: u8, #[tf(rename = \"a\")] b: u8 }", "two fields are named `a`"),
        ("#[tf(timeouts(plan = \"1m\"))] struct A { a: u8 }", "only create, read, update, delete"),
    ];
    for (source, expected) in mistakes {
        let error = expand(source).expect_err(source);
        assert!(error.contains(expected), "{source}: {error}");
    }
}

#[test]
fn names_and_descriptions_come_from_the_source() {
    let code = expand("struct A {\n/// One\n/// line.\n///\n/// Two.\nr#type: u8 }").unwrap();
    assert!(code.contains(r#"field ("type""#) && code.contains(r#""One line.\n\nTwo.""#), "{code}");
    let code = expand("enum A { ReadOnly, HTTPProxy }").unwrap();
    assert!(code.contains(r#""read_only""#) && code.contains(r#""http_proxy""#), "{code}");
}

#[test]
fn a_description_keeps_its_lists_and_code() {
    let lines = ["One of:", "- a", "  more", "2. b", "```hcl", "a = 1", "b = 2", "```", "| a |", "|---|"];
    let comment: String = lines.iter().map(|line| format!("/// {line}\n")).collect();
    let code = expand(&format!("{comment}struct A {{ a: u8 }}")).unwrap();
    assert!(code.contains(&format!("markdown_description ({:?})", lines.join("\n"))), "{code}");
}
