//! Without `--show-sensitive`, no secret is in any output, wherever it came from and whatever went wrong.

use std::fs;
use std::process::Command;

use crate::outside::{Place, exits, start};
use crate::support::{file, says, trials};

trials! {
    each_engine: no_secret_from_any_source_shows_in_any_failure;
    embedded_and_a_cli: text_that_does_not_parse_is_not_quoted;
    plain:
        no_error_in_a_case_file_shows_the_environment, an_unset_variable_is_named,
        masking_a_word_of_a_leaks_summary_hides_nothing_else, a_key_is_masked_only_as_a_whole_word,
        a_huge_message_is_cut_short_and_says_so, a_cleanup_hides_what_the_run_took_from_the_environment,
        a_copy_that_the_engine_does_not_mark_is_masked;
}

const MARK: &str = "pl4nted-s3cret";

/// A way for a secret to enter a case. In each text, `@` stands for the secret.
#[derive(Clone, Copy, Debug, Default)]
struct Source {
    /// Goes in the module that uses the secret, and sets `local.secret`.
    declarations: &'static str,
    /// If there is one, the root module, which calls that module as `./m`.
    caller: &'static str,
    other_file: (&'static str, &'static str),
    settings: &'static str,
    environment: (&'static str, &'static str),
}

const VARIABLE: &str = "variable \"v\" { sensitive = true }\nlocals { secret = var.v }";
const DEFAULT: &str =
    "variable \"v\" {\n sensitive = \"true\"\n default = \"@\"\n}\nlocals { secret = var.v }";
const MAP: &str =
    "variable \"v\" {\n sensitive = true\n type = map(string)\n}\nlocals { secret = keys(var.v)[0] }
    resource \"terraform_data\" \"copy\" { input = var.v }";

fn sources() -> Vec<Source> {
    let declaring = |declarations| Source { declarations, ..Source::default() };
    let called_by = |caller| Source { caller, ..declaring(VARIABLE) };
    vec![
        declaring(DEFAULT),
        Source {
            other_file: ("n/main.tf", "output \"o\" { value = \"@\" }"),
            ..called_by(
                "module \"m\" {\n source = \"./m\"\n v = module.n.o\n}\nmodule \"n\" { source = \"./n\" }",
            )
        },
        declaring("locals { secret = sensitive(\"@\") }"),
        declaring("locals { plain = \"@\" }\nlocals { secret = lower(sensitive(upper(local.plain))) }"),
        Source { environment: ("TF_VAR_v", "@"), ..declaring(VARIABLE) },
        Source { other_file: ("terraform.tfvars", "v = \"@\""), ..declaring(VARIABLE) },
        Source { other_file: ("a.auto.tfvars.json", "{\"v\": \"@\"}"), ..declaring(VARIABLE) },
        Source { settings: "variables = { v = \"@\" }", ..declaring(VARIABLE) },
        Source {
            settings: "variables = { v = env.TOKEN }",
            environment: ("TOKEN", "@"),
            ..declaring(VARIABLE)
        },
        Source {
            other_file: ("key.txt", "@"),
            ..declaring("locals { secret = sensitive(file(\"key.txt\")) }")
        },
        Source { environment: ("TF_VAR_v", "{\"@\" = \"admin\"}"), ..declaring(MAP) },
        Source { caller: "module \"m\" { source = \"./m\" }", ..declaring(DEFAULT) },
        called_by("module \"m\" {\n source = \"./m\"\n v = \"@\"\n}"),
        called_by("module \"m\" {\n source = \"./m\"\n for_each = { k = \"@\" }\n v = each.value\n}"),
        Source {
            environment: ("TF_VAR_plain", "@"),
            ..called_by("variable \"plain\" {}\nmodule \"m\" {\n source = \"./m\"\n v = var.plain\n}")
        },
    ]
}

/// A way to fail: what goes in the module, and what goes in the step.
fn failures() -> Vec<(String, &'static str)> {
    let with = |arguments: &str| file("a", &format!("content = local.secret; {arguments}"));
    let complaint = |phase: &str| with(&format!("complain {{; error = local.secret; during = {phase:?}; }}"));
    let locked =
        format!("{}resource \"faulty_file\" \"lock\" {{ path = local.secret }}\n", with("locked_by = \".\""));
    vec![
        (complaint("validate"), ""),
        (complaint("plan"), ""),
        (complaint("apply"), ""),
        (with("complain { warning = local.secret }"), "deny_warnings = true"),
        (with("block_ms = tonumber(nonsensitive(local.secret))"), ""),
        (with("on_create = local.secret"), ""),
        (with("on_create = \"abort\"").replace("\"a\"\n", "local.secret\n"), ""),
        (with("perpetual_diff = \"refresh\""), ""),
        (
            with(
                "lifecycle {; precondition {; condition = local.secret == \"\"; error_message = nonsensitive(local.secret); }; }",
            ),
            "",
        ),
        (
            with("provisioner \"local-exec\" { command = \"echo ${nonsensitive(local.secret)} && false\" }"),
            "",
        ),
        (
            with("").replace("\"a\"\n", "local.secret\n"),
            "snapshot \"s\" {}\n snapshot_plan \"p\" {}\n expect \"nothing.here\" { null = true }",
        ),
        (locked, ""),
    ]
}

/// Text, JSON, JUnit, annotations, snapshots, and what a cleanup then says. The case must fail.
fn all_output(
    engine: &str,
    source: Source,
    (resources, checks): &(String, &str),
    options: &[&str],
) -> String {
    let place = Place::new();
    let plant = |name: &str, text: &str| {
        place.write(&format!("case/{name}"), text.replace('@', MARK));
    };
    let module = if source.caller.is_empty() { "main.tf" } else { "m/main.tf" };
    plant("main.tf", source.caller);
    plant(module, &format!("{}\n{resources}", source.declarations));
    plant("tfacc.hcl", &format!("{}\nstep \"s\" {{\n config = \".\"\n {checks}\n}}", source.settings));
    if !source.other_file.0.is_empty() {
        plant(source.other_file.0, source.other_file.1);
    }
    let mut run = place.run(engine, &["--json", "--verbose", "--junit=junit.xml", "case"]);
    run.args(options).env("GITHUB_ACTIONS", "true").env("INSTA_UPDATE", "always");
    if !source.environment.0.is_empty() {
        run.env(source.environment.0, source.environment.1.replace('@', MARK));
    }
    let mut output = exits(1, &mut run).says(&["::error "]).text() + &place.read("junit.xml");
    assert!(!output.contains("the case is not valid"), "{output}");
    for snapshot in fs::read_dir(place.path("case/snapshots")).into_iter().flatten() {
        output += &fs::read_to_string(snapshot.unwrap().path()).unwrap();
    }
    if !place.temporaries().is_empty() {
        output += &start(&mut place.tfacc(&["cleanup"])).finish().text();
    }
    output
}

/// A CLI takes seconds for each run, so it gets one failure for each source unless `E2E_LONG` is set.
fn no_secret_from_any_source_shows_in_any_failure(engine: &str) {
    let failures = failures();
    let mut random = fastrand::Rng::with_seed(u64::from(engine.ends_with("tofu")));
    for source in sources() {
        let mut chosen: Vec<_> = failures.iter().collect();
        if engine == "embedded" {
            says(&all_output(engine, source, &failures[2], &["--show-sensitive"]), &[MARK]);
        } else if !crate::load::is_long() {
            chosen = vec![random.choice(&failures).unwrap()];
        }
        for failure in chosen {
            let output = all_output(engine, source, failure, &[]);
            let shown =
                output.find(MARK).map(|at| &output[output.floor_char_boundary(at.saturating_sub(300))..at]);
            assert_eq!(shown, None, "{source:?}\n{failure:?}");
        }
    }
}

#[track_caller]
fn assert_keeps_secret(command: &mut Command) -> String {
    let text = exits(1, command.arg("--json")).text();
    assert!(!text.to_lowercase().contains(MARK), "{text}");
    text
}

fn text_that_does_not_parse_is_not_quoted(engine: &str) {
    let place = Place::new();
    place.write("case/main.tf", "variable \"v\" {\n sensitive = true\n type = list(string)\n}");
    assert_keeps_secret(place.run(engine, &["case"]).env("TF_VAR_v", format!("[{MARK:?}")));
    place.write("case/main.tf", format!("variable \"v\" {{\n sensitive = true\n default = {MARK:?} ?\n}}"));
    assert_keeps_secret(&mut place.run(engine, &["case"]));
}

fn no_error_in_a_case_file_shows_the_environment() {
    let place = Place::new();
    place.write("case/main.tf", "variable \"v\" { default = 1 }\noutput \"o\" { value = \"x\" }");
    for settings in [
        "skip = env",
        "live = env.TOKEN",
        "timeout = upper(env.TOKEN)",
        "grace = tonumber(jsonencode(env))",
        "only_on = [lookup(env, \"TOKEN\")]",
        "step \"s\" { config = env.TOKEN }",
        "step \"s\" { config = trimprefix(env[\"MY-HEADER\"], \"Bearer \") }",
        "step \"s\" {\n config = \".\"\n expect \"output.o\" { equals = env }\n}",
        "step \"s\" {\n config = \".\"\n expect \"output.o\" { equals = env.TOKEN }\n}",
        "step \"s\" {\n config = \".\"\n expect_error = env.TOKEN\n}",
    ] {
        place.write("case/tfacc.hcl", settings);
        let mut run = place.run("embedded", &["case"]);
        assert_keeps_secret(run.env("TOKEN", MARK).env("MY-HEADER", format!("Bearer {MARK}")));
    }
}

fn an_unset_variable_is_named() {
    let place = Place::new();
    place.write("case/main.tf", "").write("case/tfacc.hcl", "skip = env.API_TOKN");
    let text = assert_keeps_secret(place.run("embedded", &["case"]).env("API_TOKEN", MARK));
    says(&text, &["the environment variable API_TOKN is not set. Did you mean \"API_TOKEN\"?"]);
}

fn masking_a_word_of_a_leaks_summary_hides_nothing_else() {
    let place = Place::new();
    let secret = "variable \"v\" {\n sensitive = true\n default = \"outlived\"\n}\n";
    place
        .write("case/main.tf", format!("{secret}resource \"leaky_thing\" \"a\" {{ bug = \"stop-merger\" }}"));
    exits(1, &mut place.run("embedded", &["--grace=300ms", "case"]))
        .says(&["1 stop merger (sensitive value) the step", "spawned at  fixtures/leaky/src/stop_merger.rs"]);
}

fn a_key_is_masked_only_as_a_whole_word() {
    let place = Place::new();
    let secret = "variable \"v\" {\n sensitive = true\n default = { file = \"a\", value = \"b\" }\n}\n";
    place.write(
        "case/main.tf",
        secret.to_owned() + &file("a", "complain { error = \"no file in faulty_file\" }"),
    );
    exits(1, &mut place.run("embedded", &["case"])).says(&["no (sensitive value) in faulty_file"]);
}

fn a_huge_message_is_cut_short_and_says_so() {
    let place = Place::new();
    let ten_megabytes = "join(\"\", [for _ in range(1000) : format(\"%010000d\", 1)])";
    place.write(
        "case/main.tf",
        file("a", &format!("complain {{; error = {ten_megabytes}; during = \"validate\"; }}")),
    );
    let text =
        exits(1, &mut place.run("embedded", &["case"])).says(&["[cut short: 9967232 more bytes]"]).text();
    assert!(text.len() < 200_000, "{} bytes", text.len());
}

fn a_cleanup_hides_what_the_run_took_from_the_environment() {
    let place = Place::new();
    let locked = place.file("a", &format!("locked_by = \"{}${{var.v}}\"", place.path("").display()));
    place.write(MARK, "").write("case/main.tf", format!("variable \"v\" {{}}\n{locked}"));
    place.write("case/tfacc.hcl", "variables = { v = env.TOKEN }");
    exits(1, place.run("embedded", &["case"]).env("TOKEN", MARK));
    let text = exits(1, &mut place.tfacc(&["cleanup"])).says(&["(sensitive value) exists"]).text();
    assert!(!text.contains(MARK), "{text}");
}

fn a_copy_that_the_engine_does_not_mark_is_masked() {
    let place = Place::new();
    let config = format!(
        "resource \"terraform_data\" \"a\" {{ input = sensitive([987654321, {MARK:?}]) }}
         resource \"terraform_data\" \"b\" {{ input = {{ for item in terraform_data.a.output : item => \"kept\" }} }}"
    );
    place.write("case/main.tf", config);
    let ran = exits(0, &mut place.run("embedded", &["--json", "case"]));
    assert!(!ran.text().contains(MARK) && !ran.text().contains("987654321"), "{}", ran.text());
    let copy = &ran.json()["cases"][0]["steps"][0]["state"]["values"]["root_module"]["resources"][1]["values"]
        ["input"];
    assert_eq!(copy.as_object().unwrap().values().collect::<Vec<_>>(), ["kept"; 2]);
}
