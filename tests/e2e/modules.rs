//! Modules that a CLI has downloaded serve the embedded engine too.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tfacc_peers::{cli, program};

use crate::go_suite::{cases, trouble};
use crate::outside::{Place, exits};
use crate::support::trials;

trials! {
    with_peers: a_case_uses_the_modules_that_are_installed_in_it, a_go_test_needs_a_cli_only_to_download_its_module;
}

/// Makes a repository of a module, and gives its source address.
fn repository(place: &Place, module: &str) -> String {
    place.write("origin/main.tf", module);
    let commit = ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "First"];
    for arguments in [&["init", "-q"][..], &["add", "."], &commit] {
        exits(0, Command::new("git").args(arguments).current_dir(place.path("origin")));
    }
    format!("git::file://{}", place.path("origin").display())
}

fn a_case_uses_the_modules_that_are_installed_in_it() {
    let place = Place::new();
    let source = repository(&place, &place.file("a", ""));
    place.write("case/main.tf", format!("module \"m\" {{ source = \"{source}\" }}"));
    exits(1, &mut place.run("embedded", &["case"])).says(&["`terraform get` has not installed"]);

    exits(0, cli("terraform").arg("get").current_dir(place.path("case")));
    fs::remove_dir_all(place.path("origin")).unwrap();
    exits(0, &mut place.run("embedded", &["case"])).says(&["1 passed"]);
}

fn a_go_test_needs_a_cli_only_to_download_its_module() {
    let place = Place::new();
    let source = repository(&place, "output \"a\" { value = 1 }");
    place.write("case/main.tf", format!("module \"m\" {{ source = \"{source}\" }}"));
    let mut command = trouble(&place, &[], "TestDirectory");
    command.env("SHOP_DIRECTORY", place.path("case")).env("TF_ACC_TERRAFORM_PATH", program("terraform"));
    // The CLI downloads with git.
    exits(0, command.env("PATH", std::env::var_os("PATH").unwrap())).says(&["1 passed"]);
    assert_eq!(cases(&place)[0]["go"]["refused"], Value::Null);
}
