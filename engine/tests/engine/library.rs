//! The operations besides plan and apply, state files, refusals and limits.

use tfacc_engine::internal::{Cause, LongLine, excerpt};
use tfacc_engine::{Options, render, required_providers};
use tfacc_peers::{Trial, assert_says, on_both_clis, plain};
use tfacc_value::Value;

use crate::project::{Project, block_on, errors};

pub fn trials() -> Vec<Trial> {
    let mut trials = plain![
        an_import_stores_an_object_once,
        an_expression_sees_the_state_and_the_variables,
        a_tainted_instance_is_replaced,
        a_value_for_an_undeclared_variable_is_refused,
        a_stale_plan_is_refused,
        the_state_is_shown_without_configuration_or_provider,
        a_damaged_state_is_left_alone,
        what_is_not_implemented_is_refused_by_name,
        a_file_for_tofu_alone_is_not_ignored_in_silence,
        a_configuration_past_a_limit_is_refused,
        a_long_chain_needs_no_deep_stack,
        diagnostics_mark_their_span,
        a_long_line_is_clipped_or_hidden,
        a_state_that_cannot_be_saved_stops_the_apply,
    ];
    trials.extend(on_both_clis![each_plans_nothing_from_the_others_state]);
    trials
}

fn project(config: &str) -> Project {
    let mut project = Project::new();
    project.configure(config);
    project
}

const IMPORTED: &str = "terraform_data.a[0]";

fn options() -> Options {
    Options::new().variable("v", "7")
}

/// A project whose one instance has been imported with the id `x`.
fn imported() -> Project {
    let project = project(
        r#"variable "v" { type = number }
        locals { both = "${terraform_data.a[0].id}${var.v}" }
        resource "terraform_data" "a" { count = 1 }"#,
    );
    let state = block_on(project.engine.import(IMPORTED, "x", &options())).into_result().unwrap();
    assert_eq!(state.addresses(), [IMPORTED]);
    project
}

fn an_import_stores_an_object_once() {
    let project = imported();
    assert!(block_on(project.engine.plan(&options())).into_result().unwrap().is_empty());
    let again = block_on(project.engine.import(IMPORTED, "y", &options()));
    assert_eq!(errors(&again.diagnostics), ["Resource already managed by Terraform"]);
}

fn an_expression_sees_the_state_and_the_variables() {
    let outcome = block_on(imported().engine.evaluate("upper(local.both)", &options()));
    assert_eq!(outcome.into_result().unwrap(), Value::from("X7"));
}

fn a_tainted_instance_is_replaced() {
    let project = imported();
    assert_eq!(errors(&block_on(project.engine.taint("terraform_data.a"))), ["No such resource instance"]);
    assert!(block_on(project.engine.taint(IMPORTED)).is_empty());
    let plan = block_on(project.engine.plan(&options())).into_result().unwrap().to_json();
    assert_eq!(plan["resource_changes"][0]["action_reason"].as_str(), Some("replace_because_tainted"));
}

fn a_value_for_an_undeclared_variable_is_refused() {
    let outcome = block_on(project("").engine.plan(&options()));
    assert_eq!(errors(&outcome.diagnostics), ["Value for undeclared variable"]);
}

fn a_stale_plan_is_refused() {
    let project = project(r#"resource "terraform_data" "a" {}"#);
    block_on(async {
        let plan = project.engine.plan(&Options::new()).await.into_result().unwrap();
        project.engine.apply(&plan).await.into_result().unwrap();
        assert_eq!(errors(&project.engine.apply(&plan).await.diagnostics), ["Saved plan is stale"]);
    });
}

fn the_state_is_shown_without_configuration_or_provider() {
    let mut project = project(r#"resource "terraform_data" "a" { input = { b = [1] } }"#);
    block_on(async {
        let applied = project.apply().await.unwrap().to_json();
        let stored = project
            .state_file()
            .to_string()
            .replace("terraform.io/builtin/terraform", "example.com/gone/gone");
        project.configure(&format!("broken {{\n==> terraform.tfstate\n{stored}"));
        let shown = project.engine.state().await.into_result().unwrap().to_json();
        let [applied, shown] =
            [applied, shown].map(|state| state["values"]["root_module"]["resources"][0]["values"].clone());
        assert_eq!(shown["output"].to_string(), r#"{"b":[1]}"#);
        assert_eq!(shown, applied);
    });
}

fn a_damaged_state_is_left_alone() {
    for stored in ["{\"version\": 4, \"resour", "{\"version\": 3}", "[]"] {
        let project =
            project(&format!("resource \"terraform_data\" \"a\" {{}}\n==> terraform.tfstate\n{stored}"));
        assert_eq!(errors(&block_on(project.apply()).unwrap_err()), ["Failed to load state"]);
        assert_eq!(std::fs::read_to_string(project.root().join("terraform.tfstate")).unwrap().trim(), stored);
    }
}

fn what_is_not_implemented_is_refused_by_name() {
    let cases = [
        ("terraform {\n backend \"s3\" {}\n}", "remote backends"),
        ("terraform {\n backend \"local\" { path = \"a\" }\n}", "settings of the local backend"),
        ("terraform {\n experiments = [a]\n}", "language experiments"),
        ("terraform {\n cloud {}\n}", "remote backends"),
        ("module \"m\" { source = \"a/b/c\" }", "remote modules"),
        (
            "resource \"terraform_data\" \"a\" {\n provisioner \"remote-exec\" {}\n}",
            "the remote-exec provisioner",
        ),
        ("resource \"terraform_data\" \"a\" {\n provisioner \"file\" {}\n}", "the file provisioner"),
        ("data \"terraform_remote_state\" \"a\" {}", "terraform_remote_state"),
    ];
    for (config, feature) in cases {
        let project = project(&format!(
            "{config}\nmodule \"local\" {{ source = \"./m\" }}\n==> m/main.tf\nresource \"random_pet\" \"a\" {{}}"
        ));
        let refusal = block_on(project.apply()).unwrap_err();
        assert_says(&refusal.to_string(), &[&format!("does not support {feature}"), "--engine terraform"]);
        assert_eq!(refusal[0].cause, Some(Cause::Unsupported));
        assert_eq!(required_providers(project.root()), ["registry.terraform.io/hashicorp/random"]);
    }
}

fn a_file_for_tofu_alone_is_not_ignored_in_silence() {
    let found = block_on(project("\n==> main.tofu\n==> more.tofu.json").engine.validate());
    assert!(found.len() == 1 && !found.has_errors(), "{found}");
    assert_says(&found[0].detail, &["more.tofu.json", "--engine tofu"]);
}

fn a_configuration_past_a_limit_is_refused() {
    let nested = "module \"m\" {\n source = \"./m\"\n count = 3\n}\n==> m/main.tf\nmodule \"n\" {\n source = \"../n\"\n count = 70000\n}\n==> n/main.tf";
    let cases = [
        ("module \"m\" { source = \"./\" }", "Too many modules"),
        ("module \"m\" { source = \"./\" }\nmodule \"n\" { source = \"./\" }", "Too many modules"),
        ("resource \"terraform_data\" \"a\" { count = 1e12 }", "Too many instances"),
        (nested, "Too many instances"),
        (
            "module \"m\" {\n source = \"./m\"\n count = 100001\n}\n==> m/main.tf\nresource \"terraform_data\" \"a\" {}",
            "Too many instances",
        ),
        (
            "locals { a = format(\"%30000000d\", 1) }\nmodule \"m\" {\n source = \"./m\"\n count = 99\n v = local.a\n}\n==> m/main.tf\nvariable \"v\" {}",
            "Configuration is too large",
        ),
    ];
    for (config, summary) in cases {
        assert_eq!(errors(&block_on(project(config).apply()).unwrap_err()), [summary], "{config}");
    }
}

fn a_long_chain_needs_no_deep_stack() {
    let chain: String = (1..=3000).map(|number| format!("l{number} = local.l{} + 1\n", number - 1)).collect();
    let project = project(&format!("locals {{\nl0 = 0\n{chain}}}"));
    assert_eq!(
        block_on(project.engine.evaluate("local.l3000", &Options::new())).into_result().unwrap(),
        Value::from(3000)
    );
}

fn diagnostics_mark_their_span() {
    let found = block_on(
        project("resource \"terraform_data\" \"a\" {\n\tinput = \"é${var.nope}\"\n}").engine.validate(),
    );
    let expected = "Error: Reference to undeclared input variable
  with terraform_data.a
  on main.tf:2:14
  2 |  input = \"é${var.nope}\"
    |              ^^^^^^^^
  An input variable with the name \"nope\" has not been declared. This variable can be declared with a variable \"nope\" {} block.
";
    assert_eq!(found.iter().map(render).collect::<String>(), expected);
}

fn a_long_line_is_clipped_or_hidden() {
    let config = format!("locals {{ a = \"{}${{var.nope}}\" }}", "x".repeat(300));
    let found = block_on(project(&config).engine.validate());
    let span = found[0].span.as_ref().unwrap();
    assert_eq!(excerpt(span, LongLine::Hide), "1 | (a long line)");
    let clipped = format!("1 | {}${{var.nope}}\" }}\n  | {}^^^^^^^^", "x".repeat(98), " ".repeat(100));
    assert_eq!(excerpt(span, LongLine::Clip), clipped);
}

fn a_state_that_cannot_be_saved_stops_the_apply() {
    let project = project(r#"resource "terraform_data" "a" {}"#);
    block_on(async {
        let plan = project.engine.plan(&Options::new()).await.into_result().unwrap();
        std::fs::remove_dir_all(project.root()).unwrap();
        let outcome = project.engine.apply(&plan).await;
        assert_eq!(outcome.diagnostics[0].cause, Some(Cause::StateNotSaved));
        assert!(outcome.value.is_none());
    });
}

fn each_plans_nothing_from_the_others_state(cli: &str) {
    let config = r#"
        resource "random_password" "a" { length = 8 }
        resource "terraform_data" "b" {
          for_each = { "k \"1\"" = 0.1, k2 = 1e30 }
          input    = { number = each.value, secret = random_password.a.result }
          lifecycle { create_before_destroy = true }
        }
        module "m" {
          source = "./m"
          count  = 2
        }
        output "o" {
          value     = [module.m, toset([random_password.a.result])]
          sensitive = true
        }
==> m/main.tf
        resource "random_pet" "c" { count = 1 }
        output "name" { value = random_pet.c[0].id }"#;
    let run = async |project: &Project, arguments: &[&str]| {
        let output = project.cli(cli, arguments).await;
        assert!(
            output.status.success(),
            "{cli} {arguments:?}: {}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
    };
    block_on(async {
        let mut project = project(config);
        project.start_providers().await;
        project.apply().await.unwrap();
        assert!(project.init(cli).await.status.success());
        run(&project, &["plan", "-detailed-exitcode"]).await;
        std::fs::remove_file(project.root().join("terraform.tfstate")).unwrap();
        run(&project, &["apply", "-auto-approve"]).await;
        let plan = project.engine.plan(&Options::new()).await.into_result().unwrap();
        assert!(plan.is_empty(), "{plan:?}");
        assert!(project.engine.destroy(&Options::new()).await.into_result().unwrap().addresses().is_empty());
    });
}
