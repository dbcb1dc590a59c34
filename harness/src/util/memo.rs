//! Computes each value once, however many threads ask for it at the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

pub struct Memo<K, V> {
    slots: Mutex<HashMap<K, Arc<Mutex<Option<V>>>>>,
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn new() -> Self {
        Self { slots: Mutex::default() }
    }

    /// Others who ask for the same key wait. An error is not remembered.
    pub fn get(&self, key: K, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        self.get_if(key, |_| true, compute)
    }

    /// As `get`, but a known value that will not do is replaced.
    pub fn get_if(
        &self,
        key: K,
        will_do: impl FnOnce(&V) -> bool,
        compute: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry(key).or_default().clone();
        drop(slots);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match slot.as_ref().filter(|value| will_do(value)) {
            Some(value) => Ok(value.clone()),
            None => Ok(slot.insert(compute()?).clone()),
        }
    }
}
