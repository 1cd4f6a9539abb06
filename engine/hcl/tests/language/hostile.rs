//! No input overflows the stack, exhausts memory or panics.

use std::fs;

use tfacc_hcl::limits::{MAX_NESTING, MAX_TOKENS};
use tfacc_hcl::{Body, Environment, Scope};
use tfacc_value::{Marks, Type, Value};

use crate::{evaluate, summary};

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_past_it() {
    let wrappers = [
        ("[", "]"),
        ("(", ")"),
        ("{a=", "}"),
        ("-", ""),
        ("abs(", ")"),
        ("try(", ")"),
        ("\"${", "}\""),
        ("true ? ", " : 0"),
        ("[for x in [1] : ", "]"),
    ];
    for (open, close) in wrappers {
        let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        evaluate(&nested(MAX_NESTING - 2), &Scope::default())
            .unwrap_or_else(|error| panic!("{open}: {error}"));
        assert_eq!(summary(evaluate(&nested(50_000), &Scope::default())), "Nesting is too deep", "{open}");
    }
    let deep = 50_000;
    assert_eq!(summary(Body::parse("a.tf", &"a {\n".repeat(deep))), "Nesting is too deep");
    assert_eq!(summary(Body::parse("a.tf.json", &"[".repeat(deep))), "Nesting is too deep");
    assert_eq!(summary(Body::parse("a.tf", &format!("a = x{}", "[*]".repeat(deep)))), "Nesting is too deep");
    assert_eq!(
        summary(Body::parse("a.tf", &format!("a = \"{}\"", "%{if a}".repeat(deep)))),
        "Nesting is too deep"
    );
    let operators =
        format!("{}1{}", "(".repeat(120), " * 1 + 1 < 1 == true && true || true ? 1 : 2)".repeat(120));
    assert_eq!(summary(evaluate(&operators, &Scope::default())), "Nesting is too deep");
}

#[test]
fn long_chains_are_not_nesting() {
    let value = |text: String| evaluate(&text, &Scope::default()).unwrap();
    assert_eq!(value(format!("0{}", " + 1".repeat(20_000))), 20_000.into());
    assert_eq!(value(format!("{}7", "false ? 0 : ".repeat(20_000))), 7.into());
}

#[test]
fn values_that_double_are_refused_even_within_try() {
    let doubled =
        |step: &str| (0..40).fold("\"x\"".to_owned(), |inner, _| format!("[for v in [{inner}] : {step}][0]"));
    for step in ["[v, v]", "\"${v}${v}\""] {
        let text = format!("try({}, 1)", doubled(step));
        assert_eq!(summary(evaluate(&text, &Scope::default())), "Value is too large", "{step}");
    }
}

#[test]
fn types_that_double_or_deepen_are_refused() {
    let repeated = |step: &str, times| {
        (0..times).fold("1".to_owned(), |inner, _| format!("[for v in [{inner}] : true ? null : {step}][0]"))
    };
    assert_eq!(summary(evaluate(&repeated("[v, v]", 40), &Scope::default())), "Value is too large");
    assert_eq!(summary(evaluate(&repeated("[[[[[v]]]]]", 30), &Scope::default())), "Nesting is too deep");
    assert!(evaluate(&repeated("[v, v]", 10), &Scope::default()).unwrap().is_null());
}

#[test]
fn a_file_of_too_many_tokens_is_refused() {
    let items = "1,".repeat(MAX_TOKENS / 2 + 1);
    assert_eq!(summary(Body::parse("a.tf", &format!("a = [{items}]"))), "File is too large");
    assert_eq!(summary(Body::parse("a.tf.json", &format!("{{\"a\": [{items}1]}}"))), "File is too large");
}

#[test]
fn searching_a_collection_counts_as_work_and_picking_from_it_does_not() {
    let mut scope = Scope::default();
    scope.define("big", Value::list(Type::Number, (0..20_000).map(Value::from)));
    for search in ["contains(big, 0)", "index(big, 0)"] {
        let text = format!("[for x in big : {search}]");
        assert_eq!(summary(evaluate(&text, &scope)), "Expression is too expensive", "{search}");
    }
    assert_eq!(evaluate("[for x in big : element(big, length(big))][0]", &scope).unwrap(), 0.into());
}

#[test]
fn functions_refuse_a_huge_result_before_they_build_it() {
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\\n", n - 1)).collect();
    let calls = [
        r#"format("%99999999999d", 1)"#,
        r#"format("%.99999999999d", 1)"#,
        r#"formatlist("%9999999s", range(1000))"#,
        r#"indent(99999999999, "a")"#,
        r#"replace(wide, "", wide)"#,
        r#"replace(wide, "/ /", wide)"#,
        r#"join(wide, range(1000))"#,
        r#"split("", "${wide}${wide}${wide}")"#,
        r#"setproduct(range(1000), range(1000), range(1000))"#,
        r#"setproduct([wide], range(1000))"#,
        r#"transpose({ (wide) = range(1000) })"#,
        r#"csvdecode("${wide}\n${join("\n", range(1000))}")"#,
        r#"regexall("(?P<${substr(replace(wide, " ", "n"), 0, 60000)}> )", wide)"#,
        r#"jsondecode("[${replace(wide, " ", "0,0,0,")}0]")"#,
        r#"join("", [for n in range(1000) : [for m in range(1000) : 1e9999]]...)"#,
        &format!(r#"yamldecode("a0: &a0 [x]\n{laughs}")"#),
    ];
    let mut scope = Scope::default();
    scope.define("wide", " ".repeat(1 << 20).into());
    for call in calls {
        assert_eq!(summary(evaluate(&format!("try({call}, 1)"), &scope)), "Value is too large", "{call}");
    }
    for call in [
        r#"jsondecode(replace(wide, " ", "["))"#,
        r#"yamldecode(replace(wide, " ", "- "))"#,
        r#"yamldecode(replace(wide, " ", "["))"#,
    ] {
        assert_eq!(summary(evaluate(call, &scope)), "Nesting is too deep", "{call}");
    }
    assert_eq!(summary(evaluate(r#"bcrypt("a", 31)"#, &scope)), "Error in function call");
    assert_eq!(
        summary(evaluate(r#"regex("((a{1000}){1000}){1000}", "a")"#, &scope)),
        "Invalid function argument"
    );
}

#[test]
fn a_failed_call_does_not_show_a_sensitive_argument() {
    let mut failures = 0;
    for name in tfacc_hcl::function_names() {
        for arguments in
            ["S", "S, S", "S, S, S", "S, 1", "S, 1, 1", "S, {}", "{}, S", "tomap({}), S", "[S]", "\"%d\", S"]
        {
            let text = format!("{name}({})", arguments.replace('S', "sensitive(\"(hunter2\")"));
            for error in evaluate(&text, &Scope::default()).err().into_iter().flatten() {
                assert!(!error.detail.contains("hunter2"), "{text}: {}", error.detail);
                failures += 1;
            }
        }
    }
    assert!(failures > 500, "only {failures} calls failed");
}

#[test]
fn loops_within_loops_are_refused() {
    let text = (0..12)
        .fold("1".to_owned(), |inner, _| format!("length([for x in [0,1,2,3,4,5,6,7,8,9] : {inner}])"));
    assert_eq!(summary(evaluate(&text, &Scope::default())), "Expression is too expensive");
}

#[test]
fn a_template_that_includes_itself_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("t"), "a${templatefile(\"t\", {})}").unwrap();
    let scope = Scope::new(Environment::new(folder.path()));
    assert_eq!(summary(evaluate("templatefile(\"t\", {})", &scope)), "Error in function call");
}

#[test]
fn a_file_is_read_as_people_save_it_or_its_encoding_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).unwrap();
        Body::read(&folder.path().join(name), name)
    };
    assert!(!read("é a.tf", b"\xef\xbb\xbfa = 1 # x\r\nb {\r\n}").unwrap().is_empty());
    assert!(!read("a.tf.json", b"\xef\xbb\xbf{\"a\": 1}\r\n").unwrap().is_empty());
    assert!(!read("a.tf", b"# caf\xe9\na = 1").unwrap().is_empty());
    assert!(read("a.tf", b"\xff\xfea\x00=\x001\x00").unwrap_err()[0].detail.contains("UTF-16"));
    assert!(read("a.tf", b"# x\ra = 1\r").unwrap_err()[0].detail.contains("bare CR"));
    assert_eq!(summary(read("a.tf", b"a = <<E \nE\n")), "Invalid expression");
    let latin = read("a.tf", b"\na = \"caf\xe9\"").unwrap_err();
    assert!(latin[0].detail.contains("Latin-1"));
    assert_eq!(latin[0].span.as_ref().unwrap().position(), (2, 9));
}

#[test]
fn random_text_gives_a_value_or_an_error_with_a_place() {
    let pieces: Vec<&str> =
        "1 0 2.5 x \" ${ %{ ~} } { [ ] ( ) , : ? . * ... => = == && - ! / % \n <<E\n <<-E\n \nE\n for in if \
                             endif endfor else null true \\ \\u é $ # /* */ try( toset( :: \"a\" \t"
            .split(' ')
            .collect();
    let mut random = fastrand::Rng::with_seed(3);
    let mut values = 0;
    for _ in 0..20_000 {
        let text: String = (0..random.usize(1..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let files = [Body::parse("a.tf", &text), Body::parse("a.tf.json", &text)];
        let result = evaluate(&text, &Scope::default());
        values += usize::from(result.is_ok());
        for error in files.into_iter().filter_map(Result::err).chain(result.err()).flatten() {
            assert!(error.span.is_some(), "{text:?}: {error}");
        }
    }
    assert!(values > 100, "only {values} texts were valid");
}

#[test]
fn a_failed_call_quotes_its_argument_unless_that_is_sensitive() {
    let calls = [
        "base64decode(v)",
        "cidrhost(v, 1)",
        "cidrsubnets(v, 1)",
        "csvdecode(\"${v},${v}\")",
        "file(v)",
        "filemd5(v)",
        "fileset(\".\", \"${v}[\")",
        "formatdate(\"YYYY\", v)",
        "jsondecode(\"{\\\"${v}\\\": 1, \\\"${v}\\\": true}\")",
        "parseint(v, 10)",
        "regex(\"${v}(\", \"\")",
        "replace(\"\", \"/${v}(/\", \"\")",
        "rsadecrypt(v, \"\")",
        "[for t in [\"$${tonumber(a)}\"] : templatestring(t, { a = v })]",
        "textencodebase64(\"\", v)",
        "timeadd(\"2030-01-01T00:00:00Z\", v)",
        "tonumber(v)",
        "uuidv5(v, \"\")",
        "yamldecode(\"a: !!int ${v}\")",
    ];
    for call in calls {
        for marks in [Marks::NONE, Marks::SENSITIVE, Marks::EPHEMERAL] {
            let mut scope = Scope::default();
            scope.define("v", Value::from("hush!").with_marks(marks));
            let errors = evaluate(call, &scope).unwrap_err();
            assert_eq!(errors[0].detail.contains("hush"), marks.is_empty(), "{call}: {errors}");
        }
    }
}
