//! Cases that are directories, and `tfacc.hcl`.

use crate::outside::{Place, exits};
use crate::support::{file, trials};

trials! {
    each_engine: every_kind_of_step, files_as_people_save_them;
    plain: every_false_check_fails, mistakes_are_named, folders_must_make_sense, a_wrong_encoding_is_named,
        conditions_see_the_variables_that_the_engine_does, a_stray_case_file_or_module_is_named,
        what_leaves_the_state_is_named, a_refusal_is_never_the_expected_error, case_settings_apply, an_allowance_covers_what_it_selects_up_to_its_bound, snapshots_are_accepted_and_compared;
}

fn every_kind_of_step(engine: &str) {
    let place = Place::new();
    let variable = "variable \"text\" { default = \"one\" }\n";
    place.write("case/a/main.tf", variable.to_owned() + &file("a", "content = var.text; tags = [\"x\", \"y\"]; secret = \"hush\"; complain { warning = \"Mind\" }"));
    place.write("case/slow.tf", file("b", "on_create = \"wait\""));
    place.write("case/tfacc.hcl", include_str!("every_step.hcl"));
    let report = exits(0, &mut place.run(engine, &["--json", "case"])).json();
    let steps = report["cases"][0]["steps"].as_array().unwrap();
    let kinds: Vec<_> = steps
        .iter()
        .filter(|step| step["status"] == "passed")
        .map(|step| step["kind"].as_str().unwrap())
        .collect();
    assert_eq!(
        kinds,
        [
            "apply",
            "plan",
            "apply",
            "import",
            "import",
            "refresh",
            "disappears",
            "growth",
            "apply",
            "destroy",
            "interrupt"
        ]
    );
}

fn every_false_check_fails() {
    let place = Place::new();
    let expectations = "equals = \"b\"\nmatches = \"^b\"\nstarts_with = \"b\"\nsize = 2\ncontains = \"b\"\nhaving = { k = 1 }\nsame_as = \"faulty_file.a.region\"\nmember_of = \"faulty_file.a.items\"\nnull = true\nunknown = true\nsensitive = true\nchanged = false";
    let assert = "assert {\ncondition = faulty_file.a.path == \"b\"\nerror_message = \"it is ${faulty_file.a.path}\"\n}";
    place.write("case/main.tf", file("a", "items = [\"x\"]"));
    place.write("case/tfacc.hcl", format!("step \"s\" {{\nconfig = \".\"\nexpect_warning = \"w\"\nexpect \"faulty_file.a.path\" {{\n{expectations}\n}}\n{assert}\n}}"));
    let report = exits(1, &mut place.run("embedded", &["--json", "case"]))
        .says(&["it is a", "case/tfacc.hcl:5"])
        .json();
    assert_eq!(report["cases"][0]["steps"][0]["failures"].as_array().unwrap().len(), 14);
}

fn mistakes_are_named() {
    let place = Place::new();
    for (text, phrase) in [
        ("step \"s\" {", "Unclosed configuration block"),
        ("step \"s\" {}", "needs `config` or `inline`"),
        ("step \"s\" { config = \"absent\" }", "cannot read the configuration"),
        ("step \"s\" {\ninline = \"\"\nexpect_eror = \"x\"\n}", "expect_eror"),
        ("step \"s\" {\ninline = \"\"\nexpect_error = \"\"\n}", "an empty phrase"),
        (
            "step \"s\" {\ninline = \"\"\nrefresh = true\ndestroy = true\n}",
            "both of kind refresh and of kind destroy",
        ),
        ("step \"s\" {\ninline = \"\"\nimport_id = \"x\"\n}", "does not go with a step of kind apply"),
        ("step \"s\" {\ninline = \"\"\nplans = { \"a.b\" = \"make\" }\n}", "\"make\" is not an action"),
        ("step \"s\" {\ninline = \"\"\nexpect \"a.b\" {}\n}", "it expects nothing"),
        ("step \"s\" {\ninline = \"\"\ntimeout = 5\n}", "it must be a string, not 5"),
        ("step \"s\" { inline = \"\" }\nstep \"s\" { inline = \"\" }", "two steps are named"),
        ("allow {\nkind = \"tusk\"\nat_most = 1\nreason = \"r\"\n}", "unknown kind \"tusk\""),
        ("allow {\nkind = \"task\"\nat_most = 1\nreason = \" \"\n}", "needs a reason"),
        ("", "holds no .tf file"),
    ] {
        place.write("case/tfacc.hcl", text);
        exits(1, &mut place.run("embedded", &["case"])).says(&["the case is not valid", phrase]);
    }
}

fn folders_must_make_sense() {
    let place = Place::new();
    for number in 1..=10 {
        place.write(&format!("ten/{number}/main.tf"), format!("output \"o\" {{ value = {number} }}"));
    }
    let report = exits(0, &mut place.run("embedded", &["--json", "ten"])).json();
    assert_eq!(report["cases"][0]["steps"][9]["state"]["values"]["outputs"]["o"]["value"], 10);

    place
        .write("gap/1/main.tf", "")
        .write("gap/3/main.tf", "")
        .write("both/main.tf", "")
        .write("both/1/main.tf", "")
        .write("hollow/1/readme", "");
    exits(1, &mut place.run("embedded", &["gap", "both", "hollow"])).says(&[
        "where 2/ should be there is 3/",
        "holds both",
        "1 holds no .tf file",
        "0 passed, 3 failed",
    ]);
}

fn files_as_people_save_them(engine: &str) {
    let place = Place::new();
    let saved = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    place.write("mes cas/étape 1/résumé.tf", saved(&file("a", "content = \"é\"")));
    place.write(
        "mes cas/tfacc.hcl",
        saved("step \"é\" {\nconfig = \"étape 1\"\nexpect \"faulty_file.a.content\" { equals = \"é\" }\n}"),
    );
    for backup in ["résumé.tf~", "#résumé.tf#", ".résumé.tf.swp", "résumé.tf.bak", "._résumé.tf"] {
        place.write(&format!("mes cas/étape 1/{backup}"), "not { a configuration");
    }
    std::os::unix::fs::symlink("someone@somewhere.1", place.path("mes cas/étape 1/.#résumé.tf")).unwrap();
    let long = place.path(&"très long ".repeat(20));
    std::fs::create_dir(&long).unwrap();
    exits(0, place.run(engine, &["mes cas"]).env("TMPDIR", &long));
    assert_eq!(std::fs::read_dir(long).unwrap().count(), 0);
}

fn a_wrong_encoding_is_named() {
    let place = Place::new();
    let utf16 = |text: &str| {
        "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    };
    place
        .write("steps/tfacc.hcl", utf16("step \"s\" { inline = \"\" }"))
        .write("wide/main.tf", utf16("locals {}"))
        .write("latin/main.tf", b"locals { a = \"\xe9\" }");
    for (case, cause) in [("steps", "UTF-16"), ("wide", "UTF-16"), ("latin", "Latin-1")] {
        exits(1, &mut place.run("embedded", &[case])).says(&[cause]);
    }
}

fn case_settings_apply() {
    let place = Place::new();
    place.write("case/main.tf", "variable \"name\" { default = \"\" }\noutput \"o\" { value = var.name }");
    let run = |settings: &str, variables: &[(&str, &str)]| {
        place.write("case/tfacc.hcl", settings);
        exits(0, place.run("embedded", &["--json", "case"]).envs(variables.iter().copied())).json()["cases"]
            [0]
        .clone()
    };
    let output = |case: serde_json::Value| {
        case["steps"][0]["state"]["values"]["outputs"]["o"]["value"].as_str().unwrap().to_owned()
    };
    assert_eq!(run("live = true", &[])["status"], "skipped");
    assert_eq!(run("live = true", &[("TF_ACC", "1")])["status"], "passed");
    assert_eq!(run("skip = \"why\"", &[])["reason"], "why");
    assert_eq!(run("only_on = [\"tofu\"]", &[])["status"], "skipped");
    assert_eq!(output(run("variables = { name = env.WHO }", &[("WHO", "me")])), "me");
    assert_eq!(output(run("", &[("TF_VAR_name", "you")])), "you");
    let names =
        ["7", "7", "8"].map(|seed| output(run("random_names = { name = \"acc\" }", &[("TFACC_SEED", seed)])));
    assert!(names[0].starts_with("acc-") && names[0] == names[1] && names[0] != names[2], "{names:?}");
}

fn an_allowance_covers_what_it_selects_up_to_its_bound() {
    let place = Place::new();
    place.write(
        "case/main.tf",
        "resource \"leaky_thing\" \"a\" {\n  count = 2\n  bug = \"broker-receiver\"\n}",
    );
    for (selector, bound, code) in [
        ("kind = \"broker-receiver\"", 2, 0),
        ("name = \"broker *\"", 2, 0),
        ("site = \"broker_receiver.rs\"", 2, 0),
        ("kind = \"broker-receiver\"", 1, 1),
        ("kind = \"task\"", 9, 1),
    ] {
        place.write(
            "case/tfacc.hcl",
            format!("grace = \"500ms\"\nallow {{\n{selector}\nat_most = {bound}\nreason = \"known\"\n}}"),
        );
        let report = exits(code, &mut place.run("embedded", &["--json", "case"])).json();
        let leak = &report["cases"][0]["steps"][0]["leaks"][0];
        assert_eq!(leak["kind"], "broker-receiver");
        assert_eq!(leak["count"], 2);
        assert_eq!(
            leak["ends"],
            if code == 0 { "unknown" } else { "never" },
            "only a failed step sends Stop"
        );
        assert_eq!(leak["verdict"], if code == 0 { "allowed" } else { "failed" });
    }
}

fn snapshots_are_accepted_and_compared() {
    let place = Place::new();
    place
        .write("case/1/main.tf", file("a", "content = \"old\""))
        .write("case/tfacc.hcl", "step \"s\" {\nconfig = \"1\"\nsnapshot \"made\" {}\n}");
    let missing = exits(1, &mut place.run("embedded", &["case"]))
        .says(&["made.snap does not exist", "INSTA_UPDATE=always"]);
    assert!(!missing.text().contains("panicked"), "{}", missing.text());
    exits(0, place.run("embedded", &["case"]).env("INSTA_UPDATE", "always"));
    exits(0, &mut place.run("embedded", &["case"]));
    place.write("case/1/main.tf", file("a", "content = \"new\""));
    exits(1, &mut place.run("embedded", &["case"]))
        .says(&["-faulty_file.a.content = \"old\"", "+faulty_file.a.content = \"new\""]);
}

fn conditions_see_the_variables_that_the_engine_does() {
    let place = Place::new();
    let declared = "variable \"a\" { default = 1 }\nvariable \"b\" { type = number }\nvariable \"c\" { type = list(string) }\nvariable \"s\" { sensitive = true }\n";
    place.write("case/main.tf", format!("{declared}output \"o\" {{ value = [var.a, var.b, var.c] }}"));
    place.write("case/terraform.tfvars", "a = 2\ns = \"739\"").write("case/z.auto.tfvars", "a = 3");
    let run = |code, condition: &str| {
        place.write("case/tfacc.hcl", format!("step \"s\" {{\nconfig = \".\"\nvariables = {{ b = \"4\" }}\nassert {{ condition = {condition} }}\n}}"));
        exits(code, place.run("embedded", &["case"]).env("TF_VAR_c", "[5]"))
    };
    run(0, "output.o == [var.a, var.b, var.c] && var.a == 3 && var.b == 4");
    run(1, "var.s == \"\"").says(&["var.s is (sensitive value)"]);
    place.write("case/terraform.tfvars", "s = \"hunter2secret\" oops");
    assert!(!run(1, "true").says(&["terraform.tfvars:1"]).text().contains("hunter2"));
}

fn a_stray_case_file_or_module_is_named() {
    let place = Place::new();
    place
        .write("nested/1/main.tf", "")
        .write("nested/1/tfacc.hcl", "")
        .write("misnamed/main.tf", "")
        .write("misnamed/TFACC.hcl.txt", "");
    place.write("outer/1/main.tf", "module \"m\" { source = \"../m\" }").write("outer/m/main.tf", "");
    let phrases =
        ["nested/1/tfacc.hcl", "misnamed/TFACC.hcl.txt", "the module ../m lies outside", "0 passed"];
    exits(1, &mut place.run("embedded", &["nested", "misnamed", "outer"])).says(&phrases);

    place.write("linked/main.tf", "module \"m\" { source = \"./m\" }");
    for (target, link) in [("../outer/m", "linked/m"), ("nowhere", "linked/dangling")] {
        std::os::unix::fs::symlink(target, place.path(link)).unwrap();
    }
    exits(0, &mut place.run("embedded", &["linked", "--plugin-dir", "outer"]))
        .says(&["no case used the provider given as \"notes\""]);
}

fn what_leaves_the_state_is_named() {
    let place = Place::new();
    let note = "resource \"notes_note\" \"n\" {\n  path = \"n\"\n  text = \"x\"\n}\n";
    let moved = format!("provider \"notes\" {{ root = {:?} }}\n{note}", place.path("case"));
    let forget = "removed {\n  from = faulty_file.a\n  lifecycle { destroy = false }\n}\n";
    let check = "check \"c\" {\n  assert {\n    condition = notes_note.n.bytes == 0\n    error_message = \"it has text\"\n  }\n}";
    place.write("case/1/main.tf", file("a", "") + note).write("case/2/main.tf", moved + forget + check);
    let ran = exits(0, &mut place.run("embedded", &["case"]));
    ran.says(&[
        "what a refresh reports as gone: notes_note.n",
        "what the plan forgets: faulty_file.a",
        "Check block assertion failed",
    ]);
    exits(0, &mut place.run("embedded", &["--verbose", "case"])).says(&["it has text"]);

    place.write("swap/main.tf", file("a", "") + &file("b", ""));
    let swap = "import = \"faulty_file.a\"\nimport_id = \"b\"\nimport_persist = true\nimport_verify = false";
    place.write("swap/tfacc.hcl", format!("step \"a\" {{ config = \".\" }}\nstep \"b\" {{\n{swap}\n}}"));
    exits(1, &mut place.run("embedded", &["swap"])).says(&["differs from the state"]);
}

fn a_refusal_is_never_the_expected_error() {
    let place = Place::new();
    place.write("case/main.tf", "terraform {\n  backend \"s3\" {}\n}");
    place.write("case/tfacc.hcl", "step \"s\" {\nconfig = \".\"\nerror { matching = \".\" }\n}");
    exits(1, &mut place.run("embedded", &["case"])).says(&["--engine terraform"]);
}
