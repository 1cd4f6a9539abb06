//! A user's test binary, and the tests of its command line.

use std::fs;
use std::process::ExitCode;

use tfacc::prelude::*;
use tfacc::{Suite, sweeper};

use crate::outside::{Place, exits};
use crate::support::{file, provider_binary, trials};

/// Makes this binary a user's, with the suite that it names.
pub const VARIABLE: &str = "E2E_SUITE";

trials! {
    plain: it_filters_and_lists, it_takes_several_filters, a_live_case_needs_tf_acc, a_failure_prints_its_seed, it_writes_junit, sweepers_run_in_order,
        sweepers_report_mistakes;
}

pub fn main() -> ExitCode {
    let faulty = || in_process::<faulty::Faulty>();
    let suite = std::env::var(VARIABLE).unwrap();
    let leaky = || Case::local(binary(provider_binary("leaky"))).steps_from("case");
    match suite.as_str() {
        "plain" => return plain_test(move || Case::local(faulty()).steps_from("case")),
        "plain_leaky" => return plain_test(leaky),
        _ => {}
    }
    tfacc::run(match suite.as_str() {
        "mock" => Suite::new().case("case", crate::mocks::case_that_looks_into_a_second_mock),
        "leaky" => Suite::new().case("case", leaky),
        "mixed" => Suite::new()
            .case("good", move || Case::local(faulty()).step(apply(file("a", ""))))
            .case("bad", move || {
                Case::local(faulty()).step(
                    apply(file("a", &format!("content = {:?}", random_name("n"))))
                        .expect("faulty_file.a.content", ""),
                )
            })
            .case("live", move || Case::live(faulty()).step(apply(file("a", "")))),
        "sweep" => [("networks", Some("servers")), ("servers", None), ("keys", None)].into_iter().fold(
            Suite::new(),
            |suite, (name, after)| {
                suite.sweeper(after.into_iter().fold(folder_sweeper(name), tfacc::Sweeper::after))
            },
        ),
        "cycle" => {
            Suite::new().sweeper(folder_sweeper("a").after("b")).sweeper(folder_sweeper("b").after("a"))
        }
        "recorded" => Suite::new().case("case", crate::recording::case_with_variables_of_its_own),
        "load" => crate::load::suite(),
        "careless" => crate::careless::suite(),
        place @ ("in_process" | "child") => {
            let provider = if place == "child" { binary(provider_binary("faulty")) } else { faulty() };
            let kill_at = std::env::var("E2E_KILL_AT").ok().map(|call| call.parse().unwrap());
            Suite::new().case("case", move || {
                kill_at
                    .into_iter()
                    .fold(Case::local(provider).steps_from("case"), Case::kill_provider_at_call)
            })
        }
        other => panic!("no suite {other}"),
    })
}

/// Runs a case as a plain `#[test]` does.
fn plain_test(build: impl FnOnce() -> Case + Send + 'static) -> ExitCode {
    tfacc_peers::run([vec![tfacc_peers::trial("case", || build().assert())]])
}

fn folder_sweeper(name: &'static str) -> tfacc::Sweeper {
    let find = move |region: &str| {
        fs::read_dir(format!("{region}/{name}"))?
            .map(|entry| Ok(entry?.path().display().to_string()))
            .collect()
    };
    sweeper(name, find, |_, path| Ok(fs::remove_file(path)?))
}

fn it_filters_and_lists() {
    let place = Place::new();
    assert_eq!(
        exits(0, &mut place.suite("mixed", &["--list", "--format", "terse"])).stdout,
        "good: test\nbad: test\nlive: test\n"
    );
    assert_eq!(
        exits(0, &mut place.suite("mixed", &["--list", "--format", "terse", "--ignored"])).stdout,
        "live: test\n"
    );
    exits(0, &mut place.suite("mixed", &["goo"]))
        .says(&["1 passed; 0 failed; 0 ignored; 0 measured; 2 filtered out"]);
    exits(101, &mut place.suite("mixed", &["--exact", "bad"])).says(&[
        "0 passed; 1 failed",
        "suite.rs:",
        "-- --exact bad",
    ]);
}

fn it_takes_several_filters() {
    let place = Place::new();
    let listed = |arguments: &[&str]| {
        exits(0, &mut place.suite("mixed", &[&["--list", "--format", "terse"], arguments].concat())).stdout
    };
    assert_eq!(listed(&["goo", "liv"]), "good: test\nlive: test\n");
    assert_eq!(listed(&["goo", "--exact", "bad"]), "bad: test\n");
    assert_eq!(listed(&["d", "--skip", "ba", "live"]), "good: test\nlive: test\n");
    assert_eq!(listed(&["--ignored", "--", "good", "live"]), "live: test\n");
    exits(0, &mut place.suite("mixed", &["good", "--test-threads", "1", "live", "--no-capture"]))
        .says(&["1 passed; 0 failed; 1 ignored; 0 measured; 1 filtered out"]);
}

fn a_live_case_needs_tf_acc() {
    let place = Place::new();
    exits(0, &mut place.suite("mixed", &["live"]))
        .says(&["ignored (touches real infrastructure; set TF_ACC=1", "0 passed; 0 failed; 1 ignored"]);
    exits(0, place.suite("mixed", &["live"]).env("TF_ACC", "0")).says(&["1 passed"]);
    exits(0, &mut place.suite("mixed", &["--ignored"])).says(&["1 passed"]);
}

fn a_failure_prints_its_seed() {
    let place = Place::new();
    let after = |text: &str, marker: &str| {
        text.split_once(marker).unwrap().1.split_whitespace().next().unwrap().to_owned()
    };
    let run =
        |seed: &str, filter: &[&str]| exits(101, place.suite("mixed", filter).env("TFACC_SEED", seed)).stdout;
    let first = run("", &[]);
    let other = run("", &[]);
    assert_ne!(after(&first, "actual: "), after(&other, "actual: "));
    assert_eq!(after(&first, "actual: "), after(&run(&after(&first, "TFACC_SEED="), &["bad"]), "actual: "));
}

fn it_writes_junit() {
    let place = Place::new();
    exits(101, place.suite("mixed", &[]).env("TFACC_JUNIT", "out.xml").env("GITHUB_ACTIONS", "true"))
        .says(&["::error file=", "suite.rs,line="]);
    crate::support::says(&place.read("out.xml"), &["tests=\"3\" failures=\"1\" errors=\"0\" skipped=\"1\""]);
}

fn sweepers_run_in_order() {
    let place = Place::new();
    let leftovers = ["north/servers/s", "north/networks/n", "north/keys/k", "south/servers/s"];
    for name in leftovers {
        place.write(name, "");
    }
    let left = || leftovers.map(|name| place.path(name).exists());
    exits(0, &mut place.suite("sweep", &["--sweep", "north", "--sweep-dry-run"]))
        .says(&["would delete north/keys/k"]);
    assert_eq!(left(), [true; 4]);
    let ran = exits(0, &mut place.suite("sweep", &["--sweep=north", "--sweep-run", "NET"]));
    assert_eq!(
        ran.stdout,
        "north servers: deleted north/servers/s\nnorth networks: deleted north/networks/n\n"
    );
    assert_eq!(left(), [false, false, true, true]);
    exits(1, &mut place.suite("sweep", &["--sweep", "south,north"])).says(&["south networks: FAILED"]);
    assert_eq!(left(), [false, false, true, false]);
    exits(1, &mut place.suite("sweep", &["--sweep", "south,north", "--sweep-allow-failures"]));
    assert_eq!(left(), [false; 4]);
}

fn sweepers_report_mistakes() {
    let place = Place::new();
    exits(2, &mut place.suite("cycle", &["--sweep", "north"])).says(&["a after b after a"]);
    exits(2, &mut place.suite("sweep", &["--sweep", "north", "--dry-run"]))
        .says(&["does not go with --sweep"]);
    exits(2, &mut place.suite("sweep", &["--sweep", "north", "--sweep-run", "disks"]))
        .says(&["no sweeper was chosen"]);
}
