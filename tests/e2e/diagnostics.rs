//! Expected errors and warnings.

use tfacc::prelude::*;

use crate::support::{fails, faulty, file, passes, trials};

trials! {
    each_engine:
        a_phrase_matches_wherever_it_wraps, an_error_can_name_its_attribute, another_error_is_not_the_expected_one,
        a_failed_check_is_not_the_expected_error, warnings_can_be_expected_and_denied, an_unexpected_error_shows_its_line,
        a_pattern_for_the_clis_text_matches, a_phrase_does_not_match_the_address;
}

fn words(range: std::ops::Range<usize>) -> String {
    range.map(|number| format!("w{number:03}")).collect::<Vec<_>>().join(" ")
}

fn a_phrase_matches_wherever_it_wraps(engine: &str) {
    let message = words(0..41);
    assert!(message.len() > 200);
    let condition = format!(
        "variable \"v\" {{\n  default = 1\n  validation {{\n    condition = var.v == 1\n    error_message = {message:?}\n  }}\n}}\n"
    );
    let config = file("a", "") + &condition;
    let planning =
        (0..39).fold(plan(&config).var("v", 2), |step, first| step.fails_with(words(first..first + 3)));
    // An import by command has no JSON output, so there a CLI really wraps its message.
    let importing =
        import("faulty_file.a").var("v", 2).fails_with(words(0..41)).fails_with(matching("w000 .* w040"));
    passes(faulty(engine).step(apply(&config)).step(planning).step(importing));
}

fn a_pattern_for_the_clis_text_matches(engine: &str) {
    let config = file("a", r#"complain {; error = "Too plain"; at = "name"; during = "plan"; }"#);
    passes(
        faulty(engine).step(plan(&config).fails_with(matching(r"Error: Too plain\n\n  with faulty_file.a"))),
    );
    fails(
        faulty(engine).step(plan(&config).fails_with(matching("Warning: Too plain"))),
        &["but got only others"],
    );
}

fn a_phrase_does_not_match_the_address(engine: &str) {
    let config = file("a", r#"complain { error = "Too plain" }"#);
    fails(faulty(engine).step(apply(config).fails_with("with faulty_file.a")), &["but got only others"]);
}

fn an_error_can_name_its_attribute(engine: &str) {
    let complaining = |during: &str| {
        apply(file(
            "a",
            &format!("complain {{; error = \"Too plain\"; at = \"name\"; during = {during:?}; }}"),
        ))
    };
    let case = ["validate", "plan", "apply"].into_iter().fold(faulty(engine), |case, during| {
        case.step(complaining(during).fails_with(saying("Too plain").at("faulty_file.a.name")))
    });
    let case = case
        .step(
            plan(file("a", "tags = 1"))
                .fails_with(saying("Incorrect attribute value type").at("faulty_file.a.tags")),
        )
        .step(
            plan(file("a", "") + "provider \"faulty\" { region = [] }")
                .fails_with(saying("Incorrect attribute").at("provider.faulty.region")),
        )
        .step(complaining("plan").fails_with(saying("Too plain").at("faulty_file.a.name_prefix")));
    fails(
        case,
        &[
            "step 6/6",
            "expected an error saying \"Too plain\" at faulty_file.a.name_prefix, but got only others",
            "at faulty_file.a.name,",
        ],
    );
}

fn another_error_is_not_the_expected_one(engine: &str) {
    fails(
        faulty(engine).step(apply(file("a", "complain { error = \"Too plain\" }")).fails_with("Too fancy")),
        &["but got only others", "Error: Too plain"],
    );
    fails(
        faulty(engine).step(apply(file("a", "complain { warning = \"Too plain\" }")).fails_with("Too plain")),
        &["but got none"],
    );
}

fn a_failed_check_is_not_the_expected_error(engine: &str) {
    let step = apply(file("a", "perpetual_diff = \"plan\""))
        .check(|_| Err("is not empty".into()))
        .fails_with("is not empty");
    fails(faulty(engine).step(step), &["a check failed", "the plan after apply is not empty"]);
}

fn warnings_can_be_expected_and_denied(engine: &str) {
    let warning = |text: &str| apply(file("a", &format!("complain {{ warning = {text:?} }}")));
    let case = faulty(engine)
        .step(warning("Tolerated"))
        .step(warning("Awaited").warns_with(saying("Awaited").at("faulty_file.a.content")).deny_warnings())
        .step(warning("Unwelcome").warns_with("Absent").deny_warnings());
    fails(case, &["step 3/3", "expected a warning saying \"Absent\"", "warnings are denied: Unwelcome"]);
    fails(faulty(engine).deny_warnings().step(warning("Unwelcome")), &["warnings are denied: Unwelcome"]);
}

fn an_unexpected_error_shows_its_line(engine: &str) {
    let phrases = [
        "error[plan]: Unsupported argument",
        "step 1/1 (apply), ",
        "diagnostics.rs:",
        "main.tf:3:3",
        "3 |   colour = 1\n        |   ^^^^^^",
        "rerun: ",
    ];
    fails(faulty(engine).step(apply(file("a", "colour = 1"))), &phrases);
}
