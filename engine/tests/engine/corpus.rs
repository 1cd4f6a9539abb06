//! The recorded lifecycle cases of tests/conformance.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tfacc_engine::Options;
use tfacc_peers::{Trial, peer_trial};
use tfacc_value::Json;

use crate::compare::{Step, compare_with};
use crate::project::{Project, block_on, errors};

pub fn trials() -> Vec<Trial> {
    let cases =
        |folder| fs::read_dir(tfacc_peers::workspace().join("tests/conformance").join(folder)).unwrap();
    let trial = |case: PathBuf| {
        peer_trial(format!("corpus::{}", case.file_name().unwrap().display()), move || {
            block_on(replay(&case))
        })
    };
    let live = |case: PathBuf| {
        peer_trial(format!("calls::{}", case.file_name().unwrap().display()), move || {
            let configs =
                (1..).map_while(|step| fs::read_to_string(case.join(format!("{step}/main.tf"))).ok());
            let steps: Vec<_> = configs.map(|config| Step { config, flags: Vec::new() }).collect();
            // On purpose: more marks in a replacement, and no call for a block that misuses an ephemeral value.
            let marks = ".plan.planned_values.root_module.resources[nested_shelf.a].sensitive_values.list[0].pin: Some";
            compare_with(&steps, &[], &[marks, "calls for nested_shelf:\n  \n"]);
        })
    };
    let recorded = cases("lifecycle").chain(cases("fixtures")).map(|case| trial(case.unwrap().path()));
    // Nested values are also held to terraform itself, which shows whole plans, states and payloads.
    let nested = cases("fixtures")
        .map(Result::unwrap)
        .filter(|case| case.file_name().as_encoded_bytes().starts_with(b"nested-"));
    recorded.chain(nested.map(|case| live(case.path()))).collect()
}

pub fn files(root: &Path, within: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let read = |name: PathBuf| match root.join(&name) {
        path if path.is_dir() => files(root, &name),
        path => vec![(name, fs::read(path).unwrap())],
    };
    fs::read_dir(root.join(within))
        .unwrap()
        .flat_map(|entry| read(within.join(entry.unwrap().file_name())))
        .collect()
}

async fn replay(case: &Path) {
    let expected = Json::from_slice(&fs::read(case.join("expected.json")).unwrap()).unwrap();
    let mut project = Project::new();
    let options = Options::new();
    for (number, step) in (1..).zip(expected["steps"].items()) {
        project.set_files(files(&case.join(number.to_string()), Path::new("")));
        project.start_providers().await;
        let applied = async {
            let plan = project.engine.plan(&options).await.into_result()?;
            Ok((plan.to_json(), project.engine.apply(&plan).await.into_result()?.to_json()))
        };
        match (applied.await, step["error"].as_str()) {
            (Err(found), Some(wanted)) => {
                assert!(errors(&found).contains(&wanted), "step {number}: expected {wanted:?}, got {found}")
            }
            (Err(found), None) => panic!("step {number}: {found}"),
            (Ok(_), Some(wanted)) => panic!("step {number}: expected {wanted:?}"),
            (Ok((plan, state)), None) => {
                for (name, found) in observed(&plan, &state) {
                    assert_eq!(found.to_string(), step[name].to_string(), "step {number}: {name}");
                }
                let settled = project.engine.plan(&options).await.value.is_some_and(|plan| plan.is_empty());
                assert_eq!(
                    settled,
                    step["settled"].is_true(),
                    "step {number}: whether the next plan is empty"
                );
            }
        }
        let mut addresses = project.engine.state().await.into_result().unwrap().addresses();
        addresses.sort();
        assert_eq!(
            addresses.into_iter().map(Json::from).collect::<Json>(),
            step["resources"],
            "step {number}"
        );
    }
    if !project.state_file()["resources"].items().is_empty() {
        let left = project.engine.destroy(&options).await.into_result().map(|state| state.addresses());
        assert_eq!(
            left.as_ref().is_ok_and(Vec::is_empty),
            !expected["destroy_fails"].is_true(),
            "the destroy gave {left:?}"
        );
    }
}

fn observed(plan: &Json, state: &Json) -> [(&'static str, Json); 3] {
    let mut changes = BTreeMap::new();
    let mut unknown = BTreeMap::new();
    for resource in plan["resource_changes"].items() {
        let address = resource["address"].as_str().unwrap().to_owned();
        let change = &resource["change"];
        let names: Json = change["after_unknown"]
            .members()
            .iter()
            .filter(|(_, mask)| mask.is_true())
            .map(|(name, _)| Json::from(name.as_str()))
            .collect();
        if !names.items().is_empty() {
            unknown.insert(address.clone(), names);
        }
        if change["actions"][0].as_str() != Some("no-op") {
            changes.insert(address, change["actions"].clone());
        }
    }
    let outputs =
        state["values"]["outputs"].members().iter().map(|(name, output)| (name, output["value"].clone()));
    [
        ("changes", Json::Object(changes)),
        ("unknown", Json::Object(unknown)),
        ("outputs", Json::object(outputs)),
    ]
}
