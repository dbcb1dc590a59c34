//! A diff as JSON: a list for each kind, with an entry for each cell and each test that changed.

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::{Change, Diff, SetupDifference, TestChange};
use crate::axis::Axes;
use crate::results::{CellSummary, Outcome};

#[derive(Serialize)]
struct Entry<'a> {
    id: &'a str,
    #[serde(flatten)]
    axes: &'a Axes,
    /// Null in the entry of the cell itself.
    test: Option<&'a str>,
    /// Null for what is missing from that side.
    before: Option<CellSummary>,
    now: Option<CellSummary>,
    message: Option<&'a str>,
    cause: Option<&'a str>,
    differences: &'a [SetupDifference],
}

impl Serialize for Diff {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let lists = self.0.iter();
        serializer.collect_map(
            lists.map(|(kind, changes)| (kind, changes.iter().flat_map(entries).collect_vec())),
        )
    }
}

fn entries(change: &Change) -> impl Iterator<Item = Entry<'_>> {
    let own = change.includes_cell.then(|| cell_entry(change));
    own.into_iter().chain(change.tests.iter().map(|test| test_entry(change, test)))
}

fn cell_entry(change: &Change) -> Entry<'_> {
    Entry {
        id: &change.id,
        axes: &change.axes,
        test: None,
        before: change.before.clone(),
        now: change.now.clone(),
        message: change.message.as_deref(),
        cause: change.cause.as_deref(),
        differences: &change.differences,
    }
}

/// A cell's statuses and cause may be those of another test, so they are left out.
fn test_entry<'a>(change: &'a Change, test: &'a TestChange) -> Entry<'a> {
    let side = |cell: Option<CellSummary>, outcome: Option<Outcome>| {
        Some(CellSummary { outcome: outcome?, hsa_status: None, hip_status: None, ..cell? })
    };
    let cell = cell_entry(change);
    Entry {
        test: Some(&test.name),
        before: side(cell.before, test.before),
        now: side(cell.now, test.now),
        message: test.message.as_deref(),
        cause: None,
        ..cell
    }
}
