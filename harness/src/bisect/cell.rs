//! The one cell that a bisection varies.

use anyhow::Result;
use itertools::Itertools;

use crate::axis::{Axes, Axis};
use crate::device;
use crate::matrix::{self, MatrixFlags, Plan};
use crate::store::Store;
use crate::util::exit::bad_input;

/// A cell with one axis open.
pub struct OpenCell {
    pub axis: Axis,
    /// The axis that has no value of its own and so moves with `axis`, as `lld` with `llvm`.
    pub follower: Option<Axis>,
    axes: Axes,
}

impl OpenCell {
    /// Also returns the two values as the matrix spells them.
    pub fn load(
        selection: &MatrixFlags,
        store: &Store,
        axis: Axis,
        values: [&str; 2],
    ) -> Result<(Plan, Self, [String; 2])> {
        let [first, second] = values.map(|value| {
            let mut selection = selection.clone();
            selection.axes.set(axis, value);
            only_cell(&selection, store, Some(axis))
        });
        let ((_, first), (plan, axes)) = (first?, second?);
        let follower = axis.followers().find(|&other| first.get(other) != axes.get(other));
        let names = [&first, &axes].map(|axes| axes.get(axis).unwrap_or_default().to_owned());
        if names.contains(&String::new()) {
            return Err(bad_input(format!("--good and --bad must each name a value of `{axis}`")));
        }
        Ok((plan, Self { axis, follower, axes }, names))
    }

    pub fn at(&self, value: &str) -> Axes {
        self.mixed(value, value)
    }

    pub fn mixed(&self, value: &str, follower_value: &str) -> Axes {
        let mut axes = self.axes.clone();
        axes.set(self.axis, value);
        if let Some(follower) = self.follower {
            axes.set(follower, follower_value);
        }
        axes
    }
}

/// Refuses a selection of several cells, and names the flags that would narrow it.
pub fn only_cell(
    selection: &MatrixFlags,
    store: &Store,
    searched: Option<Axis>,
) -> Result<(Plan, Axes)> {
    let mut plan = matrix::load(selection, store, device::native_targets)?;
    // An `[[include]]` adds a cell beside the grid, which the flags did not ask for.
    plan.cells.retain(|cell| !cell.included);
    if let [cell] = plan.cells.as_slice() {
        let axes = cell.axes.clone();
        return Ok((plan, axes));
    }
    let choices = |axis| {
        // An axis at its default follows another, and needs no flag of its own.
        let is_stated = plan.cells.iter().any(|cell| cell.axes.states(axis));
        let values =
            plan.cells.iter().filter_map(|cell| cell.axes.get(axis)).unique().collect_vec();
        (is_stated && values.len() > 1).then_some((axis, values))
    };
    let open = Axis::all().filter_map(choices).collect_vec();
    if let Some((axis, _)) = open.iter().find(|(axis, _)| Some(*axis) == searched) {
        return Err(bad_input(format!("--good and --bad must each name one value of `{axis}`")));
    }
    let flags =
        open.iter().map(|(axis, values)| format!("{} ({})", axis.flag(), values.join(", ")));
    Err(bad_input(format!(
        "a bisection follows one cell; choose a value for {}",
        flags.format(", ")
    )))
}
