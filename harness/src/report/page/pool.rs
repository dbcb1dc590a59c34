//! Storing each distinct value once. Thousands of cells share a few logs, commands and causes.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

/// A place in the pool.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Ref(usize);

#[derive(Default)]
pub struct Pool {
    /// By the value's JSON.
    places: HashMap<Vec<u8>, Ref>,
    bytes: usize,
    scratch: Vec<u8>,
}

impl Pool {
    pub fn add(&mut self, value: &impl Serialize) -> Ref {
        self.find(value).unwrap_or_else(|| self.keep_scratch())
    }

    pub fn has(&mut self, value: &impl Serialize) -> bool {
        self.find(value).is_some()
    }

    /// Leaves the value's JSON in `scratch`.
    fn find(&mut self, value: &impl Serialize) -> Option<Ref> {
        self.scratch.clear();
        serde_json::to_writer(&mut self.scratch, value).expect("the page's data is plain");
        self.places.get(&self.scratch).copied()
    }

    fn keep_scratch(&mut self) -> Ref {
        let place = Ref(self.places.len());
        self.bytes += self.scratch.len() + ",".len();
        self.places.insert(self.scratch.clone(), place);
        place
    }

    pub fn add_each(&mut self, values: impl IntoIterator<Item: Serialize>) -> Vec<Ref> {
        values.into_iter().map(|value| self.add(&value)).collect()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// A JSON array in which each value is at its place.
    pub fn into_json(self) -> String {
        let values = self.places.iter().sorted_by_key(|(_, place)| place.0);
        format!("[{}]", values.map(|(json, _)| String::from_utf8_lossy(json)).format(","))
    }
}
