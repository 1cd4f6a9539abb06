//! `tfacc explore` finds each kind of bug in fixtures/go/depot, and none where there is none.

use std::fs;
use std::process::Command;

use tfacc::Report;
use tfacc::report::{CaseReport, Scenario, Status};
use tfacc_peers::{go_fixture, plugin_dir, program, workspace, write_script};

use crate::load::is_long;
use crate::outside::{Place, Ran, exits};
use crate::support::{says, trials};

trials! {
    with_peers:
        a_sound_legacy_provider_passes, a_sound_framework_provider_passes, each_flaw_is_found_by_its_check,
        a_finding_is_repeated_on_terraform_until_it_is_mended, one_cause_is_reported_once,
        a_delete_that_does_nothing_ends_the_exploration, an_upgrade_that_plans_a_change_is_found,
        an_example_turns_a_check_off, what_lives_in_the_state_alone_raises_no_alarm,
        a_survivor_that_is_warned_of_ends_the_exploration_too, the_manuals_finding_is_real;
}

/// It has no provider block, and its resource has several instances, a variable and a dependency.
const CRATE: &str = r#"
variable "weight" { default = 5 }

resource "terraform_data" "goods" { input = "nails" }

resource "depot_crate" "a" {
  count   = 2
  name    = "Crate-${count.index}"
  colour  = "red"
  weight  = var.weight
  labels  = { to = "north" }
  inside  = terraform_data.goods.output
  code    = "word"

  strap { length = 2 }
}
"#;

const ROUTE: &str = r#"
provider "depot" { site = "west" }

resource "depot_route" "a" {
  name   = <<-EOT
    coast
  EOT
  stops  = [{ town = "Hull", goods = ["salt"] }, { town = "Rye" }]
  driver = { shift = "early" }

  pause {
    minutes = 15
  }
}
"#;

struct Depot {
    place: Place,
    provider: String,
}

impl Depot {
    fn new(package: &str, example: &str) -> Self {
        let place = Place::new();
        place.write("example/main.tf", example);
        fs::create_dir(place.path("shelf")).unwrap();
        Self { place, provider: format!("depot={}", go_fixture(&format!("depot/{package}")).display()) }
    }

    fn legacy() -> Self {
        Self::new("legacy", CRATE)
    }

    fn modern() -> Self {
        Self::new("modern", ROUTE)
    }

    fn tfacc(&self, flaws: &str, arguments: &[&str]) -> Command {
        let mut command = self.place.tfacc(arguments);
        command.args(["--grace", "200ms", "--provider", &self.provider]);
        command.env("DEPOT_FOLDER", self.place.path("shelf")).env("DEPOT_FLAWS", flaws);
        command
    }

    fn explore(&self, code: i32, flaws: &str, options: &[&str]) -> (Ran, Vec<CaseReport>) {
        let ran =
            exits(code, self.tfacc(flaws, &["explore", "--json", "--out", "found", "example"]).args(options));
        let report: Report = serde_json::from_str(&ran.stdout).unwrap();
        (ran, report.cases.into_iter().filter(|case| scenario(case).check.is_some()).collect())
    }

    fn objects(&self) -> usize {
        fs::read_dir(self.place.path("shelf")).unwrap().count()
    }
}

fn scenario(case: &CaseReport) -> &Scenario {
    case.scenario.as_ref().unwrap()
}

/// The check and the attribute of each scenario that has ended so.
fn with_status(cases: &[CaseReport], status: Status) -> Vec<String> {
    let label =
        |it: &Scenario| format!("{} {}", it.check.unwrap(), it.attribute.as_deref().unwrap_or_default());
    cases
        .iter()
        .filter(|case| case.status == status)
        .map(|case| label(scenario(case)).trim().into())
        .collect()
}

/// Explores on the embedded engine, and in the long form on both CLIs too.
fn passes_everywhere(depot: &Depot, passed: &[&str], reasons: &[&str]) {
    let clis = ["terraform", "tofu"].map(|name| program(name).display().to_string());
    for engine in ["embedded"].into_iter().chain(clis.iter().map(String::as_str).filter(|_| is_long())) {
        let (ran, cases) = depot.explore(0, "", &["--engine", engine]);
        let all = with_status(&cases, Status::Passed);
        for label in passed {
            assert!(all.iter().any(|other| other == label), "{label} did not pass:\n{}", ran.stderr);
        }
        says(&ran.stderr, reasons);
        assert_eq!(depot.objects(), 0);
        assert!(!depot.place.path("found").exists());
        depot.place.assert_tidy();
    }
}

fn a_sound_legacy_provider_passes() {
    let passed = [
        "destroyed",
        "disappears",
        "secret-in-log",
        "unknown-provider-config",
        "update name",
        "update colour",
        "update fragile",
        "update strap.length",
        "omit-optional strap",
        "empty-vs-null labels",
        "unknown-input strap",
    ];
    let reasons =
        ["no read returns the secret in `code`", "it refers to another object", "the provider refuses"];
    passes_everywhere(&Depot::legacy(), &passed, &reasons);
}

fn a_sound_framework_provider_passes() {
    let passed = ["import", "update name", "update stops.town", "omit-optional pause", "unknown-input name"];
    passes_everywhere(&Depot::modern(), &passed, &["The site must be known", "no attribute is sensitive"]);
}

fn each_flaw_is_found_by_its_check() {
    let small = "resource \"depot_crate\" \"a\" {\n  name = \"a\"\n  weight = 5\n  strap { length = 2 }\n}";
    let legacy = Depot::new("legacy", &small.replace("weight = 5", "inside = \"tea\""));
    let weighty = Depot::new("legacy", &small.replace("strap { length = 2 }", ""));
    let modern = Depot::modern();
    for (depot, flaws, checks, found, harm) in [
        (&legacy, "never-reads-inside", "import", "import inside", "sees a plan that changes `inside`"),
        (&legacy, "keeps-what-is-gone", "disappears", "disappears", "sees an empty plan"),
        (&legacy, "blanks-what-is-gone", "disappears", "disappears", "a blank one in the state"),
        (&legacy, "logs-header", "secret-in-log", "secret-in-log code", "[DEBUG] Basic "),
        (&legacy, "logs-new-code", "secret-in-log", "secret-in-log code", "gives `code` away"),
        (&legacy, "trusts-empty-strap", "empty-vs-null", "empty-vs-null strap", "crashes the provider, at"),
        (
            &legacy,
            "reads-unknown-site",
            "unknown-provider-config",
            "unknown-provider-config",
            "legacy/main.go",
        ),
        (&weighty, "sends-no-zero-weight", "omit-optional", "omit-optional weight", "who removes `weight`"),
        (&weighty, "sends-no-zero-fragile", "update", "update fragile", "from true to false"),
        (
            &weighty,
            "keeps-weight,reads-weight-on-import-only",
            "import,update",
            "update weight",
            "stays in force",
        ),
        (&modern, "drops-empty-goods", "empty-vs-null", "empty-vs-null stops.goods", "`stops.goods = []`"),
        (&modern, "fills-in-shift", "omit-optional", "omit-optional driver.shift", "inconsistent result"),
        (&modern, "counts-pauses", "unknown-input", "unknown-input pause", "a dynamic `pause`"),
    ] {
        let (ran, cases) = depot.explore(1, flaws, &["--check", checks]);
        assert_eq!(with_status(&cases, Status::Failed), [found], "{flaws}:\n{}", ran.stderr);
        ran.says(&[harm]);
        assert_eq!(depot.objects(), 0, "{flaws}");
    }
}

fn a_finding_is_repeated_on_terraform_until_it_is_mended() {
    let depot = Depot::legacy();
    let settings = "variables = { weight = tonumber(env.WEIGHT) }\nbefore { command = [\"./ready\"] }\n";
    depot.place.write("example/tfacc.hcl", settings);
    write_script(&depot.place.path("example/ready"), "true");
    let mut explore =
        depot.tfacc("sends-no-zero-weight", &["explore", "--check", "omit-optional", "--out", "found"]);
    let written = "found/depot_crate-omit-optional-weight";
    exits(1, explore.arg("example").env("WEIGHT", "7531")).says(&["rerun: tfacc run", written]);
    assert!(!depot.place.read(&format!("{written}/tfacc.hcl")).contains("7531"));
    assert_eq!(
        depot.place.read(&format!("{written}/2/main.tf")),
        CRATE.replace("  weight  = var.weight\n", "")
    );

    fs::remove_dir_all(depot.place.path("example")).unwrap();
    let terraform = program("terraform").display().to_string();
    let repeat = ["run", "--engine", &terraform, written];
    exits(1, depot.tfacc("sends-no-zero-weight", &repeat).env("WEIGHT", "8")).says(&["weight = 8 -> null"]);
    exits(0, depot.tfacc("", &["run", written]).env("WEIGHT", "8"));
}

fn one_cause_is_reported_once() {
    let depot = Depot::new("legacy", "resource \"depot_crate\" \"a\" {\n  name = \"a\"\n  weight = 5\n}");
    let (ran, cases) =
        depot.explore(1, "keeps-weight", &["--check", "update,omit-optional", "--budget", "3"]);
    assert_eq!(with_status(&cases, Status::Failed), ["update weight", "omit-optional weight"]);
    assert_eq!(scenario(&cases[2]).same_as.as_ref(), Some(&cases[1].name));
    assert_eq!(ran.stderr.matches("A user who").count(), 1);
    ran.says(&["2 failed for 1 cause", "the budget is spent"]);
    assert_eq!(fs::read_dir(depot.place.path("found")).unwrap().count(), 1);
}

fn a_delete_that_does_nothing_ends_the_exploration() {
    let depot = Depot::legacy();
    let (ran, cases) = depot.explore(1, "never-deletes", &["--check", "update"]);
    assert_eq!(with_status(&cases, Status::Failed), ["destroyed"]);
    assert_eq!(with_status(&cases, Status::Passed), [""; 0]);
    assert_eq!(ran.stderr.matches("still exists").count(), depot.objects());
    assert!(!ran.stderr.contains("no resources remain"));
}

fn a_survivor_that_is_warned_of_ends_the_exploration_too() {
    for checks in ["destroyed,update", "update"] {
        let depot = Depot::legacy();
        depot.explore(0, "warns-and-keeps", &["--check", checks]).0.says(&["this one would leave more"]);
        assert_eq!(depot.objects(), 2);
    }
}

fn an_upgrade_that_plans_a_change_is_found() {
    let depot = Depot::legacy();
    let older = depot.place.path("older");
    write_script(&older, &format!("DEPOT_FLAWS= exec {}", go_fixture("depot/legacy").display()));
    let options = ["--check", "upgrade", "--from", "older"];
    assert_eq!(with_status(&depot.explore(0, "", &options).1, Status::Passed), ["upgrade"]);
    let (ran, cases) = depot.explore(1, "misreads-older-crates", &options);
    assert_eq!(with_status(&cases, Status::Failed), ["upgrade colour"]);
    ran.says(&["A user who upgrades the provider sees a change to `colour`"]);
}

fn an_example_turns_a_check_off() {
    let depot = Depot::legacy();
    let flaws = "never-reads-inside,keeps-what-is-gone";
    let off = "skip_check \"disappears\" { reason = \"crates are audited\" }\n\
        skip_check \"import\" {\n  attributes = [\"inside\"]\n  reason = \"sealed\"\n}\n";
    depot.place.write("example/tfacc.hcl", off);
    depot.explore(0, flaws, &["--check", "import,disappears"]).0.says(&["turned off: crates are audited"]);
    depot.place.write("example/tfacc.hcl", off.replace("inside", "colour"));
    let (_, cases) = depot.explore(1, flaws, &["--check", "import,disappears"]);
    assert_eq!(with_status(&cases, Status::Failed), ["import inside"]);
}

fn what_lives_in_the_state_alone_raises_no_alarm() {
    let place = Place::new();
    place.write(
        "random_password/resource.tf",
        "resource \"random_password\" \"a\" {\n  length = 9\n  special = true\n}",
    );
    let mut command = place.tfacc(&["explore", "--budget", "8", "random_password", "--plugin-dir"]);
    exits(0, command.arg(plugin_dir())).says(&[
        "also finds an object that was never made",
        "has a read that no deletion affects",
        "PASS random_password: import",
        "PASS random_password: update random_password.a.special",
    ]);
}

fn the_manuals_finding_is_real() {
    let page = fs::read_to_string(workspace().join("docs/explore.md")).unwrap();
    let block =
        |language: &str| page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    let place = Place::new();
    place.write("examples/random_pet/resource.tf", block("hcl").split_once('\n').unwrap().1);
    let mut command =
        place.tfacc(&["explore", "--check", "empty-vs-null", "--out", "findings", "--plugin-dir"]);
    // The first line has a time in it, and the last the provider's path.
    let shown: Vec<_> = block("text").lines().skip(1).filter(|line| !line.contains("rerun:")).collect();
    exits(1, command.arg(plugin_dir()).arg("examples/random_pet")).says(&shown);
}
