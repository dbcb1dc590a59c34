//! A cell may have several results, from different runners or devices. This groups them, and
//! chooses the one that reports show.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;

use super::format::Cell;
use super::outcome::{Device, Outcome};
use crate::axis::{Axis, version};

/// All current results that have one cell id.
#[derive(Debug, Clone)]
pub struct CellResults<'a> {
    /// The main result: the worst verdict on the device that is closest to hardware.
    pub cell: &'a Cell,
    /// The other results, without those that a newer one has replaced.
    pub others: Vec<&'a Cell>,
}

impl<'a> CellResults<'a> {
    pub fn results(&self) -> impl Iterator<Item = &'a Cell> {
        [self.cell].into_iter().chain(self.others.iter().copied())
    }

    /// Whether runners or devices disagree. A result that only stopped early does not count.
    pub fn is_disputed(&self) -> bool {
        let is_final = |cell: &&Cell| cell.outcome.is_verdict() && cell.outcome != Outcome::Partial;
        !self.results().filter(is_final).tuple_windows().all(|(a, b)| a.agrees_with(b))
    }
}

/// Groups the results by cell id, in the order in which the ids first appear.
pub fn of<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<CellResults<'a>> {
    let mut index_by_id = HashMap::new();
    let mut groups: Vec<Vec<&Cell>> = Vec::new();
    for cell in cells {
        let index = *index_by_id.entry(&cell.id).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(cell);
    }
    groups.into_iter().map(choose_main_result).collect()
}

/// The built-in axes, and then those of the user's that any of these cells has.
pub fn axes(merged_cells: &[CellResults]) -> Vec<Axis> {
    Axis::used_by(merged_cells.iter().map(|merged_cell| &merged_cell.cell.axes))
}

/// The names on an axis, oldest first.
pub fn names<'a>(merged_cells: &[CellResults<'a>], axis: Axis) -> Vec<&'a str> {
    let names = merged_cells.iter().map(|merged_cell| merged_cell.cell.axes.name(axis)).unique();
    names.sorted_by(|a, b| version::compare(a, b)).collect()
}

/// Whether some cell has a value other than the default on this axis.
pub fn is_stated(merged_cells: &[CellResults], axis: Axis) -> bool {
    merged_cells.iter().any(|merged_cell| merged_cell.cell.axes.states(axis))
}

/// `results` is oldest first, as a merge leaves them.
fn choose_main_result(results: Vec<&Cell>) -> CellResults<'_> {
    let mut current = Vec::new();
    for (index, &result) in results.iter().enumerate() {
        if !results[index + 1..].iter().any(|newer| replaces(newer, result)) {
            current.push(result);
        }
    }
    current.sort_by_key(|cell| {
        (Reverse(cell.outcome.is_verdict()), Reverse(cell.device), cell.outcome.rank())
    });
    let cell = current.remove(0);
    CellResults { cell, others: current }
}

/// A newer verdict replaces the result of the same runner and device. A failed build reaches no
/// device, and neither does a program that never opens one. So these replace that runner's results
/// on every device, and any of those replaces them.
fn replaces(newer: &Cell, older: &Cell) -> bool {
    let holds_for_any_device = newer.device == Device::None && newer.outcome != Outcome::Partial;
    newer.runner == older.runner
        && newer.outcome.is_verdict()
        && (holds_for_any_device || older.device == Device::None || older.device == newer.device)
}
