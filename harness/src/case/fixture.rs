//! What a case owns besides its steps: fixtures, and the variables that they and hooks set while it runs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::caller;
use super::config::{Variables, to_json};
use crate::support::hook_runtime::{block_on, within_runtime};
use crate::support::{Result, lock};

/// The variables that have been set and not yet taken. None outside a running case.
static SET: Mutex<Option<Variables>> = Mutex::new(None);
static USES: AtomicUsize = AtomicUsize::new(0);

/// Something that a case starts before its steps and drops after its teardown, such as a mock API.
///
/// [`fixture`] makes one, and [`Case::fixture`](crate::Case::fixture) gives it to a case. This handle is `Copy`, so
/// any number of `move` closures can hold it.
pub struct Fixture<T: 'static>(&'static Slot<T>);

struct Slot<T> {
    site: String,
    start: Box<dyn Fn() -> Result<T> + Send + Sync>,
    running: Mutex<Option<Arc<T>>>,
}

/// Declares a [`Fixture`]. `start` runs in the case's process, once for each engine, and only if the case runs.
///
/// Its tasks, threads and sockets are no leaks. It gives variables to the steps with [`set_var`].
///
/// ```no_run
/// # struct Api; impl Api { async fn start() -> Self { Api } fn url(&self) -> String { String::new() } fn objects(&self) -> usize { 0 } }
/// # let config = "";
/// use tfacc::prelude::*;
///
/// let api = tfacc::fixture(async || {
///     let api = Api::start().await;
///     tfacc::set_var("endpoint", api.url())?;
///     Ok(api)
/// });
/// Case::local(binary("terraform-provider-shop"))
///     .fixture(api)
///     .step(apply(config).check(move |_| Ok(assert_eq!(api.get()?.objects(), 1))))
///     .assert();
/// ```
#[track_caller]
#[must_use = "a fixture does nothing until a case is given it"]
pub fn fixture<T>(start: impl AsyncFn() -> Result<T> + Send + Sync + 'static) -> Fixture<T>
where
    T: Send + Sync + 'static,
{
    let start = Box::new(move || block_on(start()));
    // The few bytes that stay are what lets the handle be `Copy`.
    Fixture(Box::leak(Box::new(Slot { site: caller(), start, running: Mutex::new(None) })))
}

impl<T: Send + Sync> Fixture<T> {
    /// The running fixture: the very one that the provider talks to. It is an error outside the case's hooks and checks.
    pub fn get(&self) -> Result<Arc<T>> {
        USES.fetch_add(1, Ordering::Relaxed);
        let help = "it runs only for the hooks and checks of a case that was given it with `Case::fixture`";
        let running = lock(&self.0.running).clone();
        running.ok_or_else(|| format!("the fixture at {} is not running: {help}", self.0.site).into())
    }

    pub(super) fn erased(self) -> &'static dyn AnyFixture {
        self.0
    }
}

impl<T> Clone for Fixture<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Fixture<T> {}

/// A fixture of any type.
pub(crate) trait AnyFixture: Sync {
    fn site(&self) -> &str;

    fn start(&self) -> Result;

    /// Drops it, if it is running.
    fn stop(&self);
}

impl<T: Send + Sync> AnyFixture for Slot<T> {
    fn site(&self) -> &str {
        &self.site
    }

    fn start(&self) -> Result {
        let started = (self.start)()?;
        *lock(&self.running) = Some(Arc::new(started));
        Ok(())
    }

    fn stop(&self) {
        let Some(running) = lock(&self.running).take() else { return };
        within_runtime(|| drop(running));
    }
}

/// Sets a variable from within a hook or the start of a [`fixture`], for every step from then on that declares it.
///
/// It replaces a value from [`Case::var`](crate::Case::var). [`Step::var`](crate::Step::var) replaces it in turn, unless
/// a `before` hook of that very step has set it. If a hook sets one that no step goes on to declare, the case fails.
pub fn set_var(name: &str, value: impl Serialize) -> Result {
    USES.fetch_add(1, Ordering::Relaxed);
    let json = to_json(name, &value)?;
    let mut set = lock(&SET);
    let set = set.as_mut().ok_or("tfacc::set_var is for hooks and fixtures; elsewhere, use `var`")?;
    set.insert(name.into(), json);
    Ok(())
}

/// Lets [`set_var`] work from now on.
pub(crate) fn accept_variables() {
    lock(&SET).get_or_insert_default();
}

/// The variables that have been set since this was last asked.
pub(crate) fn take_variables() -> Variables {
    lock(&SET).as_mut().map(std::mem::take).unwrap_or_default()
}

/// How often user's code has reached for what only the case's process has.
pub(crate) fn uses() -> usize {
    USES.load(Ordering::Relaxed)
}
