//! Computes each value once, however many threads ask for it at the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Error, Result};

use crate::util::interrupt;

pub struct Memo<K, V> {
    slots: Mutex<HashMap<K, Arc<Mutex<Option<V>>>>>,
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn new() -> Self {
        Self { slots: Mutex::default() }
    }

    /// Other threads that ask for the same key wait meanwhile. An error is not remembered.
    pub fn get(&self, key: K, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        self.get_if(key, |_| true, compute)
    }

    /// Like `get`, but computes the value again if the remembered one is no longer valid.
    pub fn get_if(
        &self,
        key: K,
        is_valid: impl FnOnce(&V) -> bool,
        compute: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry(key).or_default().clone();
        drop(slots);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = slot.as_ref()
            && is_valid(value)
        {
            return Ok(value.clone());
        }
        let value = compute()?;
        *slot = Some(value.clone());
        Ok(value)
    }
}

/// A [`Memo`] that remembers errors too, so that a thousand cells do not each wait for the same
/// dead server. It does not remember work that was interrupted.
pub struct ResultMemo<K, V>(Memo<K, Result<V, String>>);

impl<K: Eq + Hash, V: Clone> Default for ResultMemo<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Eq + Hash, V: Clone> ResultMemo<K, V> {
    pub fn new() -> Self {
        Self(Memo::new())
    }

    pub fn get(&self, key: K, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        let result = self.0.get(key, || {
            let result = compute();
            interrupt::check()?;
            Ok(result.map_err(|error| format!("{error:#}")))
        })?;
        result.map_err(Error::msg)
    }
}
