//! What a task, socket or guard inherits from the future that began it.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use crate::marks::{self, Identity, lock};

/// The name of each call whose future is alive.
static IN_FLIGHT: Mutex<Vec<Weak<Arc<str>>>> = Mutex::new(Vec::new());

thread_local! {
    static CURRENT: RefCell<Scope> = const { RefCell::new(Scope { during: None, owner: None }) };
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    /// The call.
    pub during: Option<Arc<str>>,
    /// The guard that it is a part of.
    pub owner: Option<Arc<Identity>>,
}

impl Scope {
    /// The scope set by the futures being polled on this thread.
    pub fn entered() -> Self {
        // The allocator calls this, also while the thread is being torn down.
        CURRENT
            .try_with(|scope| scope.try_borrow().map(|scope| scope.clone()).unwrap_or_default())
            .unwrap_or_default()
    }

    /// The entered scope, completed by the one in which the current task was spawned.
    pub fn current() -> Self {
        let scope = Self::entered();
        #[cfg(feature = "census")]
        let scope = scope.or(&crate::names::inherited_scope());
        scope
    }

    pub fn or(self, outer: &Self) -> Self {
        Self {
            during: self.during.or_else(|| outer.during.clone()),
            owner: self.owner.or_else(|| outer.owner.clone()),
        }
    }
}

/// Runs `future` as a named call. What it starts, directly or through other tasks, is reported as begun
/// during "`call` `subject`". `subject` may be empty.
///
/// A census also warns when one poll of `future` blocks its runtime.
pub fn during<F: Future>(call: impl Display, subject: impl Display, future: F) -> Scoped<F> {
    let name: Option<Arc<str>> = marks::recording().then(|| format!("{call} {subject}").trim().into());
    let scope = name.clone().map(|name| Scope { during: Some(name), owner: None });
    Scoped { future, scope, role: Role::Call, in_flight: name.map(enter_in_flight) }
}

fn enter_in_flight(call: Arc<str>) -> Arc<Arc<str>> {
    let entry = Arc::new(call);
    let mut in_flight = lock(&IN_FLIGHT);
    in_flight.retain(|call| call.strong_count() > 0);
    in_flight.push(Arc::downgrade(&entry));
    entry
}

#[cfg(feature = "names")]
fn calls_in_flight() -> Vec<Arc<str>> {
    lock(&IN_FLIGHT).iter().filter_map(Weak::upgrade).map(|call| Arc::clone(&*call)).collect()
}

#[cfg(feature = "names")]
pub(crate) fn is_in_flight(call: &Arc<str>) -> bool {
    calls_in_flight().iter().any(|other| Arc::ptr_eq(other, call))
}

/// The call for which a worker acts that `begun_by` began. Once that has returned, it is whichever is in flight.
#[cfg(feature = "names")]
pub(crate) fn call_at_work(begun_by: &Arc<str>) -> Arc<str> {
    let calls = calls_in_flight();
    if calls.is_empty() || calls.iter().any(|call| Arc::ptr_eq(call, begun_by)) {
        return begun_by.clone();
    }
    crate::calls::in_common(&calls.iter().map(ToString::to_string).collect()).into()
}

/// Declares that the caller catches and reports a panic in `future`, so a census does not.
///
/// It catches nothing itself, and does not extend to the tasks that `future` spawns.
pub fn catching<F: Future>(future: F) -> Scoped<F> {
    Scoped { future, scope: None, role: Role::Catching, in_flight: None }
}

#[cfg_attr(not(feature = "census"), allow(dead_code))]
pub(crate) fn is_catching() -> bool {
    CATCHING.get()
}

/// [`catching`] for a closure.
#[cfg(feature = "census")]
pub(crate) fn while_catching<T>(work: impl FnOnce() -> T) -> T {
    let _restore = Restore { scope: None, catching: CATCHING.replace(true) };
    work()
}

pin_project! {
    /// The future of [`during`], [`catching`] and [`Guard::own`](crate::Guard::own).
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct Scoped<F> {
        #[pin]
        future: F,
        scope: Option<Scope>,
        role: Role,
        in_flight: Option<Arc<Arc<str>>>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    /// Only passes its scope on.
    Heir,
    Call,
    Catching,
}

impl<F> Scoped<F> {
    pub(crate) fn new(scope: Option<Scope>, future: F) -> Self {
        Self { future, scope, role: Role::Heir, in_flight: None }
    }
}

impl<F: Future> Future for Scoped<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _restore = Restore {
            scope: this.scope.clone().map(|scope| CURRENT.replace(scope.or(&Scope::entered()))),
            catching: CATCHING.replace(*this.role == Role::Catching || CATCHING.get()),
        };
        #[cfg(feature = "census")]
        if *this.role == Role::Call
            && let Some(Scope { during: Some(call), .. }) = this.scope
        {
            return crate::census::stall::timed(call, || this.future.poll(context));
        }
        this.future.poll(context)
    }
}

/// Puts the thread's state back, also when the poll panics.
struct Restore {
    scope: Option<Scope>,
    catching: bool,
}

impl Drop for Restore {
    fn drop(&mut self) {
        CATCHING.set(self.catching);
        if let Some(scope) = self.scope.take() {
            CURRENT.replace(scope);
        }
    }
}
