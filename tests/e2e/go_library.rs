//! The tests of terraform-plugin-testing itself give the same verdicts under `tfacc go test` as on terraform.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use tfacc_peers::{go, plugin_dir, program};

use crate::go_suite::{cases, module, tfacc_go};
use crate::load::is_long;
use crate::outside::{Place, start};
use crate::support::trials;

trials! {
    with_peers: the_librarys_own_tests_keep_their_verdicts;
}

const LIBRARY: &str = "github.com/hashicorp/terraform-plugin-testing";

/// Every package whose tests run a CLI. Those of `tfversion` download one.
const PACKAGES: [&str; 9] = [
    "plancheck",
    "statecheck",
    "querycheck",
    "echoprovider",
    "config",
    "helper/resource",
    "helper/resource/importstate",
    "helper/resource/query",
    "helper/resource/statestore",
];
const SAMPLE: &str = "ExpectEmptyPlan|ExpectResourceAction_(Create|Replace)|ExpectSensitiveValue_.*Block";

/// Go's verdicts, by the names of the tests.
fn verdicts(command: &mut Command, place: &Place) -> BTreeMap<String, String> {
    command.env("TF_CLI_CONFIG_FILE", place.path("cli.tfrc"));
    command.env("TF_ACC_TERRAFORM_PATH", program("terraform"));
    let ran = start(command).finish();
    let mut verdicts = BTreeMap::new();
    for line in ran.stdout.lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        if let (Some(test), Some(action @ ("pass" | "fail" | "skip"))) =
            (event["Test"].as_str(), event["Action"].as_str())
        {
            verdicts.insert(test.to_owned(), action.to_owned());
        }
    }
    assert!(verdicts.values().any(|verdict| verdict == "pass"), "{}", ran.text());
    verdicts
}

/// Of the tests that pass on terraform. The others need a registry.
#[derive(Default)]
struct Tally {
    passed: usize,
    needed_terraform: usize,
}

fn compare(package: &str, pattern: &str) -> Tally {
    let place = Place::new();
    let mirror = plugin_dir();
    place.write(
        "cli.tfrc",
        format!("provider_installation {{\n filesystem_mirror {{\n path = {mirror:?}\n }}\n}}\n"),
    );
    let package = format!("{LIBRARY}/{package}");
    let arguments = ["test", "-json", "-vet=off", "-trimpath", "-ldflags=-s -w", "-run", pattern, &package];

    let mut plain = go();
    plain.args(arguments).current_dir(module()).env("TF_ACC", "1").env("CHECKPOINT_DISABLE", "1");
    let theirs = verdicts(&mut plain, &place);
    let ours = verdicts(&mut tfacc_go(&place, &arguments), &place);

    let differs = |(test, verdict): &(&String, &String)| ours.get(*test) != Some(verdict);
    assert_eq!(theirs.iter().filter(differs).collect::<Vec<_>>(), [], "these are terraform's verdicts");
    assert_eq!(ours.len(), theirs.len());
    let cases = cases(&place);
    let is_blamed = |case: &&Value| case["status"] == "failed" && case["go"]["status"] == "passed";
    assert_eq!(cases.iter().find(is_blamed), None);
    let passed: Vec<_> = cases.iter().filter(|case| case["go"]["status"] == "passed").collect();
    let reasons: Vec<_> = passed.iter().filter_map(|case| case["go"]["refused"].as_str()).collect();
    println!(
        "{package}: {} equal; {} pass, and terraform is needed for {reasons:?}",
        ours.len(),
        passed.len()
    );
    Tally { passed: passed.len(), needed_terraform: reasons.len() }
}

fn the_librarys_own_tests_keep_their_verdicts() {
    if !is_long() {
        assert_eq!(compare("plancheck", SAMPLE).needed_terraform, 0);
        assert_eq!(compare("helper/resource/query", "").needed_terraform, 0);
        // A real CLI takes over here, in a directory that the embedded engine has initialised.
        assert_eq!(compare("helper/resource/statestore", "TerraformBackend_local$").needed_terraform, 1);
        return;
    }
    let mut all = Tally::default();
    for package in PACKAGES {
        let tally = compare(package, "");
        all.passed += tally.passed;
        all.needed_terraform += tally.needed_terraform;
    }
    assert!(all.needed_terraform * 100 <= all.passed * 3, "{} of {}", all.needed_terraform, all.passed);
}
