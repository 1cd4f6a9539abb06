//! Runs the same steps on the engine and on terraform, and compares what they print, plans, state files, and the
//! calls that fixtures receive.

use std::collections::BTreeSet;

use tfacc_engine::{Options, PlanMode};
use tfacc_peers::{Trial, plain};
use tfacc_proto::host::Endpoint;
use tfacc_value::Json;

use crate::printed::Seen;
use crate::project::{Project, block_on};

const MOST_SHOWN: usize = 20;

pub fn trials() -> Vec<Trial> {
    plain![excused_differences_hide_no_other]
}

pub struct Step {
    pub config: String,
    /// Options of `terraform plan`, or else `import ADDRESS ID`.
    pub flags: Vec<String>,
}

impl Step {
    fn import(&self) -> Option<(&str, &str)> {
        match &self.flags[..] {
            [command, address, id] if command == "import" => Some((address, id)),
            _ => None,
        }
    }
}

/// Panics at the first step in which the two disagree.
pub fn compare(steps: &[Step]) {
    compare_with(steps, &[], &[]);
}

/// The same with providers that the test serves, and without the differences that start with one of `excused`.
/// Gives the last step's summaries.
pub fn compare_with(
    steps: &[Step],
    served: &[(&str, &dyn Fn() -> Endpoint)],
    excused: &[&str],
) -> Vec<String> {
    let mut ours = Project::new();
    let mut theirs = Project::new();
    let mut last = Vec::new();
    block_on(async {
        for (name, serve) in served {
            ours.attach(name, serve()).await;
            theirs.attach(name, serve()).await;
        }
        for (number, step) in (1..).zip(steps) {
            ours.configure(&step.config);
            theirs.configure(&step.config);
            let embedded = on_engine(&mut ours, step).await;
            let terraform = on_terraform(&mut theirs, step).await;
            last = terraform.summaries.iter().cloned().collect();
            let mut found = embedded.differences_in_text(&terraform);
            let report = |seen: Seen, project: &Project| {
                let summaries = seen.summaries.into_iter().map(Json::from).collect();
                steady(
                    &Json::object([
                        ("summaries", summaries),
                        ("plan", seen.plan),
                        ("state", project.state_file()),
                    ]),
                    "",
                )
            };
            differences("", &report(embedded, &ours), &report(terraform, &theirs), &mut found);
            for (name, fixture) in &ours.fixtures {
                found.extend(fixture.differences(&theirs.fixtures[name]));
            }
            let found = to_show(found, excused);
            let history: String = steps[..number]
                .iter()
                .map(|step| format!("--- {}\n{}\n", step.flags.join(" "), step.config))
                .collect();
            assert!(
                found.is_empty(),
                "step {number} differs (engine, terraform):\n{}\n\n{history}",
                found.join("\n")
            );
        }
    });
    last
}

/// The first few of the differences that are not excused.
fn to_show(mut differences: Vec<String>, excused: &[&str]) -> Vec<String> {
    differences.retain(|difference| !excused.iter().any(|start| difference.starts_with(start)));
    differences.truncate(MOST_SHOWN);
    differences
}

fn excused_differences_hide_no_other() {
    let mut differences = vec![".excused".to_owned(); MOST_SHOWN];
    differences.push(".real".to_owned());
    assert_eq!(to_show(differences, &[".excused"]), [".real"]);
}

async fn on_engine(project: &mut Project, step: &Step) -> Seen {
    let mut seen = Seen::default();
    project.start_providers().await;
    if let Some((address, id)) = step.import() {
        seen.hear(&project.engine.import(address, id, &Options::new()).await.diagnostics);
        return seen;
    }
    let options = step.flags.iter().fold(Options::new(), |options, flag| {
        match flag.split_once('=').unwrap_or((flag, "")) {
            ("-destroy", _) => options.mode(PlanMode::Destroy),
            ("-refresh-only", _) => options.mode(PlanMode::RefreshOnly),
            ("-refresh", "false") => options.skip_refresh(true),
            ("-target", address) => options.target(address),
            ("-replace", address) => options.replace(address),
            _ => panic!("the flag {flag} is not known"),
        }
    });
    let planned = project.engine.plan(&options).await;
    seen.hear(&planned.diagnostics);
    if let Some(plan) = planned.value {
        seen.plan = plan.to_json();
        seen.hear(&project.engine.apply(&plan).await.diagnostics);
    }
    seen
}

async fn on_terraform(project: &mut Project, step: &Step) -> Seen {
    let mut seen = Seen::default();
    project.start_fixtures().await;
    let needs_init = step.config.contains("module \"")
        || project.needs().iter().any(|name| !project.fixtures.contains_key(name))
        || project.root().join(".terraform.lock.hcl").exists();
    if needs_init && !seen.succeeded(project.init("terraform").await, project.root()) {
        return seen;
    }
    let run = async |arguments: &[&str]| project.cli("terraform", arguments).await;
    let plan: Vec<_> =
        ["plan", "-out=plan"].into_iter().chain(step.flags.iter().map(String::as_str)).collect();
    if let Some((address, id)) = step.import() {
        seen.succeeded(run(&["import", address, id]).await, project.root());
    } else if seen.succeeded(run(&plan).await, project.root()) {
        seen.plan = Json::from_slice(&run(&["show", "-json", "plan"]).await.stdout).unwrap();
        seen.succeeded(run(&["apply", "plan"]).await, project.root());
    }
    seen
}

/// What differs from run to run, and what docs/engine.md says that the engine leaves out.
const UNSTEADY: [&str; 4] = ["timestamp", "lineage", "serial", "relevant_attributes"];

/// Lists whose order means nothing.
const UNORDERED: [&str; 10] = [
    "resources",
    "instances",
    "child_modules",
    "resource_changes",
    "resource_drift",
    "checks",
    "check_results",
    "objects",
    "sensitive_attributes",
    "dependencies",
];

/// `json` without random names and without order. `name` is its member's name.
fn steady(json: &Json, name: &str) -> Json {
    match json {
        Json::String(_) if name == "deposed" || name == "deposed_key" => "key".into(),
        Json::String(text) => without_uuids(text).into(),
        Json::Array(items) => {
            // After a failed apply, Terraform's file may keep a resource that has no instance, which means nothing.
            let items = items
                .iter()
                .filter(|item| name != "resources" || item["instances"] != Json::Array(Vec::new()));
            let mut items: Vec<_> = items.map(|item| steady(item, "")).collect();
            if UNORDERED.contains(&name) || name == "depends_on" {
                let identity =
                    ["address", "module", "name", "index_key", "deposed", "config_addr", "object_addr"];
                items.sort_by_cached_key(|item| {
                    (identity.map(|member| item[member].to_string()), item.to_string())
                });
            }
            Json::Array(items)
        }
        Json::Object(members) => Json::object(
            members
                .iter()
                .filter(|(name, _)| !UNSTEADY.contains(&name.as_str()))
                .map(|(name, member)| (name, steady(member, name))),
        ),
        _ => json.clone(),
    }
}

pub fn without_uuids(text: &str) -> String {
    let is_uuid = |word: &str| word.len() == 36 && word.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let words = text.split(|c: char| !c.is_ascii_hexdigit() && c != '-').filter(|word| is_uuid(word));
    words.fold(text.to_owned(), |text, uuid| text.replace(uuid, "UUID"))
}

fn differences(path: &str, ours: &Json, theirs: &Json, found: &mut Vec<String>) {
    match (ours, theirs) {
        _ if ours == theirs => {}
        (Json::Object(a), Json::Object(b)) => {
            for name in a.keys().chain(b.keys()).collect::<BTreeSet<_>>().into_iter().rev() {
                match (a.get(name), b.get(name)) {
                    (Some(a), Some(b)) => differences(&format!("{path}.{name}"), a, b, found),
                    (a, b) => found.push(
                        format!(
                            "{path}.{name}: {:.300?}, {:.300?}",
                            a.map(Json::to_string),
                            b.map(Json::to_string)
                        )
                        .replace("\\\"", "\""),
                    ),
                }
            }
        }
        (Json::Array(a), Json::Array(b)) if a.len() == b.len() => {
            for (position, (a, b)) in a.iter().zip(b).enumerate() {
                let label =
                    a["address"].as_str().or(a["name"].as_str()).map_or(position.to_string(), str::to_owned);
                differences(&format!("{path}[{label}]"), a, b, found);
            }
        }
        _ => found.push(format!("{path}: {:.400}, {:.400}", ours.to_string(), theirs.to_string())),
    }
}
