//! Which result speaks for a cell that has several, from other runners or devices.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;

use super::format::Cell;
use super::outcome::{Device, Outcome};
use crate::axis::{Axis, version};

#[derive(Debug, Clone)]
pub struct Standing<'a> {
    /// The worst verdict on the most real device.
    pub cell: &'a Cell,
    /// The other results that still hold.
    pub others: Vec<&'a Cell>,
}

impl<'a> Standing<'a> {
    pub fn results(&self) -> impl Iterator<Item = &'a Cell> {
        [self.cell].into_iter().chain(self.others.iter().copied())
    }

    /// Whether runners or devices disagree. One that merely stopped early contradicts nothing.
    pub fn is_disputed(&self) -> bool {
        let is_final = |cell: &&Cell| cell.outcome.is_verdict() && cell.outcome != Outcome::Partial;
        !self.results().filter(is_final).tuple_windows().all(|(a, b)| a.ends_like(b))
    }
}

/// One for each cell id, in the order of `cells`.
pub fn of<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<Standing<'a>> {
    let mut places = HashMap::new();
    let mut groups: Vec<Vec<&Cell>> = Vec::new();
    for cell in cells {
        let place = *places.entry(&cell.id).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(cell);
    }
    groups.into_iter().map(choose).collect()
}

/// The names on an axis, oldest first.
pub fn names<'a>(standings: &[Standing<'a>], axis: Axis) -> Vec<&'a str> {
    let names = standings.iter().map(|standing| standing.cell.axes.name(axis)).unique();
    names.sorted_by(|a, b| version::compare(a, b)).collect()
}

/// Whether some cell has this axis off its default.
pub fn is_stated(standings: &[Standing], axis: Axis) -> bool {
    standings.iter().any(|standing| standing.cell.axes.states(axis))
}

/// `results` is oldest first, as a merge leaves them.
fn choose(results: Vec<&Cell>) -> Standing<'_> {
    let holds = |&(place, older): &(usize, &&Cell)| {
        !results[place + 1..].iter().any(|newer| outdates(newer, older))
    };
    let mut others = results.iter().enumerate().filter(holds).map(|(_, cell)| *cell).collect_vec();
    others.sort_by_key(|cell| {
        (Reverse(cell.outcome.is_verdict()), Reverse(cell.device), cell.outcome.rank())
    });
    Standing { cell: others.remove(0), others }
}

/// A build fails before any device is reached. So such a failure outdates its runner's results on
/// every device, and is itself outdated by a result on any.
fn outdates(newer: &Cell, older: &Cell) -> bool {
    let is_broken_build = newer.device == Device::None && newer.outcome.is_failure();
    newer.runner == older.runner
        && newer.outcome.is_verdict()
        && (is_broken_build || older.device == Device::None || older.device == newer.device)
}
