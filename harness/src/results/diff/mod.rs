//! What changed between two sets of results, and what differed around each change.

mod by_test;
mod json;
mod kind;
mod setup;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ptr;

use strum::VariantArray;

pub use self::by_test::TestChange;
pub use self::kind::{ChangeKind, FailOn};
pub use self::setup::{SHOWN_DIGITS, SetupDifference};
use self::setup::{differences, setup_of};
use super::format::{Cell, Results, Run};
use super::merged_cell::{self, CellResults};
use super::outcome::{Device, Outcome};
use super::summary::CellSummary;
use crate::axis::Axes;
use crate::util::text::counted;

/// The changed cells by kind of change. Every kind has a list, and a cell may be in several.
#[derive(Debug, Clone)]
pub struct Diff(BTreeMap<ChangeKind, Vec<Change>>);

/// One cell whose result changed, or some of whose tests did.
#[derive(Debug, Clone)]
pub struct Change {
    pub id: String,
    pub axes: Axes,
    /// False if only its tests changed in this way.
    pub includes_cell: bool,
    pub tests: Vec<TestChange>,
    /// `None` for a cell that is missing from that side.
    pub before: Option<CellSummary>,
    pub now: Option<CellSummary>,
    pub message: Option<String>,
    /// The id of the cause that it now has.
    pub cause: Option<String>,
    pub differences: Vec<SetupDifference>,
}

impl Change {
    /// Such as `pass on hardware → missing`. It counts the tests if the cell itself did not change.
    pub fn transition(&self) -> String {
        if !self.includes_cell {
            return counted(self.tests.len(), "test");
        }
        let [before, now] = [&self.before, &self.now]
            .map(|side| side.as_ref().map_or("missing".into(), CellSummary::to_string));
        format!("{before} → {now}")
    }

    /// Adds what changed in the same cell on another runner.
    fn absorb(&mut self, mut other: Self) {
        let mut tests = std::mem::take(&mut self.tests);
        let known: HashSet<_> = tests.iter().map(|test| &test.name).collect();
        other.tests.retain(|test| !known.contains(&test.name));
        tests.append(&mut other.tests);
        if other.includes_cell && !self.includes_cell {
            *self = other;
        }
        self.tests = tests;
    }
}

/// Such as `3`, or `1 cell, 5 tests`.
pub fn describe_size(changes: &[Change]) -> String {
    match changes.iter().map(|change| change.tests.len()).sum() {
        0 => changes.len().to_string(),
        tests => format!("{}, {}", counted(changes.len(), "cell"), counted(tests, "test")),
    }
}

impl Diff {
    pub fn has_any(&self, kinds: &[ChangeKind]) -> bool {
        self.lists().any(|(kind, _)| kinds.contains(&kind))
    }

    /// The lists that are not empty, most urgent first.
    pub fn lists(&self) -> impl Iterator<Item = (ChangeKind, &[Change])> {
        let lists = self.0.iter().map(|(kind, changes)| (*kind, changes.as_slice()));
        lists.filter(|(_, changes)| !changes.is_empty())
    }

    /// A cell is listed once for each kind, even if it changed on several runners.
    fn add(&mut self, kind: ChangeKind, change: Change) {
        let list = self.0.entry(kind).or_default();
        match list.last_mut() {
            Some(last) if last.id == change.id => last.absorb(change),
            _ => list.push(change),
        }
    }
}

/// Whether none of the new cells is in the old results. A diff of such results finds no regression,
/// whatever failed.
pub fn share_no_cell(old: &Results, new: &Results) -> bool {
    let ids: HashSet<_> = old.cells.iter().map(|cell| &cell.id).collect();
    !new.cells.is_empty() && !new.cells.iter().any(|cell| ids.contains(&cell.id))
}

pub fn between(old: &Results, new: &Results) -> Diff {
    let mut diff = Diff(ChangeKind::VARIANTS.iter().map(|&kind| (kind, Vec::new())).collect());
    let old_cells = merged_cell::of(&old.cells);
    let mut unmatched: HashMap<_, _> =
        old_cells.iter().map(|old_cell| (&old_cell.cell.id, old_cell)).collect();
    for new_cell in merged_cell::of(&new.cells) {
        let old_cell = unmatched.remove(&new_cell.cell.id);
        for (before, now) in pairs_to_compare(old_cell, &new_cell) {
            let tests = before.map_or(Vec::new(), |before| by_test::differing(before, now));
            for &kind in ChangeKind::VARIANTS {
                let includes_cell = kind.fits_cell(before, now);
                let tests = tests.iter().filter(|test| test.is_of_kind(kind));
                let tests: Vec<_> = tests.map(|test| test.to_change()).collect();
                if includes_cell || !tests.is_empty() {
                    let change = changed_cell(before, &old.run, now, &new.run);
                    diff.add(kind, Change { includes_cell, tests, ..change });
                }
            }
        }
    }
    for CellResults { cell, .. } in &old_cells {
        let is_gone = unmatched.contains_key(&cell.id) && cell.outcome.is_verdict();
        if is_gone && !new.run.may_leave_out(&cell.axes) {
            diff.add(ChangeKind::Lost, missing_cell(cell));
        }
    }
    diff
}

fn changed_cell(before: Option<&Cell>, old_run: &Run, now: &Cell, new_run: &Run) -> Change {
    let differences = match before {
        Some(before) => differences(setup_of(before, old_run), setup_of(now, new_run)),
        None => Vec::new(),
    };
    Change {
        id: now.id.clone(),
        axes: now.axes.clone(),
        includes_cell: true,
        tests: Vec::new(),
        before: before.map(Cell::summary),
        now: Some(now.summary()),
        message: now.message.clone(),
        cause: now.cause.as_ref().map(|cause| cause.id.clone()),
        differences,
    }
}

fn missing_cell(before: &Cell) -> Change {
    Change {
        id: before.id.clone(),
        axes: before.axes.clone(),
        includes_cell: true,
        tests: Vec::new(),
        before: Some(before.summary()),
        now: None,
        message: None,
        cause: None,
        differences: Vec::new(),
    }
}

/// The main results of the two sides, and then each runner's old and new result. Without the latter,
/// an old failure on one runner would hide a new failure on another.
fn pairs_to_compare<'a>(
    old: Option<&CellResults<'a>>,
    new: &CellResults<'a>,
) -> Vec<(Option<&'a Cell>, &'a Cell)> {
    let mut pairs = vec![(old.map(|old| old.cell), new.cell)];
    for before in old.into_iter().flat_map(CellResults::results) {
        let is_main = old.is_some_and(|old| ptr::eq(old.cell, before));
        if let Some(now) = result_of_same_runner(before, new)
            && !(is_main && ptr::eq(now, new.cell))
        {
            pairs.push((Some(before), now));
        }
    }
    pairs
}

/// Prefers the result on the same device. A result that reached no device matches any device.
fn result_of_same_runner<'a>(before: &Cell, new: &CellResults<'a>) -> Option<&'a Cell> {
    // A runner that now lacks the GPU skips the cell. That is no loss while another runner has it.
    let candidates =
        || new.results().filter(|now| now.runner == before.runner && now.outcome != Outcome::Skip);
    candidates().find(|now| now.device == before.device).or_else(|| {
        candidates().find(|now| before.device == Device::None || now.device == Device::None)
    })
}
