//! Providers that accept nothing but AutoMTLS.

use std::path::Path;

use serde_json::{Value, json};
use tfacc_peers::{python_with_tf, workspace, write_script};

use crate::outside::{Place, exits};
use crate::support::{provider_binary, trials};

trials! {
    each_engine: an_sdk_provider_that_insists_on_tls_passes;
    each_engine_with_peers: a_go_provider_that_insists_on_tls_passes, a_provider_on_pythons_tf_passes;
}

/// Runs the place's case, with a script as its provider. The case must pass, and leak nothing.
fn passing_case(place: &Place, engine: &str, provider: &str, script: &str) -> Value {
    write_script(&place.path("provider.sh"), script);
    let provider = format!("{provider}=provider.sh");
    let mut command = place.tfacc(&["run", "--json", "--engine", engine, "--provider", &provider, "case"]);
    let case = exits(0, &mut command).json()["cases"][0].take();
    assert_eq!(case["status"], "passed");
    for step in case["steps"].as_array().unwrap() {
        assert!(step["leaks"].as_array().unwrap().iter().all(|leak| leak["verdict"] == "bounded"), "{step}");
    }
    place.assert_tidy();
    case
}

fn insisting(binary: &Path) -> String {
    format!("[ -n \"$PLUGIN_CLIENT_CERT\" ] || exit 1\nexec '{}'", binary.display())
}

fn values_after(case: &Value, step: usize) -> &Value {
    &case["steps"][step]["state"]["values"]["root_module"]["resources"][0]["values"]
}

fn an_sdk_provider_that_insists_on_tls_passes(engine: &str) {
    let place = Place::new();
    place.write("case/main.tf", place.file("a", "content = \"x\""));
    let case = passing_case(&place, engine, "faulty", &insisting(&provider_binary("faulty")));
    assert_eq!(values_after(&case, 0)["content"], "x");
    assert_eq!(case["steps"][0]["not_checked"], json!([]));
}

fn a_go_provider_that_insists_on_tls_passes(engine: &str) {
    let place = Place::new();
    place.write("case/main.tf", "resource \"random_string\" \"a\" { length = 5 }");
    let case = passing_case(&place, engine, "random", &insisting(&tfacc_peers::provider("random")));
    assert_eq!(values_after(&case, 0)["result"].as_str().unwrap().len(), 5);
    assert_eq!(case["steps"][0]["not_checked"], json!([]));
}

fn a_provider_on_pythons_tf_passes(engine: &str) {
    let place = Place::new();
    let file = place.path("made");
    for (step, text) in [(1, "old"), (2, "new")] {
        let config = format!("resource \"snake_file\" \"a\" {{\n  path = {file:?}\n  text = {text:?}\n}}\n");
        place.write(&format!("case/{step}/main.tf"), config);
    }
    // The package keeps its key in the home directory.
    let script = format!(
        "HOME='{}' exec '{}' '{}'",
        place.path("home").display(),
        python_with_tf().display(),
        workspace().join("fixtures/python/provider.py").display()
    );
    let case = passing_case(&place, engine, "snake", &script);
    assert_eq!(case["steps"][1]["plan"]["resource_changes"][0]["change"]["actions"], json!(["update"]));
    assert_eq!(values_after(&case, 1)["text"], "new");
    assert!(!file.exists(), "teardown deletes the file");
}
