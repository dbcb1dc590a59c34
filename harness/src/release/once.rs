//! Work that is tried once per process, by whichever thread needs it first.

use std::hash::Hash;

use anyhow::{Error, Result};

use crate::util::interrupt;
use crate::util::memo::Memo;

/// Failures are remembered too: a thousand cells must not each wait for the same dead server.
pub struct TriedOnce<K, V>(Memo<K, Result<V, String>>);

impl<K: Eq + Hash, V: Clone> TriedOnce<K, V> {
    pub fn new() -> Self {
        Self(Memo::new())
    }

    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let outcome = self.0.get(key, || {
            let outcome = make();
            interrupt::check()?;
            Ok(outcome.map_err(|error| format!("{error:#}")))
        });
        outcome?.map_err(Error::msg)
    }
}
