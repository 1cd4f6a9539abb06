//! The scenarios in tests/deferral.txt, whose form is that of the rules.
//!
//! A released terraform cannot defer, so each step lists what it must put off. `TFACC_EXPERIMENTAL_TERRAFORM`
//! names a build that can, and then the whole step is held against that too.

use tfacc_peers::{Trial, peer_trial};
use tfacc_value::Json;

use crate::compare::{Step, compare_with};
use crate::novel::novel;
use crate::project::{EXPERIMENTAL_CLI, Project, block_on};
use crate::rules::scenarios;

pub fn trials() -> Vec<Trial> {
    let trial =
        |(name, steps): (String, Vec<Step>)| peer_trial(format!("deferral::{name}"), move || run(&steps));
    scenarios(include_str!("../deferral.txt")).into_iter().map(trial).collect()
}

fn run(steps: &[Step]) {
    block_on(async {
        let mut project = Project::new();
        project.attach("novel", novel()).await;
        for step in steps {
            check(&mut project, step).await;
        }
    });
    if std::env::var_os(EXPERIMENTAL_CLI).is_some() {
        // Terraform names no capability when it plans an instance that stands for an unknown number.
        let has_unknown_count = steps.iter().any(|step| step.config.contains("[*]"));
        compare_with(
            steps,
            &[("novel", &novel)],
            if has_unknown_count { &["payloads for novel_thing"] } else { &[] },
        );
    }
}

async fn check(project: &mut Project, step: &Step) {
    project.configure(&step.config);
    project.start_providers().await;
    let before = project.engine.state().await.into_result().unwrap().addresses();
    let plan = project.engine.plan(&step.options()).await.into_result().unwrap();
    let json = plan.to_json();
    let expected: Vec<_> = step.config.lines().filter_map(|line| line.strip_prefix("# Put off: ")).collect();
    assert_eq!(json["deferred_changes"].items().iter().map(in_words).collect::<Vec<_>>(), expected);
    assert_eq!(json["complete"].is_true(), expected.is_empty());

    let after = project.engine.apply(&plan).await.into_result().unwrap().addresses();
    assert!(!project.state_file().to_string().contains("[*]"), "terraform could not read this state");
    assert!(before.iter().all(|address| after.contains(address)), "{before:?} became {after:?}");
    for created in after.iter().filter(|address| !before.contains(address)) {
        assert!(
            !expected.iter().any(|line| line.starts_with(&format!("{created} "))),
            "{created} was put off"
        );
    }
}

fn in_words(deferred: &Json) -> String {
    let change = &deferred["resource_change"];
    let words = [&change["address"], &change["change"]["actions"].items()[0], &deferred["reason"]];
    words.map(|word| word.as_str().unwrap()).join(" ")
}
