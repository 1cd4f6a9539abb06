//! A case is run as its author meant it, or is refused by the name of what is wrong.

use std::collections::BTreeMap;
use std::fs;

use regex::Regex;
use serde_json::Value;
use tfacc_peers::{program, write_script};

use crate::outside::{Place, exits, start};
use crate::support::{file, provider_binary, trials};

trials! {
    plain:
        what_no_step_reads_is_refused, notes_modules_and_data_may_lie_beside_the_steps,
        a_name_that_no_configuration_has_is_refused, what_is_empty_and_would_check_nothing_is_refused,
        the_provider_on_the_command_line_is_the_one_tested, an_overruled_option_is_named,
        junit_has_every_count_that_its_schema_requires, any_one_changed_name_is_refused_or_changes_the_run;
    each_engine: files_for_tofu_alone_are_read_or_refused;
    with_peers:
        a_plan_is_judged_by_its_content, a_wrapper_cannot_hide_a_crash, commas_separate_engines;
}

const PASSES: &str = "resource \"terraform_data\" \"a\" {}\n";
const VARIABLE: &str = "variable \"amount\" { default = 1 }\n";
const STEP_1: &str = "step \"s\" { config = \"1\" }\n";

fn case_of(files: &[(&str, &str)]) -> Place {
    let place = Place::new();
    for (name, text) in files {
        place.write(&format!("case/{name}"), text);
    }
    place
}

#[track_caller]
fn assert_refused(files: &[(&str, &str)], phrase: &str) {
    exits(1, &mut case_of(files).run("embedded", &["case"])).says(&["the case is not valid", phrase]);
}

fn what_no_step_reads_is_refused() {
    for (name, text, phrase) in [
        ("2-update/main.tf", PASSES, "no step uses the folder 2-update/"),
        ("update/main.tf", PASSES, "no step uses the folder update/"),
        ("tfac.hcl", STEP_1, "the checks in tfac.hcl would never run"),
        ("checks.hcl", STEP_1, "the checks in checks.hcl would never run"),
        ("1/tfacc.hcl", STEP_1, "case/1/tfacc.hcl"),
        ("terraform.tfvars", "amount = 2", "no step has terraform.tfvars"),
        ("1/test.tfvars", "amount = 2", "test.tfvars sets no variable"),
        ("1/terraform.tfvars", "amout = 2", "Did you mean \"amount\"?"),
        (".tfacc.hcl", STEP_1, "would never run"),
        ("checks/tfacc.hcl", STEP_1, "the folder checks/"),
        ("1/Step2/main.tf", PASSES, "the folder Step2/"),
        ("1/more.TF", "", "no engine reads more.TF"),
        ("1/more.ft", PASSES, "no engine reads more.ft"),
    ] {
        assert_refused(&[("1/main.tf", VARIABLE), (name, text)], phrase);
    }
    assert_refused(&[("1/main.tf", PASSES), ("2/main.tf", PASSES), ("tfacc.hcl", STEP_1)], "the folder 2/");
    let commented = "step \"s\" { config = \"./steps/1\" }\n# step \"t\" { config = \"./steps/2\" }";
    assert_refused(
        &[("steps/1/main.tf", PASSES), ("steps/2/main.tf", PASSES), ("tfacc.hcl", commented)],
        "case/steps/2",
    );
    let one_file = "step \"s\" { config = \"a.tf\" }";
    assert_refused(&[("a.tf", PASSES), ("b.tf", PASSES), ("tfacc.hcl", one_file)], "no step has b.tf");
}

fn notes_modules_and_data_may_lie_beside_the_steps() {
    let config = "module \"m\" { source = \"./m\" }\noutput \"o\" { value = file(\"in.tfvars\") }\n";
    let place = case_of(&[
        ("1/main.tf", config),
        ("1/in.tfvars", "a = 1"),
        ("1/main.tf~", PASSES),
        ("1/policy.hcl", "path \"a\" {}"),
        ("1/examples/main.tf", PASSES),
        ("shared/main.tf", PASSES),
        ("1/app.conf", "timeout = 30"),
        ("allow.hcl", "allow {}"),
        ("tfacc.xml", "<testsuites/>"),
        ("README.md", "# A case"),
        ("data/users.json", "{}"),
    ]);
    std::os::unix::fs::symlink("../shared", place.path("case/1/m")).unwrap();
    exits(0, &mut place.run("embedded", &["case"]));
}

fn a_name_that_no_configuration_has_is_refused() {
    let config = file("a", "") + VARIABLE;
    let provider = format!("providers = {{ fautly = {:?} }}", provider_binary("faulty"));
    for (settings, phrase) in [
        ("variables = { ammount = 2 }", "Did you mean \"amount\"?"),
        ("random_names = { amont = \"x\" }", "no step declares the variable \"amont\""),
        (&provider, "no step uses the provider \"fautly\"; there is faulty. Did you mean \"faulty\"?"),
    ] {
        assert_refused(&[("main.tf", &config), ("tfacc.hcl", settings)], phrase);
    }
    let declared_in_one_step =
        [("1/main.tf", PASSES), ("2/main.tf", VARIABLE), ("tfacc.hcl", "variables = { amount = 2 }")];
    exits(0, &mut case_of(&declared_in_one_step).run("embedded", &["case"]));
}

fn what_is_empty_and_would_check_nothing_is_refused() {
    for argument in [
        "expect_error = []",
        "expect_warning = []",
        "plans = {}",
        "only_on = []",
        "skip = \"\"",
        "error { matching = \"\" }",
        "expect \"terraform_data.a.id\" { matches = \"\" }",
        "expect \"terraform_data.a.id\" { starts_with = \"\" }",
    ] {
        let step = format!("step \"s\" {{\n config = \"1\"\n {argument}\n}}");
        assert_refused(&[("1/main.tf", PASSES), ("tfacc.hcl", &step)], "empty");
    }
}

fn the_provider_on_the_command_line_is_the_one_tested() {
    let place =
        case_of(&[("main.tf", &file("a", "")), ("tfacc.hcl", "providers = { faulty = \"../broken\" }")]);
    write_script(&place.path("broken"), "exit 1");
    exits(0, &mut place.run("embedded", &["case"])).says(&["--provider faulty is tested in place of"]);

    place
        .write("case/tfacc.hcl", "step \"s\" {\n config = \".\"\n providers = { faulty = \"../broken\" }\n}");
    exits(1, &mut place.run("embedded", &["case"])).says(&["given with --provider would not be tested"]);
}

fn an_overruled_option_is_named() {
    let place = case_of(&[("main.tf", PASSES), ("tfacc.hcl", "grace = \"1s\"")]);
    exits(0, &mut place.run("embedded", &["--grace=2s", "case"])).says(&["holds in place of --grace"]);
    assert!(
        !exits(0, &mut place.run("embedded", &["--case-timeout=1h", "case"])).text().contains("in place of")
    );
}

fn files_for_tofu_alone_are_read_or_refused(engine: &str) {
    let place =
        case_of(&[("main.tf", PASSES), ("more.tofu", "output \"o\" { value = tonumber(\"reached\") }")]);
    let phrase = if engine.ends_with("tofu") { "reached" } else { "this engine does not read more.tofu" };
    exits(1, &mut place.run(engine, &["case"])).says(&[phrase]);
}

/// Runs the case on a terraform whose exit status is always 0, and of whose output `filter` lets some through.
/// Each command has another value for the variable `process`.
fn behind_a_wrapper(place: &Place, filter: &str) -> std::process::Command {
    write_script(
        &place.path("terraform"),
        &format!("TF_VAR_process=$$ {:?} \"$@\" | {filter}\nexit 0", program("terraform")),
    );
    place.run("./terraform", &["case"])
}

fn a_plan_is_judged_by_its_content() {
    let place = case_of(&[("main.tf", PASSES)]);
    exits(0, &mut behind_a_wrapper(&place, "cat"));
    place.write("case/main.tf", "resource \"terraform_data\" \"a\" { input = uuid() }");
    exits(1, &mut behind_a_wrapper(&place, "cat")).says(&["the plan after apply is not empty"]);
    place.write("case/main.tf", "variable \"process\" {}\noutput \"o\" { value = var.process }");
    exits(1, &mut behind_a_wrapper(&place, "cat")).says(&["update output.o"]);
}

fn a_wrapper_cannot_hide_a_crash() {
    let place = case_of(&[("main.tf", PASSES)]);
    exits(1, &mut behind_a_wrapper(&place, "grep -v change_summary")).says(&["ended without its summary"]);
}

fn commas_separate_engines() {
    let engines = format!("embedded,{}", program("terraform").display());
    let report = exits(0, &mut case_of(&[("main.tf", PASSES)]).run(&engines, &["--json", "case"])).json();
    assert_eq!(report["cases"].as_array().unwrap().len(), 2);
}

fn junit_has_every_count_that_its_schema_requires() {
    let place = case_of(&[("main.tf", PASSES)]);
    exits(0, &mut place.run("embedded", &["--junit=junit.xml", "case"]));
    let xml = place.read("junit.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let suite = document.descendants().find(|node| node.has_tag_name("testsuite")).unwrap();
    assert_eq!(
        ["tests", "failures", "errors", "skipped"].map(|name| suite.attribute(name).unwrap()),
        ["1", "0", "0", "0"]
    );
}

const VALID_CASE: &str = r#"
providers = { faulty = "../provider" }
variables = { shared = "everywhere" }
deny_warnings = true

step "create" {
  config = "1"
  plans  = { "faulty_file.a" = "create" }
  expect "faulty_file.a.content" { equals = "everywhere own file" }
}
step "update" {
  config    = "2"
  variables = { own = "again" }
  taint     = ["faulty_file.a"]
  only_on   = ["embedded"]
  assert { condition = output.size == length(faulty_file.a.content) }
}
step "again" {
  import        = "faulty_file.a"
  import_by     = "block"
}
step "wrong" {
  config = "wrong.tf"
  error { saying = "Unsupported" }
}
"#;

fn valid_case() -> BTreeMap<String, String> {
    let variables =
        ["shared", "own", "filed"].map(|name| format!("variable {name:?} {{ default = {name:?} }}\n"));
    let config = variables.concat() + &file("a", "content = \"${var.shared} ${var.own} ${var.filed}\"");
    let files = [
        ("tfacc.hcl", VALID_CASE),
        ("1/main.tf", &config),
        ("1/terraform.tfvars", "filed = \"file\""),
        ("2/main.tf", &config),
        ("2/outputs.tf", "output \"size\" { value = length(faulty_file.a.content) }"),
        ("2/more.auto.tfvars", "filed = \"auto\""),
        ("wrong.tf", "wrong = 1"),
    ];
    files.map(|(name, text)| (name.into(), text.into())).into()
}

/// All that a run says, but for its time. A mirror stands by to take the place of a misspelt provider.
fn outcome_of(files: &BTreeMap<String, String>) -> Value {
    let place = Place::new();
    for (name, text) in files {
        place.write(&format!("case/{name}"), text);
    }
    std::os::unix::fs::symlink(provider_binary("faulty"), place.path("terraform-provider-faulty")).unwrap();
    write_script(&place.path("provider"), &format!("exec {:?}", place.path("terraform-provider-faulty")));
    let release = place.path("mirror/example.test/hashicorp/faulty/1.0.0/linux_amd64");
    fs::create_dir_all(&release).unwrap();
    fs::copy(place.path("provider"), release.join("terraform-provider-faulty")).unwrap();
    let report = start(&mut place.tfacc(&["run", "--json", "--plugin-dir=mirror", "case"])).finish().json();
    let case = &report["cases"][0];
    let steps = case["steps"].as_array().unwrap().iter();
    let steps: Vec<_> =
        steps.map(|step| ["name", "status", "state"].map(|field| step[field].clone())).collect();
    serde_json::json!({ "status": case["status"], "steps": steps })
}

/// Doubles, drops or replaces one letter of the part of `text` at `range`.
fn misspell(text: &str, range: std::ops::Range<usize>, random: &mut fastrand::Rng) -> String {
    let at = random.usize(range.clone());
    let letter = &text[at..=at];
    let typed = match random.u8(..3) {
        0 => letter.repeat(2),
        1 if range.len() > 1 => String::new(),
        _ => "q".into(),
    };
    format!("{}{typed}{}", &text[..at], &text[at + 1..])
}

fn any_one_changed_name_is_refused_or_changes_the_run() {
    let valid = valid_case();
    let expected = outcome_of(&valid);
    assert_eq!(expected["status"], "passed");
    assert_eq!(outcome_of(&valid), expected, "the same case gives the same outcome");

    let word = Regex::new(r"\w+").unwrap();
    let mut random = fastrand::Rng::with_seed(14);
    let mut changed_cases = Vec::new();
    // A part of a phrase is a phrase too.
    for name in word.find_iter(VALID_CASE).filter(|word| word.as_str() != "Unsupported") {
        let mut files = valid.clone();
        files.insert("tfacc.hcl".into(), misspell(VALID_CASE, name.range(), &mut random));
        changed_cases.push(files);
    }
    for path in valid.keys() {
        // An engine reads these files whatever their stems.
        for name in word.find_iter(path).filter(|word| !["main", "outputs", "more"].contains(&word.as_str()))
        {
            let mut files = valid.clone();
            let text = files.remove(path).unwrap();
            files.insert(misspell(path, name.range(), &mut random), text);
            changed_cases.push(files);
        }
    }
    assert!(changed_cases.len() > 60);
    for files in changed_cases {
        assert_ne!(outcome_of(&files), expected, "{files:#?}");
    }
}
