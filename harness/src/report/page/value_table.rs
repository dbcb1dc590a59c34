//! Stores each distinct value once. Thousands of cells share a few logs, commands and causes.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

/// Where a value is in the table.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct ValueIndex(usize);

#[derive(Default)]
pub struct ValueTable {
    /// The key is the value's JSON.
    indexes: HashMap<Vec<u8>, ValueIndex>,
    bytes: usize,
    /// Reused for each lookup, so that a known value needs no allocation.
    scratch: Vec<u8>,
}

impl ValueTable {
    pub fn add(&mut self, value: &impl Serialize) -> ValueIndex {
        self.find(value).unwrap_or_else(|| self.insert_scratch())
    }

    pub fn has(&mut self, value: &impl Serialize) -> bool {
        self.find(value).is_some()
    }

    /// Leaves the value's JSON in `scratch`.
    fn find(&mut self, value: &impl Serialize) -> Option<ValueIndex> {
        self.scratch.clear();
        serde_json::to_writer(&mut self.scratch, value).expect("the page's data is plain");
        self.indexes.get(&self.scratch).copied()
    }

    fn insert_scratch(&mut self) -> ValueIndex {
        let index = ValueIndex(self.indexes.len());
        self.bytes += self.scratch.len() + ",".len();
        self.indexes.insert(self.scratch.clone(), index);
        index
    }

    pub fn add_each(&mut self, values: impl IntoIterator<Item: Serialize>) -> Vec<ValueIndex> {
        values.into_iter().map(|value| self.add(&value)).collect()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// A JSON array of the values, in the order of their indexes.
    pub fn into_json(self) -> String {
        let values = self.indexes.iter().sorted_by_key(|(_, index)| index.0);
        format!("[{}]", values.map(|(json, _)| String::from_utf8_lossy(json)).format(","))
    }
}
