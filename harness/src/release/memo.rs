//! Work that is done once per process, by whichever thread needs it first.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Result, anyhow};

use crate::interrupt;

/// Failures are remembered too: a thousand cells must not each wait for the same dead server.
pub struct Memo<K, V>(Mutex<BTreeMap<K, Slot<V>>>);

type Slot<V> = Arc<OnceLock<Result<V, String>>>;

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let slots = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots().entry(key).or_default().clone();
        match slot.get_or_init(|| make().map_err(|error| format!("{error:#}"))) {
            Ok(value) => Ok(value.clone()),
            Err(message) => {
                interrupt::check()?;
                Err(anyhow!("{message}"))
            }
        }
    }
}
