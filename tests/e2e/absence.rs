//! `destroyed`, `disappears` where absence is not plain, and `deny_logged_secrets`.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use tfacc::prelude::*;
use tfacc::report::{CaseReport, Status};
use tfacc_sdk::{Context, Error, Model, Provider, Registry, Resource, Result};

use crate::outside::{Place, exits};
use crate::support::{fails, passes, provider_binary, says, trials};

trials! {
    each_engine: a_delete_that_does_nothing_fails, an_absence_may_plan_an_update;
    plain: a_delete_that_works_passes, an_object_in_the_state_alone_is_not_checked,
        a_replaced_object_must_be_gone_too, if_remote_tells_a_blind_read_from_a_forgiving_one,
        a_logged_secret_fails_and_is_not_shown, a_secret_in_a_diagnostic_fails,
        a_secret_that_is_also_given_in_the_open_is_not_checked;
}

#[derive(Model)]
pub struct Lax {}

impl Provider for Lax {
    const NAME: &str = "lax";
    type Config = Self;

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Card>("card");
    }

    async fn configure(config: Self, _: &Context) -> Result<Self> {
        Ok(config)
    }
}

#[derive(Model, PartialEq)]
enum Habit {
    Sound,
    NeverDeletes,
    NeverReads,
    /// The read of a missing file returns the state.
    KeepsWhatIsGone,
    /// The read of a missing file returns an empty text.
    ReadsAsBlank,
    LogsPin,
    QuotesPin,
}

/// A file that holds `text`.
#[derive(Model)]
struct Card {
    #[tf(forces_replacement)]
    path: PathBuf,
    #[tf(default = "hello")]
    text: String,
    habit: Habit,
    #[tf(sensitive)]
    pin: Option<String>,
}

impl Resource<Lax> for Card {
    async fn create(self, _: &Context<Lax>) -> Result<Self> {
        match self.habit {
            Habit::LogsPin => eprintln!("sending {:?} and {:?}", self.text, self.pin),
            Habit::QuotesPin => return Err(Error::new(format!("{:?} is too weak", self.pin))),
            _ => eprintln!("sending {:?}", self.text),
        }
        fs::write(&self.path, &self.text)?;
        Ok(self)
    }

    async fn read(self, _: &Context<Lax>) -> Result<Option<Self>> {
        Ok(match (fs::read_to_string(&self.path), &self.habit) {
            (_, Habit::NeverReads) | (Err(_), Habit::KeepsWhatIsGone) => Some(self),
            (Ok(text), _) => Some(Self { text, ..self }),
            (Err(_), Habit::ReadsAsBlank) => Some(Self { text: String::new(), ..self }),
            (Err(_), _) => None,
        })
    }

    async fn update(self, _: Self, cx: &Context<Lax>) -> Result<Self> {
        self.create(cx).await
    }

    async fn delete(self, _: &Context<Lax>) -> Result<()> {
        if self.habit != Habit::NeverDeletes {
            fs::remove_file(self.path)?;
        }
        Ok(())
    }
}

fn card(habit: &str, more: &str) -> String {
    format!("resource \"lax_card\" \"a\" {{\n  path = \"a\"\n  habit = \"{habit}\"\n  {more}\n}}\n")
}

#[track_caller]
fn lax() -> Case {
    Case::local(binary(provider_binary("lax"))).grace(Duration::from_millis(200))
}

fn not_checked(case: &CaseReport) -> String {
    case.teardown.not_checked.join("\n")
}

fn a_delete_that_does_nothing_fails(engine: &str) {
    let case = lax().engine(engine).destroyed().step(apply(card("never_deletes", "")));
    fails(case, &["lax_card", "path = \"a\" still exists", "a read still finds it"]);
}

fn a_delete_that_works_passes() {
    let case = passes(lax().destroyed().step(apply(card("sound", ""))).step(disappears("lax_card.a")));
    assert!(!not_checked(&case).contains("deletion"), "{}", not_checked(&case));
}

fn an_object_in_the_state_alone_is_not_checked() {
    let case = passes(lax().destroyed().step(apply(card("never_reads", ""))));
    says(&not_checked(&case), &["the deletion of lax_card.a", "also finds an object that was never made"]);
}

fn a_replaced_object_must_be_gone_too() {
    let second = card("sound", "").replace("path = \"a\"", "path = \"b\"");
    let case = lax().destroyed().step(apply(card("never_deletes", ""))).step(apply(second));
    assert_eq!(fails(case, &["path = \"a\" still exists"]).teardown.failures.len(), 1);
}

fn an_absence_may_plan_an_update(engine: &str) {
    let made = lax().engine(engine).step(apply(card("reads_as_blank", "")));
    passes(made.clone().step(disappears("lax_card.a").plans("lax_card.a", Update)));
    fails(made.step(disappears("lax_card.a")), &["its plan is update, not create"]);
}

fn if_remote_tells_a_blind_read_from_a_forgiving_one() {
    let steps = "grace = \"200ms\"\nstep \"a\" { config = \".\" }\nstep \"b\" {\ndisappears = \"lax_card.a\"\ndisappears_if_remote = true\n}";
    let place = Place::new();
    let habits = ["sound", "keeps_what_is_gone", "never_reads", "never_deletes"];
    for habit in habits {
        place.write(&format!("{habit}/main.tf"), card(habit, "")).write(&format!("{habit}/tfacc.hcl"), steps);
    }
    let provider = format!("lax={}", provider_binary("lax").display());
    let ran = exits(1, place.tfacc(&["run", "--json", "--provider", &provider]).args(habits));
    let report: tfacc::Report = serde_json::from_str(&ran.stdout).unwrap();
    let statuses: Vec<_> = report.cases.iter().map(|case| case.status).collect();
    assert_eq!(statuses, [Status::Passed, Status::Failed, Status::Skipped, Status::Skipped]);
    ran.says(&["its plan is no-op", "a read that no deletion affects", "is still there after its delete"]);
}

const PIN: &str = "pin = \"7-\\\"31\\\"-plum\"";

fn a_logged_secret_fails_and_is_not_shown() {
    passes(lax().deny_logged_secrets().step(apply(card("sound", PIN))));
    let case = lax().deny_logged_secrets().step(apply(card("logs_pin", PIN)));
    let report = fails(case, &["the sensitive value of lax_card.pin is in the provider's log", "sending"]);
    assert!(!serde_json::to_string(&report).unwrap().contains("plum"));
}

fn a_secret_in_a_diagnostic_fails() {
    let case = lax().deny_logged_secrets().step(apply(card("quotes_pin", PIN)).fails_with("too weak"));
    fails(case, &["the sensitive value of lax_card.pin is in a diagnostic"]);
}

fn a_secret_that_is_also_given_in_the_open_is_not_checked() {
    let config = card("sound", "pin = \"admin-1\"\ntext = \"admin-1\"");
    let case = passes(lax().deny_logged_secrets().step(apply(config)));
    says(&not_checked(&case), &["the logging of lax_card.pin"]);
}
