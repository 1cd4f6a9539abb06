//! What an expression can see: variables, the file system and provider functions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tfacc_value::Value;

use super::splats::Splats;
use crate::call::{CallError, Environment};

/// Variables and an [`Environment`] to evaluate expressions in.
///
/// Evaluation never waits. A provider function whose result the scope does not have gives an unknown, and
/// is noted. So evaluate, [`answer`](Self::answer) each of the [`pending_calls`](Self::pending_calls), and
/// repeat until there is none; only the last round's result counts.
#[derive(Debug, Default)]
pub struct Scope {
    pub(crate) variables: HashMap<String, Value>,
    pub(crate) environment: Arc<Environment>,
    pub(crate) splats: Arc<Splats>,
    calls: Mutex<Calls>,
}

/// A call of a provider function that evaluation needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProviderCall {
    /// The full name.
    pub name: String,
    /// The arguments, converted to the parameters' types and without marks.
    pub arguments: Vec<Value>,
}

#[derive(Debug, Default)]
struct Calls {
    /// `None` while pending.
    answers: HashMap<String, Option<Result<Value, CallError>>>,
    pending: Vec<ProviderCall>,
    /// The results of impure functions. A new round reuses them,
    /// or `provider::p::f(uuid())` would ask a new question for ever.
    impure: HashMap<String, ImpureResults>,
}

#[derive(Debug, Default)]
struct ImpureResults {
    values: Vec<Value>,
    /// How many of them this round has used.
    used: usize,
}

fn key(name: &str, arguments: &[Value]) -> String {
    format!("{name}{arguments:?}")
}

impl Scope {
    /// A scope with no variables.
    pub fn new(environment: impl Into<Arc<Environment>>) -> Self {
        Self {
            variables: HashMap::new(),
            environment: environment.into(),
            splats: Arc::default(),
            calls: Mutex::default(),
        }
    }

    /// This scope, with the results of splats that others have computed.
    #[must_use]
    pub fn sharing(self, splats: &Arc<Splats>) -> Self {
        Self { splats: splats.clone(), ..self }
    }

    /// Sets a top-level name, such as `var`.
    pub fn define(&mut self, name: impl Into<String>, value: Value) {
        self.variables.insert(name.into(), value);
    }

    /// The provider calls that evaluation has needed since this was last asked.
    pub fn pending_calls(&self) -> Vec<ProviderCall> {
        let mut calls = self.calls();
        if !calls.pending.is_empty() {
            for results in calls.impure.values_mut() {
                results.used = 0;
            }
        }
        std::mem::take(&mut calls.pending)
    }

    /// Gives the result of a pending call.
    pub fn answer(&self, call: &ProviderCall, result: Result<Value, CallError>) {
        self.calls().answers.insert(key(&call.name, &call.arguments), Some(result));
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The result, or `None` while the call is pending.
    pub(crate) fn call_provider(&self, name: &str, arguments: &[Value]) -> Option<Result<Value, CallError>> {
        let Calls { answers, pending, .. } = &mut *self.calls();
        let answer = answers.entry(key(name, arguments)).or_insert_with(|| {
            pending.push(ProviderCall { name: name.to_owned(), arguments: arguments.to_vec() });
            None
        });
        answer.clone()
    }

    pub(crate) fn call_impure(
        &self,
        name: &str,
        arguments: &[Value],
        call: impl FnOnce() -> Result<Value, CallError>,
    ) -> Result<Value, CallError> {
        let mut calls = self.calls();
        let results = calls.impure.entry(key(name, arguments)).or_default();
        if results.used == results.values.len() {
            results.values.push(call()?);
        }
        let value = results.values[results.used].clone();
        results.used += 1;
        Ok(value)
    }
}
