//! Coverage says what was done with each attribute, and no more.

use serde_json::{Value, json};

use crate::go_suite::{test_binary, tfacc_go};
use crate::outside::{Place, exits};
use crate::support::{file, provider_binary, says, trials};

trials! {
    each_engine: a_run_shows_what_its_cases_did;
    plain: what_is_only_planned_or_fails_is_not_covered, explore_covers_what_its_trials_did;
    with_peers: a_go_suite_is_covered;
}

/// The deeds that the JSON has as done.
fn done(coverage: &Value, type_name: &str, attribute: &str) -> String {
    let deeds = &coverage["providers"][type_name.split('_').next().unwrap()][type_name][attribute];
    assert!(deeds.is_object(), "no {attribute} in {coverage}");
    let all = ["set", "changed", "removed", "imported"];
    all.into_iter().filter(|deed| deeds[deed] == true).collect::<Vec<_>>().join(" ")
}

fn read(place: &Place) -> Value {
    serde_json::from_str(&place.read("out/c.json")).unwrap()
}

fn a_run_shows_what_its_cases_did(engine: &str) {
    let place = Place::new();
    let first = "content = \"one\"; items = [\"x\"]; name = \"n\"; complain { warning = \"Mind\" }";
    place.write("one/1/main.tf", file("a", first));
    place.write(
        "one/2/main.tf",
        file("a", "content = \"two\"; name = \"n\"; complain { warning = \"Heed\" }"),
    );
    place.write("one/3/main.tf", file("a", "content = \"two\"; complain { warning = \"Heed\" }"));
    place.write("two/a.tf", file("a", "tags = [\"x\"]"));
    place.write("two/b.tf", file("a", "tags = [\"x\"]").replace("path = \"a\"", "path = \"b\""));
    let steps = "step \"a\" { config = \"a.tf\" }\nstep \"b\" { config = \"b.tf\" }\nstep \"i\" { import = \"faulty_file.a\" }";
    place.write("two/tfacc.hcl", steps);
    let options = ["--json", "--coverage", "--coverage-json", "out/c.json", "--coverage-html", "out/c.html"];
    let ran = exits(0, place.run(engine, &options).args(["one", "two"]));
    assert!(ran.json()["cases"][0].get("coverage").is_none());
    says(&ran.stderr, &["coverage of faulty", "no test has created or imported 1 type: faulty_sheet"]);
    assert!(ran.stderr.lines().any(|line| line.split_whitespace().eq(["items", "yes", "NO", "yes", "NO"])));

    let coverage = read(&place);
    for (attribute, deeds) in [
        ("content", "set changed"),
        ("items", "set removed"),
        ("name", "set removed imported"),
        ("path", "set changed imported"),
        ("tags", "set imported"),
        ("complain", "set changed"),
        ("complain.warning", "set changed"),
        ("complain.error", ""),
        ("secret", ""),
    ] {
        assert_eq!(done(&coverage, "faulty_file", attribute), deeds, "{attribute}");
    }
    let computed = json!({"set": null, "changed": null, "removed": null, "imported": true});
    assert_eq!(coverage["providers"]["faulty"]["faulty_file"]["revision"], computed);
    let page = place.read("out/c.html");
    says(&page, &["<th scope=\"row\">complain.warning</th><td class=\"yes\">", "<li>faulty_sheet</li>"]);
    assert!(!page.contains("//") && !page.contains("<script"));
}

fn what_is_only_planned_or_fails_is_not_covered() {
    let place = Place::new();
    place.write("c/1/main.tf", file("a", "items = [\"x\"]"));
    place.write("c/2/main.tf", file("a", "tags = [\"x\"]").replace("path = \"a\"", "path = \"b\""));
    place.write("c/3/main.tf", file("a", "content = \"x\"; complain { error = \"No\" }"));
    let steps = "step \"1\" { config = \"1\" }\nstep \"2\" {\nconfig = \"2\"\nplan_only = true\nnon_empty_plan = true\n}\n\
        step \"3\" {\nconfig = \"3\"\nexpect_error = \"No\"\n}";
    place.write("c/tfacc.hcl", steps);
    exits(0, &mut place.run("embedded", &["--coverage-json", "out/c.json", "c"]));
    let deeds = ["path", "items", "tags", "content"].map(|name| done(&read(&place), "faulty_file", name));
    assert_eq!(deeds, ["set", "set", "", ""]);
    exits(2, &mut place.run("embedded", &["--coverage-html", "c", "c"]))
        .says(&["cannot write c", "1 passed"]);
}

fn explore_covers_what_its_trials_did() {
    let place = Place::new();
    place.write("e/main.tf", file("a", "content = \"one\""));
    let provider = format!("faulty={}", provider_binary("faulty").display());
    let mut command =
        place.tfacc(&["explore", "--check", "import,update,omit-optional", "--budget", "3", "e"]);
    exits(0, command.args(["--provider", &provider, "--coverage-json", "out/c.json"]));
    assert_eq!(done(&read(&place), "faulty_file", "content"), "set changed removed imported");
}

fn a_go_suite_is_covered() {
    let place = Place::new();
    let mut command = tfacc_go(&place, &["--coverage", "--coverage-json"]);
    command.arg(place.path("out/c.json")).arg("exec").arg(test_binary("shop", &["./shop"]));
    let ran = exits(0, command.args(["-test.run", "UpdatedImportedAndReplaced"])).says(&["coverage of shop"]);
    assert_eq!(ran.stdout, "PASS\n");
    assert_eq!(done(&read(&place), "shop_item", "price"), "set changed imported");
    assert_eq!(done(&read(&place), "shop_item", "path"), "set imported");
}
