//! Where a test binary's memory cannot be read, as on macOS, `tfacc go test` takes its goroutines from dumps.

use std::fs;
use std::process::Command;

use tfacc_peers::plugin_dir;

use crate::go_suite::{case, failed_leaks, leak_of, module, tfacc_go};
use crate::outside::{Place, exits};
use crate::support::trials;

trials! {
    with_peers:
        a_healthy_suite_passes_and_says_what_a_dump_cannot_show, each_leak_is_charged_to_its_own_parallel_test,
        a_dump_that_would_be_too_large_is_not_checked, a_leak_that_outgrows_the_dumps_still_fails,
        one_pool_for_writes_that_overlap_passes, a_test_with_steps_on_external_providers_alone_is_checked,
        the_users_overlay_is_left_in_force,
        go_builds_and_prints_what_it_would_without_dumps;
}

fn from_dumps(place: &Place, options: &[&str], arguments: &[&str]) -> Command {
    let mut command = tfacc_go(place, options);
    command.args(["test", "-ldflags=-s -w"]).args(arguments).env("LEAKCHECK_GO_MEMORY", "off");
    command
}

fn a_healthy_suite_passes_and_says_what_a_dump_cannot_show() {
    let place = Place::new();
    exits(0, &mut from_dumps(&place, &["--strict"], &["-vet=off", "./shop"])).says(&[
        "9 passed, 0 failed, 0 skipped; 0 checked for leaks and 8 in part",
        "a dump shows only goroutines",
    ]);
    place.assert_tidy();
}

fn each_leak_is_charged_to_its_own_parallel_test() {
    let place = Place::new();
    let arguments =
        ["-vet=off", "./trouble", "-parallel=4", "-run", "TestHabits/(goroutine|pool|transport|none)"];
    exits(1, &mut from_dumps(&place, &[], &arguments));
    let source = fs::read_to_string(module().join("shop/habits.go")).unwrap();
    let lines: Vec<_> = source.lines().collect();
    for (habit, kind) in [("goroutine", "goroutine"), ("transport", "socket")] {
        let leak = leak_of(&place, habit, kind, "ReadResource");
        let line: usize =
            leak["site"].as_str().unwrap().strip_prefix("shop/habits.go:").unwrap().parse().unwrap();
        // A dump may give the line after a call.
        assert!(lines[line - 2..line].iter().any(|text| text.ends_with("// site")), "{leak}");
    }
    for habit in ["pool", "none"] {
        let case = case(&place, &format!("TestHabits/{habit}"));
        assert!(case["status"] == "passed" && case["step_count"] == 1, "{case}");
    }
}

fn a_dump_that_would_be_too_large_is_not_checked() {
    let place = Place::new();
    exits(0, &mut from_dumps(&place, &[], &["-vet=off", "./trouble", "-run", "TestInACrowd"])).says(&[
        "not checked",
        "too many for a dump",
        "1 passed",
    ]);
}

fn a_leak_that_outgrows_the_dumps_still_fails() {
    let place = Place::new();
    exits(1, &mut from_dumps(&place, &[], &["-vet=off", "./trouble", "-run", "TestFlood"]))
        .says(&["whether repeated reads leave more", "too many for a dump"]);
    assert_eq!(failed_leaks(&case(&place, "TestFlood")).len(), 1);
}

fn one_pool_for_writes_that_overlap_passes() {
    let place = Place::new();
    exits(0, &mut from_dumps(&place, &["--strict"], &["-vet=off", "./trouble", "-run", "TestOrders"]))
        .says(&["1 passed", "share a Transport"]);
}

fn a_test_with_steps_on_external_providers_alone_is_checked() {
    let place = Place::new();
    let mirror = plugin_dir().display().to_string();
    exits(
        1,
        &mut from_dumps(
            &place,
            &["--plugin-dir", &mirror],
            &["-vet=off", "./trouble", "-run", "TestUpgrade"],
        ),
    );
    let case = case(&place, "TestUpgrade");
    assert!(failed_leaks(&case).len() == 1 && case["go"]["status"] == "passed", "{case}");
}

fn the_users_overlay_is_left_in_force() {
    let place = Place::new();
    place.write("added.go", "package prices\n\nimport \"testing\"\n\nfunc TestAdded(*testing.T) {}\n");
    let added = module().join("prices/added_test.go");
    let overlay = serde_json::json!({ "Replace": { added.to_str().unwrap(): place.path("added.go") } });
    place.write("overlay.json", overlay.to_string());
    let flag = format!("-overlay={}", place.path("overlay.json").display());
    let mut command = from_dumps(&place, &[], &["./prices"]);
    exits(0, command.env("GOFLAGS", flag));
    assert_eq!(case(&place, "TestAdded")["status"], "passed");
}

fn go_builds_and_prints_what_it_would_without_dumps() {
    let place = Place::new();
    place.write("m/go.mod", "module a.test/m\n\ngo 1.16\n");
    place.write("m/bare/bare.go", "package bare\n");
    // It passes only with the informant in it, and if that hides itself from the tests.
    let test = r#"//go:build acceptance

package tagged

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"testing"
)

func TestInformant(t *testing.T) {
	if _, err := os.Stat(filepath.Join(os.TempDir(), "../informant")); err != nil {
		t.Fatal(err)
	}
	if os.Getenv("LEAKCHECK_GO_INFORMANT") != "" {
		t.Fatal("the variable is still set")
	}
	data := make([]byte, 32<<20)
	if count := testing.AllocsPerRun(5, func() { sha256.Sum256(data) }); count > 0 {
		t.Fatal(count, "allocations")
	}
}
"#;
    place.write("m/tagged/tagged_test.go", test);
    let mut command = tfacc_go(&place, &["test", "-C"]);
    command.arg(place.path("m")).args(["-tags", "acceptance", "./..."]);
    exits(0, command.env("LEAKCHECK_GO_MEMORY", "off")).says(&["a.test/m/bare\t[no test files]", "1 passed"]);
    assert_eq!(fs::read_dir(place.path("m/tagged")).unwrap().count(), 1);
}
