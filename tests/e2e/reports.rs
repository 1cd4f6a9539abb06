//! What reports show, and what they must not.

use crate::outside::{Place, exits};
use crate::support::{file, says, trials};

trials! {
    each_engine: no_sensitive_value_is_shown, logs_go_where_the_variables_say;
    plain: text_stays_text, a_failure_reads_well, a_provider_log_is_shown_on_failure_only, a_terminal_gets_colour_and_progress;
}

const SECRETS: [&str; 5] =
    ["from-variable", "from-attribute", "from-write-only", "from-default", "almost-the-secret"];

fn no_sensitive_value_is_shown(engine: &str) {
    let place = Place::new();
    let variables = "variable \"v\" { sensitive = true }\nvariable \"d\" {\n  sensitive = true\n  default = \"from-default\"\n}\n";
    let note = "resource \"notes_note\" \"n\" {\n  path = \"n\"\n  text = var.d\n  postscript = \"from-write-only\"\n}\noutput \"o\" {\n  value = [var.v]\n  sensitive = true\n}\n";
    place.write(
        "drift/main.tf",
        format!(
            "{variables}{note}{}",
            file("a", "content = var.v; secret = \"from-attribute\"; perpetual_diff = \"refresh\"")
        ),
    );
    place.write(
        "drift/tfacc.hcl",
        r#"variables = { v = "from-variable" }
        step "s" {
          config = "."
          expect "faulty_file.a.secret" { equals = "almost-the-secret" }
          assert {
            condition     = output.o[0] == var.d
            error_message = "it is ${faulty_file.a.secret}"
          }
          snapshot "state" {}
        }"#,
    );
    // No plan or state ever holds this one: only the call that fails.
    place.write("quoted/main.tf", file("a", "secret = \"from-attribute\"; complain {; error = \"from-attribute is wrong\"; during = \"validate\"; }"));
    let run = |extra: &[&str]| {
        let ran = exits(
            1,
            place
                .run(engine, &["--json", "--junit", "out.xml", "drift", "quoted"])
                .args(extra)
                .env("GITHUB_ACTIONS", "true"),
        );
        ran.text() + &place.read("out.xml")
    };
    let hidden = run(&[]);
    let shown = run(&["--show-sensitive"]);
    let snapshot = place.read("drift/snapshots/state.snap.new");
    for secret in SECRETS {
        assert!(!hidden.contains(secret), "{secret} is in:\n{hidden}");
        assert!(!snapshot.contains(secret), "{secret} is in:\n{snapshot}");
    }
    says(&hidden, &["(sensitive value) is wrong", "content = (sensitive value) -> (sensitive value)"]);
    says(&shown, &["from-variable", "from-attribute is wrong", "from-default", "almost-the-secret"]);
}

fn text_stays_text() {
    let place = Place::new();
    let name = "a<b>&\"c, 100%";
    place.write(
        &format!("{name}/main.tf"),
        file("a", r#"complain { error = "]]></failure><x a=\"1\">\n::error::forged\u001b[2J\u0000" }"#),
    );
    let ran = exits(1, place.run("embedded", &["--junit", "out.xml", name]).env("GITHUB_ACTIONS", "true"));
    let commands: Vec<_> =
        ran.text().lines().filter(|line| line.trim_start().starts_with("::")).map(String::from).collect();
    assert!(
        commands.len() == 1 && commands[0].starts_with("::error file=a<b>&\"c%2C 100%25,title="),
        "{commands:?}"
    );
    assert!(!ran.text().contains(['\x1b', '\0']));
    says(&ran.stdout, &["'a<b>&\"c, 100%'"]);

    let xml = place.read("out.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let elements: Vec<_> = document.descendants().filter(|node| node.is_element()).collect();
    assert_eq!(
        elements.iter().map(|node| node.tag_name().name()).collect::<Vec<_>>(),
        ["testsuites", "testsuite", "testcase", "failure"]
    );
    assert_eq!(elements[2].attribute("name"), Some(name));
    says(elements[3].text().unwrap(), &["]]></failure><x a=\"1\">"]);
}

fn a_failure_reads_well() {
    let place = Place::new();
    place.write("case/1/main.tf", file("a", "content = \"old\"; perpetual_diff = \"refresh\""));
    place.write("case/tfacc.hcl", "step \"create\" {\n  config = \"1\"\n  expect \"faulty_file.a.content\" {\n    equals = \"new\"\n  }\n}\n");
    let ran = exits(1, &mut place.run("embedded", &["--grace", "90s", "case"])).says(&["--grace '1m 30s'"]);
    let (report, rerun) = ran.stdout.split_once('\n').unwrap().1.split_once("rerun: ").unwrap();
    insta::assert_snapshot!("failure", report);

    let rerun = rerun.lines().next().unwrap().replacen("tfacc", env!("CARGO_BIN_EXE_tfacc"), 1);
    exits(1, place.command("sh").args(["-c", &rerun])).says(&[report]);
}

const NOTE: &str = "resource \"notes_note\" \"a\" {\n  path = \"a\"\n  text = \"x\"\n}\n";

fn a_provider_log_is_shown_on_failure_only() {
    let place = Place::new();
    place
        .write("good/main.tf", NOTE)
        .write("bad/1/main.tf", NOTE.replace("\"a\"\n", "\"bad\"\n"))
        .write("bad/2/main.tf", "nonsense");
    let report = exits(1, &mut place.run("embedded", &["--json", "good", "bad"]))
        .says(&["| [info] wrote a note path=bad"])
        .json();
    assert_eq!(report["cases"][0]["log"], "");
    exits(0, place.run("embedded", &["good"]).env("TF_LOG", "info")).says(&["| [info] wrote a note path=a"]);
}

fn logs_go_where_the_variables_say(engine: &str) {
    let place = Place::new();
    place.write("cases/one/main.tf", NOTE);
    exits(0, place.run(engine, &["cases/one"]).env("TF_ACC_LOG_PATH", "all.log"));
    exits(
        0,
        place
            .run(engine, &["cases/one"])
            .env("TF_ACC_LOG_PATH", "unused.log")
            .env("TF_LOG_PATH_MASK", "of-%s.log"),
    );
    assert!(!place.path("unused.log").exists());
    for log in ["all.log", "of-cases__one.log"].map(|name| place.read(name)) {
        assert!(log.contains("wrote a note") && log.contains("[TRACE]") == (engine != "embedded"));
    }
}

fn a_terminal_gets_colour_and_progress() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let place = Place::new();
    place.write("case/main.tf", NOTE);
    let on_terminal = |no_color: &str| {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let terminal = || {
            std::fs::File::options()
                .write(true)
                .open(ptsname(&master, Vec::new()).unwrap().to_str().unwrap())
                .unwrap()
        };
        let mut child = place
            .run("embedded", &["case"])
            .env("TERM", "xterm")
            .env("NO_COLOR", no_color)
            .stdout(terminal())
            .stderr(terminal())
            .spawn()
            .unwrap();
        let mut shown = Vec::new();
        // Reading ends with an error when the other side closes.
        let _ = std::io::Read::read_to_end(&mut std::fs::File::from(master), &mut shown);
        assert!(child.wait().unwrap().success());
        String::from_utf8_lossy(&shown).into_owned()
    };
    says(&on_terminal(""), &["\x1b[1;32mPASS", "case: starting"]);
    let plain = on_terminal("1");
    assert!(plain.contains("PASS case") && !plain.contains("\x1b[1;32m"), "{plain:?}");
    assert!(!exits(0, &mut place.run("embedded", &["case"])).text().contains('\x1b'));
}
