//! The last result of each splat. Every instance of a counted resource evaluates `element(a[*].id, count.index)`,
//! and would otherwise go over all of `a` again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tfacc_value::Value;

use crate::syntax::expr::Access;

/// For shorter sequences, remembering costs more than it saves.
const SHORTEST: usize = 16;

/// By the attributes that a splat reads, and the address of the elements that it reads them from.
type Key = (Vec<Arc<str>>, usize);

/// Results that several scopes can share.
#[derive(Debug, Default)]
pub struct Splats(Mutex<HashMap<Key, Remembered>>);

#[derive(Debug)]
struct Remembered {
    /// Holding the source keeps its address from being used again.
    _source: Value,
    result: Value,
}

/// `None` for a splat that is not remembered.
fn key(source: &Value, each: &[Access]) -> Option<Key> {
    let elements = source.elements().filter(|elements| elements.len() >= SHORTEST)?;
    let names =
        each.iter().map(|step| if let Access::Attribute(name, _) = step { Some(name.clone()) } else { None });
    Some((names.collect::<Option<_>>()?, elements.as_ptr().addr()))
}

impl Splats {
    pub(crate) fn recall(&self, source: &Value, each: &[Access]) -> Option<Value> {
        let key = key(source, each)?;
        Some(self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&key)?.result.clone())
    }

    pub(crate) fn remember(&self, source: &Value, each: &[Access], result: &Value) {
        const MOST: usize = 64;
        let Some(key) = key(source, each) else { return };
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() == MOST {
            all.clear();
        }
        all.insert(key, Remembered { _source: source.clone(), result: result.clone() });
    }
}
