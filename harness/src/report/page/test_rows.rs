//! The tests of each result, packed so that hundreds of thousands fit in a page.

use std::collections::HashMap;

use itertools::Itertools;

use super::value_table::{ValueIndex, ValueTable};
use crate::report::prose;
use crate::results::{Cell, Outcome, TestRecord};
use crate::util::text::shortened;

/// The results share this much room for the messages of their tests.
const MESSAGE_BYTES: usize = 2_000_000;
/// What it costs a test to point to a message that is in the table already.
const REFERENCE_BYTES: usize = 12;
const MESSAGE_CHARACTERS: usize = 1_000;

/// The list of the tests' names, a digit for the outcome of each, and the messages by the position
/// of their test.
pub type PackedTests = (ValueIndex, ValueIndex, Vec<(usize, ValueIndex)>);

/// It has a table of its own, so that a large suite does not crowd out the cells' logs.
pub struct TestPacker<'a> {
    table: ValueTable,
    /// A quicker way to the names in the table.
    names: HashMap<&'a str, ValueIndex>,
    message_bytes_per_result: usize,
}

impl<'a> TestPacker<'a> {
    pub fn new(cells: &[Cell]) -> Self {
        let has_message = |cell: &&Cell| cell.details.tests.iter().any(|it| it.message.is_some());
        let sharers = cells.iter().filter(has_message).count().max(1);
        Self {
            table: ValueTable::default(),
            names: HashMap::new(),
            message_bytes_per_result: MESSAGE_BYTES / sharers,
        }
    }

    pub fn pack(&mut self, tests: &'a [TestRecord]) -> Option<PackedTests> {
        if tests.is_empty() {
            return None;
        }
        let names = tests.iter().map(|test| {
            *self.names.entry(&test.name).or_insert_with(|| self.table.add(&test.name))
        });
        let names = names.collect_vec();
        let outcomes: String = tests.iter().map(|test| digit(test.outcome)).collect();
        Some((self.table.add(&names), self.table.add(&outcomes), self.pack_messages(tests)))
    }

    /// The worst tests get their messages first.
    fn pack_messages(&mut self, tests: &[TestRecord]) -> Vec<(usize, ValueIndex)> {
        let messages = tests.iter().enumerate().filter_map(|(position, test)| {
            Some((test.outcome.rank(), position, test.message.as_deref()?))
        });
        let limit = self.table.bytes() + self.message_bytes_per_result;
        let mut packed = Vec::new();
        for (_, position, message) in messages.sorted_by_key(|(rank, ..)| *rank) {
            if self.table.bytes() + packed.len() * REFERENCE_BYTES > limit {
                break;
            }
            packed.push((
                position,
                self.table.add(&shortened(&prose::with_short_paths(message), MESSAGE_CHARACTERS)),
            ));
        }
        packed
    }

    pub fn into_json(self) -> String {
        self.table.into_json()
    }
}

/// The script takes the digit as an index into the outcomes, from the worst to the best.
fn digit(outcome: Outcome) -> char {
    char::from(b'0' + outcome.rank())
}
