//! Says which part of a matrix some cells lie in.

use itertools::Itertools;

use super::advice::ranges;
use crate::axis::{Axis, version};
use crate::results::Cell;
use crate::results::merged_cell::{self, CellResults};

/// How many names each stated axis has in the whole matrix.
pub struct Scopes(Vec<(Axis, usize)>);

impl Scopes {
    pub fn of(all: &[CellResults]) -> Self {
        let axes =
            merged_cell::axes(all).into_iter().filter(|axis| merged_cell::is_stated(all, *axis));
        Self(axes.map(|axis| (axis, merged_cell::names(all, axis).len())).collect())
    }

    /// Such as `ROCm 6.0, 6.1 · LLVM 22`. An axis is left out if the cells have all of its names,
    /// or if none of them states it.
    pub fn describe<'a>(&self, cells: impl Iterator<Item = &'a Cell> + Clone) -> String {
        let stated =
            self.0.iter().filter(|(axis, _)| cells.clone().any(|cell| cell.axes.states(*axis)));
        let mut narrowed = stated.filter_map(|&(axis, name_count)| {
            let names = cells.clone().map(|cell| cell.axes.name(axis)).unique();
            let names = names.sorted_by(|a, b| version::compare(a, b)).collect_vec();
            (names.len() < name_count).then(|| format!("{} {}", axis.title(), ranges(&names)))
        });
        narrowed.join(" · ")
    }
}
