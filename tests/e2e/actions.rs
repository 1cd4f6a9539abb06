//! Actions and queries, as steps and under the tap and the census.

use std::fs;

use tfacc::prelude::*;
use tfacc_sdk::prelude::{Computed, Context, Error, Model, Provider, Registry, Resource, Result};
use tfacc_sdk::{Action, ListResource, Progress, Results};

use crate::outside::{Place, exits};
use crate::support::{fails, passes, says, trials};

trials! {
    embedded_and_terraform: an_action_is_triggered_and_invoked, a_wrong_expectation_of_an_action_fails,
        a_query_finds_what_was_made, a_wrong_expectation_of_a_query_fails, a_case_file_invokes_and_queries,
        a_leak_is_charged_to_its_action_or_list, a_pool_behind_a_list_is_no_leak,
        no_secret_of_an_action_or_a_list_shows;
    with_peers: tofu_fails_a_step_that_it_cannot_run;
    plain: a_step_that_cannot_work_is_refused_before_it_runs;
}

const LOG: &str = "action.notes_append.log";

const DIARY: &str = r#"
    variable "diary" { default = "diary" }
    action "notes_append" "log" {
      config {
        path  = var.diary
        lines = ["one", "two"]
      }
    }
    resource "notes_note" "a" {
      count = 2
      path  = "${count.index}.txt"
      text  = "note ${count.index}"
      lifecycle {
        action_trigger {
          events    = [after_create]
          condition = count.index == 0
          actions   = [action.notes_append.log]
        }
      }
    }"#;

const FIND: &str = r#"
    list "notes_note" "all" {
      provider         = notes
      include_resource = true
    }
    list "notes_note" "none" {
      provider = notes
      config { suffix = ".md" }
    }"#;

fn notes(engine: &str) -> Case {
    Case::local(in_process::<notes::Notes>()).engine(engine)
}

fn an_action_is_triggered_and_invoked(engine: &str) {
    let first = format!("{LOG}.invocations[0]");
    let progress = format!("{LOG}.progress");
    let triggered = apply(DIARY)
        .invokes(LOG)
        .expect_planned(&first, having([("event", "after_create"), ("resource", "notes_note.a[0]")]))
        .expect_planned(&format!("{first}.config.lines"), ["one", "two"])
        .expect(&progress, ["wrote line 1 of 2", "wrote line 2 of 2"]);
    let invoked = invoke(LOG).expect(&progress, size(2)).check(|_| {
        assert_eq!(fs::read_to_string("diary")?, "one\ntwo\n".repeat(2));
        Ok(())
    });
    let failing = invoke(LOG).var("diary", ".").fails_with("Is a directory").expect(&progress, size(0));
    passes(notes(engine).step(triggered).step(invoked).step(plan_again().invokes_nothing()).step(failing));
}

fn a_wrong_expectation_of_an_action_fails(engine: &str) {
    let wrong = plan(DIARY).invokes("action.notes_append.other").invokes_nothing();
    let phrases = [
        "does not invoke action.notes_append.other",
        "the plan invokes an action",
        &format!("it invokes {LOG}"),
    ];
    fails(notes(engine).step(wrong), &phrases);
    // What an earlier step's action said is not this step's.
    let stale = refresh().expect(&format!("{LOG}.progress"), size(2));
    fails(notes(engine).step(apply(DIARY)).step(stale), &["step 2/2", "progress does not exist"]);
}

fn a_query_finds_what_was_made(engine: &str) {
    let found = query(FIND)
        .expect("list.notes_note.all.data", size(2))
        .expect("list.notes_note.all.data", contains(having([("display_name", "1")])))
        .expect("list.notes_note.all.data[0].identity", entries([("path", "0.txt")]))
        .expect_that("list.notes_note.all.data[1].state.text == notes_note.a[1].text")
        .expect("list.notes_note.none.data", size(0));
    let invalid = query(FIND.replace(".md", "")).fails_with("suffix must have a length of at least 1");
    let before_anything = query(FIND).config(DIARY).expect("list.notes_note.all.data", size(0));
    passes(
        notes(engine).step(before_anything).step(apply(DIARY)).step(found).step(invalid).step(plan_again()),
    );
}

fn a_wrong_expectation_of_a_query_fails(engine: &str) {
    let wrong = query(FIND)
        .config(DIARY)
        .expect("list.notes_note.all.data", size(1))
        .expect("list.notes_note.al.data", size(0));
    fails(notes(engine).step(wrong), &["all.data is not as expected", "al.data does not exist"]);
}

fn a_case_file_invokes_and_queries(engine: &str) {
    let place = Place::new();
    place.write("case/main.tf", DIARY);
    place.write("case/queries/find.tfquery.hcl", FIND);
    let case = r#"
        step "make" {
          config  = "."
          invokes = ["action.notes_append.log"]
        }
        step "again" {
          invoke = "action.notes_append.log"
          expect "action.notes_append.log.progress" { contains = "wrote line 2 of 2" }
        }
        step "find" {
          query = file("queries/find.tfquery.hcl")
          assert { condition = list.notes_note.all.data[*].display_name == ["0", "1"] }
        }"#;
    place.write("case/tfacc.hcl", case);
    exits(0, &mut place.run(engine, &["case"]));
    place.write("case/tfacc.hcl", case.replace("2 of 2", "3 of 2"));
    exits(1, &mut place.run(engine, &["case"])).says(&["progress is not as expected"]);
}

fn tofu_fails_a_step_that_it_cannot_run() {
    let tofu = || notes("tofu");
    let phrases = ["needs Terraform 1.14, but the engine is OpenTofu", "only_on"];
    fails(tofu().step(invoke(LOG).config(DIARY).fails_with(matching(".+"))), &phrases);
    fails(tofu().step(query(FIND).config(DIARY)), &phrases);
}

fn a_step_that_cannot_work_is_refused_before_it_runs() {
    let refusal = |case: Case| case.run().to_string();
    says(
        &refusal(notes("embedded").step(invoke("notes_note.a").config(""))),
        &["not the address of an action"],
    );
    says(&refusal(notes("embedded").step(query(FIND).plans_nothing())), &["a query makes no plan"]);
}

/// A provider whose action and list do what their `habit` says.
struct Bell {
    pool: std::sync::Arc<tokio::sync::Semaphore>,
}

impl Provider for Bell {
    const NAME: &str = "bell";
    type Config = ();

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Rope>("rope").list::<Ring>("rope").action::<Ring>("ring");
    }

    async fn configure((): (), _: &Context) -> Result<Self> {
        Ok(Self { pool: tokio::sync::Semaphore::new(3).into() })
    }
}

#[derive(Model)]
struct Rope {
    #[tf(identity)]
    id: Computed<String>,
    #[tf(sensitive)]
    knot: Option<String>,
}

impl Resource<Bell> for Rope {
    async fn create(self, _: &Context<Bell>) -> Result<Self> {
        Err(Error::new("Ropes are only found"))
    }

    async fn read(self, _: &Context<Bell>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn delete(self, _: &Context<Bell>) -> Result<()> {
        Ok(())
    }
}

#[derive(Model)]
struct Ring {
    habit: String,
    #[tf(sensitive)]
    word: Option<String>,
}

impl Ring {
    fn follow_habit(self, cx: &Context<Bell>) -> Result<()> {
        match self.habit.as_str() {
            "leak" => cx.background("echo", std::future::pending()),
            "pool" if let Ok(permit) = cx.pool.clone().try_acquire_owned() => {
                cx.background("ringer", async move {
                    let _held = permit;
                    std::future::pending().await
                });
            }
            "tell" => return Err(Error::new(format!("It said {:?} to the bowline-7731", self.word))),
            _ => {}
        }
        Ok(())
    }
}

impl Action<Bell> for Ring {
    async fn invoke(mut self, _: &Progress, cx: &Context<Bell>) -> Result<()> {
        if self.habit == "leak" {
            // An action cannot be repeated, so only what outlives the instance shows after one call.
            tokio::spawn(std::future::pending::<()>());
            self.habit.clear();
        }
        self.follow_habit(cx)
    }
}

impl ListResource<Bell> for Ring {
    type Resource = Rope;

    async fn list(self, results: &Results<Rope>, cx: &Context<Bell>) -> Result<()> {
        results.add("rope", Rope { id: "1".to_owned().into(), knot: Some("bowline-7731".into()) }).await?;
        self.follow_habit(cx)
    }
}

fn bell(engine: &str) -> Case {
    Case::local(in_process::<Bell>()).engine(engine).grace(std::time::Duration::from_millis(200))
}

fn ring(habit: &str) -> tfacc::Step<tfacc::kind::Invoke> {
    let config = format!("config {{\nhabit = {habit:?}\nword = \"open-sesame-1\"\n}}");
    invoke("action.bell_ring.a").config(format!("action \"bell_ring\" \"a\" {{\n{config}\n}}"))
}

fn ropes(habit: &str) -> tfacc::Step<tfacc::kind::Query> {
    let config = format!("config {{\nhabit = {habit:?}\nword = \"open-sesame-2\"\n}}");
    query(format!("list \"bell_rope\" \"a\" {{\nprovider = bell\ninclude_resource = true\n{config}\n}}"))
        .config("provider \"bell\" {}")
}

fn a_leak_is_charged_to_its_action_or_list(engine: &str) {
    fails(bell(engine).step(ring("leak")), &["InvokeAction", "bell_ring", "actions.rs"]);
    fails(bell(engine).step(ropes("leak")), &["echo", "ListResource", "bell_rope"]);
}

fn a_pool_behind_a_list_is_no_leak(engine: &str) {
    passes(bell(engine).step(ropes("pool")).step(ring("none")));
}

fn no_secret_of_an_action_or_a_list_shows(engine: &str) {
    let of_action = fails(bell(engine).step(ring("tell")), &["It said"]);
    let of_list = fails(bell(engine).step(ropes("tell")), &["It said"]);
    let everything = |report| serde_json::to_string(report).unwrap();
    assert!(!everything(&of_action).contains("open-sesame"), "{}", everything(&of_action));
    let shown = everything(&of_list);
    assert!(!shown.contains("open-sesame") && !shown.contains("bowline"), "{shown}");
}
