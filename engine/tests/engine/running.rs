//! Provisioners, stopping, leases, and what an operation leaves behind.

use std::os::unix::fs::PermissionsExt;

use tfacc_engine::{Event, Options};
use tfacc_peers::{Trial, plain};
use tokio::runtime::Handle;

use crate::project::{Project, block_on, errors};
use crate::served::{Log, echo};

pub fn trials() -> Vec<Trial> {
    plain![
        local_exec_streams_its_output_from_the_root_directory,
        local_exec_hides_what_is_sensitive,
        a_plugin_provisioner_is_validated_run_and_closed,
        stop_ends_providers_and_provisioners_and_keeps_the_state,
        a_finished_operation_stops_nothing,
        a_dropped_apply_has_stored_what_it_did,
        a_lease_is_renewed_and_closed_with_its_newest_bytes,
        parallelism_bounds_the_work,
        a_function_must_keep_its_result,
        aliases_and_functions_share_no_instance,
    ]
}

/// A project with the `echo` plugins, whose provisioners' output goes to the log too.
fn project(config: &str) -> (Project, Log) {
    let log = Log::default();
    let heard = log.clone();
    let mut project = Project::with(|engine| {
        engine.hook(move |event| {
            if let Event::Output { address, line, .. } = event {
                heard.add(format!("{address}: {line}"));
            }
        })
    });
    project.configure(config);
    project.engine.set_plugins(echo(&log));
    (project, log)
}

/// Waits until only the two servers' own tasks are left, which needs every connection to be closed.
pub async fn settle() {
    while Handle::current().metrics().num_alive_tasks() > 2 {
        tokio::task::yield_now().await;
    }
}

fn statuses(project: &Project) -> Vec<String> {
    let state = project.state_file();
    let status = |resource: &tfacc_value::Json| {
        resource["instances"][0]["status"].as_str().unwrap_or("ready").to_owned()
    };
    state["resources"]
        .items()
        .iter()
        .map(|resource| format!("{} {}", resource["name"].as_str().unwrap(), status(resource)))
        .collect()
}

fn local_exec_streams_its_output_from_the_root_directory() {
    block_on(async {
        let (project, log) = project(
            r#"resource "terraform_data" "a" {
              provisioner "local-exec" {
                command     = "echo $WORD; read line < gate; printf %s $line >&2; exit 3"
                environment = { WORD = "ready" }
                quiet       = true
              }
            }"#,
        );
        let gate = project.root().join("gate");
        assert!(std::process::Command::new("mkfifo").arg(&gate).status().unwrap().success());
        let opening = async {
            log.wait_for("terraform_data.a: ready").await;
            std::fs::write(&gate, "last\n").unwrap();
        };
        let failure = tokio::join!(project.apply(), opening).0.unwrap_err();
        assert!(failure[0].detail.ends_with("exit status 3. Output: ready\nlast"), "{failure}");
        assert_eq!(log.take()[1..], ["terraform_data.a: ready", "terraform_data.a: last"]);
        assert_eq!(statuses(&project), ["a tainted"]);
    });
}

fn local_exec_hides_what_is_sensitive() {
    block_on(async {
        let (project, log) = project(
            "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = sensitive(\"echo hush; false\") }\n}",
        );
        let shown = format!("{} {:?}", project.apply().await.unwrap_err(), log.take());
        assert!(shown.contains("output suppressed") && !shown.contains("hush"), "{shown}");
    });
}

fn a_plugin_provisioner_is_validated_run_and_closed() {
    block_on(async {
        let config = r#"resource "terraform_data" "a" {
          input = "one"
          connection { host = "north/" }
          provisioner "echo" { text = self.output }
          provisioner "echo" {
            when = destroy
            text = "bye"
          }
        }"#;
        let (mut project, log) = project(config);
        project.apply().await.unwrap();
        project.engine.destroy(&Options::new()).await.into_result().unwrap();
        assert_eq!(log.take(), ["terraform_data.a: north/one", "terraform_data.a: north/bye"]);
        project.configure(&config.replace("bye", ""));
        assert_eq!(errors(&project.engine.validate().await), ["Nothing to say"]);
        settle().await;
    });
}

fn stop_ends_providers_and_provisioners_and_keeps_the_state() {
    block_on(async {
        let (mut project, log) = project(
            r#"resource "echo_thing" "first" { text = "done" }
            resource "echo_thing" "hanging" { text = replace(echo_thing.first.text, "done", "hang") }
            resource "echo_thing" "never" { text = "${echo_thing.hanging.text}!" }
            resource "terraform_data" "command" {
              provisioner "local-exec" { command = "echo started; exec sleep 600" }
            }
            resource "terraform_data" "plugin" {
              provisioner "echo" { text = "hang" }
            }"#,
        );
        let stopping = async {
            for entry in ["apply hang", "terraform_data.command: started", "terraform_data.plugin: hang"] {
                log.wait_for(entry).await;
            }
            project.engine.stop().await;
            statuses(&project)
        };
        let (applied, stored) = tokio::join!(project.apply(), stopping);
        assert_eq!(stored, ["first ready", "hanging tainted", "command tainted", "plugin tainted"]);
        assert!(errors(&applied.unwrap_err()).contains(&"execution halted"));
        assert!(log.take().contains(&"stop".to_owned()));
        settle().await;
        project.configure("");
        assert!(project.apply().await.unwrap().addresses().is_empty());
    });
}

fn a_finished_operation_stops_nothing() {
    block_on(async {
        let (project, log) = project(r#"resource "echo_thing" "a" { text = "one" }"#);
        project.engine.stop().await;
        project.apply().await.unwrap();
        project.engine.stop().await;
        settle().await;
        assert_eq!(log.take(), ["apply one"]);
    });
}

fn a_dropped_apply_has_stored_what_it_did() {
    block_on(async {
        let (project, log) = project(
            r#"resource "terraform_data" "many" { count = 300 }
            resource "echo_thing" "last" {
              text       = "hang"
              depends_on = [terraform_data.many]
            }"#,
        );
        tokio::select! {
            result = project.apply() => panic!("the apply should hang, but gave {result:?}"),
            () = log.wait_for("apply hang") => {}
        }
        assert_eq!(project.state_file()["resources"][0]["instances"].items().len(), 300);
        assert_eq!(
            project.root().join("terraform.tfstate").metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
    });
}

fn a_lease_is_renewed_and_closed_with_its_newest_bytes() {
    block_on(async {
        let (project, log) = project(
            r#"ephemeral "echo_lease" "a" { text = terraform.applying ? "renew" : "plain" }
            resource "echo_thing" "a" {
              text   = "renewal"
              secret = ephemeral.echo_lease.a.text
            }"#,
        );
        let plan = project.engine.plan(&Options::new()).await.into_result().unwrap();
        assert_eq!(log.take(), ["open", "close first"]);
        let state = project.engine.apply(&plan).await.into_result().unwrap().to_json();
        assert_eq!(log.take().last().unwrap(), "close second");
        assert_eq!(
            state["values"]["root_module"]["resources"][0]["values"].to_string(),
            r#"{"secret":null,"text":"renewal"}"#
        );
    });
}

fn a_function_must_keep_its_result() {
    block_on(async {
        let config = r#"terraform {
          required_providers { echo = {} }
        }
        output "o" { value = provider::echo::steady() }"#;
        let (mut project, _) = project(config);
        project.apply().await.unwrap();
        project.configure(&config.replace("steady", "fickle"));
        assert!(project.apply().await.unwrap_err().to_string().contains("inconsistent result"));
    });
}

fn aliases_and_functions_share_no_instance() {
    block_on(async {
        let (project, _) = project(
            r#"terraform {
              required_providers { echo = {} }
            }
            provider "echo" { alias = "other" }
            resource "echo_thing" "a" { text = "a" }
            resource "echo_thing" "b" {
              provider = echo.other
              text     = "${echo_thing.a.text}${provider::echo::steady()}"
            }"#,
        );
        project.apply().await.unwrap();
        assert!(project.state_file().to_string().contains(r#""text":"a1""#));
    });
}

fn parallelism_bounds_the_work() {
    block_on(async {
        let log = Log::default();
        let heard = log.clone();
        let hook =
            move |event: Event| heard.add(if matches!(event, Event::Started { .. }) { "+" } else { "-" });
        let mut project = Project::with(|engine| engine.parallelism(3).hook(hook));
        project.configure(
            &["a", "b"]
                .map(|name| {
                    format!("resource \"echo_thing\" \"{name}\" {{\n count = 10\n text = \"x\"\n}}\n")
                })
                .concat(),
        );
        project.engine.set_plugins(echo(&Log::default()));
        project.apply().await.unwrap();
        let running = log.take().into_iter().scan(0, |running, sign| {
            *running += if sign == "+" { 1 } else { -1 };
            Some(*running)
        });
        assert_eq!(running.max(), Some(3));
    });
}
