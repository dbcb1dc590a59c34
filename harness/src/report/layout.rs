//! Which axes are a report's rows, its columns and its grids.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use crate::axis::{Axes, Axis};
use crate::results::merged_cell::{self, CellResults};
use crate::util::exit::bad_input;
use crate::util::suggest;

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct LayoutFlags {
    /// The axis of the grids' rows [default: one that varies]
    #[arg(long, value_name = "AXIS")]
    rows: Option<Axis>,
    /// The axis of the grids' columns [default: one that varies]
    #[arg(long, value_name = "AXIS")]
    columns: Option<Axis>,
}

impl LayoutFlags {
    pub fn check<'a>(self, cells: impl IntoIterator<Item = &'a Axes>) -> Result<()> {
        let known = Axis::used_by(cells);
        for (flag, axis) in [("--rows", self.rows), ("--columns", self.columns)] {
            if let Some(axis) = axis.filter(|axis| !known.contains(axis)) {
                let names = known.iter().map(|axis| axis.name()).collect_vec();
                let problem = suggest::unknown("axis", axis.name(), &names);
                return Err(bad_input(format!("{flag}: {problem}")));
            }
        }
        match self.rows {
            Some(axis) if self.columns == self.rows => {
                Err(bad_input(format!("--rows and --columns are both {axis}; choose two axes")))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Layout {
    pub rows: Axis,
    pub columns: Axis,
    /// There is a grid for each combination of names on these. It is never empty.
    pub tables: Vec<Axis>,
}

impl Layout {
    /// ROCm × LLVM for each target, with each of these that does not vary replaced by one that does.
    pub fn choose(merged_cells: &[CellResults], flags: LayoutFlags) -> Self {
        let given = flags.rows.into_iter().chain(flags.columns).collect_vec();
        let mut varying = varying_axes(merged_cells, &given);
        let mut rows = flags.rows.or_else(|| take(&mut varying, |axis| axis == Axis::Rocm));
        let mut columns = flags.columns.or_else(|| take(&mut varying, |axis| axis == Axis::Llvm));

        let mut tables = Vec::new();
        if varying.len() > usize::from(rows.is_none()) + usize::from(columns.is_none()) {
            tables.extend(take(&mut varying, |axis| axis == Axis::Target));
        }
        // Kernels are many and have long names, so they suit the rows.
        rows = rows.or_else(|| take(&mut varying, |axis| axis == Axis::Kernel));
        columns = columns.or_else(|| take(&mut varying, |_| true));
        rows = rows.or_else(|| take(&mut varying, |_| true));
        // Once there are several grids, a tile sums up its kernels, which keeps the report short.
        tables.append(&mut varying);
        if tables.len() > 1 {
            tables.retain(|&axis| axis != Axis::Kernel);
        }

        let has_llvm = merged_cell::is_stated(merged_cells, Axis::Llvm);
        let mut unused = vec![Axis::Rocm, Axis::Llvm, Axis::Target, Axis::Kernel];
        unused.retain(|axis| {
            let is_used = [rows, columns].contains(&Some(*axis)) || tables.contains(axis);
            !is_used && (has_llvm || *axis != Axis::Llvm)
        });
        // ROCm, target and kernel are always stated, so one is left for each role that is open.
        let mut fill = |preferred: Axis| {
            let axis = take(&mut unused, |axis| axis == preferred);
            axis.or_else(|| take(&mut unused, |_| true)).unwrap_or(preferred)
        };
        if tables.is_empty() {
            tables.push(fill(Axis::Target));
        }
        let rows = rows.unwrap_or_else(|| fill(Axis::Rocm));
        Self { rows, columns: columns.unwrap_or_else(|| fill(Axis::Llvm)), tables }
    }

    /// Such as `ROCm 7.2, LLVM 22`: what all cells share, and the grids do not name.
    pub fn shared_names(&self, merged_cells: &[CellResults]) -> Option<String> {
        let is_shown =
            |axis| [self.rows, self.columns].contains(&axis) || self.tables.contains(&axis);
        let shared = merged_cells.first()?.cell.axes.stated().filter(|&(axis, name)| {
            !is_shown(axis) && merged_cells.iter().all(|other| other.cell.axes.name(axis) == name)
        });
        let shared = shared.map(|(axis, name)| format!("{} {name}", axis.title())).join(", ");
        (!shared.is_empty()).then_some(shared)
    }

    /// The cell's names on the axes of `tables`.
    pub fn table_of<'a>(&self, axes: &'a Axes) -> Vec<&'a str> {
        self.tables.iter().map(|&axis| axes.name(axis)).collect()
    }
}

fn take(axes: &mut Vec<Axis>, is_wanted: impl Fn(Axis) -> bool) -> Option<Axis> {
    let position = axes.iter().position(|&axis| is_wanted(axis))?;
    Some(axes.remove(position))
}

/// The axes that tell apart cells which the given axes and the earlier ones do not. So an axis that
/// only follows another is not among them.
fn varying_axes(merged_cells: &[CellResults], given: &[Axis]) -> Vec<Axis> {
    let all = merged_cells.iter().map(|merged_cell| merged_cell.cell).collect_vec();
    let mut varying = splitting_axes(&all.iter().map(|cell| &cell.axes).collect_vec(), given);
    // An axis that only an `[[include]]` varies would add a grid that is almost empty.
    let of_grid = all.iter().filter(|cell| !cell.details.included).map(|cell| &cell.axes);
    let of_grid = of_grid.collect_vec();
    if (2..all.len()).contains(&of_grid.len()) {
        let in_grid = splitting_axes(&of_grid, given);
        varying.retain(|axis| axis.is_main() || in_grid.contains(axis));
    }
    varying
}

fn splitting_axes(cells: &[&Axes], given: &[Axis]) -> Vec<Axis> {
    // Each cell has the number of its group, and each axis may split the groups further.
    let mut groups = vec![0; cells.len()];
    let mut group_count = 1;
    let mut splits_groups = |axis: Axis| {
        if cells.iter().map(|cell| cell.name(axis)).all_equal() {
            return false;
        }
        let mut numbers = HashMap::new();
        for (group, cell) in groups.iter_mut().zip(cells) {
            let next = numbers.len();
            *group = *numbers.entry((*group, cell.name(axis))).or_insert(next);
        }
        std::mem::replace(&mut group_count, numbers.len()) < numbers.len()
    };
    for &axis in given {
        splits_groups(axis);
    }
    let mut axes = Axis::used_by(cells.iter().copied());
    axes.retain(|&axis| splits_groups(axis));
    // The columns take the first, and the values of the other axes compare better side by side.
    axes.sort_by_key(|&axis| matches!(axis, Axis::Target | Axis::Kernel));
    axes
}
