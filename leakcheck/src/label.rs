//! Labels give a survivor its kind, name and site without any help from the allocator.

use std::borrow::Cow;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::kind::Kind;
use crate::marks::{Registration, Role};
use crate::scope::{Scope, Scoped};

/// A kind, a name and a source line, to attach to a task or to hold as a guard.
///
/// Until a census begins in the process, a label records nothing and costs one atomic load.
///
/// ```
/// use leakcheck::{Kind, Label};
///
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let task = Label::new(Kind::Task, "token refresher").spawn(async { 7 });
/// assert_eq!(task.await.unwrap(), 7);
/// # });
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "census"), allow(dead_code))]
pub struct Label {
    pub(crate) kind: Kind,
    pub(crate) name: Cow<'static, str>,
    pub(crate) site: &'static Location<'static>,
}

impl Label {
    /// A label whose site is the caller's line. Mark your own wrappers `#[track_caller]` to pass it on.
    #[track_caller]
    pub fn new(kind: Kind, name: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, name: name.into(), site: Location::caller() }
    }

    /// Replaces the site with one captured earlier, as an `async fn` must.
    #[must_use]
    pub fn at(self, site: &'static Location<'static>) -> Self {
        Self { site, ..self }
    }

    /// Like `tokio::spawn`. The task carries this label and stays in the current [`during`](crate::during).
    ///
    /// # Panics
    /// Outside a tokio runtime.
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        self.spawn_on(&Handle::current(), future)
    }

    /// Like [`spawn`](Self::spawn), on the given runtime.
    pub fn spawn_on<F>(self, runtime: &Handle, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let registration = Registration::new(self, Role::Spawned);
        let mark = registration.as_ref().map(|registration| registration.mark().clone());
        let scope = mark.as_ref().map(|mark| mark.scope.clone());
        let task = runtime.spawn(Scoped::new(scope, Labelled { future, registration }));
        if let Some(mark) = mark {
            mark.place_in(runtime.id(), task.id());
        }
        task
    }

    /// Labels whichever task polls `future`, until the future ends or is dropped.
    ///
    /// The site reported is the line that spawned that task where it is known, and this label's otherwise.
    pub fn wrap<F: Future>(self, future: F) -> Labelled<F> {
        Labelled { future, registration: Registration::new(self, Role::Wrapped) }
    }

    /// Labels something that is not a task, such as a client. A guard that is still alive is a survivor.
    ///
    /// It belongs to the runtime that is current here.
    pub fn guard(self) -> Guard {
        Guard(Registration::new(self, Role::Guard))
    }
}

pin_project! {
    /// The future of [`Label::wrap`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct Labelled<F> {
        #[pin]
        future: F,
        registration: Option<Registration>,
    }
}

impl<F: Future> Future for Labelled<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let Some(registration) = this.registration else { return this.future.poll(context) };
        let poll = registration.mark().polling(|| this.future.poll(context));
        if poll.is_ready() {
            *this.registration = None;
        }
        poll
    }
}

/// Counts as a survivor until it is dropped. Made by [`Label::guard`].
#[derive(Debug)]
#[must_use = "a guard counts only while it is held"]
pub struct Guard(Option<Registration>);

impl Guard {
    /// Reports the tasks and sockets that `future` starts as parts of this guard, not beside it.
    pub fn own<F: Future>(&self, future: F) -> Scoped<F> {
        let owner = self.0.as_ref().map(|registration| registration.mark().identity());
        Scoped::new(owner.map(|owner| Scope { during: None, owner: Some(owner) }), future)
    }
}
