//! Tables have a place for every combination of names, so scattered cells could make them vast.

use anyhow::Result;
use itertools::Itertools;

use super::format::Cell;
use crate::axis::Axis;
use crate::util::exit::bad_input;

const MAX_UNTESTED: usize = 1_000_000;

/// Refuses cells whose grids would be nearly all gaps.
pub fn check_grids<'a>(cells: impl Iterator<Item = &'a Cell> + Clone) -> Result<()> {
    let names = |axis| count_names(cells.clone(), axis);
    // Without an LLVM, any other axis may become the columns.
    let has_llvm = cells.clone().any(|cell| cell.axes.states(Axis::Llvm));
    let others = Axis::all().filter(|axis| ![Axis::Rocm, Axis::Target].contains(axis));
    let columns = if has_llvm { names(Axis::Llvm) } else { others.map(names).max().unwrap_or(1) };
    check([names(Axis::Rocm), columns, names(Axis::Target)], cells.clone().count())
}

/// Advice has a table for each target with each value of the optional axes.
pub fn check_advice<'a>(cells: impl Iterator<Item = &'a Cell> + Clone) -> Result<()> {
    let variant = |cell: &'a Cell| {
        let mut variant = cell.axes.without_releases();
        variant.retain(|(axis, _)| *axis != Axis::Kernel);
        variant
    };
    let [rocm, llvm] = [Axis::Rocm, Axis::Llvm].map(|axis| count_names(cells.clone(), axis));
    check([rocm, llvm, cells.clone().map(variant).unique().count()], cells.count())
}

fn count_names<'a>(cells: impl Iterator<Item = &'a Cell>, axis: Axis) -> usize {
    cells.map(|cell| cell.axes.name(axis)).unique().count()
}

/// `sides` are the numbers of rows, columns and tables.
fn check(sides: [usize; 3], cells: usize) -> Result<()> {
    let places = sides.into_iter().fold(1, usize::saturating_mul);
    if places <= cells + MAX_UNTESTED {
        return Ok(());
    }
    Err(bad_input(format!(
        "the cells' names make {places} combinations, and at most {MAX_UNTESTED} may be untested"
    )))
}
