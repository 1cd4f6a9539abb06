//! Small helpers that the whole crate uses.

pub(crate) mod limits;

use std::sync::{Mutex, MutexGuard, PoisonError};

use tfacc_value::{Diagnostic, Diagnostics, Type, Value};

/// The release of Terraform whose answers the engine gives. Providers and state files are told this version.
pub const TERRAFORM_VERSION: &str = "1.15.5";

pub(crate) type Fallible<T = ()> = Result<T, Diagnostics>;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn fail<T>(summary: impl Into<String>, detail: impl Into<String>) -> Fallible<T> {
    Err(Diagnostic::error(summary, detail).into())
}

/// Fails with `errors`, if there are any.
pub(crate) fn unless(errors: impl IntoIterator<Item = Diagnostic>) -> Fallible {
    let errors: Diagnostics = errors.into_iter().collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// An unknown of unknown type.
pub(crate) fn anything() -> Value {
    Value::unknown(Type::Dynamic)
}

/// A null of no type.
pub(crate) fn nothing() -> Value {
    Value::null(Type::Dynamic)
}

/// Whether two values are known to be equal, whatever their marks.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    tfacc_hcl::equals(a, b) == Some(true)
}
