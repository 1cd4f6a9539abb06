//! Many cases at once, on a busy machine. `E2E_LONG=1` runs the long forms.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tfacc::Suite;
use tfacc::prelude::*;
use tfacc_sdk::prelude::{Context, Model, Provider, Registry, Resource, Result};

use crate::outside::{Place, exits};
use crate::support::{file, trials};

trials! {
    embedded_and_a_cli: many_cases_at_once_leave_nothing;
    plain: only_the_leaking_case_of_eight_fails, clean_steps_raise_no_alarm;
}

pub fn is_long() -> bool {
    std::env::var_os("E2E_LONG").is_some()
}

/// Its create leaves a task that ends after `late_ms`, or without that, never.
#[derive(Model)]
struct Lingering {
    late_ms: Option<u64>,
}

struct Late;

impl Provider for Late {
    const NAME: &str = "late";
    type Config = ();

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Lingering>("task");
    }

    async fn configure((): (), _: &Context) -> Result<Self> {
        Ok(Self)
    }

    /// The last thing that a step does, so that the census really has to wait.
    async fn close(&self) {
        tokio::spawn(tokio::time::sleep(Duration::from_millis(50)));
    }
}

impl Resource<Late> for Lingering {
    async fn create(self, _: &Context<Late>) -> Result<Self> {
        tokio::spawn(tokio::time::sleep(self.late_ms.map_or(Duration::MAX, Duration::from_millis)));
        Ok(self)
    }

    async fn read(self, _: &Context<Late>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn delete(self, _: &Context<Late>) -> Result<()> {
        Ok(())
    }
}

pub fn suite() -> Suite {
    let steps = std::env::var("E2E_STEPS").map_or(2, |steps| steps.parse().unwrap());
    let lingering = |late: &str| {
        Case::local(in_process::<Late>())
            .step(apply(format!("resource \"late_task\" \"a\" {{ late_ms = {late} }}")))
    };
    let clean = move || {
        (0..steps).fold(Case::local(in_process::<faulty::Faulty>()), |case, step| {
            case.step(apply(file("a", &format!("content = {step}"))))
        })
    };
    let suite = Suite::new().case("leaks", move || lingering("null")).case("late", move || lingering("50"));
    (0..6).fold(suite, |suite, number| suite.case(format!("clean_{number}"), clean))
}

fn under_load(work: impl FnOnce()) {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        let _done = Done(&done);
        work();
    });
}

fn only_the_leaking_case_of_eight_fails() {
    let place = Place::new();
    under_load(|| {
        for _ in 0..if is_long() { 100 } else { 2 } {
            let phrases = ["7 passed; 1 failed", "failures:\n    leaks\n", "1 task outlived the step"];
            exits(101, &mut place.suite("load", &["--test-threads", "8"])).says(&phrases);
        }
    });
}

fn clean_steps_raise_no_alarm() {
    let place = Place::new();
    under_load(|| {
        for _ in 0..if is_long() { 42 } else { 1 } {
            let ran = exits(0, place.suite("load", &["clean", "--test-threads", "6"]).env("E2E_STEPS", "40"))
                .says(&["6 passed"]);
            assert_eq!(ran.stderr, "", "not even a warning");
        }
    });
}

fn many_cases_at_once_leave_nothing(engine: &str) {
    let (cases, rounds) = match (is_long(), engine) {
        (true, _) => (64, 20),
        (false, "embedded") => (64, 2),
        (false, _) => (16, 1),
    };
    let place = Place::new();
    let names: Vec<_> = (0..cases).map(|number| format!("case-{number}")).collect();
    for name in &names {
        place.write(&format!("{name}/main.tf"), place.file(&format!("of-{name}"), ""));
    }
    for _ in 0..rounds {
        exits(0, place.run(engine, &["--jobs", "64"]).args(&names))
            .says(&[&format!("{cases} passed, 0 failed")]);
        assert!(
            place.processes().is_empty()
                && names.iter().all(|name| !place.path(&format!("of-{name}")).exists())
        );
        place.assert_tidy();
    }
}
