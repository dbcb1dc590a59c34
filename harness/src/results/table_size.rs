//! Limits the size of tables. A table has an entry for every combination of names, so a few cells
//! with many different names could make it too large to build.

use anyhow::Result;
use itertools::Itertools;

use super::format::Cell;
use crate::axis::{Axis, MAX_CUSTOM_AXES};
use crate::util::exit::bad_input;

const MAX_UNTESTED: usize = 1_000_000;

/// Refuses cells that would leave too many entries of a report's grids empty.
pub fn check_grids<'a>(cells: impl Iterator<Item = &'a Cell> + Clone) -> Result<()> {
    let names = |axis| count_names(cells.clone(), axis);
    let has_llvm = cells.clone().any(|cell| cell.axes.states(Axis::Llvm));
    let axes = Axis::used_by(cells.clone().map(|cell| &cell.axes));
    if axes.iter().filter(|axis| axis.is_custom()).count() > MAX_CUSTOM_AXES {
        return Err(bad_input(format!(
            "the cells have more than {MAX_CUSTOM_AXES} axes of their own"
        )));
    }
    // Without an LLVM, any other axis may become the columns.
    let others = axes.into_iter().filter(|axis| ![Axis::Rocm, Axis::Target].contains(axis));
    let columns = if has_llvm { names(Axis::Llvm) } else { others.map(names).max().unwrap_or(1) };
    check([names(Axis::Rocm), columns, names(Axis::Target)], cells.clone().count())
}

/// The same check for `recommend`, which has a table for each target and each combination of the
/// optional axes.
pub fn check_advice<'a>(cells: impl Iterator<Item = &'a Cell> + Clone) -> Result<()> {
    let variant = |cell: &'a Cell| {
        let mut variant = cell.axes.without_releases();
        variant.retain(|(axis, _)| *axis != Axis::Kernel);
        variant
    };
    let [rocm, llvm] = [Axis::Rocm, Axis::Llvm].map(|axis| count_names(cells.clone(), axis));
    let tables = cells.clone().map(variant).unique().count();
    check([rocm, llvm, tables], cells.count())
}

/// The same check for grids with these rows and columns, split by the axes of `tables`.
pub fn check_layout(cells: &[Cell], [rows, columns]: [Axis; 2], tables: &[Axis]) -> Result<()> {
    let [rows, columns] = [rows, columns].map(|axis| count_names(cells.iter(), axis));
    let tables =
        cells.iter().map(|cell| tables.iter().map(|&axis| cell.axes.name(axis)).collect_vec());
    check([rows, columns, tables.unique().count()], cells.len())
}

fn count_names<'a>(cells: impl Iterator<Item = &'a Cell>, axis: Axis) -> usize {
    cells.map(|cell| cell.axes.name(axis)).unique().count()
}

fn check([rows, columns, tables]: [usize; 3], cells: usize) -> Result<()> {
    let entries = rows.saturating_mul(columns).saturating_mul(tables);
    if entries <= cells + MAX_UNTESTED {
        return Ok(());
    }
    Err(bad_input(format!(
        "the cells' names make {entries} combinations, and at most {MAX_UNTESTED} may be untested"
    )))
}
