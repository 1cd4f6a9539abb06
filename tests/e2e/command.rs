//! The contract of the `tfacc` command, and the environment variables.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::outside::{Place, exits};
use crate::support::{file, trials};

trials! {
    each_engine: the_json_has_the_promised_fields, any_host_and_namespace_reach_the_provider;
    plain: a_wrong_call_exits_2, it_has_help_version_and_completions, a_bad_provider_fails_only_its_own_case,
        a_working_directory_can_be_kept;
    with_peers: a_cli_is_chosen_by_its_variable, a_backend_works_on_a_cli_and_is_refused_embedded;
}

fn the_json_has_the_promised_fields(engine: &str) {
    let place = Place::new();
    place
        .write("case/1/main.tf", file("a", ""))
        .write("case/2/main.tf", file("a", "") + &file("b", "on_create = \"fail_half_way\""))
        .write("case/3/main.tf", "");
    let report = exits(1, &mut place.run(engine, &["--json", "./case/"])).json();
    let case = &report["cases"][0];
    assert_eq!(
        [&report["format"], &case["name"], &case["engine"], &case["status"]],
        [&json!(1), &json!("./case/"), &json!(engine), &json!("failed")]
    );
    let [first, second] = &case["steps"].as_array().unwrap()[..] else { panic!("{case}") };
    assert_eq!(
        [&first["name"], &first["status"], &second["name"], &second["status"]],
        ["1", "passed", "2", "failed"]
    );
    assert_eq!(first["plan"]["resource_changes"][0]["change"]["actions"], json!(["create"]));
    assert_eq!([&first["diagnostics"], &first["leaks"], &first["not_checked"]], [&json!([]); 3]);
    assert_eq!(second["state"]["values"]["root_module"]["resources"][1]["tainted"], true);
    assert_eq!(
        [&second["diagnostics"][0]["severity"], &second["diagnostics"][0]["summary"]],
        ["error", "The create failed half way"]
    );
    assert_eq!(case["teardown"]["status"], "passed");
    assert_eq!(["remaining", "diagnostics", "leaks"].map(|field| &case["teardown"][field]), [&json!([]); 3]);
    place.assert_tidy();
}

fn any_host_and_namespace_reach_the_provider(engine: &str) {
    let place = Place::new();
    let requiring = |source: &str| {
        format!(
            "terraform {{\n  required_providers {{\n    mine = {{ source = {source:?} }}\n  }}\n}}\n{}",
            file("a", "provider = mine")
        )
    };
    place
        .write("short/main.tf", requiring("Acme/faulty"))
        .write("long/main.tf", requiring("example.test/acme/faulty"));
    exits(0, &mut place.run(engine, &["short", "long"]));
    exits(
        0,
        place
            .run(engine, &["long"])
            .env("TF_ACC_PROVIDER_HOST", "example.test")
            .env("TF_ACC_PROVIDER_NAMESPACE", "acme"),
    );
}

fn a_wrong_call_exits_2() {
    let place = Place::new();
    place.write("case/main.tf", "");
    for (arguments, phrase) in [
        (&["run"][..], "<CASE>"),
        (&["run", "absent"], "cannot read the case absent"),
        (&["run", "case/main.tf"], "is a file"),
        (&["run", "--jobs", "0", "case"], "--jobs"),
        (&["run", "--provider", "nameless", "case"], "NAME=PATH"),
        (&["run", "--provider", "a=case/main.tf", "case"], "not an executable file"),
        (&["run", "--plugin-dir", "absent", "case"], "plugin directory absent"),
        (&["run", "--engine", "terrafrom", "--json", "case"], "not on the PATH"),
        (&["run", "--step-timeout", "soon", "case"], "not a duration"),
        (&["cleanup", "absent"], "cannot read"),
    ] {
        assert_eq!(exits(2, &mut place.tfacc(arguments)).says(&[phrase]).stdout, "");
    }
    exits(2, place.tfacc(&["run", "case"]).env("TFACC_GRACE", "x")).says(&["TFACC_GRACE"]);
}

fn it_has_help_version_and_completions() {
    let place = Place::new();
    assert_eq!(
        exits(0, &mut place.tfacc(&["--version"])).stdout.trim(),
        concat!("tfacc ", env!("CARGO_PKG_VERSION"))
    );
    exits(0, &mut place.tfacc(&["run", "--help"])).says(&["Examples:", "130 interrupted"]);
    let help = exits(0, &mut place.tfacc(&["explore", "--help"])).says(&["[default: report]"]).text();
    assert!(!help.contains("--baseline") && !help.contains("--http"), "{help}");
    place.write(
        "completions",
        exits(0, &mut place.tfacc(&["completions", "bash"])).says(&["--plugin-dir"]).stdout,
    );
    exits(0, place.command("bash").args(["-c", "source completions && complete -p tfacc"]));
}

fn a_bad_provider_fails_only_its_own_case() {
    let place = Place::new();
    let bad = [
        ("crash", "echo 'last words' >&2; exit 3", "last words"),
        ("mute", "echo 'still here' >&2; exec tail -f /dev/null", "printed no handshake within"),
        ("rubbish", "echo 'Hello!'; exec tail -f /dev/null", "Hello!"),
        ("flood", "exec yes flooding >&2", "flooding"),
        (
            "liar",
            "echo '1|6|unix|/tmp/e2e-no-such-socket|grpc|'; exec tail -f /dev/null",
            "cannot get the schemas",
        ),
    ];
    let mut command = place.tfacc(&["run", "--json", "--jobs", "6"]);
    for (name, script, _) in bad {
        place
            .write(&format!("{name}/main.tf"), format!("resource \"{name}_thing\" \"a\" {{}}"))
            .write(&format!("{name}.sh"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(place.path(&format!("{name}.sh")), fs::Permissions::from_mode(0o755)).unwrap();
        command.args(["--provider", &format!("{name}={name}.sh"), name]);
    }
    place.write("good/main.tf", "resource \"terraform_data\" \"a\" {}");
    let report = exits(1, command.arg("good").env("TFACC_START_TIMEOUT", "5s")).json();
    for (index, (name, _, phrase)) in bad.into_iter().enumerate() {
        crate::support::says(
            &report["cases"][index]["steps"][0]["failures"].to_string(),
            &[&format!("{name}.sh"), phrase],
        );
    }
    assert_eq!(report["cases"][5]["status"], "passed");
    place.assert_tidy();
}

fn a_working_directory_can_be_kept() {
    let place = Place::new();
    place.write("case/main.tf", file("a", ""));
    let mut command = place.run("embedded", &["--json", "case"]);
    let report =
        exits(0, command.env("TF_ACC_TEMP_DIR", "runs").env("TF_ACC_PERSIST_WORKING_DIR", "1")).json();
    let kept = std::path::Path::new(report["cases"][0]["directory"].as_str().unwrap());
    assert!(kept.starts_with(place.path("runs")) && kept.join("work/main.tf").exists());
    assert_eq!(kept.join("work/terraform.tfstate").metadata().unwrap().permissions().mode() & 0o077, 0);
    exits(0, &mut place.tfacc(&["cleanup", "runs"])).says(&["nothing to clean up"]);
}

fn a_cli_is_chosen_by_its_variable() {
    let place = Place::new();
    place.write("case/main.tf", "resource \"terraform_data\" \"a\" {}");
    let tofu = tfacc_peers::program("tofu");
    let version = |command: &mut std::process::Command| {
        exits(0, command).json()["cases"][0]["steps"][0]["plan"]["terraform_version"].clone()
    };
    assert_eq!(
        version(place.tfacc(&["run", "--json", "case"]).env("TF_ACC_TERRAFORM_PATH", &tofu)),
        "1.11.5"
    );
    assert_eq!(
        version(
            place
                .tfacc(&["run", "--json", "case"])
                .env("TFACC_ENGINE", "tofu")
                .env("PATH", tofu.parent().unwrap())
        ),
        "1.11.5"
    );
}

fn a_backend_works_on_a_cli_and_is_refused_embedded() {
    let place = Place::new();
    let backend =
        format!("terraform {{\n  backend \"local\" {{ path = {:?} }}\n}}\n", place.path("elsewhere.tfstate"));
    place.write("case/main.tf", backend + &place.file("a", ""));
    exits(1, &mut place.run("embedded", &["case"])).says(&["--engine terraform"]);
    exits(0, &mut place.run(&tfacc_peers::program("terraform").to_string_lossy(), &["case"]));
    assert!(place.path("elsewhere.tfstate").exists() && !place.path("a").exists());
}
