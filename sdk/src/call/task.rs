//! Tasks that have an owner, and end with it.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use leakcheck::Label;
use tfacc_proto::BoxFuture;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::life::{Call, lock};
use super::logs;
use super::panics::caught;
use crate::model::error::{Error, Result};

/// The tasks of a call, or of a provider instance.
#[derive(Default)]
pub(crate) struct Tasks(Mutex<Vec<JoinHandle<()>>>);

impl Tasks {
    pub fn spawn(&self, label: Label, work: BoxFuture<'static, ()>) {
        let mut tasks = lock(&self.0);
        // Finished tasks are dropped only when the list would grow, which keeps a spawn cheap.
        if tasks.len() == tasks.capacity() {
            tasks.retain(|task| !task.is_finished());
        }
        tasks.push(label.spawn(work));
    }

    /// Aborts them all, and waits until they are gone.
    pub async fn end(&self) {
        let tasks = std::mem::take(&mut *lock(&self.0));
        for task in &tasks {
            task.abort();
        }
        for task in tasks {
            let _ = task.await;
        }
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        for task in lock(&self.0).iter() {
            task.abort();
        }
    }
}

/// The result of [`Context::spawn`](crate::Context::spawn), to await or to drop.
///
/// Dropping it leaves the task running until the call returns. A panic that nobody awaits fails the call.
pub struct Task<T>(oneshot::Receiver<Result<T, Panicked>>);

/// A panic that goes to the call unless someone takes it.
struct Panicked {
    error: Option<Error>,
    call: std::sync::Weak<Call>,
}

impl Drop for Panicked {
    fn drop(&mut self) {
        if let (Some(error), Some(call)) = (self.error.take(), self.call.upgrade()) {
            call.fail(error);
        }
    }
}

impl<T: Send + 'static> Task<T> {
    pub(crate) fn start(
        call: &Arc<Call>,
        label: Label,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Self {
        let (sender, receiver) = oneshot::channel();
        let owner = Arc::downgrade(call);
        let running = async move {
            let outcome = caught(Box::pin(work)).await;
            let _ = sender.send(outcome.map_err(|error| Panicked { error: Some(error), call: owner }));
        };
        call.tasks.spawn(label, Box::pin(logs::about(call, running)));
        Self(receiver)
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let ended = || Error::new("A task was ended with its call, before it had finished");
        Pin::new(&mut self.0).poll(cx).map(|sent| match sent {
            Ok(outcome) => outcome.map_err(|mut panicked| panicked.error.take().unwrap_or_else(ended)),
            Err(_) => Err(ended()),
        })
    }
}
